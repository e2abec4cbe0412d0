"""Put a tree and its threads' weights into few bytes, for assets/unpack.js to read.

The page sums the table for any choice of threads from the tree. Where the tree is too large to
keep whole, the calls into the pruned nodes are summed here, so the table stays exact.
"""

from __future__ import annotations

import json
from base64 import b64encode
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from zlib_ng import zlib_ng

from profedit.model import Samples, forest
from profedit.model.columns import AnyColumn, Floats, Ints, Mask
from profedit.model.function_table import Calls, calls_into, sum_by
from profedit.model.function_tree import FunctionTree
from profedit.report.colours import Colouring


class Leaves(NamedTuple):
    """The weight that each track has at each node, by track and then by node."""

    track: Ints
    node: Ints
    weight: Floats

    @classmethod
    def of(cls, tree: FunctionTree, tracks: Sequence[Samples]) -> Leaves:
        track = np.repeat(np.arange(len(tracks)), np.array(list(map(len, tracks)), np.intp))
        node = np.concatenate([np.empty(0, np.int32), *map(tree.nodes, tracks)])
        weight = np.concatenate([np.empty(0), *(table.weight for table in tracks)])
        (track, node), (weight,) = sum_by([track, node], [weight])
        return cls(track, node, weight)

    def take(self, rows: Mask) -> Leaves:
        return Leaves(self.track[rows], self.node[rows], self.weight[rows])


def pack(
    tree: FunctionTree, colouring: Colouring, leaves: Leaves, kept: Mask, info: dict[str, Any]
) -> dict[str, Any]:
    """`kept` marks the nodes to keep, and their ancestors. `info` reaches the page as it is."""
    is_cut = ~kept[leaves.node]
    node = (np.cumsum(kept) - 1)[forest.nearest(tree.parent, kept)[leaves.node]]
    (track, node, cut), (weight,) = sum_by(
        [leaves.track, node, is_cut.astype(np.int8)], [leaves.weight]
    )
    pruned = _pruned_calls(tree, leaves.take(is_cut), kept)
    columns = {
        "rise": 1 - np.diff(forest.depths(tree.parent)[kept], prepend=-1),
        "function": tree.function[kept],
        "isOutermost": tree.is_outermost[kept],
        "swatch": colouring.of_node[kept],
        "leafTrack": track,
        "leafStep": np.diff(node, prepend=0),
        "leafIsCut": cut,
        "leafWeight": weight,
        "callTrack": pruned.owner,
        "caller": pruned.caller,
        "callee": pruned.callee,
        "callWeight": pruned.weight,
        "callSelf": pruned.self_weight,
        "callTotal": pruned.total,
    }
    names, libraries, places = zip(*tree.functions, strict=True)
    texts = {"names": names, "libraries": libraries, "places": places}
    return packed(info | texts | {"swatches": colouring.swatches}, columns)


def packed(info: dict[str, Any], columns: Mapping[str, AnyColumn]) -> dict[str, Any]:
    described = json.dumps(info, separators=(",", ":"))
    return {
        "info": _deflated(described.encode()),
        "columns": {name: _column(column) for name, column in columns.items()},
    }


def _pruned_calls(tree: FunctionTree, leaves: Leaves, kept: Mask) -> Calls:
    """Climb from all pruned leaves at once, until each reaches a node that is kept."""
    steps = [leaves]
    while len(leaves.node):
        leaves = leaves._replace(node=tree.parent[leaves.node])
        steps.append(leaves := leaves.take(~kept[leaves.node]))
    track, node, total = (np.concatenate(column) for column in zip(*steps, strict=True))
    own = np.zeros(len(total))
    own[: len(steps[0].weight)] = steps[0].weight
    return calls_into(tree, track, node, own, total)


def _column(values: AnyColumn) -> tuple[int, str]:
    """Its cell size and its bytes, with each cell's first bytes together, which deflates better."""
    is_whole = np.all((values % 1 == 0) & (np.abs(values) < 2**31))
    cells = np.ascontiguousarray(values, "<i4" if is_whole else "<f8")
    return cells.itemsize, _deflated(cells.view(np.uint8).reshape(-1, cells.itemsize).T.tobytes())


def _deflated(data: bytes) -> str:
    return b64encode(zlib_ng.compress(data, 6)).decode()
