"""What stands above an SVG flame graph, laid out here since SVG's text does not wrap."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from typing import NamedTuple
from unicodedata import east_asian_width

from profedit.report.colours import Swatch

LETTER = 6.7
"""The width of a letter of a label, in pixels."""
_LETTERS = {"title": 12.5, "muted": 7.3, "warning": 7.3}
_LINE, _TITLE_LINE, _MOST_LINES, _LONGEST_ENTRY = 17, 24, 6, 40


class Heading(NamedTuple):
    title: str
    subtitle: str
    warnings: Sequence[str]

    def paragraphs(self) -> list[tuple[str, str]]:
        """The style and text of each."""
        warnings = [("warning", f"Warning: {warning}.") for warning in self.warnings]
        return [("title", self.title), ("muted", self.subtitle), *warnings]


class Placed(NamedTuple):
    lines: list[tuple[int, str, str]]
    """The y, style and text of each."""
    legend: list[tuple[int, int, int, str]]
    """The x, y, swatch and text of each entry."""
    height: int


def placed(heading: Heading, swatches: dict[int, Swatch], width: int) -> Placed:
    lines, y = [], 6
    for style, text in heading.paragraphs():
        is_wide = any(east_asian_width(letter) in "WF" for letter in text)
        room = int(width / _LETTERS[style] / (1.7 if is_wide else 1))
        for line in textwrap.wrap(text, room, max_lines=_MOST_LINES, placeholder="…"):
            y += _TITLE_LINE if style == "title" else _LINE + 1
            lines.append((y, style, line))

    legend, x, y = [], width, y + 12 - _LINE
    for whole, number in {swatch.label: number for number, swatch in swatches.items()}.items():
        label = whole if len(whole) <= _LONGEST_ENTRY else whole[: _LONGEST_ENTRY - 1] + "…"
        if label:
            needed = round(len(label) * LETTER) + 36
            if x + needed > width:
                x, y = 0, y + _LINE
            legend.append((x, y, number, label))
            x += needed
    return Placed(lines, legend, y + _LINE + 6)
