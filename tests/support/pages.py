"""Profiles for the tests of the HTML report, and what its tables must say."""

from functools import cache

import numpy as np

import profedit
from profedit.analysis.figures import figure
from profedit.model import Builder, Counter, Markers, Phase
from support import FIXTURES, from_text, thread_from_text

MARKUP = "</script><img src=x onerror=alert(1)>"
APP = from_text("main;draw;blit 50", "main;draw 10", "main;load;parse;parse 30", "main;load 10")
SHOP = FIXTURES / "shop"


@cache
def shop():
    recording = profedit.load(SHOP / "shop.samply.json.gz")
    return profedit.edit(recording, profedit.edits.symbolicate(SHOP), notes=profedit.Notes())


@cache
def timed():
    """`ui` loads, draws and loads again, for 100 ms each. Memory grows while `io` reads."""
    builder = Builder()
    lines = [f"main;{name} 1" for name in ("load", "draw", "load") for _ in range(100)]
    markers = Markers.of(
        3,
        name=np.array([builder.string(name) for name in ("Paint", MARKUP, "Click")], np.int32),
        start=np.array([100.0, 10.0, 250.0]),
        end=np.array([200.0, 30.0, np.nan]),
        phase=np.array([Phase.INTERVAL, Phase.INTERVAL, Phase.INSTANT], np.int8),
        payload=np.array([{"type": "Text", "name": "toolbar"}, {"name": MARKUP}, None], object),
    )
    ui = thread_from_text(builder, lines, "ui", tid=1).replace(markers=markers)
    io = thread_from_text(builder, ["main;read 1"] * 50, "io", start=200.0, tid=2)
    info = {"name": "malloc", "category": "Memory"}
    memory = Counter(0, np.array([200.0, 220.0]), {"count": np.array([1e6, 2e6])}, info)
    return builder.finish([ui, io], name="timed", counters=[memory])


def functions(page):
    return page.rows("#functions", ".share, .library")


def ranked(page):
    """The function table with whole names, and with shares."""
    cells = "[r.querySelector('span').title.split('\\n')[0], ...[...r.cells].slice(1, 5).map(text)]"
    return page.js(f"(text => $$('#functions tbody tr').map(r => {cells}))(c => c.textContent)")


def ranked_by_top(profile, *edits, **options):
    edited = profedit.edit(profile, *edits, notes=profedit.Notes())
    top = profedit.top(edited, limit=50, notes=profedit.Notes(), **options)
    return [
        [
            f.name,
            *(figure(f.self, top.weight_unit), f"{f.self_share:.1%}"),
            *(figure(f.total, top.weight_unit), f"{f.total_share:.1%}"),
        ]
        for f in top.functions
    ]
