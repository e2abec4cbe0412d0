"""An event's fields as a marker's payload."""

from __future__ import annotations

import math
from typing import Any

from profedit.formats.jfr.chunks import Chunk
from profedit.formats.jfr.metadata import Field, Row, Type
from profedit.formats.jfr.stacks import class_name, method_name
from profedit.model.profile import Json
from profedit.model.tables import MILLISECONDS_PER

_IN_THE_MARKER = ("startTime", "duration", "eventThread", "stackTrace")
_RESERVED = ("type", "cause", "stack", "innerWindowID")
"""Keys to which the Firefox Profiler gives a meaning in any payload."""
_NO_TIME = (-(2**63), 2**63 - 1)


def thread_name(chunk: Chunk, thread: Row) -> str:
    return chunk.text(thread.get("javaName")) or chunk.text(thread.get("osName"))


def milliseconds_per(chunk: Chunk, field: Field) -> float:
    return MILLISECONDS_PER.get(field.time_unit.lower()) or float(1e3 / chunk.ticks_per_second)


class Payloads:
    def __init__(self) -> None:
        self._known: dict[tuple[Any, ...], Json] = {}
        self._fields: dict[str, dict[str, Json]] = {}

    def of(self, chunk: Chunk, kind: Type, event: Row) -> Json:
        """Equal payloads are one object."""
        payload: Json = {"type": kind.name}
        declared = self._fields.setdefault(kind.name, {})
        for name, field in kind.fields.items():
            if name in _IN_THE_MARKER or (value := _plain(chunk, field, event[name])) is None:
                continue
            payload[key := f"event.{name}" if name in _RESERVED else name] = value
            if key not in declared:
                shown = "duration" if field.time_unit and isinstance(value, float) else "string"
                declared[key] = {"key": key, "label": name, "format": shown}
        return self._known.setdefault((*payload, *payload.values()), payload)

    def schemas(self) -> list[Json]:
        return [
            {"name": name, "display": ["marker-chart", "marker-table"], "fields": [*own.values()]}
            for name, own in self._fields.items()
        ]


def _plain(chunk: Chunk, field: Field, value: Any) -> str | float | None:
    if isinstance(value, int) and field.time_unit:
        return None if value in _NO_TIME else value * milliseconds_per(chunk, field)
    if isinstance(value, int | float):
        return value if math.isfinite(value) else None
    if type(value) is tuple:
        pool = chunk.metadata.type(field.type).name
        if pool == "java.lang.Class":
            return class_name(chunk.text(value)) or None
        if pool == "java.lang.Thread":
            return thread_name(chunk, chunk.constant(value)) or None
        if pool == "jdk.types.Method":
            return method_name(chunk, chunk.constant(value)) or None
    return chunk.text(value) or None
