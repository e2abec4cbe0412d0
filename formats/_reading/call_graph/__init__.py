"""Turn a graph of callers and callees into stacks. docs/formats/call-graphs.md has the method.

A reader numbers its functions from 0, calls `estimated_samples` for each thread, and gives its
profile `meta={ESTIMATED_STACKS: True}`, from which the note and the reports' remarks follow.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from profedit.formats._reading.call_graph.graph import Calls, Costs
from profedit.formats._reading.call_graph.paths import find_paths
from profedit.formats._reading.call_graph.spreading import spread
from profedit.model import NONE, Builder, Measure, Samples
from profedit.model.estimates import ESTIMATED_STACKS
from profedit.model.tables import Stacks

__all__ = ["ESTIMATED_STACKS", "Calls", "Costs", "estimated_samples"]

_SPARE_PER_ROW, _MOST_SPARE = 50, 100_000


def estimated_samples(
    builder: Builder, measures: Sequence[Measure], costs: Costs, calls: Calls
) -> Samples:
    """Every cost keeps its frame and its sum, and whole weights stay whole."""
    if not len(costs.frame):
        return Samples.of(0, weights={measure: [] for measure in measures})
    spare = min(_MOST_SPARE, _SPARE_PER_ROW * (len(calls.frame) + len(costs.frame)))
    paths = find_paths(costs, calls, spare)
    cost, path, weights = spread(costs, paths, spare)
    is_call = paths.frame != NONE
    stack = np.where(is_call, builder.stacks.count + is_call.cumsum() - 1, NONE)
    parent, frame = stack[paths.parent[is_call]], paths.frame[is_call]
    builder.stacks.extend(Stacks.of(len(frame), parent=parent, frame=frame))
    rows = builder.stacks.extend(Stacks.of(len(cost), parent=stack[path], frame=costs.frame[cost]))
    columns = dict(zip(measures, np.ascontiguousarray(weights.T), strict=True))
    return Samples.of(len(rows), stack=np.arange(rows.start, rows.stop), weights=columns)
