"""Plays a Gecko parent process: its threads, its signals and its two writes.

The variable FAULT names what goes wrong. Each process has one sample, in a function named after it.
Signal 14 asks for what Fenix's provider gives, in the file that PROVIDED names.
"""

import gzip
import json
import os
import signal
import sys
import threading
import time

FAULT = os.environ.get("FAULT", "")
START, SAVE, PROVIDE, CLOSE = signal.SIGUSR1, signal.SIGUSR2, signal.SIGALRM, signal.SIGHUP


def thread(name):
    def run():
        with open(f"/proc/self/task/{threading.get_native_id()}/comm", "w") as comm:
            comm.write(name)
        end.wait()

    end = threading.Event()
    threading.Thread(target=run, daemon=True).start()
    return end


def table(columns, *rows):
    return {"schema": {name: n for n, name in enumerate(columns.split())}, "data": rows}


def process(name, pid, *children):
    features = os.environ.get("MOZ_PROFILER_STARTUP_FEATURES", "js").split(",")
    configuration = {"features": [feature for feature in features if feature in ("js", "cpu")]}
    main = {
        "name": "GeckoMain",
        "processType": "default" if name == "parent" else "tab",
        "pid": pid,
        "tid": pid,
        "registerTime": 0,
        "unregisterTime": None,
        "samples": table("stack time", [0, 1]),
        "markers": table("name startTime endTime phase category data"),
        "stackTable": table("prefix frame", [None, 0]),
        "frameTable": table("location", [0]),
        "stringTable": [name],
    }
    meta = {"version": 34, "startTime": 1, "interval": 1, "configuration": configuration}
    meta["categories"] = [{"name": "Other", "color": "grey", "subcategories": ["Other"]}]
    return {"libs": [], "meta": meta, "threads": [main], "processes": children}


def gathered(*children):
    events = [[0, "Waiting for pending profile, pid:", 2]]
    if FAULT != "silent child":
        events.append([1, "Got profile from pid, with size:", 2, 99])
        children += (process("live", 2),)
    log = {"profileGatheringLog": {"1": {"events": events}}}
    return json.dumps(process("parent", 1, *children) | log)


def save():
    folder = os.environ.get("MOZ_UPLOAD_DIR") or os.path.expanduser("~/Downloads")
    path = f"{os.environ.get('ELSEWHERE', folder)}/profile_0_{os.getpid()}.json"
    with open(path, "w") as file:
        json.dump(process("parent", 1, process("exited", 3)), file)
    # Valid JSON of a steady size, until it has been seen.
    deadline = time.monotonic() + (0 if "ELSEWHERE" in os.environ else 20)
    while os.path.exists(path) and time.monotonic() < deadline:
        time.sleep(0.02)
    time.sleep(0.1)
    if FAULT == "stuck":
        signal.sigwait([PROVIDE])
    if FAULT == "gives up":
        return
    with open(path, "w") as file:
        file.write((text := gathered())[:100])
        file.flush()
        if FAULT == "dies saving":
            os._exit(9)
        time.sleep(0.1)
        file.write(text[100:])


def provide():
    if FAULT == "stuck":
        signal.pause()
    data = gzip.compress(gathered(process("exited", 3)).encode())
    with open(draft := os.environ["PROVIDED"] + ".draft", "wb") as file:
        file.write({"cut off": data[:-20], "empty": b""}.get(FAULT, data))
    os.rename(draft, os.environ["PROVIDED"])


def close(*children):
    with open(os.environ["MOZ_PROFILER_SHUTDOWN"], "w") as file:
        json.dump(process("parent", 1, *children), file)
    sys.exit()


def main():
    if report := os.environ.get("REPORT"):
        with open(report, "w") as file:
            json.dump({"pid": os.getpid(), "arguments": sys.argv[1:], **os.environ}, file)
    if FAULT == "hands over":
        close()
    if FAULT == "bad flag":
        sys.exit(3)
    handled = [] if FAULT == "no handler" else [START, SAVE, PROVIDE, CLOSE]
    for number in handled:
        signal.signal(number, lambda *_: None)
    signal.pthread_sigmask(signal.SIG_BLOCK, handled)
    sampler = os.environ.get("MOZ_PROFILER_STARTUP") and thread("SamplerThread")
    # NSPR shortens "AsyncSignalControlThread" itself, except on Android.
    thread("AsyncSignalCont" if "ANDROID_ROOT" in os.environ else "AsyncSi~lThread")
    if FAULT == "starts slowly" and signal.sigtimedwait([SAVE], 0.7):
        sampler.set()  # it has no folder yet
    thread("ProcessHangMon")
    print("ready", flush=True)
    if FAULT == "crashes":
        time.sleep(0.3)
        os.kill(os.getpid(), signal.SIGKILL)
    while True:
        number = signal.sigwait(handled)
        if number == START:
            sampler = thread("SamplerThread")
        elif number == CLOSE:
            close(process("exited", 3))
        elif sampler:
            (save if number == SAVE else provide)()
            sampler = sampler.set()


main()
