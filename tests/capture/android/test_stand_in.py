"""The stand-in has the quirks that the other capture tests rely on."""

import random
import re

import pytest

from support.android import wait_until

BOTH = pytest.mark.parametrize("old", [False, True], ids=["modern", "old"])
DATA = random.Random(0).randbytes(300_000)


@pytest.mark.parametrize(
    ("old", "expected"), [(False, (3, b"a\n", b"b\n")), (True, (0, b"a\r\nb\r\n", b""))]
)
def test_shell(adb, android, old, expected):
    android(old=old)
    done = adb.run("shell", "echo a; echo b >&2; exit 3")
    assert (done.returncode, done.stdout, done.stderr) == expected


@BOTH
def test_files_travel_both_ways(adb, android, old, tmp_path):
    phone = android(old=old)
    (tmp_path / "sent").write_bytes(DATA)
    adb.run("push", tmp_path / "sent", "/data/local/tmp/a b")
    adb.run("pull", "/data/local/tmp/a b", tmp_path / "back")
    assert phone.files() == ["a b"]
    assert (tmp_path / "back").read_bytes() == DATA
    fields = adb.run("shell", "ls -l /data/local/tmp/a*").stdout.split()
    assert fields[3 if old else 4] == b"300000"


@BOTH
def test_only_its_own_processes_are_seen(adb, android, old):
    phone, other = android(old=old), android()
    other.start("sleep 60")
    phone.install_python("app", "rename('org.example.app'); import time; time.sleep(60)")
    pid = phone.start("app")
    wait_until(lambda: phone.processes() == {pid: "org.example.app"})
    listing = adb.run("-s", phone.serial, "shell", "toolbox ps" if old else "ps -A")
    assert re.search(rb"(?m)^root +%d .* [RS] org.example.app" % pid, listing.stdout)
    assert b" sleep" not in listing.stdout
    adb.run("-s", phone.serial, "shell", f"kill {pid}")
    wait_until(lambda: not phone.is_alive(pid))


def test_unplugging_in_mid_pull(adb, android, tmp_path):
    phone = android()
    phone.write("/sdcard/big", DATA)
    phone.misbehave(unplug_after=100_000)
    assert adb.run("pull", "/sdcard/big", tmp_path).returncode == 1
    assert b"offline" in adb.run("shell", "true").stderr
    phone.plug()
    assert adb.run("exec-out", "cat /sdcard/big").stdout == DATA


def test_states(adb, android):
    states = {android(state=state).serial: state for state in ("device", "offline", "unauthorized")}
    assert adb.states() == states


@pytest.mark.parametrize(("build", "user"), [("user", b"2000\n"), ("userdebug", b"0\n")])
def test_root(adb, android, build, user):
    android(properties={"ro.build.type": build})
    adb.run("root")
    assert adb.run("wait-for-device", "shell", "id -u").stdout == user
