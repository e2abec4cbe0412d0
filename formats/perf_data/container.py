"""The outside of a perf.data file: its header, its records' bounds and its feature sections."""

from __future__ import annotations

from array import array
from dataclasses import dataclass, field
from enum import IntEnum
from struct import Struct, unpack_from
from typing import NamedTuple

from profedit.errors import InputError
from profedit.formats.perf_data.events import Event, read_attribute
from profedit.formats.perf_data.unpacking import bytes_needed, text_at, too_short, unpack
from profedit.limits import Unpacking
from profedit.model.validation import DAMAGED
from profedit.notes import Notes

USE_PERF_SCRIPT = "convert it with `perf script -i FILE > perf.txt`, and give profedit that text"
_PIPE_HEADER_SIZE = 16
_RECORD_HEADER = Struct("<IHH")
_FIRST_OF_SIMPLEPERF = 32768


class Kind(IntEnum):
    MMAP = 1
    LOST = 2
    COMM = 3
    EXIT = 4
    THROTTLE = 5
    FORK = 7
    SAMPLE = 9
    MMAP2 = 10
    LOST_SAMPLES = 13
    SWITCH = 14
    SWITCH_CPU_WIDE = 15
    KSYMBOL = 17
    DEFERRED_CHAIN = 22
    ATTRIBUTE = 64
    TRACING_DATA = 66
    BUILD_ID = 67
    HARDWARE_TRACE = 71
    EVENT_UPDATE = 78
    FEATURE = 80
    COMPRESSED = 81
    COMPRESSED2 = 83
    KERNEL_SYMBOLS = 32769
    OLD_FILE = 32770
    OLD_SYMBOL = 32771
    SPLIT = 32772
    SPLIT_END = 32773
    EVENT_IDS = 32774


class Feature(IntEnum):
    BUILD_IDS = 2
    OS_RELEASE = 4
    ARCH = 6
    COMMAND_LINE = 11
    EVENT_NAMES = 12
    FOLDER = 24
    CLOCK = 29
    FILES = 128
    META_INFO = 129
    FILES2 = 132


class Record(NamedTuple):
    kind: int
    misc: int
    offset: int
    body: bytes

    @property
    def place(self) -> str:
        return f"the record at byte {self.offset}"

    def unpack(self, layout: str, at: int = 0) -> tuple[int, ...]:
        if bytes_needed(layout, at) > len(self.body):
            raise too_short(layout, self.body, at, self.place)
        return unpack_from(layout, self.body, at)


@dataclass
class Recording:
    data: bytearray
    """The file, followed by whatever had to be decompressed or joined."""
    events: list[Event] = field(default_factory=list)
    features: dict[int, bytes] = field(default_factory=dict)
    """A section that a cut-off file lacks is empty."""
    sample_offsets: array[int] = field(default_factory=lambda: array("q"))
    records: list[Record] = field(default_factory=list)
    """All but the samples."""

    def of_kind(self, *kinds: Kind) -> list[Record]:
        return [record for record in self.records if record.kind in kinds]

    def text(self, feature: Feature) -> str:
        return text_at(self.features.get(feature, b""), 4)

    @property
    def is_simpleperf(self) -> bool:
        program = text_at(self.features.get(Feature.COMMAND_LINE, b""), 8)
        has_own_section = max(self.features, default=0) >= Feature.FILES
        return has_own_section or "simpleperf" in program.rpartition("/")[2]


def read_container(data: bytearray, notes: Notes) -> Recording:
    if not data.startswith(b"PERFILE2"):
        raise InputError("it comes from a big-endian machine or a very old perf", USE_PERF_SCRIPT)
    recording, length = Recording(data), len(data)
    (header_size,) = unpack("<Q", data, 8, "the header")
    if header_size == _PIPE_HEADER_SIZE:
        whole = _scan(recording, header_size, length)
    else:
        start, size = _read_header(recording)
        # A recorder that was killed has not filled in the size, nor written the sections.
        end = min(start + size, length) if size else length
        has_sections = _read_features(recording, start + size if size else length)
        whole = _scan(recording, start, end) and end == start + size
        if not has_sections:
            message = "the recording's last part is missing, with its build ids and any symbols"
            notes.warn("cut-off", message)
    if Feature.FOLDER in recording.features:
        raise InputError("it is one part of a `perf record --threads` folder", USE_PERF_SCRIPT)
    if not (_decompress(recording) & whole):
        notes.warn("cut-off", "the recording is cut off; the records before the cut were read")
    _join_split_records(recording)
    for record in recording.of_kind(Kind.ATTRIBUTE):
        (size,) = record.unpack("<I", 4)
        recording.events.append(read_attribute(record.body[:size], record.body[size:]))
    for record in recording.of_kind(Kind.FEATURE):
        recording.features[record.unpack("<Q")[0]] = record.body[8:]
    if not recording.events:
        raise InputError("the recording describes no event", DAMAGED)
    return recording


def _read_header(recording: Recording) -> tuple[int, int]:
    """Read the events, and return the start and size of the records."""
    data = recording.data
    entry_size, first, size, data_start, data_size = unpack("<5Q", data, 16, "the header")
    if entry_size < 80 or first + size > len(data):
        raise InputError("the header is cut off or damaged", DAMAGED)
    for end in range(first + entry_size, first + size + 1, entry_size):
        ids_start, ids_size = unpack("<2Q", data, end - 16, "the header")
        attribute, ids = data[end - entry_size : end - 16], data[ids_start : ids_start + ids_size]
        recording.events.append(read_attribute(bytes(attribute), bytes(ids)))
    return data_start, data_size


def _read_features(recording: Recording, table: int) -> bool:
    """Whether all the sections are there."""
    data, complete = recording.data, True
    bits = int.from_bytes(data[72:104], "little")
    for row, feature in enumerate(bit for bit in range(256) if bits >> bit & 1):
        entry = table + 16 * row
        is_listed = entry + 16 <= len(data)
        start, size = unpack("<2Q", data, entry, "the sections") if is_listed else (entry, 16)
        is_there = start + size <= len(data)
        recording.features[feature] = bytes(data[start : start + size]) if is_there else b""
        complete &= is_there
    return complete


def _scan(recording: Recording, at: int, end: int) -> bool:
    """Note each record between these offsets, and say whether the last one is whole."""
    data, add_sample = recording.data, recording.sample_offsets.append
    read_header, sample = _RECORD_HEADER.unpack_from, int(Kind.SAMPLE)
    while at + 8 <= end:
        kind, misc, size = read_header(data, at)
        if kind == sample and size > 8 and at + size <= end:
            add_sample(at)
            at += size
            continue
        if kind >= _FIRST_OF_SIMPLEPERF:
            misc, size = 0, misc << 16 | size
        if size < 8 or (kind == sample and size == 8):
            raise InputError(f"a record is {size} bytes long", DAMAGED, place=f"byte {at}")
        if at + size > end:
            return False
        record = Record(kind, misc, at, bytes(data[at + 8 : at + size]))
        recording.records.append(record)
        at += size
        if kind == Kind.TRACING_DATA:  # these two are followed by data that their size leaves out
            at += -(-record.unpack("<I")[0] // 8) * 8
        elif kind == Kind.HARDWARE_TRACE:
            at += record.unpack("<Q")[0]
    return at == end


def _decompress(recording: Recording) -> bool:
    """The payloads form one stream, and the records inside it straddle them."""
    pieces = [
        r.body if r.kind == Kind.COMPRESSED else r.body[8 : 8 + r.unpack("<Q")[0]]
        for r in recording.of_kind(Kind.COMPRESSED, Kind.COMPRESSED2)
    ]
    if not pieces:
        return True
    import zstandard

    start = len(recording.data)
    stream = zstandard.ZstdDecompressor().decompressobj(read_across_frames=True)
    try:
        for records in Unpacking().through(stream, b"".join(pieces)):
            recording.data += records
    except zstandard.ZstdError as error:
        raise InputError("its compressed records cannot be unpacked", DAMAGED) from error
    return _scan(recording, start, len(recording.data))


def _join_split_records(recording: Recording) -> None:
    start = len(recording.data)
    for record in recording.of_kind(Kind.SPLIT, Kind.SPLIT_END):
        recording.data += record.body
        if record.kind == Kind.SPLIT_END:
            _scan(recording, start, len(recording.data))
            start = len(recording.data)
