"""What every output says for itself: that it is empty, or why it cannot be written."""

import json

import numpy as np
import pytest

import profedit
from profedit import formats
from profedit.model import Markers
from support import from_text
from support.command import RECORDING, assert_one_error


def warnings_of(profile, path, format):
    profedit.save(profile, path, format=format, notes=(notes := profedit.Notes()))
    return [note.code for note in notes.warnings]


@pytest.mark.parametrize("name", formats.WRITABLE)
def test_an_output_without_samples_is_a_warning(name, tmp_path):
    whole, weightless = from_text("main 1"), from_text("main 0")
    assert warnings_of(whole, tmp_path / "out", name) == []
    for profile in (whole.replace(threads=[]), weightless):
        assert "no-samples" in warnings_of(profile, tmp_path / "out", name)


def test_markers_alone_are_something_where_the_format_keeps_them(tmp_path):
    profile = from_text("main 1")
    (thread,) = profile.threads
    markers = Markers.of(1, name=0, start=1.0, category=0)
    bare = thread.replace(samples=thread.samples.take(np.arange(0)), markers=markers)
    profile = profile.replace(threads=[bare])
    assert warnings_of(profile, tmp_path / "out", "processed") == []
    assert warnings_of(profile, tmp_path / "out", "folded") == ["no-samples"]


@pytest.mark.parametrize("command", [["-o", "-", "-i"], ["top"]])
def test_edits_that_leave_nothing_fail_a_strict_run(cli, tmp_path, command):
    (source := tmp_path / "in.folded").write_text("main;draw 3\n")
    outcome = cli(*command, source, "--drop-samples-with", "main", "--strict")
    assert (outcome.status, outcome.out) == (3, "")
    assert "no samples" in outcome.err


@pytest.mark.parametrize(
    ("flags", "named"), [([], "out"), (["--split-by", "thread"], "out/00.json.gz")]
)
def test_json_too_deep_to_write_names_the_output(cli, tmp_path, flags, named):
    profedit.save(profedit.load(RECORDING), source := tmp_path / "in.json")
    document = json.loads(source.read_text())
    document["meta"]["deep"] = json.loads("[" * 300 + "]" * 300)
    source.write_text(json.dumps(document))
    outcome = cli("-q", "-i", source, "-o", tmp_path / "out", *flags)
    assert_one_error(outcome, f"{tmp_path / named}: ", "nested too deeply")
