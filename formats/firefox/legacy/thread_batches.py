"""Before version 60 each processed thread has CODE_TABLES of its own. Read them in batches."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from profedit.formats.firefox import processed_tables
from profedit.formats.firefox.legacy.joined import JoinedTable
from profedit.formats.firefox.wire import Target, WireTable
from profedit.model import Builder
from profedit.model.columns import Floats
from profedit.model.profile import Json
from profedit.model.tables import Stacks
from profedit.notes import Notes

BATCH_ROWS = 50_000
"""Enough to spread a column's fixed cost, and few enough to stay in the processor's cache."""


@dataclass
class OpenThread:
    """A thread whose tables are in today's shape, but not read yet."""

    row: int
    pieces: Json
    code: dict[str, WireTable]
    samples: Any
    markers: WireTable
    texts: list[str]
    targets: dict[str, Target]
    frame_windows: Floats = field(default_factory=lambda: np.empty(0))

    @property
    def place(self) -> str:
        return f"threads[{self.row}]"


@dataclass
class Batch:
    """Its rows in the model are known beforehand, so that frames and stacks can be read apart."""

    threads: list[OpenThread]
    frame_rows: range
    first_stack: int

    def add_frames(self, builder: Builder) -> None:
        targets = dict(self.threads[-1].targets)
        for name in ("strings", "libraries"):
            if self.threads[0].targets[name] is not targets[name]:
                targets[name] = Target.joined([thread.targets[name] for thread in self.threads])
        tables = {name: self._joined(name) for name in processed_tables.CODE_TABLES}
        frames = processed_tables.read_frames(builder, tables, targets)
        builder.frames.extend(frames)
        end = 0
        for thread in self.threads:
            start, end = end, end + thread.code["frameTable"].length
            thread.frame_windows = frames.window[start:end]

    def read_stacks(self, notes: Notes) -> Stacks:
        parts = {t.place: t.code["stackTable"].noting_in(notes) for t in self.threads}
        frames = self._joined("frameTable").as_target(self.frame_rows)
        return processed_tables.read_stacks(JoinedTable(parts), frames, self.first_stack)

    def _joined(self, name: str) -> WireTable:
        return JoinedTable({thread.place: thread.code[name] for thread in self.threads})


def in_batches(threads: list[OpenThread]) -> Iterator[Batch]:
    """It also gives each thread its stacks as a target."""
    members: list[OpenThread] = []
    first_frame = first_stack = frame = stack = 0
    for thread in threads:
        members.append(thread)
        own_stacks = range(stack, stack + thread.code["stackTable"].length)
        thread.targets["stacks"] = Target("stackTable", own_stacks)
        frame, stack = frame + thread.code["frameTable"].length, own_stacks.stop
        if frame - first_frame + stack - first_stack >= BATCH_ROWS or thread is threads[-1]:
            yield Batch(members, range(first_frame, frame), first_stack)
            members, first_frame, first_stack = [], frame, stack
