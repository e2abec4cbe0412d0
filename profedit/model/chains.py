"""Build many stacks at once, a level at a time."""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from profedit.limits import STACK_DEPTH
from profedit.model.builder import Builder
from profedit.model.columns import NONE, Ints, follow
from profedit.model.forest import first_equal
from profedit.model.tables import Stacks

_FEW_WALKS = 32


def add_chains(builder: Builder, frames: Ints, starts: Ints, lengths: Ints) -> Ints:
    """The stack of each chain `frames[start : start + length]`, whose leaf comes first."""
    STACK_DEPTH.check(int(lengths.max(initial=0)))
    is_leaf = np.zeros(len(frames), bool)
    is_leaf[starts[lengths > 0]] = True
    roots = np.where(lengths > 0, starts + lengths - 1, NONE)
    return add_walks(builder, frames, roots, lambda at: np.where(is_leaf.take(at), NONE, at - 1))


def add_walks(builder: Builder, frames: Ints, roots: Ints, onward: Callable[[Ints], Ints]) -> Ints:
    """The stack of each walk through `frames`, which goes from its root `onward` until NONE.

    Rows come in the order of their first use, so most follow their parent and compress well.
    Neighbours that share their outer frames cost little, so pass each thread's walks in order.
    """
    frames = np.ascontiguousarray(frames)  # or each `take` would copy all of it
    stack = np.full(len(roots), NONE, np.int32)
    active = np.flatnonzero(roots != NONE).astype(np.int32)
    at, parent = roots[active], np.full(len(active), NONE, np.int64)
    new_keys, makers, count = [np.empty(0, np.int64)], [np.empty(0, np.int32)], 0
    while len(active) > _FEW_WALKS:
        keys = parent << 32 | frames.take(at)
        differs = np.append(True, keys[1:] != keys[:-1])
        heads = np.flatnonzero(differs)
        first = first_equal(keys.take(heads))
        is_new = first == np.arange(len(first))
        parent = (is_new.cumsum() + (count - 1)).take(first).take(differs.cumsum() - 1)
        new = heads.compress(is_new)
        new_keys.append(keys.take(new))
        makers.append(active.take(new))
        count += len(new)
        at = onward(at)
        if (done := at == NONE).any():
            stack[active[done]] = parent[done]
            going = np.flatnonzero(~done)
            active, at, parent = active.take(going), at.take(going), parent.take(going)
    # The deepest few go on in Python, since a level costs NumPy as much for one walk as for many.
    made: dict[int, tuple[int, int]] = {}
    walks, above = active.tolist(), parent.tolist()
    while walks:
        steps = zip(walks, above, frames.take(at).tolist(), strict=True)
        above = [made.setdefault(p << 32 | f, (count + len(made), w))[0] for w, p, f in steps]
        if NONE in (at := onward(at)).tolist():
            stack[walks], going = above, at != NONE
            walks, at = np.compress(going, walks).tolist(), at[going]
            above = np.compress(going, above).tolist()
    new_keys.append(np.fromiter(made, np.int64))
    makers.append(np.array([walk for _, walk in made.values()], np.int32))
    order = np.argsort(np.concatenate(makers), kind="stable")
    keys = np.concatenate(new_keys).take(order)
    new_row = np.empty(len(order), np.int32)
    new_row[order] = np.arange(builder.stacks.count, builder.stacks.count + len(order))
    parent, frame = follow(new_row, keys >> 32), keys.astype(np.int32)
    builder.stacks.extend(Stacks.of(len(keys), parent=parent, frame=frame))
    return follow(new_row, stack)


def groups(keys: Ints) -> dict[int, Ints]:
    """The rows that hold each key, in their order."""
    order = keys.argsort(kind="stable")
    ordered = keys[order]
    bounds = [0, *((ordered[1:] != ordered[:-1]).nonzero()[0] + 1).tolist(), len(keys)]
    return {int(ordered[start]): order[start:end] for start, end in pairwise(bounds) if end}
