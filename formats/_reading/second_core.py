"""Do part of a reader's work on another core. Threads cannot: parsing holds the interpreter."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from profedit.notes import Notes

WORTH_A_PROCESS = 8 << 20
"""Bytes of input below which starting one costs more than it saves."""
is_allowed = False
"""Only a program that owns its process may set this."""
Result = TypeVar("Result")


@contextmanager
def started(
    job: Callable[[Notes], Result], size: int, notes: Notes
) -> Iterator[Callable[[], Result]]:
    """Start `job` in a forked process where that pays; yield a function that awaits its result.

    A job that was not started, or that failed, runs in this process when its result is asked
    for. So its errors are raised here, and it must have no effect but its result and its notes.
    """
    if size < WORTH_A_PROCESS or not _may_fork():
        yield lambda: job(notes)
        return

    import pickle
    import signal

    reading, writing = os.pipe()
    try:
        child = os.fork()
    except OSError:  # at a limit on processes or memory
        os.close(reading)
        os.close(writing)
        yield lambda: job(notes)
        return
    if child == 0:
        try:
            os.close(reading)
            # Packed in full first, because the pipe blocks until the result is asked for.
            packed = _pickled((job(own := Notes()), own.items))
            with open(writing, "wb") as results:
                results.write(packed)
        finally:
            os._exit(0)
    os.close(writing)

    def await_result() -> Result:
        result: Result
        try:
            result, items = pickle.load(pipe)
        except (EOFError, pickle.UnpicklingError):
            return job(notes)
        for note in items:
            notes.add(note)
        return result

    try:
        with open(reading, "rb") as pipe:
            yield await_result
    finally:
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)


def _pickled(result: object) -> memoryview:
    import io
    import pickle

    import numpy as np

    class Pickler(pickle.Pickler):
        def reducer_override(self, value: Any) -> Any:
            is_repeated = type(value) is np.ndarray and value.strides == (0,) and len(value)
            return (np.broadcast_to, (value[0], len(value))) if is_repeated else NotImplemented

    Pickler(packed := io.BytesIO(), protocol=5).dump(result)
    return packed.getbuffer()


def _may_fork() -> bool:
    """Forking is safe on Linux, in a program that has no other Python thread."""
    import threading

    if not is_allowed or sys.platform != "linux":
        return False
    return threading.active_count() == 1 and len(os.sched_getaffinity(0)) > 1
