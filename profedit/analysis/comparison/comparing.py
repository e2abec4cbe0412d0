"""From runs to the result."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Literal

import numpy as np

from profedit.analysis.comparison.alignment import Aligned, align
from profedit.analysis.comparison.gate import judge
from profedit.analysis.comparison.measurements import Measurements
from profedit.analysis.comparison.results import (
    MIN_SHARE,
    Change,
    Comparison,
    FunctionChange,
    Side,
    change_of,
)
from profedit.analysis.comparison.runs import Run, run_of
from profedit.errors import UsageError
from profedit.io.quantities import percentage
from profedit.model import Profile
from profedit.model.function_tree import ROOT
from profedit.notes import LoggedNotes, Notes


def diff(
    base: Profile | Iterable[Profile],
    new: Profile | Iterable[Profile],
    *,
    normalize: bool = False,
    fail_above: float | None = None,
    min_share: float = MIN_SHARE,
    notes: Notes | None = None,
) -> Comparison:
    """Compare two profiles, or two sets of repeated runs. Limits are in percent.

    With `fail_above`, the result's `gate` has the verdict; a regression raises nothing.
    """
    notes = notes or LoggedNotes()
    limit = None if fail_above is None else percentage(fail_above)
    sides: list[list[Run]] = []
    for name, given in (("base", base), ("new", new)):
        profiles = enumerate([given] if isinstance(given, Profile) else given, 1)
        sides.append([run_of(each, f"{name} run {number}", notes) for number, each in profiles])
        if not sides[-1]:
            raise UsageError(f"the {name} side has no profile")
    aligned = align(sides[0], sides[1], normalize, notes)
    return compare(aligned, ("base", "new"), limit, percentage(min_share), "self", notes)


def compare(
    aligned: Aligned,
    names: tuple[str, str],
    fail_above: float | None,
    min_share: float,
    by: Literal["self", "total"],
    notes: Notes,
) -> Comparison:
    data = Measurements(aligned)
    base, new, error = (column.tolist() for column in data.measured[:3])

    def change(column: int) -> Change:
        return change_of(base[column], new[column], error[column])

    functions = [
        FunctionChange(name, library, change(row), change(data.functions + row))
        for row, (name, library, _) in enumerate(aligned.tree.functions)
        if row != ROOT and (base[data.functions + row] or new[data.functions + row])
    ]
    for kind in ("total", "self") if by == "self" else ("self", "total"):
        functions.sort(key=lambda f: (-abs(amount := getattr(f, kind).change), -amount))
    gate = None if fail_above is None else judge(aligned, data, fail_above, min_share)
    if gate and gate.reason:
        notes.warn("too-little-data", f"too little data to judge: {gate.reason}")
    whole, counts = change(data.whole), np.split(aligned.samples, [aligned.base_runs])
    before, after = (
        Side(name, len(count), weight, None if math.isnan(count.sum()) else float(count.sum()))
        for name, count, weight in zip(names, counts, whole[:2], strict=True)
    )
    unit = aligned.unit
    return Comparison(unit.label, unit.event, before, after, whole, gate, len(functions), functions)
