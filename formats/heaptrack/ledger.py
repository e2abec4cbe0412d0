"""Count allocations and frees by kind, where a kind is a size and a stack."""

from __future__ import annotations

import numpy as np

from profedit.model.columns import Floats, Ints, Mask


class Ledger:
    def __init__(self) -> None:
        self._columns = np.zeros((5, 0))
        self._last = -1
        """The kind of the last event, if that was an allocation."""
        self.in_use = self._peak = 0.0
        self.kinds = 0

    def add_kinds(self, sizes: list[int]) -> None:
        first, self.kinds = self.kinds, self.kinds + len(sizes)
        if self.kinds > self._columns.shape[1]:
            self._columns = np.hstack([self._columns, np.zeros((5, self.kinds))])
        self._columns[0, first : self.kinds] = sizes

    def add(self, kind: Ints, is_allocation: Mask) -> Floats:
        """Return the bytes in use before these events and after each."""
        size, allocations, live, temporary, since_peak = self._columns
        change = np.where(is_allocation, 1.0, -1.0)
        in_use = np.cumsum(np.append(self.in_use, change * size[kind]))
        np.add.at(allocations, kind[is_allocation], 1.0)
        np.add.at(live, kind, change)
        before = np.append(self._last, np.where(is_allocation, kind, -1))
        np.add.at(temporary, kind[~is_allocation & (before[:-1] == kind)], 1.0)
        after_peak = 0
        if in_use.max() > self._peak:
            self._peak, after_peak = float(in_use.max()), int(in_use.argmax())
            since_peak[: self.kinds] = 0
        np.add.at(since_peak, kind[after_peak:], change[after_peak:])
        self._last, self.in_use = int(before[-1]), float(in_use[-1])
        return in_use

    def totals(self) -> tuple[Floats, dict[str, Floats], dict[str, Floats]]:
        """Per kind: its size, the weights that are bytes, and those that are counts."""
        size, allocations, live, temporary, since_peak = self._columns[:, : self.kinds]
        in_bytes = {"peak": live - since_peak, "leaked": live, "allocated": allocations}
        counts = {"allocations": allocations, "temporary": temporary}
        return size, {name: blocks * size for name, blocks in in_bytes.items()}, counts
