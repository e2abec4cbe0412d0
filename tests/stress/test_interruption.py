"""Whatever stops a run in the middle of writing, the old output stays whole."""

import os
import resource
import signal
import subprocess
import sys

import pytest

from profedit.io import sinks
from support.command import COMMAND, RECORDING, contents, spawn

# The real command, except that it stops itself once some of its last output is on the disk.
STOPPING = """
import os, signal, sys
from profedit.cli.main import run
from profedit.pipeline.encoding import Encoding
whole, left = Encoding.chunks, [int(sys.argv.pop(1))]
def chunks(*arguments):
    left[0] -= 1
    yield from whole(*arguments)
    if not left[0]:
        yield bytes(100_000)
        os.kill(os.getpid(), signal.SIGSTOP)
Encoding.chunks = chunks
run()
"""


@pytest.fixture(params=["file", "split"])
def job(request, cli, tmp_path):
    """Arguments whose output exists, and is not what they would write."""
    target = [tmp_path / "out.json"] if request.param == "file" else [tmp_path, "--split-by=thread"]
    assert cli("-i", RECORDING, "-o", *target, "--set-name", "old").status == 0
    return ["-q", "-i", RECORDING, "-o", *target]


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_signal(job, stop, tmp_path):
    before = contents(tmp_path)
    command = [sys.executable, "-c", STOPPING, str(len(before)), *job]
    with subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as child:
        assert os.WIFSTOPPED(os.waitpid(child.pid, os.WUNTRACED)[1])
        child.send_signal(stop)
        child.send_signal(signal.SIGCONT)
        outcome = child.stderr.read(), child.wait()
    is_killed = stop == signal.SIGKILL
    assert outcome == ((b"", -9) if is_killed else (b"profedit: error: interrupted\n", 130))
    assert {name: (tmp_path / name).read_bytes() for name in before} == before
    drafts = set(os.listdir(tmp_path)) - set(before)
    keeps_draft = is_killed and (len(before) > 1 or sys.platform != "linux")
    assert [name[:10] for name in drafts] == [".profedit-"] * keeps_draft


def test_a_full_disk(job, tmp_path):
    before = contents(tmp_path)
    done = spawn(
        *job,
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
    )
    assert (done.returncode, contents(tmp_path)) == (1, before)
    assert done.stderr.endswith(b"cannot write it: file too large\n")


def test_a_closed_pipe_for_the_table_leaves_whole_parts(cli, tmp_path):
    job = ["-q", "-i", RECORDING, "--split-by=thread", "-o"]
    cli(*job, tmp_path / "expected")
    reader, writer = os.pipe()
    os.close(reader)
    done = spawn(*job, tmp_path / "parts", stdout=writer)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")
    assert contents(tmp_path / "parts") == contents(tmp_path / "expected")


def test_a_pipe_that_closes_halfway(tmp_path):
    (source := tmp_path / "input").write_text("main;draw 50000\n")
    command = [*COMMAND, "-q", "-i", source, "-o", "-", "--output-format", "perf-script"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        assert child.stdout.read(1) == b"#"
        child.stdout.close()
        assert (child.stderr.read(), child.wait()) == (b"", 1)


def test_a_system_without_nameless_files(tmp_path, monkeypatch):
    monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    (out := tmp_path / "out").write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), sinks.open_sink(out):
        raise KeyboardInterrupt
    assert contents(tmp_path) == {"out": b"old"}
    with sinks.open_sink(out) as sink:
        sink.write(b"new")
    assert contents(tmp_path) == {"out": b"new"}
