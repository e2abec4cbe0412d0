"""What the rest of a profile tells about each function's name."""

from __future__ import annotations

from enum import IntEnum, auto

import numpy as np

from profedit.model import NONE, Profile, ResourceKind
from profedit.model.columns import Ints, Mask, follow
from profedit.model.forest import nearest
from profedit.model.span_names import is_made_of_spans


class Provenance(IntEnum):
    TEXT = auto()
    """Nothing says what it is, as in folded stacks."""
    CODE = auto()
    """It has a file or a script."""
    JS = auto()
    SYMBOL = auto()
    LIBRARY = auto()
    """It stands for its whole library."""
    SPAN = auto()
    COMMAND = auto()
    """A piece of a command line."""


def provenances(profile: Profile) -> Ints:
    """Per function."""
    funcs, resources = profile.funcs, profile.resources
    has_home = (funcs.resource != NONE) | (funcs.source != NONE) | funcs.is_js
    in_library = np.isin(funcs.resource, np.flatnonzero(resources.kind == ResourceKind.LIBRARY))
    rules = {
        Provenance.COMMAND: _in_command_lines(profile),
        Provenance.SPAN: ~has_home & _of_spans(profile),
        Provenance.JS: funcs.is_js,
        Provenance.LIBRARY: in_library & (follow(resources.name, funcs.resource) == funcs.name),
        Provenance.SYMBOL: in_library,
        Provenance.CODE: has_home,
    }
    return np.select(list(rules.values()), list(rules), Provenance.TEXT).astype(np.int32)


def _of_spans(profile: Profile) -> Mask:
    """A trace without samples gets its stacks from its spans, which are its markers too."""
    if is_made_of_spans(profile):
        return np.ones(len(profile.funcs), bool)
    names = profile.origin.span_names or ()
    is_span = np.array([text in names for text in profile.strings], bool)
    for thread in profile.threads:
        is_span[thread.markers.name] = True
    return np.asarray(is_span[profile.funcs.name])


def _in_command_lines(profile: Profile) -> Mask:
    """Folded stacks cut py-spy's `process 14:"a; b; c"` into a frame for each `;`."""
    names = [profile.strings[row] for row in profile.funcs.name.tolist()]
    found = np.zeros(len(names), bool)
    opens = np.array([n.startswith("process ") and ':"' in n and n[-1] != '"' for n in names], bool)
    if opens.any():
        closes = np.array([name.endswith('"') for name in names], bool)
        parent, func = profile.stacks.parent, profile.frames.func[profile.stacks.frame]
        above = follow(func, follow(nearest(parent, (opens | closes)[func]), parent))
        found[func[(above != NONE) & opens[above]]] = True
    return np.asarray(found | opens)
