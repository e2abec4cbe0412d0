"""OpenTelemetry's profiles, as protobuf or as JSON."""

import re

from profedit.formats._reading.source import Source

_LENGTH = rb"[\x80-\xff]{0,4}[\0-\x7f]"
_START = rb"(?s)[\x0a\x12]%b[\x0a\x12](?=.{0,255}?[\0-\x08\x0b\x0e-\x1f\x80-\xff])" % _LENGTH
_RESOURCE_ATTRIBUTE = rb"(?s)(?:\x0a%b){3}\x0a.[a-z][\w.]+\x12" % _LENGTH


def is_otlp(source: Source) -> bool:
    """Of any version, so that the reader can say why it refuses one."""
    if source.head[:1] not in (b"\x0a", b"\x12") or not re.match(_START, source.head):
        return "resourceProfiles" in source.json_object()
    if re.match(_RESOURCE_ATTRIBUTE, source.head):  # as most begin, so a cut file is known too
        return True

    from google.protobuf.message import DecodeError

    from profedit.formats.otlp.schema import Outline

    try:
        outline = Outline.FromString(memoryview(source.read()))
    except DecodeError:
        return False
    return any(scope.profiles for own in outline.resources for scope in own.scopes)
