"""List the functions with the most weight, over all threads, after any edits."""

from __future__ import annotations

import argparse

from profedit import pipeline
from profedit.analysis.ranking import Ranking, rank, report_addresses
from profedit.cli.arguments import (
    Parser,
    add_edit_arguments,
    add_input_arguments,
    load_input,
    requested_edits,
)
from profedit.cli.console import Console, print_json, print_table, printable
from profedit.edits import side_files
from profedit.edits.declaration import all_steps
from profedit.errors import UsageError


def add_arguments(parser: Parser) -> None:
    parser.usage = "profedit top IN [--sort self|total] [--limit N] [--json] [edits]"
    add_input_arguments(parser, positional=True)
    group = parser.add_argument_group("output")
    group.add_argument(
        "--sort", choices=("self", "total"), default="self", help="by this weight (default: self)"
    )
    group.add_argument(
        "--limit", type=int, default=20, metavar="N", help="this many, or 0 for all (default: 20)"
    )
    group.add_argument("--show-file-line", action="store_true", help="a row for each source line")
    group.add_argument("--json", action="store_true", help="print the result as JSON")
    add_edit_arguments(parser)


def run(arguments: argparse.Namespace, console: Console) -> None:
    if arguments.limit < 0:
        raise UsageError("--limit is negative", "give a number of functions, or 0 for all")
    edits = requested_edits(arguments)
    profile = pipeline.edit(load_input(arguments, console, edits), *edits, notes=console)
    console.keepsake = profile
    limit = arguments.limit or None
    ranking = rank(profile, arguments.sort, limit, arguments.show_file_line, console)
    if not any(step.name.startswith("symbolicate") for step in all_steps(edits)):
        report_addresses(ranking, console)  # symbolication says for itself what it misses
    if arguments.strict:
        pipeline.refuse_warnings(console)
    with side_files.written(edits):
        (print_json if arguments.json else _print)(ranking)


def _print(ranking: Ranking) -> None:
    unit = ranking.weight_name if ranking.weight_unit == "count" else ranking.weight_unit
    heading = f"Total: {ranking.weight:,.15g} {unit}"
    if ranking.event:
        heading += f" of {ranking.event}"
    if ranking.weight_without_stack:
        heading += f", {ranking.weight_without_stack:,.15g} of them without a stack"
    print(printable(heading))
    functions = ranking.functions
    digits = 0 if all(f.self.is_integer() and f.total.is_integer() for f in functions) else 3
    rows = [
        [
            *(f"{f.self:,.{digits}f}", f"{f.self_share:.1%}"),
            *(f"{f.total:,.{digits}f}", f"{f.total_share:.1%}"),
            # In the name's cell, since one long name would push a further column off the screen.
            "  ".join(filter(None, [f.name, f.library and f"[{f.library.strip('[]')}]", f.place])),
        ]
        for f in functions
    ]
    print_table(["Self", "%", "Total", "%", "Function"], rows, 4)
    if more := ranking.function_count - len(functions):
        print(f"and {more:,} more; --limit 0 lists them all")
