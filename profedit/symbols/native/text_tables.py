"""Symbol tables of run-time addresses: the kernel's kallsyms, and a JIT's perf-PID.map."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from profedit.model import Library
from profedit.model.demangle import demangle
from profedit.symbols.native.answers import Answer, Answers, Call
from profedit.symbols.native.files import Contents, Context

KALLSYMS_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:[0-9a-f]{8}){1,2} [A-Za-z] \S")
PERF_MAP_NAME = re.compile(r"perf-\d+\.map")
KERNEL_NAME = "[kernel.kallsyms]"
_KERNEL_SYMBOL = re.compile(r"^\s*([0-9a-f]+) (\w) (\S+)(?:[ \t]+\[(\S+)\])?", re.MULTILINE)
_JIT_SYMBOL = re.compile(r"(?:0x)?([0-9a-fA-F]+)\s+(?:0x)?([0-9a-fA-F]+)\s+(.+)")
_PAGE = 4096

Entry = tuple[int, int, str]
"""Start, end and name."""


def _text(path: Path) -> str:
    return path.read_text("utf-8-sig", "replace")


def _answers(entries: Iterable[Entry], addresses: Sequence[int]) -> Answers:
    """A later entry covers an earlier one."""
    answers: Answers = {}
    for start, end, name in entries:
        row = bisect_left(addresses, start)
        if start >= 0 and row < len(addresses) and addresses[row] < end:
            answer = Answer(start, min(end - start, 2**31 - 1), (Call(demangle(name)),))
            answers |= dict.fromkeys(addresses[row : bisect_left(addresses, end)], answer)
    return answers


def is_kernel(library: Library) -> bool:
    return library.name.startswith((KERNEL_NAME, "vmlinux"))


def kernel_module(library: Library) -> str | None:
    found = re.fullmatch(r"\[([\w-]+)\]|([\w-]+)\.ko(?:\.\w+)?", library.name)
    if not found or library.addresses == "file-offset" or library.name == "[vdso]":
        return None
    return (found[1] or found[2]).replace("-", "_")


class Kallsyms(NamedTuple):
    path: Path
    contents: Contents = Contents.SYMBOL_TABLE
    shown_id: str = "none"

    def is_build_of(self, library: Library) -> bool:
        return is_kernel(library) or kernel_module(library) is not None

    def look_up(self, library: Library, addresses: Sequence[int], context: Context) -> Answers:
        rows = _KERNEL_SYMBOL.findall(_text(self.path))
        # Of aliases, the last counts, so plain global names go last.
        symbols = sorted(
            (int(address, 16), kind.isupper(), -len(name), name, kind, module)
            for address, kind, name, module in rows
        )
        if not symbols or not symbols[-1][0]:
            remedy = "copy /proc/kallsyms as root, or with kernel.kptr_restrict=0"
            context.notes.warn("hidden-addresses", f"{self.path} has only zeros; {remedy}")
            return {}
        module, is_absolute = kernel_module(library) or "", library.addresses != "relative"
        # The table has no sizes. A module's last function is taken to end with its page.
        ends = [
            after[0] if after and after[5] == symbol[5] else (symbol[0] // _PAGE + 1) * _PAGE
            for symbol, after in zip_longest(symbols, symbols[1:])
        ]
        code = [
            (start, end, name)
            for (start, _, _, name, kind, owner), end in zip(symbols, ends, strict=True)
            if kind in "TtWw" and (owner == module or is_absolute)
        ]
        if is_absolute or not code:
            return _answers(code, addresses)
        # Counting from a symbol makes the table of any boot fit, wherever the kernel was placed.
        anchor = library.debug_path.partition(KERNEL_NAME)[2] or "_text"
        bases = (
            [code[0][0] // _PAGE * _PAGE] if module else [s[0] for s in symbols if s[3] == anchor]
        )
        if not bases:
            context.notes.warn("unusable-symbol-file", f"{self.path} lacks the symbol {anchor}")
            return {}
        return _answers(((a - bases[0], b - bases[0], name) for a, b, name in code), addresses)


class PerfMap(NamedTuple):
    path: Path
    name: str
    contents: Contents = Contents.SYMBOL_TABLE
    shown_id: str = "none"

    def is_build_of(self, library: Library) -> bool:
        return self.name == PurePosixPath(library.path or library.name).name

    def look_up(self, library: Library, addresses: Sequence[int], context: Context) -> Answers:
        lines = filter(None, map(str.strip, _text(self.path).split("\n")))
        rows = list(map(_JIT_SYMBOL.fullmatch, lines))
        if skipped := rows.count(None):
            message = f"{self.path}: {skipped:,} of its lines are not like `START SIZE NAME`"
            context.notes.warn("lines-skipped", message, skipped)
        entries = [(at := int(row[1], 16), at + int(row[2], 16), row[3]) for row in rows if row]
        answers, earliest = _answers(entries, addresses), _answers(entries[::-1], addresses)
        if reused := sum(answers[at].chain != earliest[at].chain for at in answers):
            problem = f"{reused:,} sampled addresses held several functions in turn"
            message = f"{self.path}: {problem}, and got the last one's name"
            context.notes.warn("jit-code-moved", message, reused)
        return answers
