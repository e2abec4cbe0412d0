"""Rename the markers that are called after an address, once that address has a name."""

from __future__ import annotations

import numpy as np

from profedit.model import NONE, Profile, Thread
from profedit.model.columns import Ints, follow


def follow_functions(before: Profile, after: Profile) -> Profile:
    """Such a marker has the name of its stack's innermost function, as the probe's calls do."""

    def leaf_names(profile: Profile, thread: Thread) -> Ints:
        frame = follow(profile.stacks.frame, thread.markers.stack)
        return follow(profile.funcs.name, follow(profile.frames.func, frame))

    def renamed(old: Thread, new: Thread) -> Thread:
        if (old.markers.stack == NONE).all():
            return new
        follows = old.markers.name == leaf_names(before, old)
        name = np.where(follows, leaf_names(after, new), new.markers.name)
        return new.replace(markers=new.markers.replace(name=name))

    return after.replace(threads=list(map(renamed, before.threads, after.threads)))
