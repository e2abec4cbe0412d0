"""What each run's weights stand for, and one unit for all of them."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from profedit.errors import InputError
from profedit.model import Measure, Profile, Samples
from profedit.model.columns import Floats
from profedit.model.selection import sampled_events
from profedit.model.tables import MILLISECONDS_PER, PERIOD, SAMPLE_COUNT
from profedit.notes import Notes

_EVENT_PERIOD = Measure(PERIOD, "count")
_PLAIN_TIME = {"cpu", "cpu-time", "duration", PERIOD}
_CPU_TIME = "cpu-time"
_SAME_EVENT = {"cpu-clock": _CPU_TIME, "task-clock": _CPU_TIME, "cpu-cycles": "cycles"}
_TIME = Measure("time", "ms")
_MOST_SAMPLES = 1e8
"""A day at 1,000 a second. Counts above that are periods in a format that cannot say so."""


class Scale(NamedTuple):
    event: str | None
    measure: Measure
    """As recorded."""
    quantity: Measure | None
    """What it can be turned into. None for samples that were taken at an unknown rate."""

    def __str__(self) -> str:
        name, unit = self.measure
        text = name if unit in ("count", "", name) else f"{name} in {unit}"
        return f"{text} of {self.event}" if self.event else text


class Weighing(NamedTuple):
    """Per row of a run's samples."""

    weight: Floats
    amount: Floats
    """The weight as the scale's quantity."""
    samples: Floats
    """How many samples the row sums; NaN if the recording does not say."""


def weigh(profile: Profile) -> tuple[Scale, Weighing]:
    """The profile has samples, and they are of one event and unit."""
    tables = [thread.samples for thread in profile.threads if len(thread.samples)]
    samples, event = Samples.concat(tables), next(iter(sampled_events(profile)), None)
    measure, weight = samples.measure, samples.weight
    is_summed = all(_is_summed(table, profile.interval) for table in tables)
    is_count = measure.unit == "count" and measure.name != PERIOD
    quantity: Measure | None = measure
    amount = weight
    if measure.unit in MILLISECONDS_PER:
        quantity = _TIME if measure.name in _PLAIN_TIME else Measure(measure.name, _TIME.unit)
        amount = weight * MILLISECONDS_PER[measure.unit]
    elif measure == SAMPLE_COUNT:
        if time := next((m for m in samples.weights if _is_sampled_time(m)), None):
            quantity, amount = _TIME, samples.weights[time] * MILLISECONDS_PER[time.unit]
        elif _EVENT_PERIOD in samples.weights:
            quantity, amount = _EVENT_PERIOD, samples.weights[_EVENT_PERIOD]
        elif is_summed and weight.sum() > _MOST_SAMPLES:
            quantity, is_count = Measure("units", "count"), False
            measure = quantity
        elif not is_summed and _family(event) in (None, _CPU_TIME):
            quantity, amount = _TIME, weight * profile.interval
        else:
            quantity = None
    if not is_summed:
        count = np.ones(len(weight))
    elif is_count:
        count = weight
    elif SAMPLE_COUNT in samples.weights and samples.measure != SAMPLE_COUNT:
        count = samples.weights[SAMPLE_COUNT]
    else:
        count = np.full(len(weight), np.nan)
    return Scale(event, measure, quantity), Weighing(weight, amount, count)


def _is_sampled_time(measure: Measure) -> bool:
    return measure.name in _PLAIN_TIME and measure.unit in MILLISECONDS_PER


def _is_summed(table: Samples, interval: float) -> bool:
    """Its rows are sums: it has no times, or those that a writer makes up for such rows."""
    if table.time is None:
        return True
    is_regular = np.array_equal(table.time, np.arange(len(table)) * interval)
    return bool(is_regular and table.measure == SAMPLE_COUNT and (table.weight > 1).any())


def _family(event: str | None) -> str | None:
    """Without modifiers (`:u`) and the terms that set a rate."""
    name = re.sub(r":[ukhpPGHISDWe]+$|/(?:freq|period)=.*", "", event or "")
    return _SAME_EVENT.get(name, name) or None


class Unit(NamedTuple):
    label: str
    """As it reads after a number."""
    event: str | None
    converts: bool
    """The amounts compare, rather than the weights."""
    weight: str = ""
    """The weight's name, where the label does not say it: `alloc_space`."""


def common_unit(
    names: Sequence[str],
    scales: Sequence[Scale],
    rates: Sequence[float],
    normalize: bool,
    notes: Notes,
) -> Unit:
    """`rates` has each run's amount for a weight of 1. Unlike runs compare only as shares."""
    firsts: dict[str, str] = {}
    for name, scale in zip(names, scales, strict=True):
        firsts.setdefault(str(scale), name)
    described = " and ".join(f"{scale} in {name}" for scale, name in firsts.items())
    events = {scale.event for scale in scales}
    quantities = {scale.quantity for scale in scales}
    are_counts = all(scale.measure == SAMPLE_COUNT for scale in scales)
    is_one_event = len({_family(event) for event in events - {None}}) <= 1
    is_one_quantity = len(quantities) == 1 or (are_counts and None in quantities)
    if not (is_one_event and is_one_quantity):
        if not normalize:
            remedy = "choose the same with --event and --weight, or compare shares with --normalize"
            raise InputError(f"cannot compare {described}", remedy)
        notes.warn("unlike-shares", f"these are shares of different things: {described}")
        return Unit("%", None, True)

    event = next(iter(events)) if len(events) == 1 else None
    if len(events) > 1:
        message = f"took these for the same event, though they are named otherwise: {described}"
        notes.warn("events-differ", message)
    quantity = scales[0].quantity
    weight = quantity.name if quantity and quantity != _TIME and not are_counts else ""
    if normalize:
        return Unit("%", event, True, weight)
    if quantity is None or None in quantities:
        name = next(name for name, s in zip(names, scales, strict=True) if s.quantity is None)
        message = f"{name} does not say how often it was sampled; took all runs to have one rate"
        (notes.warn if len(quantities) > 1 else notes.info)("rate-unknown", message)
        return Unit(SAMPLE_COUNT.name, event, False)
    label = quantity.name if quantity.unit in ("count", "") else quantity.unit
    label = "events" if quantity == _EVENT_PERIOD else label
    if are_counts and math.isclose(min(rates), max(rates), rel_tol=1e-6):
        return Unit(SAMPLE_COUNT.name, event, False)
    if are_counts:
        span = f"{min(rates):,.6g} to {max(rates):,.6g} {label}"
        notes.info("converted", f"a sample stands for {span}, so the runs are compared in {label}")
    elif len({scale.measure for scale in scales}) > 1:
        notes.info("converted", f"converted to {label}: {described}")
    return Unit(label, event, True, "" if weight == label else weight)
