"""When each thread left its core, and when it got one again."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from profedit.formats.perf_data.events import Field
from profedit.formats.perf_data.history import Track, Trailers
from profedit.formats.perf_data.recording import Kind, Recording
from profedit.model import Builder, Markers, Phase
from profedit.model.columns import Ints

_OUT, _PREEMPTED = 1 << 13, 1 << 14
_IDLE = 0


class Switch(NamedTuple):
    time: int
    flags: int


def switches_by_thread(recording: Recording) -> dict[int, list[Switch]]:
    """In order of time."""
    trailers, found = Trailers(recording), defaultdict(list)
    for record in recording.of_kind(Kind.SWITCH, Kind.SWITCH_CPU_WIDE):
        thread, time = trailers.read(record, Field.TID), trailers.read(record, Field.TIME)
        if thread is not None and time is not None:
            found[thread >> 32].append(Switch(time, record.misc))
    return {tid: sorted(switches) for tid, switches in found.items()}


def wake_ups(switches: list[Switch]) -> list[int]:
    return [time for time, flags in switches if not flags & _OUT]


def off_cpu_markers(
    builder: Builder, tracks: list[Track], switches: dict[int, list[Switch]]
) -> dict[Track, Markers]:
    """A marker for each stretch without a core. The idle task of every core has one id, so none."""
    by_tid = defaultdict(list)
    for track in tracks:
        if track.tid in switches and track.tid != _IDLE:
            by_tid[track.tid].append(track)
    markers = {}
    for tid, own in by_tid.items():
        time, flags = np.array(switches[tid], np.int64).T
        is_out = flags & _OUT != 0
        left = np.flatnonzero(is_out[:-1] & ~is_out[1:])
        owner = np.searchsorted([track.start for track in own], time[left], "right") - 1
        for number, track in enumerate(own):
            markers[track] = _markers(builder, time, flags, left[owner == number])
    return markers


def _markers(builder: Builder, time: Ints, flags: Ints, left: Ints) -> Markers:
    names = builder.string("Preempted"), builder.string("Waiting")
    return Markers.of(
        len(left),
        name=np.where(flags[left] & _PREEMPTED, *names),
        start=time[left] / 1e6,
        end=time[left + 1] / 1e6,
        phase=Phase.INTERVAL,
        category=builder.category("Off CPU", "blue"),
    )
