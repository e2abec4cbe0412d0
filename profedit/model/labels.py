"""Spell out the labels of samples, for code that must handle them one by one."""

from __future__ import annotations

from functools import cache

from profedit.model.columns import NONE
from profedit.model.profile import Profile
from profedit.model.tables import Label, Samples


def labels_of(profile: Profile, samples: Samples) -> list[tuple[Label, ...]]:
    """For each sample, its labels in their order."""
    if samples.labels is None:
        return [()] * len(samples)
    strings, labels, sets = profile.strings, profile.labels, profile.label_sets

    @cache
    def label(row: int) -> Label:
        text, unit = labels.text[row], labels.unit[row]
        value = int(labels.number[row]) if text == NONE else strings[text]
        return Label(strings[labels.key[row]], value, "" if unit == NONE else strings[unit])

    @cache
    def members(row: int) -> tuple[Label, ...]:
        found = []
        while row != NONE:
            found.append(label(sets.label.item(row)))
            row = sets.parent.item(row)
        return tuple(reversed(found))

    return list(map(members, samples.labels.tolist()))
