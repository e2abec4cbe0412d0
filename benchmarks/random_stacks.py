"""Stacks for generated inputs, over more functions the more there are."""

from __future__ import annotations

import random
from collections.abc import Iterator

_IN_USE = 1_000


def random_stacks(count: int, functions: int, depth: int) -> Iterator[list[int]]:
    """The program moves through its functions, and has equally many in use at every size.

    Drawing from all at once would measure how much of them the processor's cache holds.
    """
    chance, in_use = random.Random(1), min(_IN_USE, functions)
    for number in range(count):
        first = functions * number // count
        yield [n % functions for n in chance.choices(range(first, first + in_use), k=depth)]
