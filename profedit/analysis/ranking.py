"""The table that `profedit top` prints."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from profedit.model import Profile
    from profedit.notes import Notes


class RankedFunction(NamedTuple):
    name: str
    library: str
    place: str
    self: float
    total: float
    self_share: float
    total_share: float


class Ranking(NamedTuple):
    event: str | None
    weight_name: str
    weight_unit: str
    weight: float
    weight_without_stack: float
    function_count: int
    functions: list[RankedFunction]


def rank(
    profile: Profile, by: Literal["self", "total"], limit: int | None, by_line: bool, notes: Notes
) -> Ranking:
    """The heaviest functions of all threads together."""
    import numpy as np

    from profedit.model.function_table import function_table
    from profedit.model.function_tree import ROOT, function_tree
    from profedit.model.selection import sampled_events, summable
    from profedit.model.tables import SAMPLE_COUNT

    profile = summable(profile, notes)
    tables = [thread.samples for thread in profile.threads if len(thread.samples)]
    tree = function_tree(profile, by_line=by_line)
    weights = tree.self_weights(tables)
    own, total = function_table(tree, weights)
    rows = np.flatnonzero((own != 0) | (total != 0))
    rows = rows[rows != ROOT]
    keys = [total, own] if by == "self" else [own, total]
    rows = rows[np.lexsort([-np.abs(key[rows]) for key in keys])]
    whole = float(np.abs(weights).sum())
    if not whole:
        notes.warn("no-samples", "there are no samples to rank; check the input and the edits")
    shown = rows[:limit]
    figures = np.column_stack([own[shown], total[shown], own[shown] / whole, total[shown] / whole])
    return Ranking(
        next(iter(sampled_events(profile)), None),
        *(tables[0].measure if tables else SAMPLE_COUNT),
        weight=float(total[ROOT]),
        weight_without_stack=float(own[ROOT]),
        function_count=len(rows),
        functions=[
            RankedFunction(*tree.functions[row], *cells)
            for row, cells in zip(shown.tolist(), figures.tolist(), strict=True)
        ],
    )


def report_addresses(ranking: Ranking, notes: Notes) -> None:
    """Say how to get names, if rows show addresses that could be looked up."""
    from profedit.model.libraries import is_placeholder

    rows = ranking.functions
    if bare := sum(bool(row.library) and is_placeholder(row.name) for row in rows):
        problem = f"bare addresses stand for {bare:,} of the {len(rows):,} functions shown"
        remedy = "add --symbolicate, with the folder of the binaries if they have moved"
        notes.info("bare-addresses", f"{problem}; {remedy}", bare)
