"""When threads ran, and which marker rows form one event."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from profedit.model.profile import Json, Profile, Thread
from profedit.model.tables import Phase


class TimeRange(NamedTuple):
    """Empty when the start is after the end."""

    start: float = math.inf
    end: float = -math.inf

    def union(self, other: TimeRange) -> TimeRange:
        return TimeRange(min(self.start, other.start), max(self.end, other.end))


def thread_range(thread: Thread, interval: float) -> TimeRange:
    """The span of its samples and allocations. Markers count only when it has no samples."""
    times = [table.time for table in thread.sample_tables().values()]
    if not len(thread.samples):
        markers = thread.markers
        times.append(markers.start[markers.phase != Phase.END])
        times.append(markers.end[np.isin(markers.phase, [Phase.INTERVAL, Phase.END])])
    known = np.concatenate([np.empty(0), *(time for time in times if time is not None)])
    if not len(known):
        return TimeRange()
    return TimeRange(float(known.min()), float(known.max()) + interval)


def profile_range(profile: Profile) -> TimeRange:
    whole = TimeRange()
    for thread in profile.threads:
        whole = whole.union(thread_range(thread, profile.interval))
    return whole


class Event(NamedTuple):
    """A marker as a viewer shows it. A missing half leaves an infinite start or end."""

    row: int
    """The last marker row that it was made of."""
    start: float
    end: float
    payload: Json | None
    opening: int | None = None
    """The row of its start marker, if it joins a start and an end."""


def marker_events(thread: Thread) -> Iterator[Event]:
    """Join each end marker to the latest open start of its name, and each reply to its request."""
    markers = thread.markers
    opened: dict[int, list[Event]] = defaultdict(list)
    requests: dict[Any, Event] = {}
    columns = (markers.name, markers.phase, markers.start, markers.end, markers.payload)
    rows = zip(*(column.tolist() for column in columns), strict=True)
    for row, (name, phase, start, end, payload) in enumerate(rows):
        if phase == Phase.START:
            opened[name].append(Event(row, start, math.inf, payload))
        elif phase == Phase.END and opened[name]:
            first = opened[name].pop()
            both = {**(first.payload or {}), **(payload or {})}
            yield Event(row, first.start, end, both or None, first.row)
        elif phase == Phase.END:
            yield Event(row, -math.inf, end, payload)
        elif phase == Phase.INSTANT:
            yield Event(row, start, start, payload)
        elif not payload or payload.get("type") != "Network":
            yield Event(row, start, end, payload)
        elif payload.get("status") == "STATUS_START":
            requests[str(payload.get("id"))] = Event(row, start, math.inf, payload)
        else:
            request = requests.pop(str(payload.get("id")), None)
            yield Event(row, request.start if request else start, end, payload)
    yield from requests.values()
    for events in opened.values():
        yield from events


def profile_zero(profile: Profile) -> float:
    """The time that viewers, and all our ranges and listings, count from."""
    stated = profile.meta.get("profilingStartTime")
    start = stated if isinstance(stated, int | float) else profile_range(profile).start
    return start if math.isfinite(start) else 0.0
