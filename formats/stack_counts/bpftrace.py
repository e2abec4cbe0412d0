"""bpftrace's maps: `@name[key, key]: count`, where a key that is a stack has a line per frame."""

from __future__ import annotations

import re
from collections import defaultdict
from typing import NamedTuple

from profedit.formats._reading.bad_lines import BadLines
from profedit.formats._reading.source import Source
from profedit.formats._reading.text_lines import decoded, numbered_lines, report_cut
from profedit.formats._shared.options import ReadOptions
from profedit.formats.stack_counts.tracks import Stack, Tracks
from profedit.model import Profile
from profedit.notes import Notes

_START = re.compile(rb"(@\w*)\[")
_BANNER = re.compile(rb"Attach(?:ing|ed) \d+ probe|\^C$")
_COUNT = re.compile(rb"-?\d{1,20}")
_PERF_FRAME = re.compile(r"[0-9a-f]+ (.+?)(?: \(([/[].*)\))?")
_KERNEL = re.compile(
    rb"(?:0x)?ffff[0-9a-f]{12}\b|entry_SYS|do_syscall_64|ret_from_fork|asm_(?:exc|sysvec|common)_"
    rb"|el[01][th]?_|cpu_startup_entry|__(?:x64|arm64)_sys_|__schedule\+|vfs_(?:read|write)\+"
)
_MAX_FRAMES = 127
"""The kernel's default for perf_event_max_stack, and bpftrace's own limit."""


class _Record(NamedTuple):
    stacks: dict[int, list[bytes]]
    """By their places among the keys."""
    keys: list[bytes]
    amount: int


class _Tracks(Tracks):
    def spelled(self, text: str) -> tuple[str, list[str]]:
        if found := _PERF_FRAME.fullmatch(text):
            return "" if found[2] in (None, "[unknown]") else found[2], [found[1]]
        return "", [text]


def read(source: Source, options: ReadOptions, notes: Notes) -> Profile:
    tracks = _Tracks()
    for name, records in _maps(source, options, notes, tracks).items():
        frames: dict[int, set[bytes]] = defaultdict(set)
        for record in records:
            for place, lines in record.stacks.items():
                frames[place].update(lines)
        if not frames:
            tracks.skipped += len(records)
            continue
        in_kernel = {place: any(map(_KERNEL.match, lines)) for place, lines in frames.items()}
        if len(frames) > 1 and sum(in_kernel.values()) != 1:
            message = f"cannot tell which stack of {name} is the kernel's: took the first as inner"
            notes.warn("stack-order", message)
        for record in records:
            stacks = [
                Stack(lines, in_kernel[place], len(lines) == _MAX_FRAMES)
                for place, lines in record.stacks.items()
            ]
            tracks.add(stacks, record.keys, record.amount, name)
    return tracks.finish(notes)


def _maps(
    source: Source, options: ReadOptions, notes: Notes, tracks: Tracks
) -> dict[str, list[_Record]]:
    bad_lines = BadLines(options, "write the maps apart with bpftrace -o")
    maps: dict[str, list[_Record]] = defaultdict(list)
    stacks: dict[int, list[bytes]] = {}
    keys: list[bytes] = []
    distinct: dict[bytes, bytes] = {}  # every record is held, so equal frames share their text
    name, number = "", 0
    for number, line in numbered_lines(source):
        if not (text := line.strip()):
            continue
        if name and line[:1].isspace():
            stacks.setdefault(len(keys) - 1, []).append(distinct.setdefault(text, text))
            continue
        if start := _START.match(text):
            if name:
                bad_lines.add(number, line, "begins before the last record has its count")
            name, stacks, keys, text = decoded(start[1]), {}, [b""], text[start.end() :]
        elif not name:
            if not _BANNER.match(text):
                tracks.skip(line)
            continue
        elif not text.startswith((b",", b"]")):
            if line.endswith(b"\n"):
                bad_lines.add(number, line, "is neither a frame nor a key")
            continue
        head, closes, value = text.rpartition(b"]:")
        first, *more = (head if closes else text).split(b",")
        keys[-1] += first
        keys += more
        if closes:
            if _COUNT.fullmatch(value := value.strip()):
                given = list(filter(None, map(bytes.strip, keys)))
                maps[name].append(_Record(stacks, given, int(value)))
            else:  # a histogram, or statistics
                tracks.skipped += 1 + sum(map(len, stacks.values()))
            name = ""
    if name:
        report_cut(number, notes)
    bad_lines.report(notes)
    return maps
