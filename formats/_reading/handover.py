"""Pass a result from a forked process to its parent, which need not copy the arrays in it."""

from __future__ import annotations

import io
import mmap
import pickle
from typing import Any, BinaryIO

import numpy as np

_ALIGNMENT = 8


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if type(value) is np.ndarray and value.strides == (0,) and len(value):
            return np.broadcast_to, (value[0], len(value))
        return NotImplemented


class Handover:
    """Make it before the fork. Arrays beyond `size` bytes travel with the rest of the result."""

    def __init__(self, size: int) -> None:
        self._shared = memoryview(mmap.mmap(-1, size + 1))

    def pack(self, result: Any) -> bytes:
        spans: list[slice] = []

        def stays_inside(buffer: pickle.PickleBuffer) -> bool:
            content, used = buffer.raw(), spans[-1].stop if spans else 0
            start = used + -used % _ALIGNMENT
            if start + len(content) > len(self._shared):
                return True
            spans.append(slice(start, start + len(content)))
            self._shared[spans[-1]] = content
            return False

        _Pickler(rest := io.BytesIO(), 5, buffer_callback=stays_inside).dump(result)
        return pickle.dumps(spans) + rest.getbuffer()

    def unpack(self, packed: BinaryIO) -> Any:
        arrays = [self._shared[span] for span in pickle.load(packed)]
        return pickle.load(packed, buffers=arrays)
