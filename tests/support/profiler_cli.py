"""Ask Mozilla's profiler-cli about a profile.

It would call a public symbol server, so the whole session runs in an empty network namespace,
where this file is the script.
"""

import json
import os
import subprocess
import sys
import tempfile
import time

_SESSION = ("--session", "test")


def thread_reports(profile, detail="functions"):
    """Per thread, in the file's order: name, samples, markers, and functions.

    `functions` lists (self, total, name) for every function, heaviest first. A thread with no
    function counts as having no samples. Each question takes half a second for each thread, so
    `detail` can stop at "names" or "samples".
    """
    return _isolated(profile, detail)


def filtered_functions(profile, function, flags):
    """Per filter flag, applied to `function` in the first thread: {name: [self, total]}."""
    return _isolated(profile, "filters", function, *flags)


def answers(profile, *questions):
    """The JSON for each question, such as "thread markers --thread t-0"."""
    return _isolated(profile, "answers", "", *questions)


def _isolated(*arguments):
    from support import missing, program, run

    program("profiler-cli")
    # The process namespace ends the daemon even if this script is killed.
    isolation = ["--net", "--pid", "--kill-child", *(["--map-root-user"] if os.geteuid() else [])]
    probe = [program("unshare"), *isolation, program("ip"), "link", "set", "lo", "up"]
    if subprocess.run(probe, capture_output=True).returncode:
        missing("needs the right to make a network namespace")
    # Not tmp_path: the path of the daemon's socket must be short.
    with tempfile.TemporaryDirectory() as sessions:
        environment = os.environ | {"PROFILER_CLI_SESSION_DIR": sessions}
        script = [sys.executable, "-P", __file__, *arguments]
        return json.loads(run("unshare", *isolation, *script, env=environment))


def _call(*arguments):
    done = subprocess.run(["profiler-cli", *arguments], stdout=subprocess.PIPE, text=True)
    if done.returncode:
        sys.exit(f"profiler-cli {' '.join(arguments)} failed:\n{done.stdout}")
    return done.stdout


def _ask(*arguments):
    return json.loads(_call(*arguments, "--json", *_SESSION))


def _report(thread, detail):
    chosen = ("--thread", thread["threadHandle"])
    if detail == "names":
        return {"name": thread["name"]}
    if detail == "samples":
        return {"name": thread["name"], "samples": _ask("thread", "info", *chosen)["sampleCount"]}
    listed = _ask("thread", "functions", *chosen, "--include-idle", "--limit", "0")["functions"]
    functions = [(f["selfSamples"], f["totalSamples"], f["nameWithLibrary"]) for f in listed]
    return {
        "name": thread["name"],
        # In 0.10, `thread info` can hang on an empty thread of a samply recording.
        "samples": _ask("thread", "info", *chosen)["sampleCount"] if functions else 0,
        "markers": thread["markerCount"],
        "functions": sorted(functions, reverse=True),
    }


def _filtered(function, flags):
    def functions(*more):
        every = ("--thread", "t-0", "--include-idle", "--limit", "0")
        return _ask("thread", "functions", *every, *more)["functions"]

    (handle,) = [f["functionHandle"] for f in functions() if f["name"] == function]
    return {
        flag: {f["name"]: [f["selfSamples"], f["totalSamples"]] for f in functions(flag, handle)}
        for flag in flags
    }


def _load(profile):
    """`load` waits half a second for its daemon. On a busy machine, go on waiting for it."""
    command = ["profiler-cli", "load", profile, "--symbol-server", "http://127.0.0.1:9", *_SESSION]
    done = subprocess.run(command, capture_output=True, text=True)
    is_starting, deadline = "did not become ready" in done.stderr, time.monotonic() + 90
    while done.returncode and is_starting and time.monotonic() < deadline:
        time.sleep(0.5)
        command = ["profiler-cli", "thread", "list", *_SESSION]
        done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"profiler-cli could not load it:\n{done.stdout}{done.stderr}")


def _session(profile, detail, function=None, *flags):
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    try:
        _load(profile)
        if detail == "answers":
            return [_ask(*question.split()) for question in flags]
        if function:
            return _filtered(function, flags)
        listing = _ask("thread", "list")
        assert not listing["hiddenByLimit"]
        threads = sorted(listing["threads"], key=lambda thread: thread["threadIndex"])
        return [_report(thread, detail) for thread in threads]
    finally:
        subprocess.run(["profiler-cli", "stop", "--all"], capture_output=True)


if __name__ == "__main__":
    json.dump(_session(*sys.argv[1:]), sys.stdout)
