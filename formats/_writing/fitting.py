"""Fit a profile to what a simpler format can hold. Each change of weight is a warning."""

from __future__ import annotations

import numpy as np

from profedit.errors import OutputError
from profedit.model import Profile, Samples
from profedit.model.columns import Floats, Ints
from profedit.model.selection import sampled_events, with_event
from profedit.model.tables import SAMPLE_COUNT
from profedit.notes import Notes, counted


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
    units = dict.fromkeys(t.samples.measure.unit for t in profile.threads if len(t.samples))
    if len(units) > 1:
        problem = f"threads weighed in {' and '.join(units)} cannot be added together"
        raise OutputError(problem, "keep the threads of one unit, or write a format with threads")
    return profile


def times(samples: Samples, interval: float) -> Floats:
    """Its times; where it has none, rows follow each other an interval apart."""
    if samples.time is None:
        return np.arange(len(samples), dtype=np.float64) * interval
    return samples.time


def whole_weights(weights: list[Floats], format: str, notes: Notes) -> list[Ints]:
    """Round each table's weights so that its total moves by no more than a half."""
    rounded = [
        np.rint(
            column if np.all(column % 1 == 0) else np.diff(np.rint(np.cumsum(column)), prepend=0)
        )
        for column in weights
    ]
    if any(np.abs(column).max(initial=0) >= 2.0**63 for column in rounded):
        raise OutputError(f"a weight is too large for {format}", "write processed JSON instead")
    if changed := sum(int((new != old).sum()) for new, old in zip(rounded, weights, strict=True)):
        before, after = (sum(float(column.sum()) for column in side) for side in (weights, rounded))
        message = (
            f"{format} cannot hold fractions: rounded {counted(changed, 'weight')}, "
            f"and the total of {before:,.12g} became {after:,.15g}"
        )
        notes.warn("weights-rounded", message, changed)
    return [column.astype(np.int64) for column in rounded]


def _sample_count(profile: Profile) -> float:
    """A row may stand for many samples, where it says so."""
    tables = (thread.samples for thread in profile.threads)
    return float(sum(np.nansum(table.weights.get(SAMPLE_COUNT, len(table))) for table in tables))
