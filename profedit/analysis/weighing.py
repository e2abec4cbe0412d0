"""What the questions about stacks start from: the tracks that may be added, and their whole."""

from __future__ import annotations

from typing import NamedTuple

from profedit.errors import InputError
from profedit.model import Profile, Samples, Thread
from profedit.model.patterns import Pattern
from profedit.model.selection import sampled_events, summable
from profedit.model.tables import SAMPLE_COUNT
from profedit.notes import Notes


class Weighed(NamedTuple):
    profile: Profile
    threads: list[Thread]
    """Those with samples."""
    heading: tuple[str | None, str, str, float]
    """The first fields of every answer: event, weight's name, its unit, and its sum."""
    whole: float
    """What shares are of: the sum of the weights' sizes, since some may be negative."""

    @property
    def tables(self) -> list[Samples]:
        return [thread.samples for thread in self.threads]


def weighed(profile: Profile, notes: Notes) -> Weighed:
    profile = summable(profile, notes)
    threads = [thread for thread in profile.threads if len(thread.samples)]
    weights = [thread.samples.weight for thread in threads]
    if not (whole := float(sum(abs(column).sum() for column in weights))):
        notes.warn("no-samples", "there are no samples; check the input and the edits")
    name, unit = threads[0].samples.measure if threads else SAMPLE_COUNT
    event, total = next(iter(sampled_events(profile)), None), float(sum(w.sum() for w in weights))
    return Weighed(profile, threads, (event, name, unit, total), whole or 1.0)


def chosen_functions(pattern: Pattern, names: list[str], notes: Notes) -> set[str]:
    if not (found := pattern.functions(names, notes)):
        raise InputError(*pattern.complaint(names, "function"))
    return found


def thread_title(thread: Thread) -> str:
    return thread.name if thread.tid is None else f"{thread.name} ({thread.pid}/{thread.tid})"
