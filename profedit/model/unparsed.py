"""Columns of numbers that stay as the file spelled them until something reads them."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any

from profedit.model.columns import Floats


class Unparsed:
    """A JSON list whose numbers were counted and found in range, so that `parse` cannot fail."""

    def __init__(self, text: Any, length: int, parse: Callable[[Any], Floats]) -> None:
        self.text, self._length, self._parse = text, length, parse

    @cached_property
    def numbers(self) -> Floats:
        return self._parse(self.text)

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, rows: Any) -> Any:
        return self.numbers[rows]


def parsed_on_reading(name: str) -> Any:
    """A table's field that may hold an Unparsed, or a group of them. Only `vars` shows one."""

    def parsed(column: Any) -> Any:
        if type(column) is dict and Unparsed in map(type, column.values()):
            return {key: parsed(member) for key, member in column.items()}
        return column.numbers if type(column) is Unparsed else column

    return property(
        lambda table: parsed(vars(table)[name]),
        lambda table, column: vars(table).update({name: column}),
    )
