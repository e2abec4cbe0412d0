"""Specimens from the profilers of Java, V8's heap, Safari and Ruby."""

import json

from support import jfr_files


def heapprofile():
    call = {"functionName": "draw", "url": "a.js", "lineNumber": 2, "columnNumber": 0}
    leaf = {"callFrame": call, "selfSize": 64, "id": 2, "children": []}
    head = {"callFrame": {"functionName": "(root)"}, "selfSize": 0, "id": 1, "children": [leaf]}
    return {"head": head, "samples": [{"size": 32, "nodeId": 2, "ordinal": n} for n in (1, 2)]}


def safari():
    draw = {"name": "draw", "url": "https://a.example/a.js", "line": 3, "column": 1}
    frames = [
        {"name": "sort", "url": "", "line": 2**32 - 1, "column": 2**32 - 1},
        draw | {"expressionLocation": {"line": 5, "column": 2}},
    ]
    click = {"type": "timeline-record-type-script", "eventType": "event-dispatched"}
    recording = {
        "displayName": "Timeline",
        "startTime": 4,
        "instrumentTypes": [],
        "records": [
            click | {"startTime": 4.25, "endTime": 4.5, "details": "click"},
            {"type": "timeline-record-type-cpu", "timestamp": 4, "usage": 1},
        ],
        "markers": [{"type": "load-event", "time": 5}],
        "sampleStackTraces": [{"timestamp": 4.5, "stackFrames": frames}],
        "sampleDurations": [0.002],
    }
    return {"version": 1, "recording": recording}


def stackprof(raw=True):
    main = {"name": "<main>", "file": "a.rb", "total_samples": 3, "samples": 1, "edges": {"2": 2}}
    draw = {"name": "draw", "file": "a.rb", "line": 3, "total_samples": 2, "samples": 2}
    draw["lines"] = {"4": [2, 2]}
    dump = {"mode": "wall", "interval": 1000, "samples": 3, "frames": {"1": main, "2": draw}}
    stacks = {
        "raw": [2, 1, 2, 2, 1, 1, 1],
        "raw_lines": [2, 9, 4, 2, 1, 8, 1],
        "raw_timestamp_deltas": [900, 1100, 1500],
    }
    return dump | stacks if raw else dump


def marshalled(value):
    """Keys become symbols. Numbers must not be negative."""

    def number(value):
        return bytes([value and value + 5]) if value < 123 else b"\2" + value.to_bytes(2, "little")

    if isinstance(value, dict):
        pairs = (b":" + number(len(k)) + k.encode() + marshalled(v) for k, v in value.items())
        return b"{" + number(len(value)) + b"".join(pairs)
    if isinstance(value, list):
        return b"[" + number(len(value)) + b"".join(map(marshalled, value))
    if isinstance(value, str):
        return b'I"' + number(len(value)) + value.encode() + b"\6:\6ET"
    return b"i" + number(value)


def runtime_specimens():
    documents = {"heapprofile": heapprofile(), "safari": safari(), "stackprof": stackprof()}
    documents["stackprof:graph"] = stackprof(raw=False)
    return {name: json.dumps(document).encode() for name, document in documents.items()} | {
        "stackprof:marshal": b"\4\x08" + marshalled(stackprof()),
        "jfr": jfr_files.chunk(),
    }
