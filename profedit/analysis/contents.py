"""What there is to choose from in a profile: its events, weights and labels."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

from profedit.model import Profile
from profedit.model.labels import label_keys
from profedit.model.selection import sampled_events


class Weight(NamedTuple):
    event: str | None
    name: str
    unit: str
    total: float


class Contents(NamedTuple):
    events: list[str]
    weights: list[Weight]
    """Within an event, the chosen one is the first."""
    label_keys: list[str]


def contents(profile: Profile) -> Contents:
    totals: dict[tuple[str | None, str, str], float] = defaultdict(float)
    for thread in profile.threads:
        for measure, column in thread.samples.weights.items() if len(thread.samples) else ():
            totals[thread.event, *measure] += float(column.sum())
    weights = [Weight(*key, total) for key, total in totals.items()]
    return Contents(sampled_events(profile), weights, label_keys(profile))
