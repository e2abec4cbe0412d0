"""Every Firefox case of the corpus gives what profiler-edit gave."""

import pytest

from support import assert_same_profile, corpus, corpus_files

INPUTS = [name for name in corpus_files("firefox/*.json.gz") if ".expected." not in name]


def expected_for(name):
    stem = name.partition("/")[2].removesuffix(".json.gz").partition(".v")[0]
    return corpus(
        "edits/three-runs.json.gz" if stem == "three-runs" else f"firefox/{stem}.expected.json.gz"
    )


@pytest.mark.parametrize("name", INPUTS + corpus_files("versions/*.json.gz"))
def test_reading(cli, tmp_path, name):
    outcome = cli("-i", corpus(name), "-o", tmp_path / "out.json")
    assert outcome.status == 0, outcome.err
    assert_same_profile(expected_for(name), tmp_path / "out.json")


@pytest.mark.parametrize("name", INPUTS)
def test_jslb_holds_all_that_json_does(cli, tmp_path, name):
    assert cli("-i", corpus(name), "-o", tmp_path / "out.jslb.zst").status == 0
    assert cli("-i", tmp_path / "out.jslb.zst", "-o", tmp_path / "out.json").status == 0
    assert_same_profile(expected_for(name), tmp_path / "out.json")


@pytest.mark.parametrize("name", ["bindings", "three-runs"])
def test_labels_and_labels_again(cli, tmp_path, name):
    labels = ("--insert-label-frames", corpus("edits/labels.toml"))
    once, twice = tmp_path / "once.json", tmp_path / "twice.json"
    assert cli("-i", corpus(f"edits/{name}.json.gz"), "-o", once, *labels).status == 0
    assert_same_profile(corpus(f"edits/{name}.labels.expected.json.gz"), once)
    assert cli("-i", once, "-o", twice, *labels).status == 0
    assert twice.read_bytes() == once.read_bytes()


def test_thread_merge(cli, tmp_path):
    source, out = corpus("edits/three-runs.json.gz"), tmp_path / "out.json"
    assert cli("-i", source, "-o", out, "--merge-non-overlapping-threads-by-name").status == 0
    assert_same_profile(corpus("edits/three-runs.merged.expected.json.gz"), out)


def test_edits_run_in_their_stages_whatever_the_order_of_the_flags(cli, tmp_path):
    outcome = cli(
        *("--set-name", "Render suite"),
        *("--only-keep-threads-with-markers-matching", "-async,-sync"),
        *("--insert-label-frames", corpus("edits/labels.toml")),
        *("-i", corpus("firefox/firefox-153-gecko-v34.json.gz"), "-o", tmp_path / "out.json"),
    )
    assert outcome.status == 0, outcome.err
    assert_same_profile(corpus("edits/firefox-153.all.expected.json.gz"), tmp_path / "out.json")
