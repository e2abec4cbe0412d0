"""Write a comparison as a differential flame graph."""

from __future__ import annotations

from profedit.analysis.comparison.alignment import Aligned
from profedit.analysis.comparison.results import Comparison
from profedit.analysis.comparison.wording import Wording
from profedit.notes import Notes
from profedit.report import differential

_MOST_FINDINGS = 5


def draw(aligned: Aligned, comparison: Comparison, format: str, notes: Notes) -> bytes:
    words = Wording(comparison)
    sides = differential.Sides(
        aligned.tree, *aligned.mean_per_node(), comparison.unit, words.digits
    )
    title = f"{comparison.base.name} → {comparison.new.name}"
    verdict = words.verdict(_MOST_FINDINGS)
    if format == "svg":
        subtitle = f"Total: {words.whole()}"
        if comparison.gate:
            culprit = "".join(f", {f.name[:40]}" for f in comparison.gate.regressions[:1])
            subtitle += f". Gate: {comparison.gate.verdict}{culprit}"
        return differential.svg(sides, title, subtitle, notes)
    return differential.html(
        sides,
        notes,
        title=title,
        facts=words.facts(),
        verdict=verdict,
        has_failed=bool(comparison.gate and comparison.gate.regressions),
        remarks=[words.method(), *(f"Warning: {note.message}." for note in notes.warnings)],
    )
