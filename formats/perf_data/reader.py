"""Read the perf.data of Linux perf and of simpleperf."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from profedit.formats._reading.periods import OFF_CPU, SUMMED_OFF_CPU, SWITCH_EVENT, Waits
from profedit.formats._reading.source import Source
from profedit.formats._shared.options import ReadOptions
from profedit.formats.perf_data import features
from profedit.formats.perf_data.android import Android
from profedit.formats.perf_data.container import Feature, Kind, Recording, read_container
from profedit.formats.perf_data.events import Event, Field
from profedit.formats.perf_data.history import History, Track, Trailers
from profedit.formats.perf_data.linux import Linux
from profedit.formats.perf_data.omissions import report_omissions
from profedit.formats.perf_data.places import Places
from profedit.formats.perf_data.samples import Columns, read_samples, words_of
from profedit.model import Builder, Measure, Profile, Samples, Thread
from profedit.model.chains import add_chains, groups
from profedit.model.columns import Ints
from profedit.model.libraries import unnamed_frames
from profedit.model.tables import PERIOD, SAMPLE_COUNT
from profedit.notes import Notes

_SWITCH_OUT = 1 << 13


def read(source: Source, options: ReadOptions, notes: Notes) -> Profile:
    recording = read_container(source.read(), notes)
    features.complete_events(recording)
    samples = read_samples(recording, notes)
    report_omissions(recording, len(samples.offset), notes)
    builder = Builder()
    history = History(recording, samples.pid, samples.tid, samples.offset, samples.time)
    stack = _stacks(builder, recording, samples, history, options, notes)

    info = features.meta_info(recording)
    wake_ups = _wake_ups(recording) if info.get("trace_offcpu") == "true" else None
    by_event, waits = defaultdict(list), Waits()
    for track in history.tracks:
        rows = np.concatenate(track.rows)
        for row, own in groups(samples.event[rows]).items():
            event, period = recording.events[row], samples.period[rows[own]]
            if wake_ups is not None and event.name.startswith(SWITCH_EVENT):
                times = samples.time[rows]
                period = waits.lengths(times[own], times, wake_ups[track.tid])
                event = replace(event, name=OFF_CPU, is_clock=True)
            own = rows[own]
            by_event[row].append(_thread(track, event, stack[own], samples.time[own], period))
    waits.report(notes)
    program = "simpleperf" if recording.is_simpleperf else "perf"
    meta = {
        "importedFrom": program,
        "arguments": features.command_line(recording),
        "oscpu": recording.text(Feature.OS_RELEASE),
    }
    profile = builder.finish(
        [thread for row in sorted(by_event) for thread in by_event[row]],
        name=info.get("app_package_name") or program,
        interval=_interval(recording.events[min(by_event, default=0)]),
        start_time=features.clock_start(recording),
        meta={key: value for key, value in meta.items() if value},
    )
    is_named = not len(stack) or (recording.is_simpleperf and not unnamed_frames(profile).any())
    return profile.replace(symbolicated=is_named)


def _stacks(
    builder: Builder,
    recording: Recording,
    samples: Columns,
    history: History,
    options: ReadOptions,
    notes: Notes,
) -> Ints:
    """The stack of each sample."""
    dialect = Android(recording) if recording.is_simpleperf else Linux(recording, history.kernel)
    places: Places[Any] = Places(words_of(recording.data), samples, history.kernel, dialect)
    history.replay(places.resolve)
    files, file, address, frames = places.finish()
    recording.data.clear()
    dialect.add_frames(builder, files, file, address)
    starts, lengths = places.starts, places.lengths
    if isinstance(dialect, Android):
        leaves = np.zeros(len(frames), bool)
        leaves[starts[lengths > 0]] = True
        keep = dialect.shown(frames, leaves, options.show_art_frames, notes)
        kept_before = np.append(0, np.cumsum(keep, dtype=np.int32))
        starts, lengths = kept_before[starts], kept_before[starts + lengths] - kept_before[starts]
        frames = frames[keep]
    order = np.concatenate([starts[:0], *(rows for t in history.tracks for rows in t.rows)])
    stack = np.empty(len(order), np.int32)
    stack[order] = add_chains(builder, frames, starts[order], lengths[order])
    return stack


def _thread(track: Track, event: Event, stack: Ints, time: Ints, period: Ints) -> Thread:
    is_summed = event.name == SUMMED_OFF_CPU
    unit = "nanoseconds" if event.is_clock or is_summed else "count"
    samples = Samples.of(
        len(stack),
        stack=stack,
        time=time / 1e6 if event.fields & Field.TIME and not is_summed else None,
        weights={SAMPLE_COUNT: np.ones(len(stack)), Measure(PERIOD, unit): period},
    )
    return Thread(
        track.name or f"Thread {track.tid}",
        samples.sorted_by_time(),
        pid=track.process.id,
        tid=track.tid,
        is_main=track.is_main,
        process_name=track.process.name,
        event=event.name,
    )


def _wake_ups(recording: Recording) -> dict[int, list[int]]:
    """By thread, the times at which it got a core."""
    trailers, times = Trailers(recording), defaultdict(list)
    for record in recording.of_kind(Kind.SWITCH, Kind.SWITCH_CPU_WIDE):
        thread, time = trailers.read(record, Field.TID), trailers.read(record, Field.TIME)
        if thread is not None and time is not None and not record.misc & _SWITCH_OUT:
            times[thread >> 32].append(time)
    return times


def _interval(event: Event) -> float:
    if event.frequency:
        return 1000 / event.frequency
    return event.period / 1e6 if event.is_clock and event.period else 1.0
