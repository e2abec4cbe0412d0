"""The cells of a Firefox table, while they are Python objects."""

from __future__ import annotations

import re
import struct
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

import numpy as np
from msgspec import Raw

from profedit.formats._json.lazy_json import in_bites, is_list, whole
from profedit.formats._json.typed_json import unexpected

Cells = Sequence[Any] | np.ndarray[Any, Any]
CELL_TYPES: dict[str, set[type]] = {
    "a number": {int, float, type(None)},
    "a whole number": {int, float, type(None)},
    "true or false": {bool, int, float, type(None)},
    "text": {str, type(None)},
    "an object": {dict, type(None)},
}
"""What a column may be expected to hold, and the cells that pass for it."""
_AFTER_PAYLOAD_ROW = re.compile(rb"\}\](,)\[")


def packed_as(cells: Sequence[Any], code: str) -> bytes | None:
    """Twice as fast as NumPy, and strict. None if a cell is null or no such number."""
    try:
        return struct.Struct(f"{len(cells)}{code}").pack(*cells)
    except struct.error:
        return None


def transposed(rows: Any) -> tuple[Sequence[Cells], int]:
    """The columns, padded with None, and the number of rows."""
    is_text = isinstance(rows, Raw) and is_list(rows)
    columns: list[list[Any]] = []
    length = 0
    for bite in in_bites(rows, _AFTER_PAYLOAD_ROW) if is_text else [whole(rows)]:
        if type(bite) is not list:
            raise unexpected("a list", bite, "data")
        if not set(map(type, bite)) <= {list, tuple}:
            at = next(at for at, row in enumerate(bite) if type(row) not in (list, tuple))
            raise unexpected("a list", bite[at], f"data, row {length + at}")
        own = list(zip_longest(*bite))
        columns += ([None] * length for _ in own[len(columns) :])
        for at, column in enumerate(columns):
            column += own[at] if at < len(own) else [None] * len(bite)
        length += len(bite)
    return columns, length
