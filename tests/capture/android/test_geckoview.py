"""`capture geckoview`, with the real adb client against the stand-in device."""

import json
import os
import re
import signal
from pathlib import Path

import pytest

from profedit.capture.waiting import let_record
from support.android import interruptible, wait_until
from support.command import assert_one_error

FENIX, OTHER = "org.mozilla.fenix", "org.example.viewer"
WHOLE = ["exited 1", "live 1", "parent 1"]

# As GeckoView does in an app that is not debuggable, it reads its file only as the debug app.
APP = """
import json, os, sys
package = sys.argv[1]
if os.path.exists("/tmp/debug-app"):
    with open(f"/data/local/tmp/{package}-geckoview-config.yaml") as file:
        assert next(file) == "env:\\n"
        for line in file:
            name, value = line.strip().split(": ", 1)
            os.environ[name] = json.loads(value)
with open("/properties/fault") as file:
    os.environ.update(FAULT=file.read().strip(), PROVIDED="/tmp/provided", REPORT="/tmp/report")
os.environ["ANDROID_ROOT"] = "/system"
rename(package)
"""
LAUNCH = """
printf '%s\\n' "${0##*/}" "$@" > /tmp/launch
case "$*" in *Missing*) echo "Error: Activity class does not exist."; exit 0;; esac
setsid app $(cat /tmp/package) </dev/null >/tmp/log 2>&1 &
echo $! > /tmp/pid
"""
UNTIL_READY = "until [ -s /tmp/log ]; do sleep 0.02; done"
PROGRAMS = {
    "pm": '[ "$2" = $(cat /tmp/package) ] && echo package:/data/app/base.apk',
    "monkey": LAUNCH,
    "dumpsys": """echo "ContentProvider Authorities:"; echo "  [$2.androidx-startup]:"
        if [ $2 = org.mozilla.fenix ]; then echo "  [$2.profiler]:"; fi""",
    "am": f"""case $1 in
        set-debug-app) echo "$3" > /tmp/debug-app;;
        clear-debug-app) rm -f /tmp/debug-app;;
        force-stop) if [ -f /tmp/pid ]; then kill -9 $(cat /tmp/pid); rm /tmp/pid; fi;;
        start) {LAUNCH};;
        *) exit 1;;
        esac""",
    "content": """
        if [ "$*" != "read --uri content://org.mozilla.fenix.profiler/stop-and-upload" ]; then
            echo "Error while accessing provider" >&2; exit 0
        fi
        kill -14 $(cat /tmp/pid)
        until [ -f /tmp/provided ]; do sleep 0.05; done
        cat /tmp/provided""",
    "run-as": """
        [ -f /tmp/debuggable ] || { echo "run-as: package not debuggable: $1" >&2; exit 1; }
        cd "/data/data/$1"; shift; exec "$@"
        """,
}


@pytest.fixture
def phone_with(android, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def attach(package, fault="", debuggable=False, **options):
        phone = android(properties={"fault": fault}, **options)
        phone.install_python("app", APP + (Path(__file__).parents[1] / "fake_gecko.py").read_text())
        for name, script in PROGRAMS.items():
            phone.install(name, script)
        phone.write("/tmp/package", package)
        phone.path(f"/data/data/{package}").mkdir(parents=True)
        if debuggable:
            phone.write("/tmp/debuggable", "")
        return phone

    return attach


@pytest.fixture
def record(cli):
    job = ["capture", "geckoview", "--duration", "0.05", "-o", "out.folded", "--app"]
    return lambda *arguments: cli(*job, *arguments)


def stacks():
    return sorted(Path("out.folded").read_text().splitlines())


def assert_clean(phone, package, files=()):
    assert phone.files() == list(files)
    assert phone.files(f"/data/data/{package}") == []
    assert "debug-app" not in phone.files("/tmp")
    wait_until(lambda: package not in phone.processes().values())


def assert_spared(phone, package, outcome):
    assert (outcome.status, phone.files()) == (1, [])
    assert "holds the only copy of the recording" in outcome.err
    assert package in phone.processes().values()
    assert "debug-app" not in phone.files("/tmp")


def launch(phone):
    return phone.path("/tmp/launch").read_text().splitlines()


def test_fenix_with_settings_a_url_and_a_file_of_the_users_own(phone_with, record):
    phone, url = phone_with(FENIX), "https://example.org/?a=1&b=$(reboot) 'c'"
    own = f"{FENIX}-geckoview-config.yaml"
    phone.write(f"/data/local/tmp/{own}", "args: []")
    outcome = record(
        FENIX, "--url", url, "-i", "5", "-f", "js,cpu", "-t", '*,a: "b" #c', "--strict"
    )
    assert (outcome.status, stacks(), os.listdir()) == (0, WHOLE, ["out.folded"]), outcome.err
    seen = json.loads(phone.path("/tmp/report").read_text())
    settings = [seen[f"MOZ_PROFILER_STARTUP_{key}"] for key in ("INTERVAL", "FEATURES", "FILTERS")]
    assert settings == ["5", "js,cpu", '*,a: "b" #c']
    assert launch(phone)[-4:] == ["-d", url, "-n", f"{FENIX}/{FENIX}.IntentReceiverActivity"]
    assert_clean(phone, FENIX, [own])
    assert phone.path(f"/data/local/tmp/{own}").read_text() == "args: []"


@pytest.mark.parametrize(
    ("access", "flags", "started"),
    [
        ("debuggable", ["--activity", ".Main"], ["am", "start", "-n", f"{OTHER}/.Main"]),
        ("root", [], ["monkey", "-p", OTHER, "-c"]),
    ],
)
def test_another_app_is_signalled(access, flags, started, phone_with, record):
    phone = phone_with(OTHER, **{access: True})
    outcome = record(OTHER, *flags, "--strict")
    assert (outcome.status, stacks()) == (0, WHOLE), outcome.err
    assert launch(phone)[:4] == started
    (kill,) = [request for request in phone.requests if "kill -" in request]
    assert ("kill -12 " in kill, "run-as" in kill) == (True, access == "debuggable")
    assert_clean(phone, OTHER)


@pytest.mark.parametrize(
    ("package", "setup", "flags", "words"),
    [
        (OTHER, {}, [], "not debuggable"),
        (OTHER, {}, ["--stop-by", "provider"], "has no profiler provider"),
        (OTHER, {"fault": "no handler", "root": True}, [], "does not listen"),
        (FENIX, {"fault": "empty"}, [], "its answer is empty"),
        (FENIX, {"fault": "cut off"}, [], "cut off"),
    ],
)
def test_a_failure_leaves_nothing_on_the_device(package, setup, flags, words, phone_with, record):
    phone = phone_with(package, **setup)
    outcome = record(package, *flags)
    assert (outcome.status, Path("out.folded").exists()) == (1, False)
    assert words in outcome.err.splitlines()[-1]
    assert ("recording for" in outcome.err) == (package == FENIX)
    assert ("raw recording is kept" in outcome.err) == (words == "cut off")
    assert_clean(phone, package)


def test_an_app_that_dies_during_the_recording(phone_with, record, monkeypatch):
    def crash_first(*arguments):
        phone.run("kill -9 $(cat /tmp/pid)")
        return let_record(*arguments)

    phone = phone_with(FENIX)
    monkeypatch.setattr("profedit.capture.android.geckoview.let_record", crash_first)
    assert_one_error(record(FENIX, "--duration", "60"), "died", "logcat")
    assert_clean(phone, FENIX)


def test_an_app_that_ignores_the_file(phone_with, record):
    phone = phone_with(FENIX)
    phone.install("am", PROGRAMS["am"].replace("> /tmp/debug-app", ""))
    phone.install("monkey", LAUNCH + UNTIL_READY)
    assert_one_error(record(FENIX, "--timeout", "0.2"), "gave up", "configuration file")
    assert_clean(phone, FENIX)


def test_a_provider_that_never_answers_leaves_the_app_and_no_empty_file(phone_with, record):
    phone = phone_with(FENIX, "stuck")
    phone.install("monkey", LAUNCH + UNTIL_READY)
    outcome = record(FENIX, "--timeout", "1")
    assert "to hand over its profile after 1 s; --timeout" in outcome.err.splitlines()[-1]
    assert_spared(phone, FENIX, outcome)


def test_an_app_that_is_slow_to_save_is_not_stopped(phone_with, record):
    phone = phone_with(OTHER, "stuck", root=True)
    phone.install("monkey", LAUNCH + UNTIL_READY)
    assert_spared(phone, OTHER, record(OTHER, "--timeout", "1"))


def test_a_wrong_package(phone_with, record):
    phone = phone_with(FENIX)
    assert_one_error(record("../x y"), "not a package name", status=2)
    assert_one_error(record(OTHER), "not installed")
    assert_clean(phone, FENIX)


def test_a_bad_copy_leaves_the_profile_and_nothing_else(phone_with, record):
    phone = phone_with(FENIX)
    phone.misbehave(corrupt=True)
    outcome = record(FENIX)
    (left,) = phone.files()
    assert (outcome.status, os.listdir()) == (1, [])
    assert f"the only copy is /data/local/tmp/{left}" in outcome.err
    assert_clean(phone, FENIX, [left])


def test_a_disconnected_device_has_its_leftovers_named(phone_with, record):
    phone = phone_with(FENIX)
    phone.misbehave(unplug_after=50)
    outcome = record(FENIX)
    assert (outcome.status, len(phone.files())) == (1, 2)
    (warning,) = re.findall("warning: left on .*", outcome.err)
    assert all(word in warning for word in [*phone.files(), "am clear-debug-app"])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_keeps_the_recording_and_termination_cleans_up(number, phone_with):
    phone = phone_with(FENIX)
    with interruptible("geckoview", "--app", FENIX, "-o", "out.folded") as recorder:
        assert "recording for up to an hour" in recorder.stderr.readline()
        os.killpg(recorder.pid, number)
        recorder.wait(60)
    if number == signal.SIGINT:
        assert (recorder.returncode, stacks()) == (0, WHOLE)
    else:
        assert (recorder.returncode, os.listdir()) == (143, [])
    assert_clean(phone, FENIX)
