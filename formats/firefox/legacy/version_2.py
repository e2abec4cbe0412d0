"""Gecko version 2 spells out every stack in full; version 3 holds the same in tables."""

from __future__ import annotations

from collections import Counter, defaultdict
from itertools import count
from typing import Any

from profedit.formats._json.lazy_json import within
from profedit.model.profile import Json
from profedit.notes import Notes, counted

_FRAME_KEYS = ("location", "line", "category")
_NO_READINGS = {"frames", "time", "marker", "name"}  # a sample's name repeats its first frame


def _table(keys: tuple[str, ...], rows: list[Any]) -> Json:
    return {"schema": dict(zip(keys, count())), "data": rows}


def tabulated(thread: Json, interval: float, notes: Notes) -> Json:
    tables = _Tables(interval)
    with within("samples"):
        samples = tables.samples(thread["samples"])
        # At first, markers hung on a sample, and were bare names.
        markers = [
            {"time": row[1], **({"name": marker} if isinstance(marker, str) else marker)}
            for sample, row in zip(thread["samples"], samples["data"], strict=True)
            for marker in sample.get("marker") or ()
        ]
    with within("markers"):
        rows = list(map(tables.marker, [*markers, *(thread.get("markers") or ())]))
    if tables.untimed:
        message = f"placed {counted(tables.untimed, 'sample')} without a time one interval apart"
        notes.info("times-estimated", message, tables.untimed)
    for key, amount in tables.left_out.items():
        notes.info("frame-key-left-out", f"left out {key!r} of {counted(amount, 'frame')}", amount)
    return {
        **thread,
        "samples": samples,
        "markers": _table(("name", "time", "data"), rows),
        "stackTable": _table(("prefix", "frame"), list(tables.stacks)),
        "frameTable": _table(_FRAME_KEYS, list(tables.frames)),
        "stringTable": list(tables.strings),
    }


class _Tables:
    def __init__(self, interval: float) -> None:
        self._interval = interval
        self.strings: dict[str, int] = defaultdict(count().__next__)
        self.frames: dict[tuple[Any, ...], int] = defaultdict(count().__next__)
        self.stacks: dict[tuple[int | None, int], int] = defaultdict(count().__next__)
        self.untimed = 0
        self.left_out: Counter[str] = Counter()

    def samples(self, samples: list[Json]) -> Json:
        readings = sorted({key for sample in samples for key in sample} - _NO_READINGS)
        rows = [
            [self._stack(sample.get("frames") or ()), time, *map(sample.get, readings)]
            for sample, time in zip(samples, self._times(samples), strict=True)
        ]
        return _table(("stack", "time", *readings), rows)

    def marker(self, marker: Json) -> list[Any]:
        payload = marker.get("data")
        if payload and isinstance(cause := payload.get("stack"), dict):
            payload["stack"] = {**cause, "samples": self.samples(cause.get("samples") or [])}
        return [self._string(marker["name"]), marker["time"], payload]

    def _times(self, samples: list[Json]) -> list[float]:
        times: list[Any] = [sample.get("time") for sample in samples]
        known = (t - row * self._interval for row, t in enumerate(times) if t is not None)
        expected = next(known, 0)
        for row, time in enumerate(times):
            if time is None:
                times[row] = expected
                self.untimed += 1
            expected = times[row] + self._interval
        return times

    def _stack(self, frames: Any) -> int | None:
        stack = None
        for frame in frames:
            if len(frame) > 1:
                self.left_out.update(frame.keys() - _FRAME_KEYS)
            cells = self._string(frame["location"]), frame.get("line"), frame.get("category")
            stack = self.stacks[stack, self.frames[cells]]
        return stack

    def _string(self, text: Any) -> int:
        if not isinstance(text, str):
            raise TypeError(f"{text!r:.40} is not text")
        return self.strings[text]
