"""The registry of formats. It imports no format, and no NumPy, until one is chosen.

A reader module has `read(source, options, notes) -> Profile`. A writer module has
`write(profile, options, notes) -> Iterator[bytes]`, and is given a compacted profile.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

from profedit.errors import InputError, UsageError, suggestion
from profedit.formats._reading import detection
from profedit.formats._reading.source import Source
from profedit.formats._reading.text_detection import is_folded, is_perf_script
from profedit.formats._shared.options import ReadOptions, WriteOptions
from profedit.formats.jprof.layout import is_jprof
from profedit.formats.pprof import is_pprof
from profedit.notes import Notes

if TYPE_CHECKING:
    from profedit.model import Profile


class Format(NamedTuple):
    name: str
    description: str
    recognises: Callable[[Source], bool] | None
    reader: str | None
    writer: str | None
    suffixes: tuple[str, ...] = ()

    def read(self, source: Source, options: ReadOptions, notes: Notes) -> Profile:
        profile: Profile = import_module(f"{__name__}.{self.reader}").read(source, options, notes)
        paths = (source.path,) if source.path else ()
        return profile.replace(origin=profile.origin._replace(format=self.name, paths=paths))

    def write(self, profile: Profile, options: WriteOptions, notes: Notes) -> Iterator[bytes]:
        yield from import_module(
            f"{'profedit' if self.writer.startswith('report') else __name__}.{self.writer}"
        ).write(profile, options, notes)


# Detection tries them in this order, so the loosest test goes last.
FORMATS = (
    Format("jslb", "Firefox Profiler, binary (JsonSlabs)", detection.is_jslb,
           "firefox.jslb", "firefox.jslb", (".jslb",)),
    Format("perf-data", "perf.data of Linux perf or simpleperf", detection.is_perf_data,
           "perf_data.reader", None),
    Format("simpleperf", "simpleperf report-sample --protobuf", detection.is_simpleperf,
           "simpleperf.reader", "simpleperf.writer", (".trace",)),
    Format("probe", "The log of profedit's probe", detection.is_probe_log, "probe.reader", None),
    Format("art", "Android method trace", detection.is_art, "art", None),
    Format("jprof", "jprof-log, with its jprof-map", is_jprof, "jprof.reader", None),
    Format("processed", "Firefox Profiler and samply JSON", detection.is_processed,
           "firefox.processed_reader", "firefox.processed_writer", (".json",)),
    Format("gecko", "Firefox's own dumps, B2G's .sym", detection.is_gecko,
           "firefox.gecko_reader", "firefox.gecko_writer", (".gecko.json",)),
    Format("speedscope", "speedscope JSON", detection.is_speedscope,
           "speedscope", "speedscope", (".speedscope.json",)),
    Format("dhat", "Valgrind DHAT heap profile", detection.is_dhat, "dhat", None),
    Format("chrome", "Chrome trace events", detection.is_chrome_trace,
           "chrome.trace_reader", "chrome.trace_writer", (".chrome.json",)),
    Format("cpuprofile", "V8 CPU profile", detection.is_cpuprofile,
           "chrome.cpuprofile", "chrome.cpuprofile", (".cpuprofile",)),
    Format("pprof", "pprof protobuf", is_pprof, "pprof.reader", "pprof.writer", (".pb", ".pprof")),
    Format("perf-script", "perf script or report_sample.py text", is_perf_script,
           "perf_script.reader", "perf_script.writer", (".perf.txt",)),
    Format("folded", "Folded stacks", is_folded, "folded", "folded", (".folded",)),
    Format("html", "A report that works offline", None, None, "report.html", (".html",)),
    Format("svg", "A flame graph", None, None, "report.svg", (".svg",)),
)  # fmt: skip
READABLE = {format.name: format for format in FORMATS if format.reader}
WRITABLE = {format.name: format for format in FORMATS if format.writer}


def named(name: str, among: dict[str, Format]) -> Format:
    if name not in among:
        kind = "input" if among is READABLE else "output"
        raise UsageError(f"{name!r} is not an {kind} format", suggestion(name, list(among)))
    return among[name]


def recognise(source: Source) -> Format | None:
    return next((f for f in FORMATS if f.recognises and f.recognises(source)), None)


def detect(source: Source) -> Format:
    if not source.head.strip():
        raise InputError("it is empty", "check the step that made it")
    if found := recognise(source):
        return found
    raise InputError(
        "not a profile in a known format",
        f"profedit reads {', '.join(READABLE)}, and text must be UTF-8",
    )


def for_file_name(name: str) -> Format | None:
    """The format with the longest suffix that `name` ends in."""
    fitting = [(len(s), f) for f in WRITABLE.values() for s in f.suffixes if name.endswith(s)]
    return max(fitting, key=lambda pair: pair[0])[1] if fitting else None
