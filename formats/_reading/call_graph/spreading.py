"""Share out each function's own costs among the paths to it, and lose nothing."""

from __future__ import annotations

import numpy as np

from profedit.formats._reading.call_graph.graph import Costs, importance
from profedit.formats._reading.call_graph.paths import Paths, expanded
from profedit.model.chains import groups
from profedit.model.columns import Floats, Ints, Mask

Pieces = tuple[Ints, Ints, Floats]
"""For each piece: the row of its cost, its path and its weights."""
_GOLDEN_RATIO = 0.6180339887498949


def spread(costs: Costs, paths: Paths, spare: int) -> Pieces:
    is_whole = np.asarray((costs.weights == np.floor(costs.weights)).all(0))
    lines = np.bincount(costs.function, minlength=len(paths.number))
    heavy = np.bincount(costs.function, importance(costs.weights), len(lines))
    fits = (lines * paths.number <= 2 * (lines + paths.number) + 4 * spare * heavy)[costs.function]
    pieces = [_on_every_path(costs, np.flatnonzero(fits), paths, is_whole)]
    others = np.flatnonzero(~fits)
    for rows in groups(costs.function[others]).values():
        pieces.append(_path_by_path(costs, others[rows], paths, is_whole))
    cost, path, weights = (np.concatenate(column) for column in zip(*pieces, strict=True))
    kept = weights.any(1)
    return cost[kept], path[kept], weights[kept]


def _on_every_path(costs: Costs, rows: Ints, paths: Paths, is_whole: Mask) -> Pieces:
    function = costs.function[rows]
    first, count = paths.first[function], paths.number[function]
    nth, path = expanded(first, count)
    cost, starts = rows[nth], count.cumsum() - count
    # Rounding all costs at the same point would put every small one on the same path.
    offset = cost * _GOLDEN_RATIO % 1
    weights = np.empty((len(cost), len(is_whole)))
    for measure, share in enumerate(paths.share.T):
        running, own = share.cumsum(), costs.weights[cost, measure]
        before = running[first - 1]
        reached = (running[path] - before[nth]) / (running[first + count - 1] - before)[nth]
        upto = reached * np.abs(own)
        if is_whole[measure]:
            upto = np.minimum(np.floor(upto + offset), np.abs(own))
        piece = np.diff(upto, prepend=0)
        piece[starts] = upto[starts]
        weights[:, measure] = piece * np.sign(own)
    return cost, path, weights


def _path_by_path(costs: Costs, rows: Ints, paths: Paths, is_whole: Mask) -> Pieces:
    """One function's lines fill its paths in turn, so pieces number their sum, not product."""
    function = costs.function[rows[0]]
    first, count = paths.first[function], paths.number[function]
    own, reached = costs.weights[rows], paths.share[first : first + count].cumsum(0)
    line_ends = np.abs(own).cumsum(0)
    path_ends = reached / reached[-1] * line_ends[-1]
    path_ends = np.where(is_whole, path_ends.round(), path_ends)
    keys, amounts = [], []
    for of_lines, of_paths in zip(line_ends.T, path_ends.T, strict=True):
        ends = np.union1d(of_lines, of_paths)
        keys.append(of_lines.searchsorted(ends) * count + of_paths.searchsorted(ends))
        amounts.append(np.diff(ends, prepend=0))
    distinct, piece = np.unique(np.concatenate(keys), return_inverse=True)
    weights = np.zeros((len(distinct), len(keys)))
    weights[piece, np.repeat(range(len(keys)), list(map(len, keys)))] = np.concatenate(amounts)
    line, path = np.divmod(distinct, count)
    return rows[line], first + path, weights * np.sign(own[line])
