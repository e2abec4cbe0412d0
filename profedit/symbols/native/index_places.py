"""Ask an index of `symbolic` what lies at many addresses.

Its C interface is private, but read in bulk it takes a fifth of the time of the public one. So it
is used where the installed release declares the layout that is known here, and nowhere else.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from profedit.model import NONE
from profedit.model.demangle import demangle
from profedit.symbols.native.answers import Call

_TEXT = np.dtype([("data", np.uintp), ("len", np.uintp), ("owned", np.bool_)], align=True)
_PLACE = np.dtype(
    [
        *[("sym_addr", np.uint64), ("instr_addr", np.uint64), ("line", np.uint32)],
        *[("lang", _TEXT), ("symbol", _TEXT), ("full_path", _TEXT)],
    ],
    align=True,
)
_RESULT = np.dtype([("items", np.uintp), ("len", np.uintp)], align=True)
_STRUCTS = {
    "SymbolicStr": (_TEXT, ["char *", "uintptr_t", "_Bool"]),
    "SymbolicSourceLocation": (_PLACE, ["uint64_t", "uint64_t", "uint32_t", *["SymbolicStr"] * 3]),
    "SymbolicLookupResult": (_RESULT, ["SymbolicSourceLocation *", "uintptr_t"]),
}
"""How each is read here, and the C types of its fields."""
_FUNCTIONS = {
    "symbolic_symcache_lookup": "SymbolicLookupResult(*)(SymbolicSymCache *, uint64_t)",
    "symbolic_lookup_result_free": "void(*)(SymbolicLookupResult *)",
}


class Places(NamedTuple):
    """The calls at all addresses end to end, each address's innermost first."""

    depths: list[int]
    """For each address, how many calls it has."""
    calls: tuple[Call, ...]
    starts: list[int]
    """For each call, where its function starts."""


def places_at(index: Any, addresses: Sequence[int]) -> Places:
    is_safe = hasattr(index, "_get_objptr") and has_known_layout()
    return _in_bulk(index, addresses) if is_safe else _one_by_one(index, addresses)


def has_known_layout() -> bool:
    """Judged by the declarations that `symbolic` generates from its own C header."""
    try:
        from symbolic._lowlevel import ffi, lib
    except ImportError:
        return False

    def is_as_declared(name: str, layout: np.dtype[Any], c_types: list[str]) -> bool:
        known = zip((layout.fields or {}).items(), map(ffi.typeof, c_types), strict=True)
        declared = [(key, field.offset, field.type) for key, field in ffi.typeof(name).fields or ()]
        expected = [(key, field[1], c_type) for (key, field), c_type in known]
        return declared == expected and ffi.sizeof(name) == layout.itemsize

    try:
        return all(is_as_declared(name, *struct) for name, struct in _STRUCTS.items()) and all(
            hasattr(lib, name) and ffi.typeof(getattr(lib, name)) == ffi.typeof(signature)
            for name, signature in _FUNCTIONS.items()
        )
    except ffi.error:  # a type is no longer declared
        return False


def _one_by_one(index: Any, addresses: Sequence[int]) -> Places:
    results = list(map(index.lookup, addresses))
    places, name = [place for result in results for place in result], cache(demangle)
    calls = tuple(Call(name(p.symbol), p.full_path or None, p.line or NONE) for p in places)
    return Places(list(map(len, results)), calls, [place.sym_addr for place in places])


def _in_bulk(index: Any, addresses: Sequence[int]) -> Places:
    from ctypes import string_at

    from symbolic._lowlevel import ffi, lib

    results = list(map(partial(lib.symbolic_symcache_lookup, index._get_objptr()), addresses))
    depths, size = [result.len for result in results], _PLACE.itemsize
    raw = b"".join([ffi.buffer(result.items, result.len * size) for result in results])
    places = np.frombuffer(raw, _PLACE)
    # Names lie in the index, so equal ones mostly share a pointer. Paths are made for each place.
    name_at = cache(lambda at, length: demangle(string_at(at, length).decode(errors="replace")))
    path_of = cache(lambda text: text.decode(errors="replace") or None)
    names = map(name_at, *(places["symbol"][part].tolist() for part in ("data", "len")))
    paths = map(string_at, *(places["full_path"][part].tolist() for part in ("data", "len")))
    lines = [line or NONE for line in places["line"].tolist()]
    fields = zip(names, map(path_of, paths), lines, strict=True)
    # As `Call._make`, but with no Python code per call.
    calls: tuple[Call, ...] = tuple(map(partial(tuple.__new__, Call), fields))
    for result in results:
        lib.symbolic_lookup_result_free(ffi.addressof(result))
    return Places(depths, calls, places["sym_addr"].tolist())
