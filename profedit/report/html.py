"""One page that works offline: summary, flame graph, function table, callers and callees."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import numpy as np

from profedit.analysis.pruning import prune
from profedit.model import Measure, Profile, Thread
from profedit.model.columns import Floats, Ints
from profedit.model.estimates import CAVEAT, has_estimated_stacks
from profedit.model.function_tree import FunctionTree, function_tree
from profedit.model.selection import process_names
from profedit.model.tables import MILLISECONDS_PER
from profedit.model.timing import profile_range
from profedit.notes import Notes, counted
from profedit.report.colours import colouring
from profedit.report.packing import Leaves, pack
from profedit.report.rendering import Options, render, unit_name

MOST_NODES = 1_000_000
_YEAR_2000, _YEAR_3000 = 946_684_800_000, 32_503_680_000_000
Kind = tuple[str | None, Measure]
"""Only tracks of one event and measure may be added together."""


def write(profile: Profile, options: Options, notes: Notes) -> Iterator[bytes]:
    threads = [thread for thread in profile.threads if len(thread.samples)]
    kinds: dict[Kind, int] = {}
    kind_of = [kinds.setdefault((t.event, t.samples.measure), len(kinds)) for t in threads]
    tree = function_tree(profile, by_line=options.show_file_line)
    leaves = Leaves.of(tree, [thread.samples for thread in threads])
    leaves = leaves.take(leaves.weight != 0)
    importance = _importance(tree, leaves, np.array(kind_of, np.intp))
    kept, paths, pruned = prune(importance, MOST_NODES)
    pruning = f"Nothing was pruned: the file holds {counted(paths, 'call path')}."
    if pruned:
        message = f"the flame graph leaves out the {pruned:,} lightest of {paths:,} call paths"
        notes.info("pruned", f"{message}; the tables count them all", pruned)
        pruning = f"Pruned: {message}. The tables count them all."
    names = process_names(profile)
    weights = np.bincount(leaves.track, leaves.weight, len(threads)).tolist()
    info = {
        "kinds": [_kind(*kind) for kind in kinds],
        "tracks": [
            {"name": t.name, "pid": t.pid, "tid": None if t.tid is None else str(t.tid)}
            | {"process": names[t.pid], "kind": kind, "weight": weight}
            for t, kind, weight in zip(threads, kind_of, weights, strict=True)
        ],
    }
    functions = len(np.unique(tree.function[1:][importance[1:] > 0]))
    yield render(
        "report.html",
        title=profile.name or "Profile",
        facts=_facts(profile, threads, functions),
        pruning=pruning,
        has_negative=bool((leaves.weight < 0).any()),
        data=pack(tree, colouring(profile, tree, importance), leaves, kept, info),
    )


def _importance(tree: FunctionTree, leaves: Leaves, kind_of: Ints) -> Floats:
    """Per node: between its share of all threads and of its own, so light threads keep a shape."""
    size = np.abs(leaves.weight)
    of_track = np.bincount(leaves.track, size, len(kind_of))
    whole = np.sqrt(of_track) * np.sqrt(np.bincount(kind_of, of_track)[kind_of])
    shares = np.bincount(leaves.node, size / whole[leaves.track], len(tree.parent))
    return tree.totals(shares.astype(np.float64))


def _kind(event: str | None, measure: Measure) -> dict[str, Any]:
    scale = MILLISECONDS_PER.get(measure.unit)
    shown = measure._replace(unit="ms") if scale else measure
    label = measure.name if measure.unit in ("count", measure.name) else "{} ({})".format(*shown)
    return {
        "label": f"{event}: {label}" if event else label,
        "event": event,
        "unit": unit_name(shown, None),
        "scale": scale or 1,
    }


def _facts(profile: Profile, threads: list[Thread], functions: int) -> dict[str, str]:
    span, start = profile_range(profile), profile.start_time
    facts = {}
    if span.start <= span.end:
        length = span.end - span.start
        facts["Duration"] = f"{length / 1000:,.2f} s" if length >= 1000 else f"{length:,.1f} ms"
    timed = all(thread.samples.time is not None for thread in threads)
    facts["Samples" if timed else "Stacks"] = f"{sum(len(t.samples) for t in threads):,}"
    facts["Processes"] = f"{len({thread.pid for thread in threads}):,}"
    facts["Threads"] = f"{len({(t.pid, t.tid, t.name) for t in threads}):,}"
    facts["Functions"] = f"{functions:,}"
    if _YEAR_2000 < start < _YEAR_3000:  # some recorders give the time since boot
        facts["Recorded"] = f"{datetime.fromtimestamp(start / 1000, UTC):%Y-%m-%d %H:%M} UTC"
    if profile.origin.format:
        facts["Format"] = profile.origin.format
    if has_estimated_stacks(profile):
        facts["Note"] = CAVEAT
    return facts
