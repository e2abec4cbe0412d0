"""Read many plain cost lines at once. Anything unusual is left to the parser's slow way."""

from __future__ import annotations

import numpy as np

from profedit.model.columns import Ints, Mask

_PLAIN = b"0123456789abcdefx+-* \t\r\n"
_DIGITS = np.zeros(256, np.int64)
_DIGITS[list(b"0123456789abcdef")] = range(16)
_LONGEST = 15
"""So many characters cannot overflow, even when a block's differences are added up."""
_PLUS, _MINUS, _SAME, _ZERO, _X, _SPACE, _NEWLINE = b"+-*0x \n"


def plain_costs(text: bytes, before: list[int], events: int) -> tuple[Ints, Ints, Mask] | None:
    """Each line's positions, which go on from those `before`; its costs; and whether it has any."""
    if text.translate(None, _PLAIN) or not text.endswith(b"\n") or max(map(abs, before)) >> 60:
        return None
    data, width = np.frombuffer(text, np.uint8), len(before)
    starts, ends = np.flatnonzero(np.diff(data > _SPACE, prepend=False)).reshape(-1, 2).T
    line_ends = starts.searchsorted(np.flatnonzero(data == _NEWLINE))
    words = np.diff(line_ends, prepend=0)
    if words.min() < width or words.max() > width + events or (ends - starts).max() > _LONGEST:
        return None
    line = np.repeat(np.arange(len(words)), words)
    column = np.arange(len(starts)) - (line_ends - words)[line]
    sign = data[starts]
    is_relative, at = sign < _ZERO, starts + (sign < _ZERO)
    is_hex = (data[at] == _ZERO) & (data.take(at + 1, mode="clip") == _X)
    at += 2 * is_hex
    if ((at == ends) != (sign == _SAME)).any() or (column[is_relative] >= width).any():
        return None
    value, base, active = np.zeros(len(at), np.int64), 10 + 6 * is_hex, np.flatnonzero(at < ends)
    while len(active):
        byte = data[at[active]]
        if ((byte < _ZERO) | (byte == _X) | (_DIGITS[byte] >= base[active])).any():
            return None
        value[active] = value[active] * base[active] + _DIGITS[byte]
        at[active] += 1
        active = active[at[active] < ends[active]]
    if value[is_relative].max(initial=0) >> 40:
        return None
    table = np.zeros((len(words), width + events), np.int64)
    table[line, column] = np.where(sign == _MINUS, -value, value)
    is_step = is_relative[column < width].reshape(-1, width)
    return _positions(table[:, :width], is_step, before), table[:, width:], words > width


def _positions(values: Ints, is_step: Mask, before: list[int]) -> Ints:
    values, is_step = np.vstack([before, values]), np.vstack([[False] * len(before), is_step])
    walked = np.where(is_step, values, 0).cumsum(0)
    anchor = np.maximum.accumulate(np.where(is_step, 0, np.arange(len(values))[:, None]))
    return np.asarray(walked + np.take_along_axis(values - walked, anchor, 0))[1:]
