"""The markers and counters of a page, thinned to what it has room for."""

from __future__ import annotations

import heapq
from collections import defaultdict
from typing import Any

import numpy as np

from profedit.analysis.marker_times import Timed, marker_of, timed_markers
from profedit.analysis.time_steps import Clock
from profedit.model import Counter, Profile, Thread
from profedit.report.packing import Part

MOST_MARKERS = 40_000
_LONGEST_TEXT, _COUNTER_POINTS = 300, 1000


def marker_part(profile: Profile, numbers: dict[Thread, int]) -> tuple[Part, int]:
    """Longest first; and how many the profile has."""
    by_name: dict[str, list[Timed]] = defaultdict(list)
    for timed in timed_markers(profile):
        by_name[timed[2]].append(timed)
    kept: list[Timed] = []
    # Each name gets an equal share of the room, so a rare one is not lost to a frequent one.
    for done, own in enumerate(sorted(by_name.values(), key=len)):
        room = (MOST_MARKERS - len(kept)) // (len(by_name) - done)
        kept += heapq.nlargest(room, own, key=lambda timed: timed[0])
    kept.sort(key=lambda timed: (-timed[0], timed[1]))
    texts: dict[str, int] = {}
    cells = [
        (
            texts.setdefault(timed[2], len(texts)),
            texts.setdefault(_marker_text(profile, timed), len(texts)),
            numbers[timed[3]],
            timed[1] * 1e6,
            timed[0] * 1e6,
        )
        for timed in kept
    ]
    names = ("markerName", "markerText", "markerThread", "markerStart", "markerLength")
    columns = dict(zip(names, np.array(cells).reshape(-1, len(names)).round().T, strict=True))
    return Part({"markerTexts": list(texts)}, columns), sum(map(len, by_name.values()))


def _marker_text(profile: Profile, timed: Timed) -> str:
    marker = marker_of(profile, timed)
    texts_first = sorted((marker.payload or {}).items(), key=lambda f: not isinstance(f[1], str))
    fields = [
        f"{key}: {value}"
        for key, value in texts_first
        if key != "type" and isinstance(value, str | int | float) and value != ""
        if not str(value).startswith("data:")
    ]
    remarks = [marker.category, None if marker.is_complete else "cut to the recording"]
    text = " · ".join(filter(None, [", ".join(fields), *remarks]))
    return text if len(text) <= _LONGEST_TEXT else text[: _LONGEST_TEXT - 1] + "…"


def clock_part(profile: Profile, numbers: dict[Thread, int], clock: Clock | None) -> Part:
    if clock is None:
        return Part({"clock": None, "counters": []}, {})
    counters = [
        _counter(counter, clock) | {"thread": numbers[profile.threads[counter.thread]]}
        for counter in profile.counters
        if len(counter.time) and "count" in counter.readings
    ]
    steps = {"step": clock.step, "first": clock.steps.start, "count": len(clock.steps)}
    return Part({"clock": steps | {"interval": profile.interval}, "counters": counters}, {})


def _counter(counter: Counter, clock: Clock) -> dict[str, Any]:
    """Readings are changes. Memory is drawn as their running sum, at its peak in each point."""
    order = np.argsort(counter.time, kind="stable")
    changes = np.nan_to_num(counter.readings["count"][order].astype(np.float64))
    edges = np.linspace(clock.edges()[0], clock.edges()[-1], _COUNTER_POINTS + 1)
    point = (edges.searchsorted(counter.time[order], "right") - 1).clip(0, _COUNTER_POINTS - 1)
    values = np.bincount(point, changes, _COUNTER_POINTS).astype(np.float64)
    if is_level := counter.info.get("category") == "Memory":
        values = np.append(0, values.cumsum()[:-1])
        np.maximum.at(values, point, changes.cumsum())
    return {
        "name": str(counter.info.get("name", "Counter")),
        "unit": "bytes" if is_level else "",
        "isLevel": is_level,
        "values": np.nan_to_num(values).round(6).tolist(),
    }
