"""Check parsed JSON against a declared shape."""

from __future__ import annotations

from typing import Annotated, Any, TypeVar

import msgspec

from profedit.errors import InputError
from profedit.model.validation import DAMAGED

Shape = TypeVar("Shape")
Number = Annotated[float, msgspec.Meta(ge=-1e30, le=1e30)]
"""Small enough that sums and changes of unit cannot overflow."""


def typed(value: Any, shape: type[Shape]) -> Shape:
    """Numbers may be spelled as text. An error names the path to the wrong value."""
    try:
        return msgspec.convert(value, shape, strict=False)
    except msgspec.ValidationError as error:
        problem, _, path = str(error).partition(" - at `$")
        problem = problem[:1].lower() + problem[1:]
        raise InputError(problem, DAMAGED, place=path.strip(".`")) from error
