"""Perfetto's protobuf traces."""

import re

from profedit.formats._reading.source import Source

_BINARY_PACKET = rb"(?s)\x0a.{0,255}?[\0-\x08\x0b\x0e-\x1f\x80-\xff]"
_COMPRESSED_FIRST = rb"\x0a[\x80-\xff]+[\0-\x7f](?:\x92\x03|\xaa\x08)[\x80-\xff]+[\0-\x7f][x(]"


def is_perfetto(source: Source) -> bool:
    """There is no magic number: the head must be packets, with fields that only these have."""
    head = source.head
    if head[:1] != b"\n" or head[2:3] == b"\x08" or not re.match(_BINARY_PACKET, head):
        return False
    if re.match(_COMPRESSED_FIRST, head):  # which may be longer than the head
        return True

    from profedit.formats.perfetto.packets import begins_trace

    return begins_trace(head)
