"""Sum all threads into one track per event."""

from __future__ import annotations

from collections import defaultdict

from profedit.errors import InputError
from profedit.model import Measure, Profile, Thread
from profedit.model.selection import in_one_time_unit, sampled_events
from profedit.notes import Notes, counted
from profedit.transforms.thread_merge import join_groups


def sum_threads(profile: Profile, notes: Notes) -> Profile:
    events = sampled_events(profile)
    by_event: dict[str | None, list[int]] = defaultdict(list)
    for row, thread in enumerate(profile.threads):
        is_free = not len(thread.samples) or (thread.event is None and len(events) == 1)
        by_event[events[0] if is_free and events else thread.event].append(row)
    if len(by_event) == len(profile.threads):
        notes.warn("nothing-matched", "there are no two threads of one event to merge")
        return profile
    threads = list(in_one_time_unit(profile, notes).threads)
    for event, rows in by_event.items():
        measure = _common_measure([threads[row] for row in rows])
        for row in rows:
            threads[row] = _summand(threads[row], event, measure)
        timed = [len(t.samples) for row in rows if (t := threads[row]).samples.time is not None]
        if sum(timed) and sum(timed) < sum(len(threads[row].samples) for row in rows):
            message = f"lost the times of {counted(sum(timed), 'sample')}, since others have none"
            notes.info("times-lost", message, sum(timed))
    message = f"merged {counted(len(threads), 'thread')} into {len(by_event)}"
    notes.info("threads-merged", message, len(threads) - len(by_event))
    return join_groups(profile.replace(threads=threads), list(by_event.values()), notes)


def _common_measure(threads: list[Thread]) -> Measure:
    measures = [t.samples.measure for t in threads if len(t.samples)] or [
        threads[0].samples.measure
    ]
    if len(units := dict.fromkeys(measure.unit for measure in measures)) > 1:
        problem = f"threads weighed in {' and '.join(units)} cannot be added together"
        raise InputError(problem, "choose another --weight, or keep the threads of one unit")
    return measures[0]


def _summand(thread: Thread, event: str | None, measure: Measure) -> Thread:
    samples = thread.samples
    others = {key: column for key, column in list(samples.weights.items())[1:] if key != measure}
    # These readings follow one thread from sample to sample, and mean nothing once interleaved.
    samples = samples.replace(weights={measure: samples.weight} | others, extra={})
    return thread.replace(
        name="All threads", process_name=None, is_main=True, event=event, samples=samples
    )
