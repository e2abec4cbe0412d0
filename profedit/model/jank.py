"""The stretches in which a Firefox thread answered no events, which the viewer shows as markers."""

from __future__ import annotations

import numpy as np

from profedit.model.columns import NONE
from profedit.model.profile import Thread
from profedit.model.timing import Event

_LEAST_MS = 50


def jank_events(thread: Thread) -> list[Event]:
    """Each peak of the samples' event delay ends one. They have no marker row."""
    extra, times = thread.samples.extra, thread.samples.time
    column = extra.get("eventDelay", extra.get("responsiveness"))
    if column is None or times is None:
        return []
    delays = np.array([d if isinstance(d, int | float) else np.nan for d in column.tolist()], float)
    is_known = np.isfinite(delays)
    delays, times = delays[is_known], times[is_known]
    is_peak = (delays >= _LEAST_MS) & (np.diff(delays, append=-np.inf) < 0)
    peaks = zip(times[is_peak].tolist(), delays[is_peak].tolist(), strict=True)
    return [Event(NONE, end - delay, end, {"type": "Jank"}) for end, delay in peaks]
