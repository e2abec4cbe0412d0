"""Runs on the stand-in device as /system/b2g/b2g and /system/b2g/plugin-container.

Arguments: the process's name, then any of
    deaf    it has no handler for signal 12
    slow    it pauses for a second in mid-dump
    stuck   it stops for good in mid-dump
    mute    it never dumps
    waits   it begins its dump only once another process has begun one
"""

import glob
import json
import os
import signal
import sys
import threading
import time

name, *habits = sys.argv[1:]
kind = 0 if name == "b2g" else 2
# Each process maps the library elsewhere, so only its own list gives the right names.
base = 0x40000000 + os.getpid() * 0x100000
started, dumps = threading.Event(), 0


def set_thread_name(text):
    with open("/proc/thread-self/comm", "w") as comm:
        comm.write(text[:15])


def sample_forever():
    set_thread_name("SamplerThread")
    started.set()
    threading.Event().wait()


def start():
    threading.Thread(target=sample_forever, daemon=True).start()
    started.wait()


def profile():
    with open("/system/b2g/library.json") as file:
        library = json.load(file)
    mapping = {"start": base, "end": base + 0x10000, "offset": 0, "breakpadId": library["id"]}
    stack = ["(root)", f"{name} dump {dumps}", hex(base + library["address"])]
    frames = [{"location": location} for location in stack]
    thread = {
        "name": "Content" if kind else "GeckoMain",
        "tid": os.getpid(),
        "samples": [{"frames": frames, "time": time} for time in range(50)],
        "markers": [],
    }
    meta = {"version": 2, "interval": 1, "startTime": 1.4e12, "processType": kind, "product": "B2G"}
    libs = json.dumps([{**mapping, "name": "/system/b2g/libxul.so"}])
    return json.dumps({"libs": libs, "meta": meta, "threads": [thread]})


def dump():
    while "waits" in habits and not glob.glob("/data/local/tmp/profile_?_*.txt"):
        time.sleep(0.02)
    text = profile()
    half = text.index("}", len(text) // 2) + 1  # so that it even ends like a whole one
    with open(f"/data/local/tmp/profile_{kind}_{os.getpid()}.txt", "w") as file:
        file.write(text[:half])
        file.flush()
        time.sleep(3600 if "stuck" in habits else 1 if "slow" in habits else 0)
        file.write(text[half:])


def on_signal(*_):
    global dumps
    if not started.is_set():
        with open("/data/local/tmp/profiler.options") as options:
            text = options.read()
        with open(f"/tmp/options-{os.getpid()}", "w") as seen:
            seen.write(text)
        start()
    elif "mute" not in habits:
        dumps += 1
        dump()


if "deaf" not in habits:
    signal.signal(12, on_signal)
    if os.environ.get("MOZ_PROFILER_STARTUP"):
        start()
set_thread_name(name)  # last, so that the name shows that it is ready
while True:
    time.sleep(0.05)
