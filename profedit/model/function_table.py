"""Self and total weight per function."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from profedit.model.columns import Floats, Ints
from profedit.model.compaction import first_equal_cells
from profedit.model.function_tree import FunctionTree


class FunctionTable(NamedTuple):
    """A row for each of the tree's functions. The root's holds the samples without a stack."""

    self_weight: Floats
    total: Floats
    """A sample counts once, however often the function is on its stack."""


def function_table(tree: FunctionTree, self_weights: Floats) -> FunctionTable:
    once = np.where(tree.is_outermost, tree.totals(self_weights), 0)
    sums = (np.bincount(tree.function, w, len(tree.functions)) for w in (self_weights, once))
    return FunctionTable(*(column.astype(np.float64) for column in sums))


def sum_by(keys: list[Ints], amounts: list[Floats]) -> tuple[list[Ints], list[Floats]]:
    """The distinct rows of `keys` in ascending order, and the sums of `amounts` for each."""
    first = first_equal_cells([*keys])
    rows = np.flatnonzero(first == np.arange(len(first)))
    rows = rows[np.lexsort([key[rows] for key in reversed(keys)])]
    sums = [np.bincount(first, column)[rows].astype(np.float64) for column in amounts]
    return [key[rows] for key in keys], sums
