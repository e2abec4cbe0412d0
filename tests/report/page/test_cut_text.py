"""No figure is cut, and what tells rows apart stays in sight."""

import numpy as np
import pytest

from profedit.model import Builder, Markers, Measure, Phase, Samples, Thread
from profedit.model.tables import SAMPLE_COUNT
from support import thread_from_text
from support.browsers import PHONE


def cut_figures(page):
    cells = "$$('td.amount, td.time')"
    assert page.js(f"{cells}.length")
    return page.js(f"{cells}.filter(e => e.scrollWidth > e.clientWidth).map(e => e.textContent)")


def namesakes(start=0.0):
    builder = Builder()
    markers = Markers.of(
        1,
        name=np.array([builder.string("Paint")], np.int32),
        start=np.array([start]),
        end=np.array([start + 1]),
        phase=np.array([Phase.INTERVAL], np.int8),
    )
    threads = [
        thread_from_text(builder, ["main 1"] * 3, "ThreadPoolWorker", tid=tid) for tid in (7, 8)
    ]
    return builder.finish([thread.replace(markers=markers) for thread in threads])


@pytest.mark.parametrize(
    ("measure", "weights"),
    [
        (Measure("cpu", "nanoseconds"), [1.5e9, 2e7]),
        (Measure("cpu", "nanoseconds"), [1.5e9, -2e7]),
        (SAMPLE_COUNT, [12345.25, 0.75]),
    ],
)
def test_a_part_that_is_written_longer_than_the_whole_is_not_cut(show, width, measure, weights):
    builder = Builder()
    func = builder.func("main")
    stacks = [builder.stack([builder.frame(func, line=line)]) for line in (1, 2)]
    if measure == SAMPLE_COUNT:
        stacks[1] = builder.stack([builder.frame(builder.func("other"))])
    samples = Samples.of(2, stack=np.array(stacks), weights={measure: np.array(weights)})
    page = show(builder.finish([Thread(name="main", samples=samples)]), width=width)
    assert page.rows("#listing")
    assert cut_figures(page) == []


def test_the_start_of_a_marker_after_hours_is_not_cut(show, width):
    page = show(namesakes(start=2e7), width=width)
    assert page.js("$('td.time').textContent") == "20,000,000.000"
    assert cut_figures(page) == []


def test_lanes_of_one_name_are_told_apart_on_a_phone(show):
    page = show(namesakes(), width=PHONE)
    assert page.js("$$('#rows small').map(e => e.textContent)") == ["tid 7", "tid 8"]
    assert page.is_in_sight("$('#rows small')")


def test_markers_tell_threads_of_one_name_apart(show):
    page = show(namesakes(), "markers=tid+8")
    assert [row[1] for row in page.rows("#markers")] == ["ThreadPoolWorker tid 8"]


@pytest.mark.parametrize(("now", "growth"), [(500, "+49,900.0%"), (2500000, "+249,999,900.0%")])
def test_a_steep_growth_is_not_cut(page, cli, tmp_path, width, now, growth):
    runs = [tmp_path / "base.folded", tmp_path / "new.folded"]
    for run, weight in zip(runs, (1, now), strict=True):
        run.write_text(f"main;a {weight}\nmain;b 5\n")
    cli("diff", *runs, "-o", tmp_path / "diff.html")
    page.open(tmp_path / "diff.html", width=width)
    assert page.text("td.growth") == growth
    assert cut_figures(page) == []
