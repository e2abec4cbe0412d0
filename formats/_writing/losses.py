"""Say, in one note, what a format cannot hold of a profile."""

from __future__ import annotations

from collections.abc import Callable

from profedit.model import NONE, Profile, Samples, Thread
from profedit.model.libraries import native_frames, unnamed_frames
from profedit.notes import Notes, counted


def _tables(profile: Profile) -> list[Samples]:
    return [thread.samples for thread in profile.threads]


def _other_weights(profile: Profile) -> str:
    totals: dict[str, float] = {}
    for table in _tables(profile):
        for measure, column in list(table.weights.items())[1:]:
            totals[measure.name] = totals.get(measure.name, 0) + float(column.sum())
    listed = ", ".join(f"{name} (total {total:,.15g})" for name, total in totals.items())
    return listed and f"the other weight{'s' if len(totals) > 1 else ''} {listed}"


def _some(amount: int, noun: str, before: str = "") -> str:
    return before + counted(amount, noun) if amount else ""


def _labelled(table: Samples) -> int:
    return 0 if table.labels is None else sum(map(bool, table.labels.tolist()))


def _allocations(thread: Thread) -> int:
    return sum(map(len, thread.sample_tables().values())) - len(thread.samples)


def _threads(profile: Profile) -> str:
    sampled = sum(map(bool, _tables(profile)))
    return f"threads ({sampled} are summed)" if sampled > 1 else ""


def _addresses(profile: Profile) -> str:
    lost = _some(int(native_frames(profile).sum()), "frame", "the addresses of ")
    if unnamed := int(unnamed_frames(profile).sum()):
        return f"{lost} ({unnamed:,} with no name, which --symbolicate cannot add afterwards)"
    return lost


_DESCRIBE: dict[str, Callable[[Profile], str]] = {
    "markers": lambda p: _some(sum(len(thread.markers) for thread in p.threads), "marker"),
    "counters": lambda p: _some(len(p.counters), "counter"),
    "allocations": lambda p: _some(sum(map(_allocations, p.threads)), "allocation"),
    "times": lambda p: _some(
        sum(len(t) for t in _tables(p) if t.time is not None), "sample", "the times of "
    ),
    "threads": _threads,
    "addresses": _addresses,
    "lines": lambda p: _some(int((p.frames.line != NONE).sum()), "frame", "the source lines of "),
    "weights": _other_weights,
    "labels": lambda p: _some(sum(map(_labelled, _tables(p))), "sample", "the labels of "),
}


def report_losses(profile: Profile, format: str, kinds: str, notes: Notes, *more: str) -> None:
    """`kinds` names, apart by spaces, what the format lacks; `more` describes any other loss."""
    lost = [text for text in (*(_DESCRIBE[kind](profile) for kind in kinds.split()), *more) if text]
    if lost:
        notes.info("format-loss", f"{format} cannot hold {'; '.join(lost)}", len(lost))
