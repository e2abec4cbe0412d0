import re
import shutil
import subprocess

import pytest
from stress.tracer_specimens import BPFTRACE, DTRACE

import profedit
from support import folded, program, run
from support.producers import assert_usable
from support.text import load_text


@pytest.mark.parametrize(
    ("text", "kernel"), [(DTRACE, "sys_syscall;read"), (BPFTRACE, "do_syscall_64;ksys_read")]
)
def test_the_kernel_goes_below_the_user_and_keys_name_threads(text, kernel):
    profile = load_text(text)[0]
    assert folded(profile)[f"main;draw;{kernel}"] == 3
    assert {t.name: t.samples.weight.sum() for t in profile.threads} == {"shop": 3, "sched": 2}
    assert [t.samples.labelled_count() for t in profile.threads] == [1, 1]


def test_dtrace_keys_before_and_after_the_stack():
    profile = load_text("     12\n    a`f\n3\n\n    a`g\n  shop        4\n")[0]
    assert folded(profile) == {"f": 3, "g": 4}
    assert [thread.name for thread in profile.threads] == ["All threads", "shop"]


def test_each_map_is_an_event():
    profile, notes = load_text("@a[\n    f+1\n]: 1\n@b[\n    g+1\n]: 2\n@b[\n    h")
    assert ([t.event for t in profile.threads], "cut-off" in notes) == (
        ["@a", "@b"],
        True,
    )


def test_a_fresh_recording_agrees_with_bpftraces_own_total(cli, tmp_path):
    trial = subprocess.run([program("bpftrace"), "-e", "i:ms:1 {exit()}"], capture_output=True)
    if trial.returncode:
        pytest.skip("bpftrace may not load programs here")
    script = "profile:hz:499 /pid == cpid/ { @[ustack, kstack, comm] = count(); @all = count() }"
    work = f"{shutil.which('dd')} if=/dev/zero of=/dev/null bs=1M count=4000"
    run("bpftrace", "-o", path := tmp_path / "counts.txt", "-e", script, "-c", work)
    total = int(re.search(r"@all: (\d+)", path.read_text())[1])
    assert sum(thread.samples.weight.sum() for thread in profedit.load(path).threads) == total
    assert_usable(cli, path, "read_zero")
