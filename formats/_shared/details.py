"""Facts about a recording, kept where the Firefox Profiler lists them: in `meta.extra`."""

from __future__ import annotations

from collections.abc import Mapping

from profedit.model import Profile
from profedit.model.profile import Json

Detail = str | int | list[str]
_FORMATS = {str: "string", int: "integer", list: "list"}


def details_meta(section: str, details: Mapping[str, Detail]) -> Json:
    """Metadata with one section of the details that are not blank."""
    entries = [
        {"label": label, "format": _FORMATS[type(value)], "value": value}
        for label, value in details.items()
        if value
    ]
    return {"extra": [{"label": section, "entries": entries}]} if entries else {}


def details_of(profile: Profile, section: str) -> Json:
    """By label. A profile's metadata is never validated, so values may be of any type."""
    try:
        return {
            entry["label"]: entry["value"]
            for listed in profile.meta.get("extra", ())
            if listed["label"] == section
            for entry in listed["entries"]
        }
    except (TypeError, KeyError):
        return {}
