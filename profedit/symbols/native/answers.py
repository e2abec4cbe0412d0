"""What a source of symbols says about an address."""

from __future__ import annotations

import re
from enum import IntEnum
from typing import NamedTuple

from profedit.model import NONE

# samply's name for a function whose bounds it knows from unwind tables, but not its name.
_STAND_IN = re.compile(r"fun_[0-9a-f]+")


class Detail(IntEnum):
    """How much is known about an address."""

    NOTHING = 0
    NAME = 1
    LINES = 2


class Call(NamedTuple):
    """A function, and the place in it that was running."""

    name: str
    file: str | None = None
    line: int = NONE


class Answer(NamedTuple):
    start: int
    """The relative address of the symbol."""
    size: int
    chain: tuple[Call, ...]
    """The symbol's function, then each function inlined into the one before."""

    @property
    def detail(self) -> Detail:
        if any(call.line != NONE for call in self.chain):
            return Detail.LINES
        return Detail.NOTHING if _STAND_IN.fullmatch(self.chain[0].name) else Detail.NAME


Answers = dict[int, Answer]
"""By relative address, for one library."""


def nameless_inline(address: int, depth: int) -> str:
    return f"<unknown at {address:#x} at inline depth {depth}>"
