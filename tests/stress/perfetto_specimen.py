"""A trace with every kind of packet that profedit reads."""

import zlib

from profedit.formats.perfetto.schema import Trace


def _trace(*packets):
    return Trace(packet=[{"sequence": 1, "timestamp": 1} | p for p in packets]).SerializeToString()


def perfetto_trace():
    texts = [{"iid": 1, "text": b"main"}]
    interned = {
        "functions": texts, "paths": texts, "names": texts,
        "mappings": [{"iid": 1, "path": [1], "end": 99}],
        "frames": [{"iid": 1, "function": 1, "mapping": 1, "address": 16}],
        "callstacks": [{"iid": 1, "frames": [1, 1]}],
    }  # fmt: skip
    clocks = [{"id": 3, "timestamp": 5}, {"id": 64, "is_incremental": True, "unit": 1000}]
    sample = {"pid": 7, "tid": 7, "callstack": 1, "count": 9, "cpu": 0}
    arguments = [{"name": "a", "members": [{"name": "b", "json": "[1]"}]}]
    return _trace(
        {"flags": 1, "interned": interned, "clock_snapshot": {"clocks": clocks},
         "defaults": {"clock": 64, "events": {"track": 1}, "perf": {"timebase": {"counter": 1}}}},
        {"track": {"uuid": 1, "thread": {"pid": 7, "tid": 7, "name": "ui"}}},
        {"track": {"uuid": 2, "parent": 1, "counter": {}}},
        {"perf_sample": sample},
        {"stack_sample": {"callstack": 1, "measure": {"name": "space", "unit": 4}, "weight": 8}},
        {"heap": {"dumps": [{"pid": 7, "samples": [{"callstack": 1, "allocated": 8}]}]}},
        {"streamed": {"callstacks": [1], "deltas": [5]}},
        {"track_event": {"type": 1, "name_iid": 1, "arguments": arguments}},
        {"track_event": {"type": 2}},
        {"track_event": {"type": 4, "track": 2, "value": 3}},
        {"symbols": {"path": "main", "addresses": [{"address": 16, "lines": [{"function": "f"}]}]}},
        {"deflated": zlib.compress(_trace({"perf_sample": sample}))},
    )  # fmt: skip
