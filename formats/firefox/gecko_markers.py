"""A Gecko thread's marker table, which also carries its allocations."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from profedit.formats._json.typed_json import (
    required,
    unexpected,
)
from profedit.formats.firefox import gc_payloads
from profedit.formats.firefox.causes import take_cause
from profedit.formats.firefox.payload_reader import Upgrade, read_markers
from profedit.formats.firefox.payloads import GC_TYPES, StringFields
from profedit.formats.firefox.wire import Target, WireTable
from profedit.model import Markers, Samples
from profedit.model.columns import objects
from profedit.model.profile import Json
from profedit.model.tables import BYTES

ALLOCATIONS = {
    "JS allocation": ("js_allocations", ("className", "typeName", "coarseType", "inNursery")),
    "Native allocation": ("native_allocations", ("memoryAddress", "threadId")),
}
"""Payload type: the field of Thread that takes these markers, and the keys that go with them."""


def read_gecko_markers(
    table: WireTable,
    texts: Sequence[str],
    targets: dict[str, Target],
    fields: StringFields,
    delay: float,
) -> tuple[Markers, dict[str, Samples], set[int]]:
    """The markers in the order in which they ended, the allocations by field of Thread, and the
    pages that the markers name.

    Only the times inside payloads get the process's `delay` here.
    """
    upgrade = Upgrade(_to_processed, {*GC_TYPES, *ALLOCATIONS}, has_numeric_pids=True, delay=delay)
    markers, windows = read_markers(table, texts, targets, fields, upgrade)
    order = np.argsort(
        np.where(np.nan_to_num(markers.end), markers.end, markers.start), kind="stable"
    )
    allocations = {}
    for kind, (field, keys) in ALLOCATIONS.items():
        if (is_chosen := markers.payload.of_types({kind})[order]).any():
            allocations[field] = _allocations(markers.take(order[is_chosen]), keys)
            order = order[~is_chosen]
    return markers.take(order), allocations, windows


def _to_processed(payload: Json) -> None:
    if "stack" in payload:
        take_cause(payload)
    if (kind := payload.get("type")) in GC_TYPES:
        gc_payloads.to_processed(payload)
    elif kind in ALLOCATIONS and type(size := required(payload, "size")) not in (int, float):
        raise unexpected("a number", size, "size")


def _allocations(markers: Markers, keys: tuple[str, ...]) -> Samples:
    payloads = markers.payload.tolist()
    return Samples.of(
        len(markers),
        stack=markers.stack,
        time=markers.start,
        weights={BYTES: [payload["size"] for payload in payloads]},
        extra={key: objects(p.get(key) for p in payloads) for key in keys if key in payloads[0]},
    )
