"""One run, cut down to what a comparison needs, so that a folder of them fits in memory."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from profedit.analysis.comparison.names import UNNAMED, Identity, identity
from profedit.analysis.comparison.scales import Scale, weigh
from profedit.errors import InputError, OutputError
from profedit.model import NONE, Profile, forest
from profedit.model.calltree import func_names
from profedit.model.columns import Floats, Ints, follow
from profedit.model.libraries import is_placeholder
from profedit.model.selection import summable
from profedit.notes import Notes


class Sums(NamedTuple):
    """Per stack, of the samples that end there. A last cell has those without a stack."""

    weight: Floats
    squares: Floats
    """The sum of each sample's squared weight, which estimates the sampling variance."""


class Run(NamedTuple):
    name: str
    scale: Scale
    identities: list[Identity]
    parent: Ints
    identity: Ints
    """Per stack."""
    recorded: Sums
    converted: Sums
    samples: float
    """NaN if the recording does not say."""

    def own_weights(self) -> Floats:
        """Per identity."""
        own = np.bincount(self.identity, self.recorded.weight[:-1], len(self.identities))
        return own.astype(np.float64)


def run_of(profile: Profile, name: str, notes: Notes) -> Run:
    try:
        profile = summable(profile, notes)
    except OutputError as error:
        raise InputError(error.problem, "keep the threads of one unit", file=name) from error
    tables = [thread.samples for thread in profile.threads if len(thread.samples)]
    if not any(table.weight.any() for table in tables):
        raise InputError("it has no samples to compare", "check it and the edits", file=name)
    if len(measures := {table.measure.name for table in tables}) > 1:
        problem = f"its threads weigh different things: {', '.join(sorted(measures))}"
        raise InputError(problem, "keep the threads of one kind", file=name)
    if any((table.weight < 0).any() for table in tables):
        remedy = "give recordings rather than a difference of two"
        raise InputError("it has negative weights", remedy, file=name)
    scale, rows = weigh(profile)

    stack, stacks = np.concatenate([table.stack for table in tables]), profile.stacks
    is_used = np.zeros(len(stacks) + 1, bool)
    is_used[stack] = True
    is_used = forest.with_ancestors(stacks.parent, is_used[:-1])
    row = np.cumsum(is_used) - 1
    parent = follow(row, stacks.parent[is_used])
    identities, of_stack = _identities(profile, profile.frames.func[stacks.frame[is_used]])
    first = forest.first_equal_path(parent, of_stack)
    is_first = first == np.arange(len(first))
    merged, size = (np.cumsum(is_first) - 1)[first], int(is_first.sum())
    end = follow(merged, follow(row, stack))
    end = np.where(end == NONE, size, end)

    def sums(weight: Floats) -> Sums:
        squares = weight**2 / np.where(rows.samples == 0, 1, rows.samples)
        return Sums(*(np.bincount(end, w, size + 1).astype(np.float64) for w in (weight, squares)))

    return Run(
        name,
        scale,
        identities,
        follow(merged, parent[is_first]),
        of_stack[is_first],
        sums(rows.weight),
        sums(rows.amount),
        float(rows.samples.sum()),
    )


def _identities(profile: Profile, funcs: Ints) -> tuple[list[Identity], Ints]:
    distinct, slot = np.unique(funcs, return_inverse=True)
    names, table, texts = func_names(profile), profile.funcs, [*profile.strings, ""]
    libraries = follow(profile.resources.name, table.resource[distinct]).tolist()
    files = follow(profile.sources.file, table.source[distinct]).tolist()
    rows: dict[Identity, int] = {}
    of_func = []
    for func, library, file in zip(distinct.tolist(), libraries, files, strict=True):
        if is_placeholder(names[func]):
            found = identity(UNNAMED, texts[library], "")
        else:
            found = identity(names[func], texts[library], texts[file])
        of_func.append(rows.setdefault(found, len(rows)))
    return list(rows), np.array(of_func, np.int32)[slot]
