"""Parse a file, and refuse other versions: none is marked, and fields changed their numbers."""

from __future__ import annotations

import re
from typing import Any

from google.protobuf import json_format
from google.protobuf.message import DecodeError

from profedit.errors import InputError
from profedit.formats._json import lazy_json
from profedit.formats._reading.source import Source
from profedit.formats.otlp import schema

_REMEDY = f"export it with the profiles schema {schema.VERSION}, or as pprof"


def _other_version(sign: str) -> InputError:
    problem = f"not an OpenTelemetry profile of the version that profedit reads ({sign})"
    return InputError(problem, _REMEDY)


def decode(source: Source) -> Any:
    data = _from_json(source) if source.json_object() else _from_protobuf(source.read())
    if data.dictionary.string_table[:1] != [""]:
        raise _other_version("it has no dictionary that starts with a blank string")
    if any(not (s.values or s.timestamps_unix_nano) for s in _samples(data)):
        raise _other_version("a sample has neither values nor times")
    return data


def _samples(data: Any) -> Any:
    scopes = (scope for own in data.resource_profiles for scope in own.scope_profiles)
    return (sample for scope in scopes for profile in scope.profiles for sample in profile.samples)


def _from_json(source: Source) -> Any:
    document = {key: lazy_json.whole(piece) for key, piece in source.json_object().items()}
    try:
        return json_format.ParseDict(document, schema.ProfilesData())
    except json_format.ParseError as error:
        place = ".".join(re.findall(r"Failed to parse (\w+) field", str(error))) or "the document"
        raise _other_version(f"{place} has an unknown member or a wrong value") from error


def _from_protobuf(content: bytearray) -> Any:
    try:
        data = schema.ProfilesData.FromString(memoryview(content))
        old = schema.OldLinks.FromString(memoryview(content))
    except DecodeError as error:
        problem = "the OpenTelemetry profile is cut off, damaged or of another version"
        raise InputError(problem, _REMEDY) from error
    size = data.ByteSize()
    data.DiscardUnknownFields()
    profiles = (p for own in old.resources for scope in own.scopes for p in scope.profiles)
    if data.ByteSize() != size or any(s.HasField("link") for p in profiles for s in p.samples):
        raise _other_version("it has fields that this version lacks")
    # Values used to have the number that attributes have now.
    shapes = {
        not sample.values and len(sample.attribute_indices) == len(sample.timestamps_unix_nano)
        for sample in _samples(data)
    }
    if shapes == {True}:
        raise _other_version("its samples' attributes could be an older version's values")
    return data
