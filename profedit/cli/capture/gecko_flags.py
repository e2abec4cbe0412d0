"""The flags that desktop Firefox and GeckoView share."""

from __future__ import annotations

import argparse

from profedit.capture.gecko.settings import Recording, Settings
from profedit.capture.waiting import LONGEST_SECONDS
from profedit.cli.arguments import Parser
from profedit.cli.capture.common import add_duration_argument, add_timeout_argument
from profedit.io.quantities import byte_count, milliseconds

_BYTES_PER_ENTRY = 8


def _interval(text: str) -> float:
    return milliseconds(text + "ms" * text[-1:].isdecimal())


def _entries(text: str) -> int:
    return int(text) if text.isdecimal() else byte_count(text) // _BYTES_PER_ENTRY


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def add_recording_arguments(parser: Parser) -> None:
    group = parser.add_argument_group("recording")
    add_duration_argument(group)
    group.add_argument("-i", "--interval", type=_interval, metavar="MS", help="between samples")
    group.add_argument(
        "-e",
        "--entries",
        type=_entries,
        metavar="N",
        help="the buffer: a count of 8-byte entries, or a size such as 512MiB",
    )
    for flags, purpose in (
        (("-f", "--features"), "such as js,stackwalk,cpu; `default` stands for the usual ones"),
        (("-t", "--threads"), "parts of thread names, such as GeckoMain,Compositor; * for all"),
    ):
        group.add_argument(*flags, type=_names, action="extend", metavar="LIST", help=purpose)
    add_timeout_argument(group)


def chosen_recording(arguments: argparse.Namespace) -> Recording:
    features, threads = tuple(arguments.features or ()), tuple(arguments.threads or ())
    settings = Settings(arguments.interval, arguments.entries, features, threads)
    settings.environment()  # refuses bad numbers before anything is started
    return Recording(settings, arguments.duration or LONGEST_SECONDS, arguments.timeout)
