"""An OpenTelemetry profile, in the message class of the official schema or of ours."""

import json

from google.protobuf.json_format import MessageToDict

STRINGS = [
    "",
    "main",
    "draw",
    "cpu",
    "nanoseconds",
    "samples",
    "count",
    "thread.name",
    "hot",
    "ids",
]
START = 17 * 10**17


def example(message):
    def profile(kind, first, second):
        samples = [
            {"stack_index": 1, "attribute_indices": [1, 2, 3], "link_index": 1, "values": first,
             "timestamps_unix_nano": [START + 10**6, START + 3 * 10**6]},
            {"stack_index": 2, "attribute_indices": [1], "values": second,
             "timestamps_unix_nano": [START + 2 * 10**6]},
        ]  # fmt: skip
        sample_type = {"type_strindex": kind, "unit_strindex": kind + 1}
        return {"sample_type": sample_type, "samples": samples, "time_unix_nano": START}

    values = {
        7: {"string_value": "ui"},
        8: {"bool_value": True},
        9: {"array_value": {"values": [{"int_value": 4}, {"int_value": 5}]}},
    }
    dictionary = {
        "string_table": STRINGS,
        "mapping_table": [{}],
        "function_table": [{}, {"name_strindex": 1}, {"name_strindex": 2}],
        "location_table": [{}, *({"lines": [{"function_index": n, "line": n}]} for n in (1, 2))],
        "stack_table": [{}, {"location_indices": [2, 1]}, {"location_indices": [1]}],
        "attribute_table": [{}, *({"key_strindex": k, "value": v} for k, v in values.items())],
        "link_table": [{}, {"trace_id": b"\xab" * 16, "span_id": b"\xcd" * 8}],
    }
    resource = {"attributes": [{"key": "service.name", "value": {"string_value": "shop"}}]}
    scope = {"profiles": [profile(3, [10, 30], [20]), profile(5, [], [])]}
    return message(
        resource_profiles=[{"resource": resource, "scope_profiles": [scope]}], dictionary=dictionary
    )


def as_json(data):
    """OTLP spells ids in hex, where protobuf's own JSON has base64."""
    document = MessageToDict(data)
    links = zip(document["dictionary"]["linkTable"], data.dictionary.link_table, strict=True)
    for spelled, link in links:
        spelled.update(traceId=link.trace_id.hex(), spanId=link.span_id.hex())
    return json.dumps(document).encode()
