"""Where a Gecko marker was made: a thread of one sample, embedded in its payload."""

from __future__ import annotations

from typing import Any

import msgspec

from profedit.formats._json.typed_json import typed
from profedit.formats.firefox.shapes import Index
from profedit.model.profile import Json


class _Schema(msgspec.Struct, gc=False):
    stack: Index
    time: Index


class _Samples(msgspec.Struct, gc=False):
    schema: _Schema
    data: list[list[Any]]


def take_cause(payload: Json) -> None:
    """Turn the thread that is a payload's `stack` into a `cause`."""
    thread = payload["stack"]
    if type(thread) is not dict or not (table := thread.get("samples")):
        return
    samples = typed(table, _Samples, "stack.samples", strict=True)
    if samples.data:
        del payload["stack"]
        sample, schema = samples.data[0], samples.schema
        if len(sample) > schema.stack and (stack := sample[schema.stack]) is not None:
            cause = {"tid": thread["tid"]} if "tid" in thread else {}
            if len(sample) > schema.time:
                cause["time"] = sample[schema.time]
            cause["stack"] = stack
            payload["cause"] = cause
