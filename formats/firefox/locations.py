"""Read the text that names a Gecko frame: an address, a native function, a script or a label."""

from __future__ import annotations

import re
from bisect import bisect_right
from typing import Any, NamedTuple

from profedit.formats._reading.script_urls import url_resource
from profedit.formats.firefox.common import read_library
from profedit.formats.firefox.wire import WireTable
from profedit.model import NO_ADDRESS, NONE, Builder, ResourceKind
from profedit.model.extensions import extensions
from profedit.model.profile import Json

_NATIVE = re.compile(r"(.*) \(in ([^)]*)\)(?: \+ [0-9]+| \(.*:.*\))?")
_POSITION = r":([0-9]{1,15})(?::([0-9]{1,15}))?"
_NAMED_SCRIPT = re.compile(rf"(.*) \((.+?){_POSITION}\)(?:\[([0-9]+)\])?")
_BARE_SCRIPT = re.compile(rf"()(.+?){_POSITION}(?:\[([0-9]+)\])?")
_SCRIPT_END = re.compile(r":[0-9]+\)?(?:\[[0-9]+\])?\Z")
_NO_NAME = re.compile(r"\?\?|Unknown|0x[0-9a-fA-F]+|")
_SOURCE_PLACE = re.compile(r" @ [^ ]+:[0-9]+\Z")
_ARM_KERNEL_HELPERS = (
    (range(0xFFFF0F60, 0xFFFF0FA0), "__kernel_cmpxchg64"),
    (range(0xFFFF0FA0, 0xFFFF0FC0), "__kernel_dmb"),
    (range(0xFFFF0FC0, 0xFFFF0FE0), "__kernel_cmpxchg"),
    (range(0xFFFF0FE0, 0xFFFF0FFC), "__kernel_get_tls"),
)
"""Linux puts them at fixed addresses in the mapping `[vectors]`, which has no file."""

Place = tuple[int, int, int]
"""Function, library and address."""


def script_url(text: str) -> str:
    """A script that others loaded is named `loader -> loader -> script`."""
    return text.rpartition(" -> ")[2]


def _native(text: str) -> tuple[str, str] | None:
    """Name and library."""
    match = _NATIVE.fullmatch(text) if " (in " in text else None
    return match and (match[1].removeprefix("non-virtual thunk to "), match[2])


def _stored_name(text: str) -> tuple[str, str]:
    """Name and library of an entry in a `.sym` file. Either may be empty."""
    name, library = _native(text) or (text, "")
    return "" if _NO_NAME.fullmatch(name) else _SOURCE_PLACE.sub("", name), library


def _script(text: str) -> tuple[str, str, str, str | None, str | None] | None:
    """Name, URL, line, column and source index."""
    match = _SCRIPT_END.search(text) and (
        _NAMED_SCRIPT.fullmatch(text) or _BARE_SCRIPT.fullmatch(text)
    )
    if not match:
        return None
    url = script_url(match[2])
    return match[1] or f"(root scope) {url}", url, match[3], match[4], match[5]


def function_name(text: str) -> str:
    return (_native(text) or _script(text) or [text])[0]


def extension_resources(builder: Builder, meta: Json) -> dict[str, int]:
    """The resource for each extension's scripts, by their origin.

    It is the first extension's for all of them, so that the result equals profiler-edit's.
    """
    listed = extensions(meta)
    return {url_resource(each.base_url)[0]: listed[0].resource(builder) for each in listed}


class AddressSpace(NamedTuple):
    libs: list[Json]
    abi: Any
    marks_thumb: bool
    """Whether, on 32-bit ARM, an address's lowest bit is to be taken as the mark of Thumb code."""
    names: dict[int, str]
    """From a `.sym` file: `function (in library)` by address."""
    unmapped_libs: list[Json]
    """Libraries that those names may mention, but whose addresses are not known."""


class LocationReader:
    """One per process, since each has its own address space and list of scripts."""

    def __init__(
        self,
        builder: Builder,
        space: AddressSpace,
        sources: WireTable,
        by_origin: dict[str, int],
    ) -> None:
        self._builder = builder
        self._libs = sorted(space.libs, key=lambda lib: int(lib["start"]))
        self._starts = [int(lib["start"]) for lib in self._libs]
        self._abi, self._names = space.abi, space.names
        is_arm = re.match(r"arm(?!64)", str(space.abi)) is not None
        self._address_mask = 2**64 - (2 if is_arm and space.marks_thumb else 1)
        self._unmapped = {
            (lib.get("name") or "").rpartition("/")[2]: lib for lib in space.unmapped_libs
        }
        self._extensions = by_origin
        sources.columns.setdefault("id", sources.columns.get("uuid"))
        self._sources = list(
            zip(
                sources.values("filename", "text"),
                sources.values("id", "text"),
                sources.ints("startLine", 1).tolist(),
                sources.ints("startColumn", 1).tolist(),
                sources.values("sourceMapURL", "text"),
                strict=True,
            )
        )
        self._mapped: dict[int, tuple[int, int]] = {}
        self._script_resources: dict[str, int] = {}
        self._known: dict[tuple[str, bool], Place] = {}

    def read(self, text: str, relevant_for_js: bool) -> Place:
        place = self._known.get((text, relevant_for_js))
        if place is None:
            place = self._address(text) or (self._func(text, relevant_for_js), NONE, NO_ADDRESS)
            self._known[text, relevant_for_js] = place
        return place

    def _address(self, text: str) -> Place | None:
        if not text.startswith("0x"):
            return None
        try:
            address = int(text, 16)
        except ValueError:
            return None
        name, path = _stored_name(self._names[address]) if address in self._names else ("", "")
        at = bisect_right(self._starts, address) - 1
        if at < 0 or address >= self._libs[at]["end"]:
            resource = self._unmapped_resource(path) if path else NONE
            return self._builder.func(name or text, resource=resource), NONE, NO_ADDRESS
        lib = self._libs[at]
        if not name and lib.get("name") == "[vectors]":
            name = next((known for span, known in _ARM_KERNEL_HELPERS if address in span), "")
        if at not in self._mapped:
            library = self._builder.library(read_library(lib, self._abi))
            self._mapped[at] = library, self._builder.library_resource(library)
        library, resource = self._mapped[at]
        relative = address - self._starts[at] + int(lib.get("offset") or 0)
        func = self._builder.func(name or text, resource=resource)
        return func, library, relative & self._address_mask

    def _unmapped_resource(self, path: str) -> int:
        builder, name = self._builder, path.rpartition("/")[2]
        if lib := self._unmapped.get(name):
            return builder.library_resource(builder.library(read_library(lib, self._abi)))
        return builder.resource(name, ResourceKind.LIBRARY)

    def _func(self, text: str, relevant_for_js: bool) -> int:
        builder = self._builder
        if native := _native(text):
            return builder.func(
                native[0], resource=builder.resource(native[1], ResourceKind.LIBRARY)
            )
        if script := _script(text):
            name, url, line, column, source = script
            at = int(source) if source and len(source) < 16 else len(self._sources)
            listed = self._sources[at : at + 1]
            has_file = listed and listed[0][0] is not None
            return builder.func(
                name,
                resource=self._script_resource(url),
                source=builder.source(*listed[0]) if has_file else builder.source(url),
                line=int(line),
                column=int(column or NONE),
                is_js=True,
            )
        return builder.func(text, relevant_for_js=relevant_for_js)

    def _script_resource(self, url: str) -> int:
        if url not in self._script_resources:
            name, kind, host = url_resource(url)
            known = self._extensions.get(name)
            row = self._builder.resource(name, kind, host) if known is None else known
            self._script_resources[url] = row
        return self._script_resources[url]
