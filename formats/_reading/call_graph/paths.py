"""Choose a bounded number of paths to each function, and the share of it that each stands for."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from profedit.formats._reading.call_graph.graph import Calls, Costs, importance, levels, sums_by
from profedit.model.chains import groups
from profedit.model.columns import NONE, Floats, Ints

_PATHS_OF_ANY_CALL, _TRACE = 2, 1e-300


class Paths(NamedTuple):
    """A forest of calls. The paths to one function are neighbours, the heaviest first."""

    parent: Ints
    frame: Ints
    """NONE where the function is a root."""
    share: Floats
    """Of the function, for each measure."""
    first: Ints
    """By function, as is the `number` of its paths."""
    number: Ints


def find_paths(costs: Costs, calls: Calls, spare: int) -> Paths:
    """Every call gets a few paths, and heavy calls share `spare` more."""
    numbers = (costs.function, calls.caller, calls.callee)
    functions = 1 + max(int(column.max(initial=0)) for column in numbers)
    level = levels(calls, functions)
    calls = _rooted_without_cycles(calls, level)
    quota = _PATHS_OF_ANY_CALL + (spare * importance(calls.weights)).astype(np.int64)
    call_share = _shares(np.abs(calls.weights), calls.callee, functions)
    room = 1 + int(quota.sum())
    parent, frame = np.full((2, room), NONE)
    share = np.ones((room, calls.weights.shape[1]))
    first, count = np.zeros((2, functions + 1), np.int64)
    count[NONE] = end = 1  # path 0 is the empty one, from which roots are called
    for rows in groups(level[calls.callee]).values():
        taken = np.minimum(quota[rows], count[calls.caller[rows]])
        nth, above = expanded(first[calls.caller[rows]], taken)
        call = rows[nth]
        sizes = share[above] + _TRACE  # where these paths have none of a measure, they are equal
        sums = np.add.reduceat(sizes, taken.cumsum() - taken)
        new_share = sizes / sums[nth] * call_share[call]
        order = np.lexsort((-new_share.sum(1), calls.callee[call]))
        call, new = call[order], slice(end, end + len(call))
        parent[new], frame[new], share[new] = above[order], calls.frame[call], new_share[order]
        callee = calls.callee[call]
        starts = callee.searchsorted(callee)
        first[callee], count[callee] = end + starts, callee.searchsorted(callee, "right") - starts
        end = new.stop
    return Paths(parent[:end], frame[:end], share[:end], first, count)


def expanded(starts: Ints, counts: Ints) -> tuple[Ints, Ints]:
    """Each range's number beside each of its members."""
    nth = np.repeat(np.arange(len(counts)), counts)
    return nth, np.arange(len(nth)) + (starts - counts.cumsum() + counts)[nth]


def _rooted_without_cycles(calls: Calls, level: Ints) -> Calls:
    kept = (calls.caller == NONE) | (level[calls.caller] < level[calls.callee])
    roots = np.flatnonzero(np.bincount(calls.callee[kept], minlength=len(level)) == 0)
    nobody = np.full(len(roots), NONE)
    return Calls(
        np.append(calls.caller[kept], nobody),
        np.append(calls.frame[kept], nobody),
        np.append(calls.callee[kept], roots),
        np.vstack([calls.weights[kept], np.zeros((len(roots), calls.weights.shape[1]))]),
    )


def _shares(sizes: Floats, group: Ints, count: int) -> Floats:
    """Where a group has none of a measure, the first measure decides, or else all are equal."""
    has_some = sums_by(group, sizes, count)[group] > 0
    sizes = np.where(has_some, sizes, np.where(has_some[:, :1], sizes[:, :1], 1))
    return sizes / sums_by(group, sizes, count)[group]
