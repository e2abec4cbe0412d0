"""Tests of content that a row of the registry can spell out. Making one costs next to nothing."""

from __future__ import annotations

import re
from codecs import BOM_UTF8
from collections.abc import Callable

from profedit.formats._reading.source import Source

Test = Callable[[Source], bool]


def starts_with(*magics: bytes) -> Test:
    return lambda source: source.head.startswith(magics)


def matches(pattern: bytes, clue: bytes = b"") -> Test:
    """From the start of the text. Without `clue` in the head, the pattern is not even compiled."""

    def test(source: Source) -> bool:
        head = source.head
        return clue in head and re.match(pattern, head.removeprefix(BOM_UTF8)) is not None

    return test


def has_keys(*keys: str) -> Test:
    """At the top of a JSON object."""
    return lambda source: source.json_object().keys() >= set(keys)
