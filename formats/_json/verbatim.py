"""Keep values as JSON text that can be written again as it stands."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec import Raw

from profedit.formats._json.lazy_json import encoded, whole

_LARGE_EXPONENT = re.compile(rb"\d[eE]\+?\d{3,}\s*[,\]}]")
_BLOCK = 1 << 17
_SAFE_DEPTH = 500
_EIGHT_TRUE = 0x0101010101010101
_FEWEST_WORDS = 24
"""A number with an exponent below 100 is in range unless so many words of it are all digits."""


def as_texts(pieces: Sequence[Any], place: str, *, as_views: bool) -> tuple[list[Any], bytes]:
    """The text of each piece, and of the list of them. Either all are unparsed, or none is."""
    if type(pieces[0]) is Raw:
        listed = b"[%b]" % b",".join(pieces)
        if _is_plain(listed) and not _may_be_too_deep(pieces):
            return list(pieces if as_views else map(b"".__add__, pieces)), listed  # `bytes` is slow
        pieces = whole(Raw(listed), place)
    texts = list(map(encoded, pieces))
    return texts, b"[%b]" % b",".join(texts)


def _is_plain(text: bytes) -> bool:
    """Cutting a file up checks neither its UTF-8 nor the size of its numbers."""
    is_utf8 = text.isascii() or "\ufffd" not in text.decode(errors="replace")
    return is_utf8 and b"\n" not in text and not _may_overflow(text)


def _may_be_too_deep(pieces: Sequence[Raw]) -> bool:
    long = [bytes(piece) for piece in pieces if len(piece) > 2 * _SAFE_DEPTH]
    return any(text.count(b"[") + text.count(b"{") > _SAFE_DEPTH for text in long)


def _may_overflow(text: bytes) -> bool:
    characters = np.frombuffer(text, np.uint8)
    is_digit = characters - ord("0") < 10
    is_e = characters[1:-3] | 0x20 == ord("e")
    suspects = np.flatnonzero(is_digit[:-4] & is_e & is_digit[3:-1] & is_digit[4:])
    all_digits = is_digit[: len(text) & ~7].view(np.uint64) == _EIGHT_TRUE
    return b"\1" * _FEWEST_WORDS in all_digits.tobytes() or any(
        _LARGE_EXPONENT.match(text, at) for at in suspects.tolist()
    )


def count_of_numbers(text: Raw, digits: int, *, may_be_null: bool) -> int | None:
    """Of a list that holds only numbers with fewer than `digits` (8 or 16) before the point."""
    characters, count = np.frombuffer(text, np.uint8), 1
    for start in range(1, len(characters) - 1, _BLOCK):
        # With the character before, and enough after to see a number to its end.
        block = characters[start - 1 : min(start + _BLOCK + digits, len(characters) - 1)]
        is_known = block - ord(",") <= ord("9") - ord(",")
        is_known[:-1] |= (block[:-1] == ord("e")) & (block[1:] == ord("-"))
        for letter in b"nul" if may_be_null else b"":
            is_known |= block == letter
        is_run = is_digit = block - ord("0") < 10
        for length in (1, 2, 4, 8)[: digits.bit_length() - 1]:
            is_run = is_run[:-length] & is_run[length:]
        may_start = (~is_digit & (block != ord(".")))[: len(is_run[1:])]
        if not is_known[1 : _BLOCK + 1].all() or (may_start & is_run[1:]).any():
            return None
        count += int(np.count_nonzero(block[1 : _BLOCK + 1] == ord(",")))
    return count if len(characters) > 2 and characters[0] == ord("[") else None
