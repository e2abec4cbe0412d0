import math

import pytest

import profedit
from profedit import edits
from profedit.model import Builder, Markers, Phase
from profedit.model.columns import objects
from support import thread_from_text


@pytest.fixture
def profile():
    """Two threads with a sample each millisecond from 100 to 119. Only the first has markers."""
    builder = Builder()
    rows = [
        ("Paint", Phase.INTERVAL, 101, 103),
        ("Paint", Phase.START, 105, math.nan),
        ("Paint", Phase.END, math.nan, 111),
        ("Click", Phase.INSTANT, 104, math.nan),
        ("Load", Phase.START, 116, math.nan),
    ]
    name, phase, start, end = zip(*rows, strict=True)
    markers = Markers.of(
        5,
        name=builder.strings(name),
        phase=phase,
        start=start,
        end=end,
        payload=objects([None] * 5),
    )
    first = thread_from_text(builder, ["main 1"] * 20, name="ui", start=100, markers=markers, tid=1)
    return builder.finish([first, thread_from_text(builder, ["w 1"] * 20, name="io", start=100)])


def test_by_name_and_one_by_one(profile):
    assert profedit.markers(profile).names == [
        ("Paint", 2, 8, 6, 5),
        ("Load", 1, 4, 4, 16),
        ("Click", 1, 0, 0, 4),
    ]
    listed = profedit.markers(profile, each=True, min_duration="3ms").markers
    assert [marker[:4] for marker in listed] == [("Paint", 5, 6, True), ("Load", 16, 4, False)]
    assert profedit.markers(profile, search="name:paint").marker_count == 2


@pytest.mark.parametrize(
    ("options", "kept"),
    [
        ({}, [8, 8]),
        ({"own_thread": True}, [8, 0]),
        ({"min_duration": "3ms"}, [6, 6]),
        ({"own_thread": True, "min_duration": "6ms"}, [6, 0]),
    ],
)
def test_during_markers(profile, options, kept):
    cut = profedit.edit(profile, edits.during_markers("Paint", **options))
    assert [len(thread.samples) for thread in cut.threads] == kept


def test_jank_is_derived_from_the_event_delay(profile):
    ui = profile.threads[0]
    delays = objects([0, 20, None, 60, 0, 40, *[0] * 13, 55])
    ui = ui.replace(samples=ui.samples.replace(extra={"eventDelay": delays}))
    janky = profile.replace(threads=[ui])
    listed = profedit.markers(janky, search="name:Jank", each=True).markers
    assert [(m.start_ms, m.duration_ms, m.category) for m in listed] == [
        (-57, 60, None),
        (-36, 55, None),
    ]
    assert len(profedit.edit(janky, edits.during_markers("name:Jank")).threads[0].samples) == 19
    assert len(profedit.edit(janky, edits.during_markers("-name:Load")).threads[0].samples) == 8


def test_markers_outside_the_stated_range_are_left_out_aloud(profile):
    stated = profile.meta | {"profilingStartTime": 104.5, "profilingEndTime": 115}
    notes = profedit.Notes()
    assert profedit.markers(profile.replace(meta=stated), notes=notes).marker_count == 1
    rows = profedit.query(profile.replace(meta=stated), "SELECT name FROM markers", notes=notes)
    assert rows == [{"name": "Paint"}]
    assert [(note.code, note.amount) for note in notes.items] == [("markers-outside", 3)] * 2


def test_limits(profile):
    assert [len(profedit.markers(profile, limit=n).names) for n in (None, 0, 2)] == [3, 3, 2]
    with pytest.raises(profedit.UsageError, match="negative"):
        profedit.markers(profile, limit=-1)
