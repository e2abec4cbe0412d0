"""Read JSON lists of numbers into arrays at about twice the speed of going through Python lists.

The text must be valid JSON. Each function returns None if it holds anything but numbers and nulls.
"""

from __future__ import annotations

import struct

import msgspec
import numpy as np

from profedit.model.columns import Floats, Ints

_INT_BYTES = b"0123456789-, \t\r\n"
_FLOAT_BYTES = _INT_BYTES + b".eE+nul"
_BITE = 1 << 14
_FLOATS = msgspec.json.Decoder(list[float])
# While they are parsed, null is spelled as a number that no profile holds.
_NULL_INT = -(2**53)
_NULL_FLOAT, _NULL_TO_FLOAT = 9e99, bytes.maketrans(b"nul", b"9e9")


def repeated(text: bytes) -> tuple[bytes, int] | None:
    """What precedes a list's first comma, and how often, if the list holds nothing else."""
    width = text.find(b",", 0, 20)
    # A text that equals itself moved by one cell is that cell over and over.
    if (
        width > 0
        and len(text) % width == 1
        and text.startswith(memoryview(text)[width + 1 : -1], 1)
    ):
        return (text[1:width], len(text) // width) if text[0] == ord("[") else None
    return None


def ints(text: bytes, fill: int) -> Ints | None:
    cells, count = repeated(text) or (text[1:-1], 1)
    if others := cells.translate(None, _INT_BYTES):
        if others.translate(None, b"nul"):
            return None
        cells = cells.replace(b"null", b"%d" % fill)
    if text[0] != ord("[") or not cells or cells.isspace():
        return None
    numbers = np.fromstring(cells, np.int64, sep=",")
    if numbers.max() == 2**63 - 1:  # it saturates rather than fail
        return None
    return numbers if count == 1 else np.full(count, numbers[0])


def floats(text: bytes) -> Floats | None:
    """NaN stands for null."""
    if b"." not in text and (whole := ints(text, _NULL_INT)) is not None:
        return np.where(whole == _NULL_INT, np.nan, whole)
    if text.translate(None, _FLOAT_BYTES) != b"[]" or not text[1:-1].strip():
        return None
    try:
        return _parse_floats(text)
    except msgspec.DecodeError:  # a number out of range
        return None


def _parse_floats(text: bytes) -> Floats:
    """A bite at a time, so that the Python objects in between stay in the processor's cache."""
    cells = text.translate(_NULL_TO_FLOAT, b"[]")
    parts, start = [], 0
    while start < len(cells):
        end = cells.find(b",", start + _BITE) % (len(cells) + 1)
        numbers = _FLOATS.decode(b"[%b]" % cells[start:end])
        parts.append(struct.Struct(f"{len(numbers)}d").pack(*numbers))
        start = end + 1
    column = np.frombuffer(bytearray().join(parts))
    column[column == _NULL_FLOAT] = np.nan
    return column


def columns_of_rows(text: bytes) -> list[Floats] | None:
    """The columns of a list of rows. Where a row stops short, they hold NaN."""
    # Without the numbers, `[[1,2],[3]]` is `[[,],[]]`: a row's brackets are its length apart.
    outline = text.translate(None, _FLOAT_BYTES.replace(b",", b""))[1:-1]
    marks = np.frombuffer(outline, np.uint8)
    opens, closes = np.flatnonzero(marks == ord("[")), np.flatnonzero(marks == ord("]"))
    is_flat = len(opens) and np.array_equal(
        np.append(opens, len(marks) + 1), np.append(0, closes + 2)
    )
    if not is_flat or outline.translate(None, b"[],"):
        return None
    try:
        cells = _parse_floats(text)
    except msgspec.DecodeError:  # an empty row, or a number out of range
        return None
    lengths = closes - opens
    if len(cells) != lengths.sum():
        return None
    starts = np.cumsum(lengths) - lengths
    return [
        np.where(lengths > at, cells.take(starts + at, mode="clip"), np.nan)
        for at in range(lengths.max())
    ]
