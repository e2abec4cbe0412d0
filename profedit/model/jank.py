"""The stretches in which a Firefox thread answered no events, which the viewer shows as markers."""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from profedit.model.columns import NONE
from profedit.model.marker_events import Events
from profedit.model.tables import Samples

_LEAST_MS = 50


def jank_events(samples: Samples) -> Events:
    """Each peak of the samples' event delay ends one. They have no marker row."""
    column = samples.extra.get("eventDelay", samples.extra.get("responsiveness"))
    delays = times = np.empty(0)
    if column is not None and samples.time is not None:
        with suppress(TypeError, ValueError, OverflowError):  # only Firefox's own are numbers
            delays, times = column.astype(float), samples.time
    is_known = np.isfinite(delays)
    delays, times = delays[is_known], times[is_known]
    is_peak = (delays >= _LEAST_MS) & (np.diff(delays, append=-np.inf) < 0)
    no_row = np.full(is_peak.sum(), NONE, np.int32)
    return Events(no_row, (times - delays)[is_peak], times[is_peak], no_row)
