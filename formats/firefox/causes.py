"""Where a Gecko marker was made: a thread of one sample, embedded in its payload."""

from __future__ import annotations

from typing import Any, Required

from profedit.formats._json.typed_json import checked
from profedit.formats.firefox import shapes
from profedit.model.profile import Json

_SCHEMA = shapes.record(stack=Required[shapes.Index], time=Required[shapes.Index])
_SAMPLES = shapes.record(schema=Required[_SCHEMA], data=Required[shapes.ROWS])


def take_cause(payload: Json) -> None:
    """Turn the thread that is a payload's `stack` into a `cause`."""
    thread = payload["stack"]
    if type(thread) is not dict or not (samples := thread.get("samples")):
        return
    rows: Any = samples.get("data") if type(samples) is dict else None
    # There are many thousands, nearly all alike, and those need no full check.
    if type(rows) is list and rows and type(rows[0]) is list and _is_usual(samples.get("schema")):
        stack_at, time_at = 0, 1
    else:
        schema = checked(samples, _SAMPLES, "stack.samples")["schema"]
        stack_at, time_at = schema["stack"], schema["time"]
    if rows:
        del payload["stack"]
        if len(sample := rows[0]) > stack_at and (stack := sample[stack_at]) is not None:
            cause = {"tid": thread["tid"]} if "tid" in thread else {}
            if len(sample) > time_at:
                cause["time"] = sample[time_at]
            cause["stack"] = stack
            payload["cause"] = cause


def _is_usual(schema: Any) -> bool:
    return type(schema) is dict and schema.get("stack") == 0 and schema.get("time") == 1
