"""The library leaves its caller's process alone; the command works however it was started."""

import gc
import os
import signal
import subprocess
import sys

import pytest

import profedit
from profedit import edits
from profedit.formats._reading import second_core
from support.command import RECORDING

SAMPLES = 300_000


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """Large enough for the command to read half of it in a second process."""
    path = tmp_path_factory.mktemp("large") / "perf.txt"
    record = "app 7 {}.000001: 1 cpu-clock:\n\t 10 draw (/app)\n\t 20 main (/app)\n\n"
    path.write_text("".join(map(record.format, range(SAMPLES))))
    assert path.stat().st_size > 2 * second_core.WORTH_A_PROCESS
    return path


def test_the_library_does_not_fork_or_touch_signals_or_the_collector(large, tmp_path, monkeypatch):
    def refuse(*_):
        pytest.fail("that is the caller's business")

    for module, names in ((os, "fork"), (signal, "signal"), (gc, "disable freeze set_threshold")):
        for name in names.split():
            monkeypatch.setattr(module, name, refuse)
    profile = profedit.merge([profedit.load(large), profedit.load(RECORDING)])
    profedit.save(profedit.edit(profile, edits.invert()), tmp_path / "out.json.gz")
    assert profedit.summarize(profile).samples == SAMPLES + 733


@pytest.mark.parametrize("arguments", [["check"], ["batch", "-o", "out", "--suffix", ".folded"]])
def test_the_command_works_with_sigchld_ignored(large, tmp_path, arguments):
    done = subprocess.run(
        [sys.executable, "-m", "profedit", *arguments, large],
        preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN),
        capture_output=True,
        text=True,
        cwd=tmp_path,
    )
    assert done.returncode == 0, done.stderr
    assert "300,000 samples" in done.stdout or "1 done" in done.stdout
