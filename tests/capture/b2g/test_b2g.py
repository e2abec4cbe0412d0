"""Every verb of `capture b2g`, through the real adb, against the stand-in with a fake B2G."""

import json
import os
import re
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import profedit
from profedit.capture.adb import Adb
from support import folded, run
from support.android import wait_until
from support.command import assert_one_error
from support.native import library_of

FAKE = Path(__file__).with_name("fake_b2g.py").read_text()
both_modes = pytest.mark.parametrize("phone", ["old", "modern"], indirect=True)


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    """An object folder with libxul.so, and where its one function lies."""
    folder = tmp_path_factory.mktemp("objdir")
    binary = folder / "toolkit" / "libxul.so"
    binary.parent.mkdir()
    flags = ["-xc", "-", "-g", "-shared", "-nostdlib", "-Wl,--build-id"]
    run("gcc", *flags, "-o", binary, input="int paint(int x) { return x + 1; }")
    address = int(re.search(r"(\w+) T paint", run("llvm-nm", binary))[1], 16)
    return folder, {"id": library_of(binary).breakpad_id, "address": address}


@pytest.fixture
def phone(request, android, build, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("profedit.capture.b2g.dumping._STEADY_SECONDS", 0.05)
    monkeypatch.delenv("SPS_PROFILE_DEVICE", raising=False)
    phone = android(old=getattr(request, "param", "old") == "old", root=True)
    phone.write("/system/b2g/library.json", json.dumps(build[1]))
    for name in ("b2g", "plugin-container"):
        phone.install_python(f"/system/b2g/{name}", FAKE)
    phone.install("b2g.sh", "/system/b2g/plugin-container Clock &\nexec /system/b2g/b2g b2g")
    phone.install("stop", "setprop init.svc.$1 stopped")
    launch = "trap '' HUP; /system/bin/b2g.sh </dev/null >/dev/null 2>&1 &"
    phone.install("start", f"setprop init.svc.$1 running; {launch}")
    return phone


@pytest.fixture
def b2g(cli):
    return lambda *arguments: cli("capture", "b2g", *arguments)


def launch(phone, name, *habits, profiling=True):
    program = "/system/b2g/b2g" if name == "b2g" else "/system/b2g/plugin-container"
    script = f"MOZ_PROFILER_STARTUP={'1' * profiling} exec {program} '{name}' {' '.join(habits)}"
    phone.write("/tmp/launch", script)
    pid = phone.start("sh /tmp/launch")
    wait_until(lambda: phone.run(f"cat /proc/{pid}/comm").strip() == name[:15])
    return pid


def states(b2g):
    return {row["name"]: row["profiling"] for row in json.loads(b2g("ps", "--json").out)}


def stacks(path):
    return {key.removeprefix("(root);"): n for key, n in folded(profedit.load(path)).items()}


def has_begun(phone, pid):
    path = phone.path(f"/data/local/tmp/profile_2_{pid}.txt")
    return path.exists() and path.stat().st_size


@both_modes
def test_step_by_step(phone, b2g, build):
    parent, pid = (launch(phone, name, profiling=False) for name in ("b2g", "Built-in Keyboard"))
    phone.start("/system/bin/sh -c 'sleep 99; :'", name="b2g-info")
    settings = ["-e", 9000, "-s", 0, "-i", 2, "-m", "pseudo", "-f", "js", "-t", "DOM Worker, a;$b"]
    assert b2g("start", "-p", "Built-in Keyboard", *settings).status == 0
    assert phone.path(f"/tmp/options-{pid}").read_text().split("\n") == [
        "MOZ_PROFILER_ENTRIES=9000",
        "MOZ_PROFILER_STACK_SCAN=0",
        "MOZ_PROFILER_INTERVAL=2",
        "threads=DOM Worker,a;$b",
        "MOZ_PROFILING_FEATURES=js,threads",
        "MOZ_PROFILER_MODE=pseudo",
    ]
    assert [line.split(None, 1) for line in b2g("ps").out.splitlines()[1:]] == [
        [str(parent), "b2g              not running"],
        [str(pid), "Built-in Keyboa  running"],
    ]
    assert b2g("signal").status == 0
    assert b2g("stabilize", pid)[:2] == (0, "1\n")
    remote = f"/data/local/tmp/profile_2_{pid}.txt"
    content = phone.path(remote).read_bytes()
    assert b2g("ls").out.splitlines()[1].split() == [str(pid), str(len(content)), remote]
    local = Path(f"profile_1230_{pid}_Keyboard.txt")
    assert b2g("pull", pid, "../Key board", "1230")[:2] == (0, f"{local}\n")
    assert (local.read_bytes(), phone.files()) == (content, ["profiler.options"])
    assert json.loads(b2g("ls", "--json").out) == []
    assert b2g("symbolicate", local, "-s", build[0], "-s", ".").status == 0
    assert stacks(local.with_suffix(".sym")) == {"Built-in Keyboard dump 1;paint": 50}
    assert states(b2g) == {"b2g": False, "Built-in Keyboa": True}


@both_modes
def test_restart_capture_and_stop(phone, b2g, build):
    old = launch(phone, "b2g", profiling=False)
    bystander = phone.start("/system/bin/sh -c 'sleep 99; :'", name="b2g-info")
    phone.write("/data/local/tmp/profile_0_9.txt", "from last week")
    assert b2g("start").status == 0
    assert Path("profile_earlier1_9_.txt").read_text() == "from last week"
    wait_until(lambda: states(b2g) == {"b2g": True, "Clock": True})
    pids = {row["name"]: row["pid"] for row in json.loads(b2g("ps", "--json").out)}
    assert "FEATURES=js,leaf" in phone.run(f"cat /proc/{pids['b2g']}/environ")

    Path("out").mkdir()
    Path(".var.profile").write_text(f"export GECKO_OBJDIR={build[0]}\nexport PRODUCT_OUT=out\n")
    assert (outcome := b2g("capture", "--strict")).status == 0
    assert stacks("profile_captured.sym") == {"b2g dump 1;paint": 50, "Clock dump 1;paint": 50}
    threads = profedit.load("profile_captured.sym").threads
    assert {t.process_name: int(t.pid) for t in threads} == pids
    kept = {f"profile_{pid}_{name}.txt" for name, pid in pids.items()}
    assert kept == set(outcome.out.split()) and all(map(os.path.exists, kept))
    assert phone.files() == []

    assert b2g("stop").status == 0
    wait_until(lambda: states(b2g) == {"b2g": False, "Clock": False})
    assert not any(map(phone.is_alive, [old, *pids.values()]))
    assert phone.is_alive(bystander)


def test_capture_waits_for_a_slow_process_and_reports_a_dead_one(phone, b2g, build):
    launch(phone, "b2g", "waits")  # so all must be signalled before any is awaited
    launch(phone, "Clock", "slow")
    launch(phone, "(Nuwa)", "mute")
    victim = launch(phone, "Camera", "stuck")
    with ThreadPoolExecutor() as pool:
        pool.submit(lambda: wait_until(lambda: has_begun(phone, victim)) and kill(phone, victim))
        outcome = b2g("capture", "-o", "all.folded", "--symbolicate", build[0])
    assert outcome.status == 0
    (warning,) = [line for line in outcome.err.splitlines() if "warning" in line]
    assert f"{victim} (Camera) died after" in warning
    assert stacks("all.folded") == {"b2g dump 1;paint": 50, "Clock dump 1;paint": 50}
    assert sorted(os.listdir()) == ["all.folded", f"profile_{victim}_Camera.txt.partial"]
    assert phone.files() == []


def kill(phone, pid):
    phone.run(f"kill -9 {pid}")


def test_an_earlier_dump_is_neither_lost_nor_taken_for_the_new_one(phone, b2g):
    pid = launch(phone, "Clock")
    launch(phone, "b2g")
    b2g("signal", "Clock")
    b2g("stabilize", "Clock")
    assert b2g("capture", pid, "-o", "new.json").status == 0
    for path, name in (("new.json", "dump 2"), (f"profile_earlier1_{pid}_.txt", "dump 1")):
        assert [stack.split(";")[0] for stack in stacks(path)] == [f"Clock {name}"]
    assert phone.files() == []


def test_a_dump_that_stands_still_is_not_complete(phone, b2g, monkeypatch):
    pid = launch(phone, "Clock", "stuck")
    b2g("signal")
    wait_until(lambda: has_begun(phone, pid))
    outcome = b2g("stabilize", pid, "--timeout", 0.3)
    assert outcome[:2] == (1, "0\n")
    monkeypatch.setattr("profedit.capture.b2g.dumping.QUIET_SECONDS", 0.3)
    assert_one_error(b2g("pull", pid), "gave up waiting", f"pull {pid}")
    assert (phone.files(), os.listdir()) == ([f"profile_2_{pid}.txt"], [])
    kill(phone, pid)
    assert "died after" in b2g("stabilize", pid).err
    assert_one_error(b2g("pull", 30000), "neither a process 30000 nor a dump")


def test_a_failed_copy_leaves_the_dump_on_the_device(phone, b2g):
    pid = launch(phone, "Clock")
    phone.misbehave(unplug_after=100)
    outcome = b2g("capture")
    assert outcome.status == 1
    assert "disconnected" in outcome.err and f"{pid} stay on the device" in outcome.err
    phone.misbehave(unplug_after=None, truncate_to=100)
    phone.plug()
    assert "differs" in b2g("pull", pid).err
    assert (phone.files(), os.listdir()) == ([f"profile_2_{pid}.txt"], [])
    phone.misbehave(truncate_to=None)
    kill(phone, pid)
    assert b2g("pull", pid)[:2] == (0, f"profile_{pid}.txt\n")


def test_a_failure_after_the_pull_keeps_the_dumps(phone, b2g):
    pid = launch(phone, "Clock")
    outcome = b2g("capture", "-o", "out.json", "--require-symbols", 100)
    (kept,) = Path().glob(f"*/profile_{pid}_Clock.txt")
    assert (outcome.status, str(kept) in outcome.err) == (3, True)


def test_no_process_gets_a_signal_that_kills_it_or_means_something_else(phone, b2g):
    deaf, busy = launch(phone, "Deaf", "deaf"), launch(phone, "Clock")
    twins = [launch(phone, "Browser", profiling=False) for _ in range(2)]
    other = phone.start("sleep 99")
    assert_one_error(b2g("start", "-p", "Deaf"), "would die")
    assert_one_error(b2g("start", "-p", other), "no B2G process", f"{busy} (Clock)")
    assert_one_error(b2g("start", "-p", "Clock"), "already being profiled")
    assert_one_error(b2g("start", "-p", "Browser"), "several", *twins)
    assert_one_error(b2g("signal", twins[0]), "is not being profiled")
    assert_one_error(b2g("pull", twins[0]), "has no dump")
    assert not any("kill" in request for request in phone.requests)
    outcome = b2g("start", "-f", "js,tasktracer")
    assert (outcome.status, f"{deaf} (Deaf) was not signalled" in outcome.err) == (0, True)
    assert states(b2g) == {"Deaf": False, "Clock": True, "Browser": True}
    assert phone.is_alive(other) and phone.files() == ["profiler.options"]


def test_a_build_without_the_profiler_is_put_back(phone, b2g):
    phone.install("b2g.sh", "exec /system/b2g/b2g b2g deaf")
    assert_one_error(b2g("start", "--timeout", 2), "restarted normally")
    assert phone.run("getprop init.svc.b2g").strip() == "running"
    assert_one_error(b2g("signal"), "no process is being profiled")


@pytest.mark.parametrize("verb", ["start", "stop"])
def test_ctrl_c_does_not_leave_b2g_halted(phone, b2g, verb, monkeypatch):
    def setting(*arguments):
        monkeypatch.setattr(Adb, "setting", real)
        signal.raise_signal(signal.SIGINT)
        return real(*arguments)

    real = Adb.setting
    monkeypatch.setattr(Adb, "setting", setting)  # asked once all processes are gone
    assert b2g(verb).status == 130
    wait_until(lambda: "/system/b2g/b2g" in phone.processes().values())


def test_a_device_without_b2g_is_left_alone(android, b2g):
    phone = android(root=True)
    assert_one_error(b2g("stop"), "is this a B2G device?")
    assert not any("stop" in request for request in phone.requests)


def test_the_device_is_chosen_as_by_profile_sh_and_must_be_root(phone, android, b2g, monkeypatch):
    monkeypatch.setenv("SPS_PROFILE_DEVICE", (plain := android()).serial)
    assert_one_error(b2g("stop"), plain.serial, "adb root")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["-i", "5"], "name it with -p"),
        (["-p", ""], "name it with -p"),
        (["-p", "b2g", "-i", "0"], "from 1 to 1,000"),
        (["-p", "b2g", "-t", ",".join("abcdefghij")], "at most 9"),
        (["-p", "b2g", "-f", "js\nthreads=x"], "on one line"),
    ],
)
def test_bad_settings_are_refused_before_adb_runs(b2g, arguments, words):
    assert_one_error(b2g("start", "--adb-path", "no-such-adb", *arguments), words, status=2)
