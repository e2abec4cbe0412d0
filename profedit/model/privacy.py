"""Whether a profile was made fit to share, so that no writer adds private text to it again."""

from __future__ import annotations

from profedit.model.profile import Profile

SANITIZED = "sanitized"
"""A key of the metadata, where it outlasts processed JSON and merging."""


def is_sanitized(profile: Profile) -> bool:
    return profile.meta.get(SANITIZED) is True
