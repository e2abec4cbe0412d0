"""Marker tables, and the references that Firefox hides inside their payloads."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from profedit.errors import InputError
from profedit.formats._json.typed_json import (
    checked,
    unexpected,
)
from profedit.formats.firefox import shapes
from profedit.formats.firefox.wire import Target, WireTable
from profedit.model import NONE, Markers
from profedit.model.profile import Json
from profedit.model.validation import DAMAGED

STRING_INDEX_FORMATS = ("unique-string", "flow-id", "terminating-flow-id")
GC_TYPES = ("GCSlice", "GCMajor")
StringFields = dict[str, list[str]]
_NO_MARKERS = Markers.of(0)


def string_fields(schemas: list[Json]) -> StringFields:
    """Per payload type, the keys whose values are indices into the string table."""
    found = {"CompositorScreenshot": ["url"]}  # no schema declares this one
    for schema in schemas:
        if keys := [f["key"] for f in schema["fields"] if f.get("format") in STRING_INDEX_FORMATS]:
            found[schema["name"]] = keys
    return found


def place_in_payload(error: InputError, row: int) -> None:
    """Put the payload's own place before the error's place within it."""
    error.place = ", ".join(filter(None, [f"markers.data, row {row}", error.place]))


def check_gc_timings(payload: Json) -> None:
    if type(timings := payload.get("timings")) is dict:
        checked(timings, shapes.GC_TIMINGS, "timings")


def read_markers(
    table: WireTable,
    texts: Sequence[str],
    targets: dict[str, Target],
    fields: StringFields,
    prepared: Callable[[list[Any]], Iterator[Any]] = iter,
) -> Markers:
    """It takes over the table's payloads, and changes them in place.

    `prepared` may change each just before, which saves fetching them all from memory twice.
    """
    if table.is_blank():
        return _NO_MARKERS
    payloads = table.objects("data")
    causes: list[Any] = [NONE] * table.length
    special = {*fields, *GC_TYPES}
    for row, payload in enumerate(prepared(payloads.tolist())):
        if payload is None:
            continue
        try:
            if type(payload) is not dict:
                raise unexpected("an object", payload)
            if type(kind := payload.get("type", "")) is not str and isinstance(kind, list | dict):
                raise unexpected("text", kind, "type")
            if kind in special:
                if kind in GC_TYPES:
                    check_gc_timings(payload)
                for key in fields.get(kind, ()):
                    if type(index := payload.get(key)) is int:
                        if not 0 <= index < len(texts):
                            problem = f"{key} is {index}, outside the {len(texts)} strings"
                            raise InputError(problem, DAMAGED)
                        payload[key] = texts[index]
        except InputError as error:
            place_in_payload(error, row)
            raise
        if "cause" in payload and type(cause := payload["cause"]) is dict:
            causes[row] = cause.get("stack")
            cause["stack"] = None
    cause_table = WireTable("markers.data", {"cause.stack": causes}, table.length)
    return Markers.of(
        table.length,
        name=table.rows("name", targets["strings"], required=True),
        start=table.floats("startTime"),
        end=table.floats("endTime"),
        phase=table.ints("phase", required=True).clip(-1, 4),
        category=table.rows("category", targets["categories"]),
        stack=cause_table.rows("cause.stack", targets["stacks"]),
        payload=payloads,
        tid=table.objects("threadId") if table.has("threadId") else None,
    )


def with_string_indices(
    markers: Markers, fields: StringFields, index_of: Callable[[str], int]
) -> list[Any]:
    """The payloads as a file holds them, apart from their stacks."""
    payloads: list[Any] = markers.payload.tolist()
    for row, payload in enumerate(payloads):
        if payload and (keys := fields.get(payload.get("type"))):
            payloads[row] = payload = payload.copy()
            for key in keys:
                if type(text := payload.get(key)) in (str, int):
                    payload[key] = index_of(str(text))
    return payloads


def processed_payloads(
    markers: Markers, fields: StringFields, index_of: Callable[[str], int]
) -> list[Any]:
    if not (payloads := with_string_indices(markers, fields, index_of)):
        return payloads
    rows = (markers.stack != NONE).nonzero()[0]
    for row, stack in zip(rows.tolist(), markers.stack[rows].tolist(), strict=True):
        payload = payloads[row] or {}
        payloads[row] = {**payload, "cause": {**payload.get("cause", {}), "stack": stack}}
    return payloads
