"""The distinct addresses that walks have met, with their rules as columns."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from profedit.model.columns import AnyColumn, Ints, Mask
from profedit.symbols.native.unwind.rules import CFA, COMMON, FP, PC, REGISTERS, SP, Rule, Step

_SLOT_BITS = 18
_GOLDEN = np.int64(0x9E3779B97F4A7C15 - 2**64)


class Site(NamedTuple):
    rule: Rule
    library: str = ""
    follows_call: Callable[[], bool] = lambda: True
    """Whether a return address can be here. It is asked only where that is in doubt."""


class Rules:
    """For each register, and each distinct rule, the four fields of a Value."""

    def __init__(self) -> None:
        self._rows: dict[Rule, int] = {}
        self.values = np.zeros((REGISTERS, 4, 0), np.int64)
        self.step = np.zeros(0, np.int8)
        self.is_unusual = np.zeros(0, bool)
        """It needs a register beyond the common ones."""

    def row(self, rule: Rule) -> int:
        if (row := self._rows.get(rule)) is None:
            row = self._rows[rule] = len(self._rows)
            self.values, self.step, self.is_unusual = (
                _with_room(column, row) for column in (self.values, self.step, self.is_unusual)
            )
            self.values[:, 0, row] = np.arange(REGISTERS)
            self.values[SP, 0, row] = CFA
            for register, value in ((CFA, rule.cfa), *rule.saved):
                self.values[register, :, row] = value
            self.step[row] = rule.step
            self.is_unusual[row] = self.values[[CFA, SP, FP, PC], 0, row].max() >= COMMON
        return row


class Sites:
    """A site is an address in a context: an address space, and whether the address is exact."""

    def __init__(self, describe: Callable[[int, int, bool], Site]) -> None:
        self._describe = describe
        self._rows: dict[tuple[int, int], int] = {}
        self._slots = np.zeros(1 << _SLOT_BITS, np.int32)
        """The site that last had each hash. The dictionary has them all."""
        self._columns = np.zeros((3, 1), np.int64)
        self._columns[1, 0] = -1
        self.rules = Rules()
        self.described = [Site(Rule(Step.NO_CODE))]
        self._call_checks: dict[int, bool] = {}

    def shown(self) -> Ints:
        """The addresses. A signal handler returns to code that no call precedes."""
        address, context, rule = self._columns[:, : len(self.described)]
        return np.asarray(address + ((self.rules.step[rule] == Step.SIGNAL) & (context & 1 == 0)))

    @property
    def rule(self) -> Ints:
        return np.asarray(self._columns[2])

    def find(self, address: Ints, space: Ints, is_exact: Mask) -> Ints:
        context = space + space + is_exact
        slot = ((address + (context << 40)) * _GOLDEN).view(np.uint64) >> np.uint64(64 - _SLOT_BITS)
        slot = slot.view(np.int64)
        site = self._slots.take(slot).astype(np.int64)
        is_other = self._columns[0].take(site) != address
        is_other |= self._columns[1].take(site) != context
        if len(others := np.flatnonzero(is_other)):
            keys = list(zip(address[others].tolist(), context[others].tolist(), strict=True))
            self._add([key for key in dict.fromkeys(keys) if key not in self._rows])
            self._slots[slot[others]] = site[others] = list(map(self._rows.__getitem__, keys))
        return site

    def follow_calls(self, sites: Ints) -> Mask:
        distinct, which = np.unique(sites, return_inverse=True)
        for site in distinct.tolist():
            if site not in self._call_checks:
                self._call_checks[site] = self.described[site].follows_call()
        return np.array([self._call_checks[site] for site in distinct.tolist()], bool)[which]

    def _add(self, keys: list[tuple[int, int]]) -> None:
        first = len(self.described)
        new = [
            self._describe(context >> 1, address, bool(context & 1)) for address, context in keys
        ]
        self.described += new
        self._rows.update(zip(keys, range(first, first + len(keys)), strict=True))
        self._columns = _with_room(self._columns, first + len(keys))
        if keys:
            self._columns[:2, first : first + len(keys)] = np.array(keys, np.int64).T
            self._columns[2, first : first + len(keys)] = [self.rules.row(s.rule) for s in new]


def _with_room(columns: AnyColumn, row: int) -> AnyColumn:
    if row < columns.shape[-1]:
        return columns
    grown = np.zeros((*columns.shape[:-1], 2 * row + 16), columns.dtype)
    grown[..., : columns.shape[-1]] = columns
    return grown
