import json
import tempfile
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import profedit
from profedit.pipeline import splitting
from support import folded, from_text
from support.command import RECORDING, assert_one_error

LINE = st.tuples(st.lists(st.sampled_from("abcd"), min_size=1, max_size=4), st.integers(1, 9))


def parts_in(folder):
    return {path.name: Counter(folded(profedit.load(path))) for path in sorted(folder.iterdir())}


@given(
    st.lists(LINE, min_size=1, max_size=8),
    st.lists(st.sampled_from("abcd"), min_size=1, max_size=3),
)
def test_each_sample_goes_to_the_first_line_that_fits(samples, functions):
    profile = from_text(*(f"{';'.join(path)} {weight}" for path, weight in samples))
    expected = [Counter() for _ in range(len(functions) + 1)]
    for path, weight in samples:
        part = next((n for n, name in enumerate(functions) if name in path), len(functions))
        expected[part][";".join(path)] += weight
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "split")).write_text("".join(f"x {name}\n" for name in functions))
        splitting.write_parts(
            profile, splitting.by_file(file), Path(folder, "out"), profedit.Notes()
        )
        assert list(parts_in(Path(folder, "out")).values()) == [folded(profile), *expected]


@pytest.mark.parametrize("key", ["thread", "process", "time:100ms"])
def test_parts_by_key_add_up_to_the_whole(cli, tmp_path, key):
    shares = json.loads(cli("-i", RECORDING, "-o", tmp_path, "--split-by", key, "--json").out)
    whole, *parts = parts_in(tmp_path).values()
    assert len(parts) >= (1 if key == "process" else 2)
    assert sum(parts, Counter()) == whole
    assert [share["weight"] for share in shares] == [part.total() for part in (whole, *parts)]


@pytest.fixture
def split(cli, tmp_path):
    def call(content, *flags):
        (tmp_path / "in.folded").write_text("main;draw(int, int) 3\nmain;load 1\n")
        (tmp_path / "split.txt").write_bytes(content.encode())
        places = "-i", tmp_path / "in.folded", "-o", tmp_path / "out"
        return cli(*places, "--split", tmp_path / "split.txt", *flags)

    return call


@pytest.mark.parametrize(
    "content",
    [
        "paint draw(int, int)",
        "\ufeffpaint draw(int, int) \r\n\r\n",
        "\n# x\npaint\tdraw(int, int)\n",
    ],
)
def test_files_and_shares(split, tmp_path, content):
    rows = [line.split() for line in split(content).out.splitlines()[1:]]
    assert rows == [
        ["4", "100.0%", "count", "00.json.gz"],
        ["3", "75.0%", "count", "01-paint.json.gz"],
        ["1", "25.0%", "count", "02.json.gz"],
    ]
    assert list(parts_in(tmp_path / "out")) == [row[-1] for row in rows]


def test_labels_stay_in_the_folder(split, tmp_path):
    assert split("/../../évasion load", "--output-format", "folded").status == 0
    assert list(parts_in(tmp_path / "out")) == [
        "00.folded",
        "01-_.._.._évasion.folded",
        "02.folded",
    ]


def test_a_miss_warns_and_under_strict_writes_nothing(split, tmp_path):
    outcome = split("paint draw(int)", "--strict")
    assert (outcome.status, list((tmp_path / "out").iterdir())) == (3, [])
    assert "did you mean 'draw(int, int)'?" in outcome.err


def test_a_line_without_a_function_is_an_error(split):
    assert_one_error(split("a load\nb\n"), "split.txt, line 2", "no function")


def test_a_line_that_earlier_ones_leave_nothing_warns(split):
    assert "the part 'io' is empty: earlier lines take" in split("all main\nio load\n").err
    assert "warning" not in split("io load\nall main\n").err


def test_a_file_name_is_not_made_a_folder(cli, tmp_path):
    (source := tmp_path / "in.folded").write_text("a 1\n")
    outcome = cli("-i", source, "-o", tmp_path / "x.html", "--split-by", "thread")
    assert (outcome.status, "--output-format html" in outcome.err) == (2, True)
