"""Traces made with Perfetto's official schema, shaped as its producers write them."""

from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace


def trace(*packets):
    return Trace(
        packet=[{"trusted_packet_sequence_id": 1} | p for p in packets]
    ).SerializeToString()


def texts(*strings):
    return [{"iid": iid, "str": string} for iid, string in enumerate(strings, 1)]


def code(first=b"main", second=b"draw"):
    """Callstack 1 is the first function, 2 the second below it, and 3 an address below it."""
    frames = [{"iid": n, "mapping_id": 1, "rel_pc": 16 * n} for n in (1, 2, 3)]
    frames[0]["function_name_id"], frames[1]["function_name_id"] = 1, 2
    data = {
        "function_names": texts(first, second),
        "mapping_paths": texts(b"bin", b"app"),
        "build_ids": texts(b"\xaa" * 20),
        "mappings": [{"iid": 1, "build_id": 1, "start": 1, "end": 99, "path_string_ids": [1, 2]}],
        "frames": frames,
        "callstacks": [{"iid": n, "frame_ids": sorted({1, n})} for n in (1, 2, 3)],
    }
    timebase = {"counter": "SW_CPU_CLOCK", "period": 100}
    defaults = {"perf_sample_defaults": {"timebase": timebase}}
    return {"sequence_flags": 1, "interned_data": data, "trace_packet_defaults": defaults}


def perf(time, stack, **more):
    sample = {"pid": 7, "tid": 8, "callstack_iid": stack} | more
    return {"timestamp": time * 10**6, "sequence_flags": 2, "perf_sample": sample}


def heap(time, allocated, freed):
    sample = {"callstack_id": 2, "self_allocated": allocated, "self_freed": freed, "alloc_count": 2}
    return {
        "profile_packet": {"process_dumps": [{"pid": 7, "timestamp": time, "samples": [sample]}]}
    }


def event(time, kind, name=None, track=1, **more):
    content = {"type": f"TYPE_{kind}", "name": name, "track_uuid": track} | more
    return {"timestamp": time * 10**6, "track_event": content}


THREAD = {"track_descriptor": {"uuid": 1, "thread": {"pid": 7, "tid": 8, "thread_name": "ui"}}}
COUNTER = {"track_descriptor": {"uuid": 2, "parent_uuid": 1, "name": "queue", "counter": {}}}
STREAMED = (
    {"thread_descriptor": {"pid": 7, "tid": 9, "reference_timestamp_us": 5000}},
    {"streaming_profile_packet": {"callstack_iid": [1, 2], "timestamp_delta_us": [1000, 2000]}},
)
LINES = [{"function_name": "inner", "line_number": 3}, {"function_name": "outer"}]
SYMBOLS = {
    "module_symbols": {
        "path": "/bin/app",
        "build_id": "B" * 33,
        "address_symbols": [{"address": 48, "lines": LINES}],
    }
}
