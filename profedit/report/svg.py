"""A standalone flame graph. It is whole without its script, which adds zoom and search."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from profedit.analysis.pruning import prune
from profedit.model import Profile, forest
from profedit.model.columns import Floats
from profedit.model.estimates import CAVEAT, has_estimated_stacks
from profedit.model.function_tree import ROOT, FunctionTree, function_tree
from profedit.model.selection import sampled_events
from profedit.model.tables import SAMPLE_COUNT
from profedit.notes import Notes
from profedit.report.colours import Colouring, colouring
from profedit.report.rendering import Options, render, unit_name

MOST_BOXES, MOST_ROWS, LEAST_SHARE = 15_000, 400, 1e-4
_WIDTH, _MARGIN, _ROW, _LETTER = 1200, 16, 17, 6.7
_INNER = _WIDTH - 2 * _MARGIN


class _Box(NamedTuple):
    x: float
    width: float
    row: int
    swatch: int
    name: str
    label: str
    details: str


def write(profile: Profile, options: Options, notes: Notes) -> Iterator[bytes]:
    tables = [thread.samples for thread in profile.threads if len(thread.samples)]
    measure = tables[0].measure if tables else SAMPLE_COUNT
    tree = function_tree(profile, by_line=options.show_file_line)
    own = tree.self_weights(tables)
    totals, widths = tree.totals(own), tree.totals(np.abs(own))
    unit, whole = unit_name(measure, None), widths[ROOT] or 1

    def describe(node: int) -> str:
        return f"{totals[node]:,.12g} {unit}, {totals[node] / whole:.2%}; self {own[node]:,.12g}"

    event = next(iter(sampled_events(profile)), None)
    subtitle = f"{totals[ROOT]:,.15g} {unit_name(measure, event)}"
    if own[ROOT]:
        subtitle += f", {own[ROOT]:,.15g} of them without a stack"
    if (own < 0).any():
        subtitle += "; negative weights are drawn by their size"
    if has_estimated_stacks(profile):
        subtitle += f"; {CAVEAT}"
    colours = colouring(profile, tree, widths)
    yield flame_graph(tree, widths, colours, describe, profile.name or "Profile", subtitle, notes)


def flame_graph(
    tree: FunctionTree,
    widths: Floats,
    colours: Colouring,
    describe: Callable[[int], str],
    title: str,
    subtitle: str,
    notes: Notes,
) -> bytes:
    """Draw the root at the top. No node may be narrower than its children together."""
    row, whole = forest.depths(tree.parent), widths[ROOT] or 1
    fits = (row < MOST_ROWS) & (widths >= LEAST_SHARE * whole)
    kept, paths, pruned = prune(widths, MOST_BOXES, fits)
    nodes, pruning = np.flatnonzero(kept & fits), ""
    if pruned:
        pruning = f"{pruned:,} of {paths:,} call paths are too narrow or too deep to be drawn"
        notes.info("pruned", f"{pruning}; an .html report shows more", pruned)
    x = tree.offsets(widths)

    def box(node: int) -> _Box:
        name, library, place = tree.functions[tree.function[node]]
        name = f"{name} {place}" if place else name
        width = widths[node] / whole * _INNER
        return _Box(
            round(x[node] / whole * _INNER, 3),
            round(width, 3),
            row[node],
            colours.of_node[node],
            name,
            _shortened(name, int((width - 6) / _LETTER)),
            f"{library}: {describe(node)}" if library else describe(node),
        )

    legend, rows = _legend(colours, np.unique(colours.of_node[nodes]).tolist()), row[nodes]
    return render(
        "flame.svg",
        title=_shortened(title, 90),
        subtitle=subtitle,
        pruning=pruning,
        swatches=colours.swatches,
        legend=legend,
        boxes=map(box, nodes.tolist()),
        top=(top := 70 + _ROW * (legend[-1][1] + 1 if legend else 0)),
        height=top + _ROW * (int(rows.max(initial=0)) + 1) + 52,
        layout={"width": _WIDTH, "margin": _MARGIN, "row": _ROW, "letter": _LETTER},
    )


def _shortened(text: str, room: int) -> str:
    if len(text) <= room:
        return text
    return text[: room - 1] + "…" if room > 2 else ""


def _legend(colours: Colouring, used: list[int]) -> list[tuple[int, int, int, str]]:
    """The x, line, swatch and text of each entry."""
    entries, x, line = [], 0, 0
    for label, number in {colours.swatches[number].label: number for number in used}.items():
        if label := _shortened(label, 40):
            width = round(len(label) * _LETTER) + 30
            if x + width > _INNER:
                x, line = 0, line + 1
            entries.append((x, line, number, label))
            x += width
    return entries
