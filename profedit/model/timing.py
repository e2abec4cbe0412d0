"""When threads ran."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from profedit.model.profile import Profile, Thread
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


def profile_zero(profile: Profile) -> float:
    """The time that viewers, and all our ranges and listings, count from."""
    stated = profile.meta.get("profilingStartTime")
    start = stated if isinstance(stated, int | float) else profile_range(profile).start
    return start if math.isfinite(start) else 0.0
