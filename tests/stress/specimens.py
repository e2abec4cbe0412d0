"""A small, valid file of every readable format, with as many kinds of record as will fit."""

import json
import struct
from functools import cache

import zstandard
from stress.native_specimens import native_specimens
from stress.perfetto_specimen import perfetto_trace
from stress.python_and_callgrind import python_and_callgrind
from stress.runtime_specimens import runtime_specimens
from stress.tracer_specimens import tracer_specimens

import profedit
from profedit.formats._shared.options import WriteOptions
from profedit.formats.otlp.schema import ProfilesData
from profedit.pipeline.encoding import Encoding
from support import otlp_files, perf_files
from support.text import load_text

KERNEL, USER = 2**64 - 128, 2**64 - 512
PERF_TEXT = """\
app 7/7 [000] 5.000100: 250000 cpu-clock:
\tffffffff81000010 read+0x10 ([kernel.kallsyms])
\t1130 draw+0x10 (inlined)
\t1050 main+0x20 (/bin/app)

app 7/8 [001] 5.000350: 250000 cpu-clock:
\t1130 [unknown] (/tmp/perf-7.map)

"""
JPROF_MAP = struct.pack("<2Q", 10, 0x7000_0000) + b"libdraw.so"


def table(keys, *rows):
    return {"schema": {key: at for at, key in enumerate(keys.split())}, "data": list(rows)}


def gecko(**more):
    field = {"key": "name", "label": "Name", "format": "unique-string", "searchable": True}
    meta = {
        "version": 31, "interval": 1, "startTime": 5000, "product": "Firefox", "abi": "x86_64",
        "categories": [{"name": "Other", "color": "grey", "subcategories": ["Other"]}],
        "markerSchema": [{"name": "Text", "display": ["marker-chart"], "data": [field]}],
        "extensions": table("id name baseURL", ["a@b", "Ext", "moz-extension://1/"]),
        "sampleUnits": {"time": "ms", "eventDelay": "ms", "threadCPUDelta": "ns"},
    }  # fmt: skip
    cause = {"tid": 7, "samples": table("stack time", [1, 1.0])}
    thread = {
        "name": "GeckoMain", "processType": "default", "processName": "Parent", "pid": 7, "tid": 7,
        "registerTime": 0, "unregisterTime": None,
        "stringTable": ["0x1050", "draw (https://a.example/a.js:3:4)", "Paint"],
        "frameTable": table("location innerWindowID line category", [0, 0, None, 0], [1, 9, 3, 0]),
        "stackTable": table("prefix frame", [None, 0], [0, 1]),
        "samples": table("stack time eventDelay threadCPUDelta", [1, 1, 0, 5], [0, 2, 1, 5]),
        "markers": table(
            "name startTime endTime phase category data",
            [2, 1, 2, 1, 0, {"type": "Text", "name": 2, "stack": cause}],
            [2, 1, None, 0, 0, {"type": "Native allocation", "size": 8, "stack": cause}],
        ),
    }  # fmt: skip
    library = {"start": 4096, "end": 8192, "offset": 0, "name": "app", "path": "/bin/app"}
    return {
        "meta": meta,
        "libs": [library | {"debugName": "app", "debugPath": "/bin/app", "breakpadId": "A" * 33}],
        "pages": [{"tabID": 1, "innerWindowID": 9, "url": "https://a.example/"}],
        "counters": [
            {"name": "malloc", "category": "Memory", "samples": table("time count", [1, 8])}
        ],
        "pausedRanges": [{"startTime": 3, "endTime": 4, "reason": "profiler-paused"}],
        "threads": [thread],
        **more,
    }


def gecko_version_2():
    frames = [{"location": "(root)"}, {"location": "0x1050"}, {"location": "draw", "line": 3}]
    marker = {"name": "Paint", "time": 1, "data": {"type": "tracing", "interval": "start"}}
    thread = {"name": "GeckoMain", "tid": 7, "markers": [marker]}
    return {
        "libs": json.dumps([{"start": 4096, "end": 8192, "offset": 0, "name": "/system/b2g/b2g"}]),
        "meta": {"version": 2, "interval": 1, "startTime": 5000, "processType": 0},
        "threads": [thread | {"samples": [{"frames": frames, "time": 1, "responsiveness": 0}]}],
    }


def perf_record(kind, body):
    return struct.pack("<IHH", kind, 2, 8 + len(body)) + body


def perf_records():
    def sample(time, *chain):
        return perf_record(
            9, struct.pack(f"<Q2I{3 + len(chain)}Q", 0x1130, 7, 7, time, 250, len(chain), *chain)
        )

    trailer = struct.pack("<2IQ", 7, 7, 1)
    mapping = struct.pack("<2I3Q16s", 7, 7, 0x1000, 0x1000, 0, b"/bin/app")
    return b"".join(
        [
            perf_record(3, struct.pack("<2I8s", 7, 7, b"app") + trailer),
            perf_record(1, mapping + trailer),
            sample(1000, USER, 0x1130, 0x1050),
            perf_record(7, struct.pack("<4IQ", 8, 7, 8, 7, 1) + trailer),
            sample(2000, KERNEL, 2**64 - 2**31, USER, 0x1050),
        ]
    )


def perf_data(records, sections=()):
    """`sections` are pairs of a feature's number and its content."""
    attribute = struct.pack("<2I5Q48x2Q", 1, 96, 0, 250, 0x127, 0, 1 << 18, 0, 0)
    start, bits = 104 + len(attribute), sum(1 << number for number, _ in sections)
    header = struct.pack("<8s6Q16x", b"PERFILE2", 104, 112, 104, 112, start, len(records))
    at, index = start + len(records) + 16 * len(sections), b""
    for _, content in sections:
        index, at = index + struct.pack("<2Q", at, len(content)), at + len(content)
    parts = [header, bits.to_bytes(32, "little"), attribute, records, index]
    return b"".join(parts + [content for _, content in sections])


def raw_stack_data():
    """Generated code, which is unwound by its frame pointers with no binary."""
    fields = perf_files.REGISTERS | perf_files.STACK
    stack = perf_files.words(0, 0x9018, 0x1050, 0, 0x1020, 0)
    samples = [perf_files.x86_sample(n, 0x1130, 0x9000, 0x9008, stack) for n in (1, 2)]
    records = [perf_files.mapping("//anon", 0x1000, 0x1000), *samples]
    return perf_files.perf_file(perf_files.attribute(fields, perf_files.X86_REGISTERS, 48), records)


def simpleperf_data():
    file = b"/bin/app\0" + struct.pack("<IQIQI5sQ", 2, 0x1000, 1, 0x1000, 0x200, b"main", 0)
    meta = b"event_type_info\0cpu-clock,1,0\0"
    return perf_data(perf_records(), [(128, struct.pack("<I", len(file)) + file), (129, meta)])


def probe_log():
    def record(kind, *words, text=b""):
        content = struct.pack(f"<{len(words)}Q", *words) + text
        tag = struct.pack("<2I", kind, len(content) // 8 + 2)
        return tag + content + tag

    place, path = 1 << 40 | 0x1050, b"/bin/app"
    records = b"".join(
        [
            record(1, 1, 7, 1000, 10**18, 10**6, 128, text=path),
            record(2, 1, 1, 7, text=b"main".ljust(16, b"\0")),
            record(3, 1, 20, 1, 2, 3, 0, text=path),
            record(4, 1, 2000, 10**6, 0, place + 16, place),
            record(4, 1, 3000, 10**6, 2, place),
            record(5, 1, *(place, 0, 1, 900, 0, 1, 0), *(place + 16, 1, 3, 500, 0, 2, 0)),
            record(6, 1, 2, 1500, 1900),
            record(7, 1, 4000, 1),
            record(8, 1, 0),
        ]
    )
    return struct.pack("<8s7Q", b"PEPROBE\0", 1, len(records), 0, 0, 0, 0, 0) + records


def art(streaming):
    calls = [(0, 0, 1000), (4, 500, 2000), (5, 1500, 5000), (1, 2750, 11000)]
    records = b"".join(struct.pack("<HIII", 7, *call) for call in calls)
    key = b"*version\n3\nclock=dual\npid=7\n*threads\n7\tmain\n*methods\n"
    methods = [b"0\ta.App\tmain\t()V\tApp.java\n", b"0x4\ta.View\tdraw\t()V\n"]
    header = struct.pack("<4sHHQH14x", b"SLOW", 3 | 0xF0 * streaming, 32, 99, 14)
    if not streaming:
        return b"".join([key, *methods, b"*end\n", header, records])
    items = [struct.pack("<HBH", 0, 1, len(line)) + line for line in methods]
    return b"".join(
        [header, *items, records, struct.pack("<HBI", 0, 3, len(key) + 5), key, b"*end\n"]
    )


def jprof_log():
    chain = struct.pack("<2Q", 0x7000_1130, 0x40_1050)
    return b"".join(struct.pack("<2QIi", 50 * row, 2, row == 0, 7) + chain for row in range(3))


def speedscope_events():
    events = [{"type": kind, "frame": 0, "at": at} for at, kind in enumerate("OOCC")]
    profile = {"type": "evented", "name": "main", "unit": "milliseconds", "events": events}
    return {
        "$schema": "https://www.speedscope.app/file-format-schema.json",
        "shared": {"frames": [{"name": "main", "file": "a.c", "line": 1, "col": 2}]},
        "profiles": [profile | {"startValue": 0, "endValue": 3}],
        "profeditEvents": ["cycles", "faults"],
    }


def chrome_slices():
    events = [{"ph": phase, "ts": time, "dur": 1, "id": 1} for time, phase in enumerate("BXibeECP")]
    common = {"name": "draw", "cat": "app", "pid": 7, "tid": 7, "args": {"size": 1}, "sf": 1}
    return {"traceEvents": [common | e for e in events], "stackFrames": {"1": {"name": "main"}}}


def cpuprofile_head_tree():
    leaf = {"id": 2, "functionName": "draw", "url": "a.js", "lineNumber": 3, "hitCount": 2}
    head = {"id": 1, "functionName": "(root)", "children": [leaf]}
    return {"head": head, "startTime": 0, "endTime": 1, "samples": [2, 2], "timestamps": [5, 9]}


def chrome_array():
    def event(phase, name, time=1, **args):
        return {"ph": phase, "name": name, "pid": 7, "tid": 7, "ts": time, "id": 1, "args": args}

    node = {"id": 1, "callFrame": {"functionName": "draw", "url": "a.js"}}
    chunk = {"cpuProfile": {"nodes": [node], "samples": [1]}, "timeDeltas": [5], "lines": [3]}
    return [
        event("M", "thread_name") | {"args": {"name": "main"}},
        event("M", "process_sort_index", sort_index=1),
        event("P", "Profile", 0, data={"startTime": 1}),
        event("P", "ProfileChunk", data=chunk),
        event("I", "CpuProfile", data={"cpuProfile": cpuprofile_head_tree()}),
        event("I", "ScriptCatchup", data={"url": "a.js", "sourceMapUrl": "a.js.map"}),
        event("O", "Screenshot", snapshot="/9j/wAARCAABAAE="),
    ]


def dhat():
    top = {
        "dhatFileVersion": 2,
        "mode": "heap",
        "bklt": True,
        "bkacc": False,
        "pid": 7,
        "tu": "instrs",
        "te": 9,
    }
    point = {"tb": 30, "tbk": 2, "tl": 1, "mb": 30, "mbk": 2, "gb": 30, "gbk": 2, "eb": 0, "ebk": 0}
    frames = ["[root]", "0x1130: draw (a.c:1)", "0x1050: main (in /bin/app)"]
    return top | {"cmd": "app", "ftbl": frames, "pps": [point | {"fs": [1, 2]}]}


def written(profile, format):
    notes = profedit.Notes()
    return b"".join(Encoding.choose("", format, WriteOptions(), notes).chunks(profile, notes))


@cache
def specimens():
    """By name. What precedes a colon is the format."""
    sym = {
        "format": "profileJSONWithSymbolicationTable,1",
        "symbolicationTable": {"0x1050": "main"},
    }
    documents = {
        "gecko:nested": gecko(processes=[gecko(threads=[])]),
        "gecko:version-2": gecko_version_2(),
        "gecko:sym": sym | {"profileJSON": gecko_version_2()},
        "speedscope:events": speedscope_events(),
        "chrome:slices": chrome_slices(),
        "chrome:array": chrome_array(),
        "chrome:spans": chrome_slices() | {"traceEvents": chrome_slices()["traceEvents"][:-1]},
        "chrome:samples": chrome_slices() | {"samples": [{"ts": 1, "sf": 1, "weight": 2}]},
        "cpuprofile:head": cpuprofile_head_tree(),
        "dhat": dhat(),
    }
    found = {name: json.dumps(document).encode() for name, document in documents.items()}
    rich = load_text(json.dumps(gecko()))[0]
    for name in ("processed", "jslb", "simpleperf", "speedscope", "chrome", "cpuprofile", "pprof"):
        found[name] = written(rich, name)
    build_id = struct.pack("<IHHi24s16s", 0, 2, 52, -1, b"\xaa" * 20, b"/bin/app")
    return found | {
        **runtime_specimens(),
        **tracer_specimens(),
        **native_specimens(),
        **python_and_callgrind(),
        "perf-data": perf_data(perf_records(), [(2, build_id)]),
        "perf-data:zstd": perf_data(perf_record(81, zstandard.compress(perf_records()))),
        "perf-data:simpleperf": simpleperf_data(),
        "perf-data:raw-stacks": raw_stack_data(),
        "perfetto": perfetto_trace(),
        "perfetto:ours": written(rich, "perfetto"),
        "otlp": otlp_files.example(ProfilesData).SerializeToString(),
        "otlp:json": otlp_files.as_json(otlp_files.example(ProfilesData)),
        "probe": probe_log(),
        "art": art(streaming=False),
        "art:streaming": art(streaming=True),
        "jprof": jprof_log(),
        "perf-script": PERF_TEXT.encode(),
        "perf-script:ours": written(load_text(PERF_TEXT)[0], "perf-script"),
        "folded": b"# note\nmain;draw_[i];read_[k] 3\nmain 1.5\n",
    }
