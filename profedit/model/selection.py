"""The events that a profile's tracks were sampled on."""

from __future__ import annotations

from collections.abc import Callable, Iterable

import numpy as np

from profedit.errors import OutputError
from profedit.model.profile import Profile, Thread
from profedit.model.references import with_threads
from profedit.model.tables import MILLISECONDS_PER, SAMPLE_COUNT
from profedit.notes import Notes, counted


def sampled_events(profile: Profile) -> list[str]:
    """In the order of the tracks, so readers put the recording's first event first."""
    return list(dict.fromkeys(t.event for t in profile.threads if t.event and len(t.samples)))


def only_threads(profile: Profile, keeps: Callable[[Thread], bool]) -> Profile:
    rows = [row for row, thread in enumerate(profile.threads) if keeps(thread)]
    threads = [profile.threads[row] for row in rows]
    return with_threads(profile, threads, {old: new for new, old in enumerate(rows)})


def with_event(profile: Profile, event: str) -> Profile:
    """Tracks that name no event stay."""
    return only_threads(profile, lambda thread: thread.event in (None, event))


def process_names(profile: Profile) -> dict[str, str]:
    """By pid. A process without a name goes by its main thread's, or else by its first's."""
    names: dict[str, str] = {}
    for thread in sorted(profile.threads, key=lambda t: (not t.process_name, not t.is_main)):
        names.setdefault(thread.pid, thread.process_name or thread.name)
    return names


def summable(profile: Profile, notes: Notes) -> Profile:
    """For output that adds threads together: only the first event, and a single unit."""
    if len(events := sampled_events(profile)) > 1:
        kept = with_event(profile, events[0])
        lost = _sample_count(profile) - _sample_count(kept)
        others = f"{counted(lost, 'sample')} of {', '.join(map(str, events[1:]))}"
        notes.warn(
            "events-dropped",
            f"took the event {events[0]} and left out {others}; choose with --event",
            lost,
        )
        profile = kept
    profile = in_one_time_unit(profile, notes)
    units = dict.fromkeys(t.samples.measure.unit for t in profile.threads if len(t.samples))
    if len(units) > 1:
        problem = f"threads weighed in {' and '.join(units)} cannot be added together"
        raise OutputError(problem, "keep the threads of one unit, or write a format with threads")
    return profile


def first_time_unit(threads: Iterable[Thread]) -> str | None:
    units = (thread.samples.measure.unit for thread in threads if len(thread.samples))
    return next((unit for unit in units if unit in MILLISECONDS_PER), None)


def in_one_time_unit(profile: Profile, notes: Notes, unit: str | None = None) -> Profile:
    """Weigh in `unit` the threads that are weighed in time; by default in that of the first."""
    unit = unit or first_time_unit(profile.threads)
    threads, converted = list(profile.threads), 0
    for row, thread in enumerate(threads):
        samples, measure = thread.samples, thread.samples.measure
        if unit and measure.unit != unit and measure.unit in MILLISECONDS_PER:
            # Whole nanoseconds, since 0.001 is no exact factor.
            old, new = (round(MILLISECONDS_PER[each] * 1e6) for each in (measure.unit, unit))
            chosen = measure._replace(unit=unit)
            others = {m: c for m, c in samples.weights.items() if m not in (measure, chosen)}
            weights = {chosen: samples.weight * old / new} | others
            threads[row] = thread.replace(samples=samples.replace(weights=weights))
            converted += bool(len(samples))
    if not converted:
        return profile
    message = f"converted the weights of {counted(converted, 'thread')} to {unit}"
    notes.info("units-converted", message, converted)
    return profile.replace(threads=threads)


def _sample_count(profile: Profile) -> float:
    """A row may stand for many samples, where it says so."""
    tables = (thread.samples for thread in profile.threads)
    return float(sum(np.nansum(table.weights.get(SAMPLE_COUNT, len(table))) for table in tables))
