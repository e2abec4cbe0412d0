"""The lines that V8's samples were on."""

import json
from collections import Counter

import pytest

import profedit
from profedit.model import NONE
from support import folded, run
from support.traces import load_json

SCRIPT = """function hot(n) {
  let s = 0;
  for (let i = 0; i < n; i++) {
    s += Math.sqrt(i) * Math.sin(i) + (s % 7);
  }
  return s;
}
for (let k = 0; k < 5; k++) hot(1e6);
"""


def recorded(ticks, count=8):
    listed = [{"line": line, "ticks": amount} for line, amount in ticks.items()]
    call = {"functionName": "hot", "url": "a.js", "lineNumber": 0, "columnNumber": 0}
    nodes = [
        {"id": 1, "callFrame": {"functionName": "(root)"}, "children": [2]},
        {"id": 2, "callFrame": call, "hitCount": count, "positionTicks": listed},
    ]
    return {"nodes": nodes, "startTime": 0, "samples": [2] * count, "timeDeltas": [1000] * count}


def lines(profile, rows=slice(None)):
    samples, totals = profile.threads[0].samples, Counter()
    of_sample = profile.frames.line[profile.stacks.frame[samples.stack]]
    for line, weight in zip(of_sample[rows].tolist(), samples.weight[rows], strict=True):
        totals[line] += weight
    return totals


@pytest.mark.parametrize(
    "wrapped",
    [
        lambda data: data,
        lambda data: data | {"samples": [], "timeDeltas": []},
        lambda data: [{"name": "CpuProfile", "ph": "I", "args": {"data": {"cpuProfile": data}}}],
    ],
)
@pytest.mark.parametrize(
    ("ticks", "expected"),
    [({3: 2, 4: 6}, {3: 2, 4: 6}), ({4: 7}, {4: 7, NONE: 1}), ({3: 20, 4: 60}, {3: 2, 4: 6})],
)
def test_ticks_become_lines_and_the_total_stays(wrapped, ticks, expected):
    profile, _ = load_json(wrapped(recorded(ticks)))
    assert (lines(profile), folded(profile)) == (expected, {"hot": 8})


def test_each_stretch_of_time_gets_its_share():
    profile, _ = load_json(recorded({3: 2, 4: 6}))
    assert profile.threads[0].samples.time.tolist() == list(range(1, 9))
    assert lines(profile, slice(4)) == {3: 1, 4: 3}


@pytest.mark.parametrize("name", ["out.cpuprofile", "out.chrome.json"])
def test_lines_are_written(name, tmp_path):
    profedit.save(load_json(recorded({3: 2, 4: 5}))[0], tmp_path / name)
    assert lines(profedit.load(tmp_path / name)) == {3: 2, 4: 5, NONE: 1}


def test_top_blames_the_line_that_node_does(cli, tmp_path):
    (tmp_path / "hot.js").write_text(SCRIPT)
    run("node", "--cpu-prof", "--cpu-prof-name=p.cpuprofile", "hot.js", cwd=tmp_path)
    ticks = Counter()
    for node in json.loads((tmp_path / "p.cpuprofile").read_text())["nodes"]:
        if node["callFrame"]["functionName"] == "hot":
            ticks.update({each["line"]: each["ticks"] for each in node.get("positionTicks", [])})
    listed = cli("top", tmp_path / "p.cpuprofile", "--show-file-line").out.splitlines()
    assert f"hot.js:{ticks.most_common(1)[0][0]}" in next(row for row in listed if "hot.js" in row)
