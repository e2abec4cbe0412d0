"""The HTML report, as Chromium shows it."""

import random

import numpy as np
import pytest

import profedit
from profedit.analysis.ranking import rank
from profedit.model import Builder, Measure, Samples, Thread
from support import FIXTURES, from_text, thread_from_text
from support.command import RECORDING

ROW = 18
HOSTILE = "</script><img src=x onerror=alert(1)>"
APP = from_text("main;draw;blit 50", "main;draw 10", "main;load;parse;parse 30", "main;load 10")


def cells(page, table):
    """The text of each row, without the percentages."""
    script = """rows => rows.map(row => [...row.cells]
        .filter(cell => !cell.matches(".share")).map(cell => cell.textContent))"""
    return page.locator(table).locator("tbody tr").evaluate_all(script)


def functions(page):
    return cells(page, "#functions")


def callers_and_callees(page):
    return [dict(row[::-1] for row in cells(page, f"#calls table >> nth={n}")) for n in (0, 1)]


def point(page, share, row):
    return {"x": share * page.locator("canvas").bounding_box()["width"], "y": (row + 0.5) * ROW}


def tooltip(page, share, row):
    page.hover("canvas", position=point(page, share, row))
    return page.locator(".tooltip").inner_text().splitlines()


def colour(page, share, row):
    script = """(canvas, at) => {
        const copy = new OffscreenCanvas(1, 1).getContext("2d");
        copy.drawImage(canvas, -Math.round(at.x), -at.y);
        return [...copy.getImageData(0, 0, 1, 1).data];
    }"""
    return page.locator("canvas").evaluate(script, point(page, share, row))


def choose(page, text):
    page.click("summary")
    page.fill("#chooser input", text)
    page.keyboard.press("Enter")


def test_zoom_by_mouse_and_by_keyboard(show):
    page = show(APP)
    assert tooltip(page, 0.1, 2) == ["draw", "Total 60 samples (60.0%)", "Self 10 samples (10.0%)"]
    page.click("canvas", position=point(page, 0.8, 2))
    assert [tooltip(page, 0.1, row)[0] for row in (1, 2, 3)] == ["main", "load", "parse"]
    assert (colour(page, 0.7, 4)[3], colour(page, 0.8, 4)[3]) == (255, 0)
    page.click("#reset")
    assert tooltip(page, 0.1, 2)[0] == "draw"

    page.focus("#flame")
    for key in ("ArrowDown", "ArrowDown", "ArrowRight", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    assert page.inner_text("#current").startswith("parse · Total 30")
    assert tooltip(page, 0.99, 4)[0] == "parse"
    page.keyboard.press("Escape")
    assert tooltip(page, 0.1, 3)[0] == "blit"


def test_search_marks_boxes_filters_the_table_and_counts_a_sample_once(show):
    page = show(APP)
    page.keyboard.press("/")
    page.keyboard.type("PARS")
    assert page.inner_text("#matched") == "1 function, in 30.0% of the weight"
    assert functions(page) == [["30", "30", "parse"]]
    assert colour(page, 0.85, 3) == [0xF0, 0x8A, 0xE8, 255] != colour(page, 0.4, 3)
    page.fill("#search", "re:^(draw|blit)$")
    assert page.inner_text("#matched") == "2 functions, in 60.0% of the weight"
    page.fill("#search", "re:(")
    assert page.inner_text("#matched") == "Not a regular expression"
    assert len(functions(page)) == 5


def test_sorting(show):
    page = show(APP)

    def order(column=None):
        if column:
            page.click(f"#functions th button:text-is('{column}')")
        return " ".join(row[2] for row in functions(page))

    assert order() == "blit parse draw load main"
    assert order("Total") == "main draw blit load parse"
    assert order("Total") == "parse load blit draw main"
    assert order("Function") == "blit draw load main parse"


def test_callers_and_callees_are_linked_and_count_each_recursion(show):
    page = show(APP)
    page.click("#functions a:text-is('parse')")
    assert callers_and_callees(page) == [{"load": "30", "parse(self)": "30"}, {"parse(self)": "30"}]
    page.click("#calls a:text-is('load')")
    assert callers_and_callees(page) == [{"main": "40"}, {"parse": "30"}]
    assert "Total 40 samples (40.0%)" in page.inner_text(".subject")


def test_dark_repaints_the_graph(show):
    page = show(APP)
    light = colour(page, 0.5, 1)
    page.emulate_media(color_scheme="dark")
    page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
    assert sum(colour(page, 0.5, 1)[:3]) < 384 < sum(light[:3])


def test_text_from_the_profile_stays_text(show):
    builder = Builder()
    resource = builder.resource(HOSTILE, 1)
    func = builder.func(HOSTILE, resource=resource, source=builder.source(HOSTILE))
    odd = builder.func("<!--\0\ud800{{ 1 }}")
    samples = Samples.of(1, stack=builder.stack(map(builder.frame, [func, odd])))
    thread = Thread(HOSTILE, samples, pid=HOSTILE, tid=HOSTILE, event=HOSTILE)
    page = show(builder.finish([thread], name=HOSTILE), show_file_line=True)
    assert page.title() == page.inner_text("h1") == tooltip(page, 0.5, 1)[0] == HOSTILE
    assert functions(page)[1][2].startswith(HOSTILE)
    page.click("summary")
    assert HOSTILE in page.inner_text(".choices .thread")
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)


def test_events_and_units_stay_apart(show):
    builder = Builder()
    cycles = [thread_from_text(builder, [f"run {n}"], f"t{n}", event="cycles") for n in (2, 3)]
    faults = thread_from_text(builder, ["touch 70"], "t3", event="faults")
    wall = Samples.of(1, stack=0, weights={Measure("wall", "nanoseconds"): [1_500_000]})
    page = show(builder.finish([*cycles, faults, Thread("t4", wall, event="cycles")]))
    assert functions(page) == [["5", "5", "run"]]
    choose(page, "t3")
    assert functions(page) == [["3", "3", "run"]]
    page.select_option("#kind", "faults: samples")
    assert (page.inner_text("summary"), functions(page)) == ("t3", [["70", "70", "touch"]])
    page.select_option("#kind", "cycles: wall (ms)")
    assert page.inner_text("#weight") == "1.500 ms of cycles"


def test_choosing_among_2000_threads(show):
    builder = Builder()
    threads = [
        thread_from_text(builder, [f"f{n % 2} {n + 1}"], f"w{n}", pid=str(9000 + n // 2), tid=n)
        for n in range(2000)
    ]
    page = show(builder.finish(threads))
    assert page.inner_text("#weight") == "2,001,000 samples"
    page.click("summary")
    assert page.inner_text(".choices p") == "2,801 more; filter to find them"
    page.keyboard.press("Escape")
    choose(page, "pid 9003")
    assert functions(page) == [["8", "8", "f1"], ["7", "7", "f0"]]
    choose(page, "tid 1234")
    assert functions(page) == [["1,235", "1,235", "f0"]]


def test_pruning_is_told_and_changes_no_figure(show, monkeypatch):
    chance, builder = random.Random(1), Builder()

    def line():
        path = chance.choices("abcde", k=chance.randint(1, 9))
        return f"{';'.join(path)} {chance.randint(1, 99)}"

    threads = [thread_from_text(builder, [line() for _ in range(60)], f"t{n}") for n in range(3)]
    profile = builder.finish(threads)

    def figures(page):
        found = []
        for scope in ("All threads", "t1"):
            choose(page, scope)
            page.click("#functions a:text-is('c')")
            found.append((functions(page), callers_and_callees(page)))
        return found

    page = show(profile)
    assert page.inner_text("#pruning").startswith("Nothing was pruned")
    whole = figures(page)
    monkeypatch.setattr("profedit.report.html.MOST_NODES", 12)
    page = show(profile, notes=(notes := profedit.Notes()))
    (note,) = [note for note in notes.items if note.code == "pruned"]
    assert f"leaves out the {note.amount} lightest of {note.amount + 11}" in note.message
    assert note.message.partition(";")[0] in page.inner_text("#pruning")
    assert figures(page) == whole
    assert tooltip(page, 0.01, 1)[-1].startswith("Pruned below")


@pytest.mark.parametrize("by_line", [False, True])
def test_the_table_of_a_real_recording_is_that_of_top(show, by_line):
    symbolicate = profedit.edits.symbolicate(FIXTURES / "shop")
    profile = profedit.edit(profedit.load(RECORDING), symbolicate)
    page = show(profile, show_file_line=by_line)
    listed = rank(profile, "self", None, by_line, profedit.Notes()).functions
    if len(listed) > 100:
        page.click("#functions .more")
    assert sorted(functions(page)) == sorted(
        [f"{f.self:.0f}", f"{f.total:.0f}", f"{f.name} {f.place.split('/')[-1]}".strip(), f.library]
        for f in listed
    )
    assert ("shop.cpp:43" in page.inner_text("#functions")) == by_line


def test_no_samples_no_stack_and_negative_weights(show):
    page = show(Builder().finish([]))
    assert (page.inner_text("#weight"), functions(page)) == ("0 samples", [])
    page = show(from_text("main;grow 6", "main;shrink -3", " 1"))
    assert page.inner_text("#weight") == "4 samples · 1 without a stack"
    assert tooltip(page, 0.7, 2)[:2] == ["shrink", "Total -3 samples (-30.0%)"]


def test_a_stack_100000_deep(show):
    names = np.resize(["ping", "pong"], 99_999).tolist()
    profile = from_text(";".join([*names, "bottom"]) + " 2")
    page = show(profile)
    assert functions(page) == [["2", "2", "bottom"], ["0", "2", "ping"], ["0", "2", "pong"]]
    page.locator("#flame").evaluate("view => view.scrollTop = view.scrollHeight")
    page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
    last_row = page.locator("canvas").bounding_box()["height"] / ROW - 1
    assert tooltip(page, 0.5, last_row)[0] == "bottom"
    page = show(profile, "svg")
    assert page.locator("text:has-text('99,601 of 100,000 call paths')").count() == 1


@pytest.mark.parametrize(
    ("label", "shown"),
    [
        ("short", "short"),
        ("one_long_plain_name", "one_long_pl…"),
        ("ui::draw(std::string const&)", "ui::draw(st…"),
        ("mozilla::dom::Node::Remove(a::b)", "…ode::Remove"),
        ("shop::pricing::tax<std::less<int>>(int) const", "…ricing::tax"),
        ("compress/flate.(*compressor).findMatch", "…).findMatch"),
        ("java.util.HashMap.computeIfAbsent", "computeIfAb…"),
        ("onLoadFinished (https://example.org/app.js)", "onLoadFinis…"),
    ],
)
def test_a_narrow_box_keeps_the_name_rather_than_the_scope(show, label, shown):
    assert show(APP).evaluate("label => shortened(label, 12)", label) == shown
