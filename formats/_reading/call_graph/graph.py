"""The graph as a reader gives it, and an order of its functions that leaves no cycle."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from profedit.model.columns import NONE, Floats, Ints


class Costs(NamedTuple):
    """What functions spent themselves. A function may have a row for each of its lines."""

    function: Ints
    frame: Ints
    weights: Floats
    """A column for each measure."""

    @classmethod
    def of(cls, rows: Sequence[Sequence[float]], measures: int) -> Self:
        """From rows of function, frame and weights."""
        table = np.array(rows, np.float64).reshape(-1, 2 + measures)
        function, frame = table[:, :2].T.astype(np.int64)
        return cls(function, frame, table[:, 2:])


class Calls(NamedTuple):
    """A callee's weight is shared out among the calls to it, in proportion to their weights."""

    caller: Ints
    """NONE, with no frame, for the part of a called function that also ran as a root."""
    frame: Ints
    """The caller's, at the call."""
    callee: Ints
    weights: Floats

    @classmethod
    def of(cls, rows: Sequence[Sequence[float]], measures: int) -> Self:
        """From rows of caller, frame, callee and weights."""
        table = np.array(rows, np.float64).reshape(-1, 3 + measures)
        caller, frame, callee = table[:, :3].T.astype(np.int64)
        return cls(caller, frame, callee, table[:, 3:])


def sums_by(key: Ints, weights: Floats, count: int) -> Floats:
    return np.stack([np.bincount(key, column, count) for column in weights.T], 1, dtype=np.float64)


def importance(weights: Floats) -> Floats:
    """Each row's share of a whole in which all measures count alike."""
    size = np.abs(weights)
    shares = (size / np.where(size.any(0), size.sum(0), 1)).sum(1)
    return np.asarray(shares / (shares.sum() or 1))


def levels(calls: Calls, count: int) -> Ints:
    """For each function. A call goes to a higher level, unless it closes a cycle."""
    callees: list[list[int]] = [[] for _ in range(count + 1)]  # the last is NONE's
    size = np.abs(calls.weights[:, 0])
    order = np.argsort(-size, kind="stable")
    pairs = zip(calls.caller[order].tolist(), calls.callee[order].tolist(), strict=True)
    for caller, callee in pairs:
        callees[caller].append(callee)
    is_inner = (calls.caller != NONE) & (calls.caller != calls.callee)
    is_called = np.bincount(calls.callee[is_inner], minlength=count) > 0
    is_called[callees[NONE]] = False
    outgoing = np.bincount(calls.caller[is_inner], size[is_inner], count)
    level, is_placed = [0] * count, [False] * count
    for caller in reversed(_finishing_order(callees, np.lexsort((-outgoing, is_called)).tolist())):
        is_placed[caller] = True
        for callee in callees[caller]:
            if not is_placed[callee] and level[callee] <= level[caller]:
                level[callee] = level[caller] + 1
    return np.array(level, np.int64)


def _finishing_order(callees: list[list[int]], roots: list[int]) -> list[int]:
    """Of a walk that goes depth first."""
    is_seen, finished = [False] * len(callees), []
    walk = [(NONE, iter(roots))]
    while walk:
        for callee in walk[-1][1]:
            if not is_seen[callee]:
                is_seen[callee] = True
                walk.append((callee, iter(callees[callee])))
                break
        else:
            finished.append(walk.pop()[0])
    return finished[:-1]
