"""Fit a profile to what a simpler format can hold. Each change of weight is a warning."""

from __future__ import annotations

import numpy as np

from profedit.errors import OutputError
from profedit.model import Samples
from profedit.model.columns import Floats, Ints
from profedit.notes import Notes, counted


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
