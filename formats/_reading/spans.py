"""Turn a thread's enter and leave events into samples that are weighed by elapsed time."""

from __future__ import annotations

from profedit.model import NONE, Builder, Samples
from profedit.model.tables import DURATION, Measure


class SpanRecorder:
    """Give it events in order of time. Each stretch between two becomes one sample."""

    def __init__(self, builder: Builder) -> None:
        self._add_stack = builder.stacks.add
        self.open_frames: list[int] = []
        """Outermost first."""
        self._open_stacks = [NONE]
        self._now = 0.0
        self._stacks: list[int] = []
        self._starts: list[float] = []
        self._lengths: list[float] = []

    def enter(self, frame: int, time: float) -> None:
        self._advance(time)
        self.open_frames.append(frame)
        self._open_stacks.append(self._add_stack(self._open_stacks[-1], frame))

    def leave(self, time: float) -> None:
        """Close the innermost open frame."""
        self._advance(time)
        self.open_frames.pop()
        self._open_stacks.pop()

    def finish(self, end: float, ticks_per_ms: float = 1, measure: Measure = DURATION) -> Samples:
        """Frames that are still open last until `end`."""
        self._advance(end)
        samples = Samples.of(
            len(self._stacks),
            stack=self._stacks,
            time=self._starts,
            weights={measure: self._lengths},
        )
        assert samples.time is not None
        weights = {measure: samples.weight / ticks_per_ms}
        return samples.replace(time=samples.time / ticks_per_ms, weights=weights)

    def _advance(self, time: float) -> None:
        if not self.open_frames:
            self._now = time
        elif time > self._now:
            self._stacks.append(self._open_stacks[-1])
            self._starts.append(self._now)
            self._lengths.append(time - self._now)
            self._now = time
