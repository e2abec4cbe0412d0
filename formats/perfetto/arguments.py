"""An event's debug annotations as JSON values. The protobuf library bounds their depth."""

from __future__ import annotations

import math
from typing import Any

import orjson

from profedit.formats._shared.protobuf_schema import text
from profedit.formats.perfetto.sequences import Sequence
from profedit.model.profile import Json

_DICTIONARY, _ARRAY = 1, 2


def event_arguments(sequence: Sequence, event: Any) -> Json:
    found = _members(sequence, event.arguments)
    iid = event.place_iid or event.task.place_iid
    if iid or event.HasField("place"):
        place = sequence.entry("places", iid) if iid else event.place
        found |= {"src_file": text(place.file), "src_func": text(place.function)}
        found |= {"src_line": place.line} if place.line else {}
    return found


def _members(sequence: Sequence, arguments: Any) -> Json:
    return {
        text(own.name) or sequence.text("argument_names", own.name_iid): _value(sequence, own)
        for own in arguments
    }


def _value(sequence: Sequence, argument: Any) -> Any:
    if argument.members:
        return _members(sequence, argument.members)
    if argument.items:
        return [_value(sequence, item) for item in argument.items]
    if argument.HasField("nested"):
        return _nested(argument.nested)
    if argument.text_iid:
        return sequence.text("argument_texts", argument.text_iid)
    if argument.HasField("pointer"):
        return hex(argument.pointer)
    if argument.HasField("unsigned"):
        return argument.unsigned
    if argument.json:
        try:
            return orjson.loads(text(argument.json))
        except orjson.JSONDecodeError:
            return text(argument.json)
    return _plain(argument)


def _nested(value: Any) -> Any:
    if value.type == _DICTIONARY:
        return dict(zip(map(text, value.keys), map(_nested, value.members), strict=False))
    return list(map(_nested, value.items)) if value.type == _ARRAY else _plain(value)


def _plain(value: Any) -> Any:
    if value.HasField("text"):
        return text(value.text)
    if not math.isfinite(value.real):
        return str(value.real)
    return next((getattr(value, f) for f in ("signed", "real", "flag") if value.HasField(f)), None)
