"""How often each kind of marker occurred and how long it took; or the markers one by one."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from operator import itemgetter
from typing import NamedTuple

from profedit.model import NONE, Profile, Thread
from profedit.model.marker_search import MarkerSearch, shown_markers
from profedit.model.profile import Json
from profedit.model.timing import Event, profile_zero, thread_range
from profedit.notes import Notes, counted


class MarkerGroup(NamedTuple):
    name: str
    count: int  # type: ignore[assignment]  # hides the method of tuples
    total_ms: float
    longest_ms: float
    longest_start_ms: float


class Marker(NamedTuple):
    name: str
    start_ms: float
    """After the profile's start, as `--time-range` counts."""
    duration_ms: float
    is_complete: bool
    """If not, it began before its thread's samples or ended after them, and is cut to those."""
    category: str | None
    thread: str
    pid: str
    tid: int | str | None
    payload: Json | None


class MarkerTimes(NamedTuple):
    marker_count: int
    name_count: int
    names: list[MarkerGroup]
    markers: list[Marker] | None
    """Longest first, if they were asked for."""


Timed = tuple[float, float, str, Thread, Event]
"""Duration, start and name first."""


def timed_markers(profile: Profile, search: str = "") -> Iterator[Timed]:
    zero = profile_zero(profile)
    find = MarkerSearch(search).matches if search.strip() else shown_markers
    for thread, shown in find(profile, derived=True).items():
        first, last = thread_range(thread, profile.interval)
        for name, event in shown:
            _, start, end, _, _ = event
            if start == -math.inf:
                start = min(first, end)
            elif end == math.inf:
                end = max(last, start)
            yield end - start, start - zero, name, thread, event


def marker_times(
    profile: Profile, search: str, least: float, each: bool, limit: int | None, notes: Notes
) -> MarkerTimes:
    by_name: dict[str, list[Timed]] = defaultdict(list)
    is_inside, outside = within_recording(profile), 0
    for timed in timed_markers(profile, search):
        if least and timed[0] < least - 1e-9:
            continue
        if not is_inside(timed):
            outside += 1
        else:
            by_name[timed[2]].append(timed)
    if outside:
        text = f"left out {counted(outside, 'marker')} from before or after the recording"
        notes.info("markers-outside", text, outside)
    if not by_name:
        has_any = any(len(thread.markers) for thread in profile.threads)
        notes.warn("nothing-matched", "no marker fits" if has_any else "the profile has no markers")
    groups = []
    for name, own in by_name.items():
        longest, start = max(own, key=itemgetter(0))[:2]
        total = math.fsum(map(itemgetter(0), own))
        groups.append(MarkerGroup(name, len(own), *(round(t, 6) for t in (total, longest, start))))
    groups.sort(key=lambda group: (-group.total_ms, -group.count, group.name))
    listed = None
    if each:
        found = [timed for own in by_name.values() for timed in own]
        found.sort(key=itemgetter(1))
        found.sort(key=itemgetter(0), reverse=True)
        listed = [marker_of(profile, timed) for timed in found[:limit]]
    return MarkerTimes(sum(g.count for g in groups), len(groups), groups[:limit], listed)


def within_recording(profile: Profile) -> Callable[[Timed], bool]:
    start, end = profile.meta.get("profilingStartTime"), profile.meta.get("profilingEndTime")
    if not (isinstance(start, int | float) and isinstance(end, int | float)):
        return lambda _: True
    length = end - start
    return lambda timed: not (timed[1] > length or timed[1] + timed[0] < 0)


def marker_of(profile: Profile, timed: Timed) -> Marker:
    duration, start, name, thread, event = timed
    category = NONE if event.row == NONE else thread.markers.category[event.row]
    return Marker(
        name,
        round(start, 6),
        round(duration, 6),
        math.isfinite(event.end - event.start),
        None if category == NONE else profile.categories[category].name,
        thread.name,
        thread.pid,
        thread.tid,
        event.payload,
    )
