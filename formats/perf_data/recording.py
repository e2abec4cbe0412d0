"""What a perf.data file holds, once its records have been told apart."""

from __future__ import annotations

from array import array
from dataclasses import dataclass, field
from enum import IntEnum
from struct import unpack_from
from typing import NamedTuple

from profedit.formats.perf_data.events import Event
from profedit.formats.perf_data.unpacking import bytes_needed, text_at, too_short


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
    PROCESSOR_LIMITS = 28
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
    data: bytearray = field(default_factory=lambda: bytearray(8))
    """The records of the samples, without their copies of stacks."""
    events: list[Event] = field(default_factory=list)
    features: dict[int, bytes] = field(default_factory=dict)
    """A section that a cut-off file lacks is empty."""
    sample_offsets: array[int] = field(default_factory=lambda: array("q"))
    sample_positions: array[int] = field(default_factory=lambda: array("q"))
    """Where each stood among all records, as a Record's `offset` counts."""
    stack_copies: array[int] = field(default_factory=lambda: array("q"))
    """For each sample that has one: its row, the copy's position, its size, and the room for it."""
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
