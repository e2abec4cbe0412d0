"""The formats that came before pprof's protobuf: those of gperftools, Go's text, and jemalloc."""

from __future__ import annotations

from struct import unpack_from

from profedit.formats._reading.signatures import matches
from profedit.formats._reading.source import Source

_has_totals = matches(
    rb"(?:\s*+#.*\n)*+\s*(?:heap profile: *\d+: *\d+ *\[|[\w./-]+ profile: total \d+\s*?\n)",
    b" profile: ",
)
_has_title = matches(
    rb"(?:\s*+#.*\n)*+\s*--- (?:(?:contention|heap|thread)z \d+ ---|(?:mutex|contention):"
    rb"|Thread \w+ \(name: )",
    b"--- ",
)


def is_text_profile(source: Source) -> bool:
    return _has_totals(source) or _has_title(source)


def word_type(head: bytes) -> str | None:
    """Of a CPU profile, in struct's notation. Its header is 0, 3, a version, the period and 0."""
    for order, letter, size in (("<", "Q", 8), (">", "Q", 8), ("<", "I", 4), (">", "I", 4)):
        if len(head) >= 5 * size:
            zero, length, version, period, padding = unpack_from(f"{order}5{letter}", head)
            if (zero, length, padding) == (0, 3, 0) and version < 2 and 0 < period < 2**32:
                return order + letter
    return None


def is_cpu_profile(source: Source) -> bool:
    return source.head.startswith(bytes(4)) and word_type(source.head) is not None
