"""Which functions of two builds are the same one."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from profedit.model.demangle import demangle
from profedit.model.function_tree import Function

UNNAMED = "[unnamed code]"
_CLONE = r"\.(?:cold|localalias|(?:cold|constprop|isra|part|llvm|lto_priv|__uniq|specialized)\.\d+)"
_OF_ONE_BUILD = re.compile(
    "|".join(
        [
            r" \[clone \.[^\]]*\]",
            rf"(?: \((?:{_CLONE})+\)|(?:{_CLONE})+)$",
            r"::h[0-9a-f]{16}(?=$|\.| )",  # Rust's hash
            r"(?<=\w)\[[0-9a-f]{12,16}\](?=::)",  # that of a crate
            r"@@?[A-Z][A-Z_]*_[\d.]+$",  # a symbol's version
            r"\+0x[0-9a-f]+$",
            r"(?<=\$\$Lambda)(?:\$\d+)?[/.](?:0x)?[0-9a-f]+\b",  # the JVM's address for the class
            r"^(?:JS|LazyCompile|Function):[*~^+]?(?=[^:])",  # V8's tier, in a perf map
        ]
    )
)
_PLACE_IN_NAME = re.compile(r"(.*?) \(?((?:\S*/)?[^\s/()]+\.\w+)(?::\d+){1,2}\)?")
_PARAMETERS_END = re.compile(r"\)(?: const| volatile| &&?)*$")
_LIBRARY_VERSION = re.compile(r"(?:-[\d.]+)?(\.so)(?:\.\d+)*$|(?:\.\d+)+(\.dylib)$")


class Identity(NamedTuple):
    """A name, and what may tell its bearers apart. Whatever is unknown is empty."""

    name: str
    parameters: str = ""
    library: str = ""
    file: str = ""


def identity(name: str, library: str, file: str) -> Identity:
    """Without addresses, lines, folders, versions and the compiler's suffixes."""
    name = _OF_ONE_BUILD.sub("", demangle(name)) or name
    if placed := _PLACE_IN_NAME.fullmatch(name):
        name, file = placed[1], file or placed[2]
    at = _parameters_start(name)
    library = _LIBRARY_VERSION.sub(r"\1\2", _last_part(library))
    return Identity(name[:at], name[at:], library, _last_part(file))


def _last_part(path: str) -> str:
    return re.split(r"[\\/]", path.partition("?")[0].rstrip("/"))[-1]


def _parameters_start(name: str) -> int:
    depth = 0
    if end := _PARAMETERS_END.search(name):
        for at in range(end.start(), 0, -1):
            depth += (name[at] == ")") - (name[at] == "(")
            if not depth:
                is_part_of_name = name[at - 1] in " ." or name.endswith("operator", 0, at)
                return len(name) if is_part_of_name else at
    return len(name)


def match(base: Iterable[Identity], new: Iterable[Identity]) -> dict[Identity, Function]:
    """The function that each one counts as. Its `place` only keeps equal labels apart.

    Parameters, libraries and files tell functions of one name apart only where both sides have
    them. So a function stays itself in a renamed program, or in a format without libraries.
    """
    bearers: dict[str, tuple[set[Identity], set[Identity]]] = defaultdict(lambda: (set(), set()))
    for side, identities in enumerate((base, new)):
        for each in identities:
            bearers[each.name][side].add(each)
    matched: dict[Identity, Function] = {}
    for before, after in bearers.values():
        groups = defaultdict(list)
        telling = [_telling(before, after, field) for field in range(1, len(Identity._fields))]
        for each in before | after:
            details = zip(each[1:], telling, strict=True)
            groups[tuple(text if text in shared else "" for text, shared in details)].append(each)
        for key, members in groups.items():
            latest = [each for each in members if each in after] or members
            name, parameters, library, file = map(_agreed, zip(*latest, strict=True))
            is_one_of_several = len({other[-1] for other in groups}) > 1
            where = [library, file] if is_one_of_several and file != library else [library or file]
            function = Function(name + parameters, " ".join(filter(None, where)), repr(key))
            matched |= dict.fromkeys(members, function)
    return matched


def _telling(before: set[Identity], after: set[Identity], field: int) -> set[str]:
    old, new = ({each[field] for each in side} for side in (before, after))
    # Some formats give the running line's file, which splits a function with included code.
    if Identity._fields[field] == "file" and old != new:
        return set()
    return set() if "" in old | new else old & new


def _agreed(texts: Iterable[str]) -> str:
    known = set(texts) - {""}
    return known.pop() if len(known) == 1 else ""
