"""Share out each function's own costs among the paths to it, and lose nothing."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from profedit.formats._reading.call_graph.graph import Costs, importance
from profedit.formats._reading.call_graph.paths import Paths, expanded
from profedit.model.columns import Floats, Ints, Mask

Pieces = tuple[Ints, Ints, Floats]
"""For each piece: the row of its cost, its path and its weights."""
_GOLDEN_RATIO = 0.6180339887498949


def spread(costs: Costs, paths: Paths, spare: int) -> Pieces:
    is_whole = np.asarray((costs.weights == np.floor(costs.weights)).all(0))
    lines = np.bincount(costs.function, minlength=len(paths.number))
    heavy = np.bincount(costs.function, importance(costs.weights), len(lines))
    fits = (lines * paths.number <= 2 * (lines + paths.number) + 4 * spare * heavy)[costs.function]
    pieces = [
        _on_every_path(costs, np.flatnonzero(fits), paths, is_whole),
        _path_by_path(costs, np.flatnonzero(~fits), paths, is_whole),
    ]
    cost, path, weights = (np.concatenate(column) for column in zip(*pieces, strict=True))
    kept = weights.any(1)
    return cost[kept], path[kept], weights[kept]


def _on_every_path(costs: Costs, rows: Ints, paths: Paths, is_whole: Mask) -> Pieces:
    nth, path, shares = _reached(paths, costs.function[rows])
    cost, starts = rows[nth], np.diff(nth, prepend=-1) > 0
    # Rounding all costs at the same point would put every small one on the same path.
    offset = cost * _GOLDEN_RATIO % 1
    weights = np.empty((len(cost), len(is_whole)))
    for measure, reached in enumerate(shares):
        own = costs.weights[cost, measure]
        upto = reached * np.abs(own)
        if is_whole[measure]:
            upto = np.minimum(np.floor(upto + offset), np.abs(own))
        piece = np.diff(upto, prepend=0)
        piece[starts] = upto[starts]
        weights[:, measure] = piece * np.sign(own)
    return cost, path, weights


def _path_by_path(costs: Costs, rows: Ints, paths: Paths, is_whole: Mask) -> Pieces:
    """A function's lines fill its paths in turn, so pieces number their sum, not their product."""
    rows = rows[np.argsort(costs.function[rows], kind="stable")]
    functions, lines = np.unique(costs.function[rows], return_counts=True)
    own, last_line = costs.weights[rows], lines.cumsum() - 1
    nth, path, reached = _reached(paths, functions)
    keys, amounts = [], []
    for measure, share in enumerate(reached):
        line_ends = np.abs(own[:, measure]).cumsum()
        start, end = np.append(0, line_ends[last_line])[nth], line_ends[last_line][nth]
        path_ends = np.where(share < 1, np.minimum(start + share * (end - start), end), end)
        path_ends = path_ends.round() if is_whole[measure] else path_ends
        ends = np.sort(np.append(line_ends, path_ends), kind="stable")
        ends = ends[np.diff(ends, prepend=0) > 0]
        keys.append(line_ends.searchsorted(ends) * len(path) + path_ends.searchsorted(ends))
        amounts.append(np.diff(ends, prepend=0))
    distinct, piece = np.unique(np.concatenate(keys), return_inverse=True)
    weights = np.zeros((len(distinct), len(keys)))
    weights[piece, np.repeat(range(len(keys)), list(map(len, keys)))] = np.concatenate(amounts)
    line, step = np.divmod(distinct, max(len(path), 1))
    return rows[line], path[step], weights * np.sign(own[line])


def _reached(paths: Paths, functions: Ints) -> tuple[Ints, Ints, Iterator[Floats]]:
    """These functions' paths as `expanded` gives them, and each measure's shares up to each."""
    first, count = paths.first[functions], paths.number[functions]
    nth, path = expanded(first, count)

    def running_share(share: Floats) -> Floats:
        running = share.cumsum()
        before = running[first - 1]
        return np.asarray(
            (running[path] - before[nth]) / (running[first + count - 1] - before)[nth]
        )

    return nth, path, map(running_share, paths.share.T)
