"""Check JSON against a declared shape, and say in JSON's own words what is wrong and where."""

from __future__ import annotations

import re
from bisect import bisect_left
from typing import Annotated, Any, TypeVar

import msgspec

from profedit.errors import InputError
from profedit.model.validation import DAMAGED

Shape = TypeVar("Shape")
Number = Annotated[float, msgspec.Meta(ge=-1e30, le=1e30)]
"""Small enough that sums and changes of unit cannot overflow."""

_KINDS = {
    "str": "text", "int": "a whole number", "float": "a number", "bool": "true or false",
    "array": "a list", "object": "an object", "null": "null",
}  # fmt: skip
_KIND_OF_TYPE = {str: "text", int: "a number", float: "a number", dict: "an object"}
_WRONG_KIND = re.compile(r"Expected `([^`]*)`, got `([^`]*)`")
_WRONG_LENGTH = re.compile(r"Expected `array` of (at least |at most )?length ([<>]= )?(\d+)")
_BOUNDS = {">= ": "at least ", "<= ": "at most "}
_STEP = re.compile(r"\.([^.\[]+)|\[(\d+)\]|\[\.\.\.\]")


def typed(value: Any, shape: type[Shape], place: str = "", *, strict: bool = False) -> Shape:
    """Unless `strict`, numbers may be spelled as text. An error names the path from `place`."""
    try:
        return msgspec.convert(value, shape, strict=strict)
    except msgspec.ValidationError as error:
        raise in_plain_words(error, place, _with_keys(error, value, shape, strict)) from error


def checked(value: Any, shape: Any, place: str = "") -> Any:
    """The value itself, with any members that `shape` leaves out, if it has strictly that shape."""
    typed(value, shape, place, strict=True)
    return value


def required(owner: dict[str, Any], key: str) -> Any:
    if key not in owner:
        raise missing(key)
    return owner[key]


def missing(key: str, place: str = "") -> InputError:
    return InputError(f'"{key}" is missing', DAMAGED, place=place)


def unexpected(expected: str, found: Any, place: str = "") -> InputError:
    """`expected` is worded like "a whole number", and `found` is the parsed value."""
    return InputError(f"expected {expected}, found {kind_of(found)}", DAMAGED, place=place)


def kind_of(value: Any) -> str:
    if value is None or isinstance(value, bool):
        return spelled(value)
    return _KIND_OF_TYPE.get(type(value), "a list")


def spelled(value: Any) -> str:
    """A value for a message: as JSON spells it if it is a single one, cut short; else its kind."""
    if not isinstance(value, str | int | float | None):
        return kind_of(value)
    is_long = isinstance(value, str) and len(value) > 60
    return msgspec.json.encode(f"{value!s:.57}..." if is_long else value).decode()


def joined(*places: str) -> str:
    """A path through the file from its parts, any of which may be empty."""
    return "".join(p if p[0] == "[" else f".{p}" for p in places if p).removeprefix(".")


def in_plain_words(error: msgspec.ValidationError, place: str = "", path: str = "") -> InputError:
    message, own_path = _split(error)
    path = (path or own_path).replace("[...]", ".*").removeprefix(".")
    return InputError(_problem(message), DAMAGED, place=joined(place, path))


def _split(error: msgspec.ValidationError) -> tuple[str, str]:
    message, _, path = str(error).replace(" - at `key` in ", " - at ").partition(" - at `$")
    return message, path.removesuffix("`")


def _problem(message: str) -> str:
    if match := _WRONG_KIND.match(message):
        # Where null is allowed it stands for no value, which is not what the reader is after.
        names = [name for name in match[1].split(" | ") if name != "null"] or ["null"]
        kinds = [
            _KINDS.get(name, "text") for name in names if name != "int" or "float" not in names
        ]
        found = "a number" if match[2] == "int" else _KINDS.get(match[2], "a list")
        if match[2] == "float" and "int" in names:
            found = "a fraction or a huge number"
        return f"expected {' or '.join(kinds)}, found {found}"
    if match := _WRONG_LENGTH.match(message):
        values = "value" if match[3] == "1" else "values"
        return f"expected a list of {match[1] or _BOUNDS.get(match[2], '')}{match[3]} {values}"
    if match := re.match(r"Object missing required field `(.*)`", message):
        return missing(match[1]).problem
    if match := re.match(r"Invalid (?:enum )?value (.*)", message):
        value = match[1][1:-1] if match[1][0] in "'\"" else match[1]
        return f'"{value:.60}" is not one of the known values'
    if re.match(r"Expected `(int|float)`|.* out of range", message):
        return "the number is out of range"
    return "the value is not one that the format allows here"


def _with_keys(error: msgspec.ValidationError, value: Any, shape: Any, strict: bool) -> str:
    """The error's path, with the keys that msgspec leaves out as `[...]`."""

    def fails_with(owner: dict[str, Any], items: list[tuple[str, Any]]) -> bool:
        everything = dict(owner)
        owner.clear()
        owner.update(items)
        try:
            msgspec.convert(value, shape, strict=strict)
        except msgspec.ValidationError as other:
            return str(other) == str(error)
        finally:
            owner.update(everything)
        return False

    def key_at_fault(owner: dict[str, Any]) -> str:
        items = list(owner.items())
        at = bisect_left(range(1, len(items)), True, key=lambda n: fails_with(owner, items[:n]))
        return items[at][0]

    path, inner = _split(error)[1], value
    steps = []
    for step in _STEP.finditer(path) if "[...]" in path else ():
        if step[2]:
            inner = inner[int(step[2])]
            steps.append(step[0])
        else:
            key = step[1] or key_at_fault(inner)
            inner = inner.get(key)
            steps.append(f".{key:.60}")
    return "".join(steps) or path
