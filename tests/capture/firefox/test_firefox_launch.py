"""A launched Firefox that cannot save when it is asked to."""

import json
import os
import signal
import sys
from pathlib import Path

import pytest

from profedit.capture.local import Local

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")

FAKE = [sys.executable, str(Path(__file__).parents[1] / "fake_gecko.py")]


@pytest.fixture
def record(cli, tmp_path, monkeypatch, local_programs):
    def run(fault):
        monkeypatch.setenv("FAULT", fault)
        flags = ["--duration", "0.05", "--timeout", "2", "-o", "out.folded"]
        outcome = cli("capture", "firefox", "record", *flags, "--", *FAKE)
        return outcome, json.loads(Path("report").read_text())["pid"]

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("REPORT", str(tmp_path / "report"))
    return run


def test_one_without_a_handler_is_refused_before_the_recording(record):
    outcome, pid = record("no handler")
    assert (outcome.status, Local().is_alive(pid)) == (1, False)
    assert "does not listen" in outcome.err
    assert "recording for" not in outcome.err


@pytest.mark.filterwarnings("ignore:subprocess .* is still running")
def test_a_stuck_one_is_left_running_and_can_be_pulled(record, cli):
    outcome, pid = record("stuck")
    assert (outcome.status, Local().is_alive(pid)) == (1, True)
    try:
        assert f"pull {pid}" in outcome.err
        os.kill(pid, signal.SIGALRM)
        assert cli("capture", "firefox", "pull", pid, "-o", "out.folded").status == 0
        assert sorted(Path("out.folded").read_text().split()[::2]) == ["exited", "live", "parent"]
    finally:
        os.kill(pid, signal.SIGKILL)
