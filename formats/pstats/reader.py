"""Read pstats: for each function its calls, its own time, its total time and its callers."""

from __future__ import annotations

from functools import cache
from typing import Any

from profedit.errors import InputError
from profedit.formats._reading.call_graph import ESTIMATED_STACKS, Calls, Costs, estimated_samples
from profedit.formats._reading.source import Source
from profedit.formats._shared.options import ReadOptions
from profedit.formats.pstats.unmarshal import Unmarshaller
from profedit.model import NONE, Builder, Measure, Profile, Thread
from profedit.model.validation import DAMAGED
from profedit.notes import Notes, counted

_MEASURES = (Measure("time", "seconds"), Measure("calls", "count"))
_BUILT_IN = "~"
_LARGEST = 2**63


def read(source: Source, options: ReadOptions, notes: Notes) -> Profile:
    data, builder = bytes(source.read()), Builder()
    stats = (stream := Unmarshaller(data)).value()
    if not isinstance(stats, dict):
        raise InputError("it holds no table of functions", "save it with cProfile's -o")
    if rest := len(data) - stream.at:
        notes.warn("trailing-bytes", f"left out {counted(rest, 'byte')} after the profile", rest)

    @cache
    def frame(file: str, line: int, name: str) -> int:
        """There is one for each function, so it serves as the function's number too."""
        script = NONE if file in (_BUILT_IN, "") else builder.source(file)
        return builder.frame(builder.func(name, source=script, line=_line(line)))

    costs, calls = [], []
    for key, entry in stats.items():
        if not (isinstance(entry, tuple) and entry and isinstance(callers := entry[-1], dict)):
            raise InputError(f"{key[2]!r} has no table of callers", DAMAGED)
        _, count, own, total = _figures(entry[:-1], key[2])
        callee, uncalled, unexplained = frame(*key), count, total
        costs.append((callee, callee, own, count))
        for caller, call in callers.items():
            if isinstance(call, int):  # the module `profile` only counts
                call = (call, call, 0, total * call / max(count, call, 1))
            times, _, _, spent = _figures(call, key[2])
            calls.append((frame(*caller), frame(*caller), callee, spent, times))
            uncalled, unexplained = uncalled - times, unexplained - spent
        if uncalled > 0:
            calls.append((NONE, NONE, callee, max(unexplained, 0), uncalled))
    samples = estimated_samples(builder, _MEASURES, Costs.of(costs, 2), Calls.of(calls, 2))
    return builder.finish([Thread("Python", samples, is_main=True)], meta={ESTIMATED_STACKS: True})


def _line(number: int) -> int:
    return number if 0 < number < 2**31 else NONE


def _figures(values: Any, name: str) -> tuple[float, ...]:
    is_four = isinstance(values, tuple) and len(values) == 4
    if is_four and all(isinstance(n, int | float) and abs(n) < _LARGEST for n in values):
        return tuple(values)
    raise InputError(f"the counts and times of {name!r} are not four numbers", DAMAGED)
