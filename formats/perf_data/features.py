"""What a recording says about its events, its libraries and itself."""

from __future__ import annotations

import re

from profedit.formats.perf_data.recording import Feature, Kind, Recording
from profedit.formats.perf_data.unpacking import sized_items, text_at, unpack

_HAS_ID_SIZE = 1 << 15
_NAME_UPDATE = 2


def meta_info(recording: Recording) -> dict[str, str]:
    words = recording.features.get(Feature.META_INFO, b"").decode(errors="replace").split("\0")
    return dict(zip(words[::2], words[1::2], strict=False))


def complete_events(recording: Recording) -> None:
    """Give the events the names that the recording holds elsewhere."""
    events = recording.events
    for record in recording.of_kind(Kind.EVENT_UPDATE):
        what, event_id = record.unpack("<2Q")
        for event in events:
            if what == _NAME_UPDATE and event_id in event.ids:
                event.name = text_at(record.body, 16)
    if section := recording.features.get(Feature.EVENT_NAMES):
        (count, attribute_size), at = unpack("<2I", section, 0, "the event names"), 8
        for event in events[:count]:
            ids, name_size = unpack("<2I", section, at + attribute_size, "the event names")
            event.name = text_at(section, at + attribute_size + 8)
            at += attribute_size + 8 + name_size + 8 * ids
    lines = meta_info(recording).get("event_type_info", "").splitlines()
    for event, line in zip(events, lines, strict=False):
        event.name = line.rsplit(",", 2)[0].removesuffix(event.modifier) + event.modifier


def build_ids(recording: Recording) -> dict[str, bytes]:
    """By path."""
    entries = [(record.misc, record.body) for record in recording.of_kind(Kind.BUILD_ID)]
    section, at = recording.features.get(Feature.BUILD_IDS, b""), 0
    while at < len(section):
        misc, size = unpack("<2H", section, at + 4, "the build ids")
        entries.append((misc, section[at + 8 : at + size]))
        at += max(size, 8)
    found = {}
    for misc, body in entries:
        (size,) = unpack("<B", body, 24, "a build id") if misc & _HAS_ID_SIZE else (20,)
        found[text_at(body, 28)] = body[4:24][:size]
    return found


def command_line(recording: Recording) -> str:
    words = sized_items(recording.features.get(Feature.COMMAND_LINE, b"")[4:], "the command line")
    return " ".join(text_at(word, 0) for word in words)


def clock_start(recording: Recording) -> float:
    """When the samples' clock read zero, in milliseconds since the epoch; 0 if unknown."""
    if section := recording.features.get(Feature.CLOCK):
        wall, own = unpack("<2Q", section, 8, "the clock")
        return float(wall - own) / 1e6
    return 0.0


def branch_limit(recording: Recording) -> int | None:
    """How many branches the processor remembers."""
    section = recording.features.get(Feature.PROCESSOR_LIMITS, b"")[4:]
    words = [text_at(word, 0) for word in sized_items(section, "the processor's limits")]
    limit = dict(zip(words[::2], words[1::2], strict=False)).get("branches", "")
    return int(limit) if re.fullmatch("[0-9]{1,6}", limit) else None
