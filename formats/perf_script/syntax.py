"""Parse single lines. Detection uses this too, so it imports no NumPy.

A sample starts with `comm pid/tid [cpu] time: period event: arguments`, where `perf script -F`
can leave out any column. Its one frame ends that line, or its call chain follows, leaf first.
"""

from __future__ import annotations

import re
from functools import lru_cache
from sys import intern
from typing import Final, NamedTuple

from profedit.formats._reading.text_lines import decoded
from profedit.formats.perf_script.asides import without_fields

BANNER = b"# ========"
LIBRARY_COMMENT = "# profedit library : "
"""Then, as JSON, a library's label in the frames and all that the label does not say."""
UNKNOWN = "[unknown]"
INLINED = "inlined"

_ADDRESS_WIDTH = 17
"""Columns of an address and the space before it. Nothing else tells 401340 from a period."""
_PERIOD_WIDTH = 11
_TIME = re.compile(rb"(?:^|\s)(\d{1,12})\.(\d{1,9}):(?!\S)")
_UNTIMED = re.compile(
    rb"(.{0,40}?)((?:^|\s{1,20})\d{1,20})?(?:^|\s{1,40})([^\s(;]{1,200}:(?!\S).*)"
)
_SIDE_BAND = re.compile(rb"(?:.{0,50} )?(PERF_RECORD_[A-Z].*)")
_PERIOD = re.compile(rb"\s+(\d{1,20})(?!\S)")
_EVENT = re.compile(rb"\s*(\S+):(?!\S)")
_IDS = r"(?:(-?\d{1,10})/)?(-?\d{1,10})"
_TASK = re.compile(
    rf"(?:(.*?)\s+)??{_IDS}(?:\s+\[-?\d+\])?(?:\s+[KUHGgMESp]{{1,5}})?(?:\s+\d+-\d+-\d+ [\d:.]+)?"
)
_CPU = re.compile(r"\s*\[\d{3,}\]$")
_FRAME = re.compile(rb"\s*([0-9a-f]{1,16})(?:\s+(.*))?", re.DOTALL)
_USUAL_FRAME = re.compile(r"\t *+([0-9a-f]{1,16}) (\S.*)\+0x[0-9a-f]++ \(([^()]*+)\)\s*")
_CHAIN_LINE = re.compile(rb"\t[ 0-9a-f]{15}[0-9a-f](?!\S)|\s+[0-9a-f]+\s+\S.* \(.*\)\s*$")
_HEX_WORD = re.compile(rb"(?<!\s)\s+[0-9a-f]{1,16}(?!\S)")
_SOURCE_LINE = re.compile(
    rb"  (?! )(?:(.*):(\d{1,9}|\?)|.*\[[0-9a-f]+\])(?: \(discriminator \d+\))?( \(inlined\))?"
)
_OFFSET = re.compile(r"\+0x[0-9a-f]+$")
_PARENTHESIS = re.compile(r"[()]")
_MOST_TASK_LENGTH = 1000


class Task(NamedTuple):
    comm: str
    pid: int | None = None
    tid: int | None = None
    is_simpleperf: bool = False


Frame = tuple[int, str, str]
"""Address, symbol and library. A named tuple takes several times as long to make and to pickle.

A column that is left out is empty. The library of an inlined frame is INLINED.
"""
SYMBOL: Final = 1
LIBRARY: Final = 2


class SourceLine(NamedTuple):
    file: str | None
    line: int
    is_inlined: bool


class Header(NamedTuple):
    task: Task
    time: float | None = None
    """Seconds."""
    period: int | None = None
    event: str | None = None
    frame: Frame | None = None
    has_arguments: bool = False
    side_band: bytes = b""
    """If this is no sample, its text from PERF_RECORD_ on."""


def parse_header(line: bytes) -> Header | None:
    """A sample's first line, if it has a time or an event."""
    if line.startswith(b"\t") or b"\r" in line.rstrip():  # a CR alone ends no line
        return None
    if timed := _TIME.search(line, 0, _MOST_TASK_LENGTH):
        task = _task(line[: timed.start()])
        if task.is_simpleperf:  # early versions left out the zeros that lead the microseconds
            time = float(b"%s.%s" % (timed[1], timed[2].zfill(6)))
        else:
            time = float(timed[0][:-1])
        return Header(task, time, *_columns(line[timed.end() :]))
    if side_band := _SIDE_BAND.match(line):
        return Header(Task(""), side_band=side_band[1])
    if not (untimed := _UNTIMED.fullmatch(line.strip())):
        return None
    before, number = untimed[1], untimed[2] or b""
    # In `pool 12 7310 cycles:` and `kiln 7310     250000 cycles:`, only the width marks a period.
    if number and (len(number) >= _PERIOD_WIDTH or _task(before).pid is not None):
        return Header(_task(before), None, *_columns(b" %d %s" % (int(number), untimed[3])))
    return Header(_task(before + number), None, *_columns(untimed[3]))


def parse_bare_header(line: bytes) -> Header | None:
    """A sample's first line in a layout with neither time nor event."""
    if len(line.strip()) > 50 or line.startswith(b"\t"):
        return None
    before, _, last = line.rstrip().rpartition(b" ")
    width = len(line.rstrip()) - len(before.rstrip())
    if last.isdigit() and width >= (_PERIOD_WIDTH if before.strip() else _PERIOD_WIDTH - 1):
        return Header(_task(before), period=int(last))
    return Header(_task(line))


@lru_cache(1 << 14)
def _task(text: bytes) -> Task:
    columns = decoded(text.strip())
    if not (found := _TASK.fullmatch(columns)):
        return Task(_CPU.sub("", columns))
    comm, pid, tid = found.groups("")
    return Task(comm, int(pid) if pid else None, int(tid), columns.startswith("\t", len(comm)))


@lru_cache(1 << 14)
def _columns(text: bytes) -> tuple[int | None, str | None, Frame | None, bool, bytes]:
    """The fields of Header that follow the time."""
    text = text.rstrip()
    if text.lstrip().startswith(b"PERF_RECORD_"):
        return None, None, None, False, text.lstrip()
    period = event = None
    number = _PERIOD.match(text)
    if number and (number.end() < _ADDRESS_WIDTH or _EVENT.match(text, number.end())):
        period, text = int(number[1]), text[number.end() :]
    if name := _EVENT.match(text):
        event, text = decoded(name[1]), text[name.end() :]
    bare = without_fields(text)
    text, has_fields = bare, bare != text
    # A data address or a tracepoint's arguments can come before the frame.
    starts = [word.start() for word in _HEX_WORD.finditer(text) if len(word[0]) >= _ADDRESS_WIDTH]
    if starts:
        return period, event, parse_frame(text[starts[-1] :]), starts[-1] > 0 or has_fields, b""
    if (frame := parse_frame(text)) and frame[LIBRARY].startswith(("/", "[")):
        return period, event, frame, has_fields, b""
    return period, event, None, bool(text) or has_fields, b""


def is_chain_line(line: bytes) -> bool:
    """Stricter than `parse_frame`, for which any word like `add` is an address."""
    return _CHAIN_LINE.match(line[:_MOST_TASK_LENGTH]) is not None and not parse_header(line)


def parse_usual_frame(line: bytes) -> Frame | None:
    """A short cut for `\\taddress symbol+0xoffset (library)`."""
    if not (found := _USUAL_FRAME.fullmatch(decoded(line))):
        return None
    address, symbol, library = found.groups()
    return int(address, 16), intern(symbol), intern(library)


def parse_frame(line: bytes) -> Frame | None:
    if not (found := _FRAME.fullmatch(line.rstrip())):
        return None
    symbol, library = _split_library(" " + decoded(found[2] or b""))
    return int(found[1], 16), _OFFSET.sub("", symbol.strip(" ")), library


def _split_library(text: str) -> tuple[str, str]:
    """Both halves can hold parentheses: `run(int) (/opt/app (deleted))`."""
    if not text.endswith(")"):
        return text, ""
    symbol, opening, library = text[:-1].rpartition(" (")
    if opening and ")" not in library:
        return symbol, library
    depth = 0
    for sign in reversed(list(_PARENTHESIS.finditer(text))):
        depth += 1 if sign[0] == ")" else -1
        if not depth and text[sign.start() - 1] == " ":
            return text[: sign.start()], text[sign.end() : -1]
        if not depth:
            break
    symbol, opening, library = text[:-1].rpartition(" (/")
    return (symbol, "/" + library) if opening else (text, "")


def parse_source_line(line: bytes) -> SourceLine | None:
    """What `-F +srcline` prints under a frame."""
    if not (found := _SOURCE_LINE.fullmatch(without_fields(line.rstrip()))):
        return None
    file = None if found[1] in (None, b"", b"??") else decoded(found[1])
    return SourceLine(file, int(found[2]) if file and found[2] != b"?" else 0, bool(found[3]))
