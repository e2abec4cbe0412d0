"""Output appears whole or not at all, and is the same every time."""

import gzip
import os
import random
import signal
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import zstandard

from profedit.io.compression import GZIP, ZSTD, compressed
from support import missing
from support.command import RECORDING, assert_one_error, contents, spawn


def unzstd(data):
    return zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True).read()


@pytest.fixture
def convert(cli):
    return lambda target, *flags: cli("-i", RECORDING, "-o", target, *flags)


@pytest.fixture
def plain(convert):
    return convert("-").out.encode()


@pytest.mark.parametrize(("suffix", "unpack"), [(".gz", gzip.decompress), (".ZST", unzstd)])
@pytest.mark.parametrize(("name", "start"), [("a.json", b'{"'), ("a.jslb", b"\xdc\xdfJSLB")])
def test_the_name_gives_format_and_compression(convert, tmp_path, name, start, suffix, unpack):
    assert convert(tmp_path / name) == convert(tmp_path / (name + suffix)) == (0, "", "")
    written = contents(tmp_path)
    assert written[name].startswith(start)
    assert unpack(written[name + suffix]) == written[name]


def test_a_name_that_says_nothing_and_a_forced_format(convert, plain, tmp_path):
    assert "gets processed JSON" in convert(tmp_path / "a.out").err
    assert convert(tmp_path / "a.jslb", "--output-format", "processed").err == ""
    assert contents(tmp_path) == {"a.out": plain, "a.jslb": plain}


@pytest.mark.parametrize(("codec", "unpack"), [(GZIP, gzip.decompress), (ZSTD, unzstd)])
def test_compression_of_many_batches_keeps_their_order(codec, unpack):
    chunks = [random.Random(seed).randbytes(1024) * 1024 for seed in range(24)]
    assert unpack(b"".join(compressed(iter(chunks), codec))) == b"".join(chunks)


@pytest.mark.parametrize("suffix", ["json.gz", "jslb.zst"])
def test_equal_bytes_from_separate_runs(tmp_path, suffix):
    shop = RECORDING.parent
    job = "-i", RECORDING, "--symbolicate", shop, "--insert-label-frames", shop / "labels.toml"
    for seed in "12":
        spawn(*job, "-o", tmp_path / f"{seed}.{suffix}", env=os.environ | {"PYTHONHASHSEED": seed})
    first, second = contents(tmp_path).values()
    assert first == second
    assert suffix != "json.gz" or first[4:8] == bytes(4)  # gzip's time stamp


def test_replacing_keeps_the_mode_and_follows_a_link(convert, plain, tmp_path):
    real, link = tmp_path / "real.json", tmp_path / "link.json"
    real.touch(0o600)
    link.symlink_to(real)
    assert convert(link).status == 0
    assert link.is_symlink()
    assert (real.read_bytes(), stat.S_IMODE(real.stat().st_mode)) == (plain, 0o600)


def test_a_named_pipe_is_written_directly(convert, plain, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe.json")
    with ThreadPoolExecutor() as pool:
        outcome = pool.submit(convert, pipe)
        assert pipe.read_bytes() == plain
    assert outcome.result().status == 0
    assert pipe.is_fifo()


@pytest.mark.parametrize("target", ["-", "/dev/stdout"])
def test_standard_output_is_appended_to(plain, tmp_path, target):
    (log := tmp_path / "log").write_bytes(b"before\n")
    with log.open("ab") as stream:
        assert spawn("-i", RECORDING, "-o", target, stdout=stream).returncode == 0
    assert log.read_bytes() == b"before\n" + plain


def test_closed_streams(plain, tmp_path):
    def without(descriptor, *arguments):
        return spawn(*arguments, preexec_fn=lambda: os.close(descriptor))

    assert without(2, "-i", RECORDING, "-o", "-").stdout == plain  # with no note mixed in
    assert without(1, "-i", RECORDING, "-o", tmp_path / "out.json").returncode == 0
    assert b"standard output: cannot write" in without(1, "-i", RECORDING, "-o", "-").stderr
    assert b"standard input: it is empty" in without(0, "check", "-").stderr


def test_a_reader_that_leaves_gets_no_complaint():
    reader, writer = os.pipe()
    os.close(reader)
    done = spawn("-q", "-i", RECORDING, "-o", "-", stdout=writer)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")


@pytest.mark.parametrize(
    ("name", "words"),
    [("absent/out.json", "folder does not exist"), (".", "folder"), ("x" * 300 + ".json", "long")],
    ids=["no folder", "folder", "long name"],
)
def test_unwritable_output(convert, tmp_path, name, words):
    assert_one_error(convert(tmp_path / name), tmp_path / name, words)
    assert not contents(tmp_path)


def test_read_only_output(convert, tmp_path, monkeypatch):
    (out := tmp_path / "out.json").write_bytes(b"old")
    out.chmod(0o444)
    if not os.geteuid():  # root may write anything
        monkeypatch.setattr(os, "access", lambda *_: False)
    assert_one_error(convert(out), out, "read-only")
    assert contents(tmp_path) == {"out.json": b"old"}


def test_full_device(convert):
    if not os.path.exists("/dev/full"):
        missing("needs /dev/full")
    assert_one_error(convert("/dev/full", "-q"), "/dev/full", "no space left")
    with open("/dev/full", "wb") as full:
        done = spawn("info", RECORDING, stdout=full)
    assert (done.returncode, done.stderr) == (1, b"profedit: error: no space left on device\n")


@pytest.mark.parametrize("name", ["new.json", "old.jslb", "input.json.gz"])
def test_a_disk_that_fills_up_changes_nothing(tmp_path, name):
    import resource

    (tmp_path / "input.json.gz").write_bytes(RECORDING.read_bytes())
    (tmp_path / "old.jslb").write_bytes(b"old")
    before = contents(tmp_path)
    done = spawn(
        *("-i", "input.json.gz", "-o", name),
        cwd=tmp_path,
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
    )
    assert done.returncode == 1
    assert done.stderr.decode() == f"profedit: error: {name}: cannot write it: file too large\n"
    assert contents(tmp_path) == before


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_while_writing_changes_nothing(tmp_path, stop):
    (tmp_path / "out.json").write_bytes(b"old")
    script = (
        "import os, signal; from profedit.cli.main import run;"
        f"os.fsync = lambda _: signal.raise_signal({int(stop)}); run()"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, "-i", RECORDING, "-o", tmp_path / "out.json"],
        capture_output=True,
        preexec_fn=lambda: signal.signal(stop, signal.SIG_DFL),
    )
    assert done.returncode == 128 + stop
    assert b"Traceback" not in done.stderr
    assert contents(tmp_path) == {"out.json": b"old"}
