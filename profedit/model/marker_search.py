"""The Firefox Profiler's marker search."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np

from profedit.model import NONE, Profile, Thread
from profedit.model.columns import Ints
from profedit.model.ipc_messages import shown_ipc_markers
from profedit.model.jank import jank_events
from profedit.model.profile import Json
from profedit.model.timing import Event, marker_events

_FIELD_TERM = re.compile(r"(-?)(\w+):(.+)", re.ASCII | re.DOTALL)
# The viewer has schemas of its own for these types, which replace the profile's.
_VIEWER_FIELDS = {
    "IPC": ["messageType", "sync", "sendThreadName", "recvThreadName", "otherPid"],
    "Network": ["contentType", "responseStatus", "secPurpose", "deliveryType"],
}


Shown = tuple[str, Event]


def shown_markers(profile: Profile, derived: bool = False) -> dict[Thread, Iterator[Shown]]:
    """For each thread, its markers with the names that the viewer gives them.

    `derived` adds what no one row says: jank, and the time that an IPC message took.
    """
    shown_ipc = cache(lambda: shown_ipc_markers(profile))

    def of(thread: Thread) -> Iterator[Shown]:
        names = thread.markers.name.tolist()
        for event in marker_events(thread):
            if not (payload := event.payload) or payload.get("type") != "IPC":
                yield profile.strings[names[event.row]], event
            elif message := shown_ipc()[thread].get(event.row):
                start, end = (derived and message.span) or (event.start, event.end)
                yield _ipc_name(payload), Event(event.row, start, end, payload | message.names)
        if derived:
            yield from (("Jank", event) for event in jank_events(thread))

    return {thread: of(thread) for thread in profile.threads}


def marker_categories(thread: Thread) -> Ints:
    """By an event's row, which is `NONE` for a derived one."""
    return np.append(thread.markers.category, NONE)


class MarkerSearch:
    """Terms apart by commas: `text` and `key:text` are alternatives, `-key:text` excludes."""

    def __init__(self, search: str) -> None:
        self._wanted: list[tuple[str | None, str]] = []
        self._unwanted: list[tuple[str | None, str]] = []
        for term in filter(None, (term.strip().lower() for term in search.split(","))):
            if field := _FIELD_TERM.fullmatch(term):
                (self._unwanted if field[1] else self._wanted).append((field[2], field[3]))
            if not (field and field[1]):
                self._wanted.append((None, term))
        self._verdicts: dict[tuple[str, str], tuple[bool, bool]] = {}

    def matches(self, profile: Profile, derived: bool = False) -> dict[Thread, Iterator[Shown]]:
        """For each thread, the markers found. A search without terms finds none."""
        schemas = {
            s["name"]: [field["key"] for field in s["fields"]] for s in profile.marker_schemas
        }
        schemas |= _VIEWER_FIELDS

        def found_in(thread: Thread, shown: Iterator[Shown]) -> Iterator[Shown]:
            categories = marker_categories(thread).tolist()
            for name, event in shown if self._wanted or self._unwanted else ():
                fields = [("name", name), *_payload_fields(event.payload or {}, schemas)]
                if (category := categories[event.row]) != NONE:
                    fields.append(("cat", profile.categories[category].name))
                wanted, unwanted = zip(*map(self._verdict, fields), strict=True)
                if (any(wanted) or not self._wanted) and not any(unwanted):
                    yield name, event

        every = shown_markers(profile, derived)
        return {thread: found_in(thread, shown) for thread, shown in every.items()}

    def _verdict(self, field: tuple[str, str]) -> tuple[bool, bool]:
        if (verdict := self._verdicts.get(field)) is None:
            key, value = field[0].lower(), field[1].lower()
            wanted, unwanted = (
                any(text in value and own in (None, key) for own, text in terms)
                for terms in (self._wanted, self._unwanted)
            )
            verdict = self._verdicts[field] = wanted, unwanted
        return verdict


def _payload_fields(payload: Json, schemas: dict[str, list[str]]) -> list[tuple[str, str]]:
    keys = ("type", *schemas.get(payload.get("type", ""), ()))
    return [(key, _as_text(payload[key])) for key in keys if payload.get(key) is not None]


def _as_text(value: Any) -> str:
    if isinstance(value, list):
        return ",".join(map(_as_text, value))
    if value is None or isinstance(value, dict):  # the viewer does not look inside objects
        return ""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def _ipc_name(payload: Json) -> str:
    direction = "Out" if payload.get("direction") == "sending" else "In"
    return f"{'Sync' if payload.get('sync') else ''}IPC{direction}"
