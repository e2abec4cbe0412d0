"""Load, merge, edit, save."""

from __future__ import annotations

import gc
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from profedit import formats
from profedit.errors import GateError, UsageError
from profedit.formats._json.lazy_json import within
from profedit.formats._shared.options import ReadOptions, WriteOptions
from profedit.io.quantities import byte_count
from profedit.io.sinks import check_writable, open_sink
from profedit.io.sources import Location, open_source
from profedit.notes import LoggedNotes, Notes, counted
from profedit.pipeline.encoding import Encoding

if TYPE_CHECKING:
    from profedit.edits.declaration import Edit
    from profedit.model import Profile


def load(
    source: Location,
    *,
    format: str | None = None,
    member: str | None = None,
    event: str | None = None,
    weight: str | None = None,
    show_art_frames: bool = False,
    executable: str | os.PathLike[str] | None = None,
    notes: Notes | None = None,
) -> Profile:
    """Read a profile from a path, an http(s) URL, a Firefox Profiler link, or `-`.

    Without `format`, the content tells it. `member` chooses a file in a zip archive.
    `event` keeps the tracks of one event, and `weight` chooses among the samples' weights.
    `executable` is the program that a jprof log is of.
    """
    from profedit.model.validation import validate

    notes = notes or LoggedNotes()
    forced = formats.named(format, formats.READABLE) if format else None
    with _collector_paused(), open_source(source, member, notes) as opened, within(""):
        reader = forced or formats.detect(opened)
        notes.detail("reading", f"reading {opened.name} as {reader.name}")
        options = ReadOptions(show_art_frames, os.fspath(executable or "") or None)
        profile = validate(reader.read(opened, options, notes))
        if reader.name == "jprof" and executable:
            from profedit.edits import symbolicate

            profile = symbolicate(Path(executable))(profile, notes)
        return select(profile, event, weight, notes)


def select(profile: Profile, event: str | None, weight: str | None, notes: Notes) -> Profile:
    from profedit.transforms.selection import choose_event, choose_weight

    if event:
        profile = choose_event(profile, event, notes)
    return choose_weight(profile, weight, notes) if weight else profile


def merge(
    profiles: Sequence[Profile], *, names: Sequence[str] = (), notes: Notes | None = None
) -> Profile:
    """Join profiles into one, with their threads apart. `names` are for the messages."""
    from profedit.transforms.combination import combine

    if not profiles:
        raise UsageError("there is no profile to merge")
    if len(profiles) == 1:
        return profiles[0]
    names = names or [f"input {number + 1}" for number in range(len(profiles))]
    with _collector_paused():
        return combine(profiles, names, notes or LoggedNotes())


def edit(profile: Profile, *edits: Edit, notes: Notes | None = None) -> Profile:
    """Apply edits from `profedit.edits` in the order given. `profile` stays as it is."""
    notes = notes or LoggedNotes()
    with _collector_paused():
        for step in edits:
            profile = step(profile, notes)
    return profile


def save(
    profile: Profile,
    target: Location,
    *,
    format: str | None = None,
    thread_roots: bool = False,
    annotate: bool = False,
    show_file_line: bool = False,
    max_size: int | str | None = None,
    strict: bool = False,
    notes: Notes | None = None,
) -> None:
    """Write a profile to a path or `-`. Without `format`, the name tells it.

    `thread_roots` and `annotate` add thread names and `_[k]` marks to folded stacks.
    `show_file_line` adds source places to reports. `max_size` downsamples until the output fits.
    With `strict`, any warning in `notes` raises GateError, and nothing is written.
    """
    notes = notes or LoggedNotes()
    options = WriteOptions(thread_roots, annotate, show_file_line)
    encoding = Encoding.choose(os.fspath(target), format, options, notes)
    check_writable(target)
    with _collector_paused():
        if max_size is None:
            chunks = encoding.chunks(profile, notes)
        else:
            chunks = encoding.chunks_within(byte_count(max_size), profile, notes)
        if strict:  # a writer may warn at its very end, and a pipe cannot be taken back
            chunks = iter(list(chunks))
            refuse_warnings(notes)
        with open_sink(target) as sink:
            sink.writelines(chunks)


def refuse_warnings(notes: Notes) -> None:
    if warnings := len(notes.warnings):
        raise GateError(f"{counted(warnings, 'warning')} under --strict, so nothing was written")


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Profiles make millions of objects and no cycles; the collector would double the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
