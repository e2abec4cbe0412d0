"""`profedit.diff`: from profiles, and limits as users give them, to a comparison."""

from __future__ import annotations

from collections.abc import Iterable

from profedit.analysis.comparison.alignment import align
from profedit.analysis.comparison.comparing import compare
from profedit.analysis.comparison.results import MIN_SHARE, Comparison
from profedit.analysis.comparison.runs import Run, run_of
from profedit.errors import UsageError
from profedit.io.quantities import percentage
from profedit.model import Profile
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
