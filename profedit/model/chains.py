"""Build many stacks at once, a level at a time."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from profedit.limits import STACK_DEPTH
from profedit.model.builder import Builder
from profedit.model.columns import NONE, Ints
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

    Neighbours that share their outer frames cost little, so pass each thread's walks in order.
    """
    frames = np.ascontiguousarray(frames)  # or each `take` would copy all of it
    stack = np.full(len(roots), NONE, np.int32)
    active = np.flatnonzero(roots != NONE)
    at, parent = roots[active], np.full(len(active), NONE, np.int64)
    new_keys, count = [np.empty(0, np.int64)], builder.stacks.count
    while len(active) > _FEW_WALKS:
        keys = parent << 32 | frames.take(at)
        differs = np.append(True, keys[1:] != keys[:-1])
        keys = keys[differs]
        first = first_equal(keys)
        is_new = first == np.arange(len(keys))
        parent = (is_new.cumsum() + (count - 1)).take(first).take(differs.cumsum() - 1)
        new_keys.append(keys[is_new])
        count += len(new_keys[-1])
        at = onward(at)
        if (done := at == NONE).any():
            stack[active[done]] = parent[done]
            going = np.flatnonzero(~done)
            active, at, parent = active.take(going), at.take(going), parent.take(going)
    # The deepest few go on in Python, since a level costs NumPy as much for one walk as for many.
    row_of: dict[int, int] = {}
    walks, above = active.tolist(), parent.tolist()
    while walks:
        pairs = zip(above, frames.take(at).tolist(), strict=True)
        above = [row_of.setdefault(p << 32 | frame, count + len(row_of)) for p, frame in pairs]
        if NONE in (at := onward(at)).tolist():
            stack[walks], going = above, at != NONE
            walks, at = np.compress(going, walks).tolist(), at[going]
            above = np.compress(going, above).tolist()
    new_keys.append(np.fromiter(row_of, np.int64))
    parents = np.concatenate([keys >> 32 for keys in new_keys], dtype=np.int32)
    own_frames = np.concatenate(new_keys, dtype=np.int32)  # the low half
    builder.stacks.extend(Stacks.of(len(parents), parent=parents, frame=own_frames))
    return stack


def groups(keys: Ints) -> dict[int, Ints]:
    """The rows that hold each key, in their order."""
    order = np.argsort(keys, kind="stable")
    ordered = keys[order]
    starts = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1]))[: len(keys)]
    return dict(zip(ordered[starts].tolist(), np.split(order, starts[1:]), strict=False))
