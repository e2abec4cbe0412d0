"""Read a profile, and do for its reader what that needs from other layers."""

from __future__ import annotations

import os
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from profedit import formats
from profedit.formats._reading.source import HEAD_SIZE, Source
from profedit.formats._shared.declaration import Format, Needs
from profedit.formats._shared.options import ReadOptions
from profedit.io.sources import Content, Location, open_source
from profedit.notes import LoggedNotes, Notes
from profedit.pipeline.ownership import collector_paused

if TYPE_CHECKING:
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
    skip_bad_lines: bool = False,
    notes: Notes | None = None,
) -> Profile:
    """Read a profile from a path, an http(s) URL, a Firefox Profiler link, or `-`.

    Without `format`, the content tells it. `member` chooses a file in a zip archive.
    `event` keeps the tracks of one event, and `weight` chooses among the samples' weights.
    `executable` is the program that a jprof log is of.
    `skip_bad_lines` reads a text format past its broken lines, with a warning.
    """
    notes = notes or LoggedNotes()
    forced = formats.named(format, formats.READABLE) if format else None
    options = ReadOptions(show_art_frames, os.fspath(executable or "") or None, skip_bad_lines)
    opening = open_source(source, member, HEAD_SIZE, _is_profile, notes)
    with collector_paused(), opening as content:
        opened = Source(content.name, content.chunks, notes, content.path)
        profile = read(opened, forced or formats.detect(opened), options, notes)
        return select(profile, event, weight, notes)


def read(source: Source, format: Format, options: ReadOptions, notes: Notes) -> Profile:
    from profedit.model.validation import validate

    assert format.reader
    notes.detail("reading", f"reading {source.name} as {format.name}")
    profile: Profile = import_module(format.reader, formats.__name__).read(source, options, notes)
    origin = profile.origin._replace(
        format=format.name,
        paths=(source.path,) if source.path else (),
        names_only=format.names_only,
    )
    profile = validate(profile.replace(origin=origin))
    if Needs.EXECUTABLE_SYMBOLS in format.needs and options.executable:
        from profedit.edits import symbolicate

        profile = symbolicate(Path(options.executable))(profile, notes)
    return profile


def _is_profile(content: Content) -> bool:
    return formats.recognise(Source(content.name, content.chunks, Notes())) is not None


def select(profile: Profile, event: str | None, weight: str | None, notes: Notes) -> Profile:
    from profedit.transforms.selection import choose_event, choose_weight

    if event:
        profile = choose_event(profile, event, notes)
    return choose_weight(profile, weight, notes) if weight else profile
