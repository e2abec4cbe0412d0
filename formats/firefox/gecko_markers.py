"""A Gecko thread's marker table, which also carries its allocations."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from profedit.errors import InputError
from profedit.formats._json.typed_json import (
    required,
    unexpected,
)
from profedit.formats.firefox import gc_payloads
from profedit.formats.firefox.causes import take_cause
from profedit.formats.firefox.payloads import (
    StringFields,
    check_gc_timings,
    place_in_payload,
    read_markers,
)
from profedit.formats.firefox.wire import Target, WireTable
from profedit.model import Markers, Samples
from profedit.model.columns import objects
from profedit.model.shifting import has_times, shift_payload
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
) -> tuple[Markers, dict[str, Samples]]:
    """The markers in the order in which they ended, and the allocations by field of Thread.

    Only the times inside payloads get the process's `delay` here, while they are at hand.
    """
    allocation_rows: dict[str, list[int]] = {kind: [] for kind in ALLOCATIONS}

    def as_processed(payloads: list[Any]) -> Iterator[Any]:
        for row, payload in enumerate(payloads):
            if type(payload) is dict:
                try:
                    if "stack" in payload:
                        take_cause(payload)
                    if delay and has_times(payload):
                        shift_payload(payload, delay)
                    kind = payload.get("type")
                    if kind == "IPC":
                        payload["otherPid"] = str(payload.get("otherPid"))
                    elif kind == "GCSlice" or kind == "GCMajor":
                        check_gc_timings(payload)
                        gc_payloads.to_processed(payload)
                    elif kind == "JS allocation" or kind == "Native allocation":
                        if type(size := required(payload, "size")) not in (int, float):
                            raise unexpected("a number", size, "size")
                        allocation_rows[kind].append(row)
                except InputError as error:
                    place_in_payload(error, row)
                    raise
            yield payload

    markers = read_markers(table, texts, targets, fields, as_processed)
    order = np.argsort(
        np.where(np.nan_to_num(markers.end), markers.end, markers.start), kind="stable"
    )
    allocations = {}
    for kind, (field, keys) in ALLOCATIONS.items():
        if rows := allocation_rows[kind]:
            is_chosen = np.isin(order, rows)
            allocations[field] = _allocations(markers.take(order[is_chosen]), keys)
            order = order[~is_chosen]
    return markers.take(order), allocations


def _allocations(markers: Markers, keys: tuple[str, ...]) -> Samples:
    payloads = markers.payload.tolist()
    return Samples.of(
        len(markers),
        stack=markers.stack,
        time=markers.start,
        weights={BYTES: [payload["size"] for payload in payloads]},
        extra={key: objects(p.get(key) for p in payloads) for key in keys if key in payloads[0]},
    )
