"""Units and names in the payloads of garbage collections."""

from copy import deepcopy

import pytest

from profedit.formats.firefox import gc_payloads


def converted(change, kind, **members):
    change(payload := {"type": kind, **deepcopy(members)})
    assert payload.pop("type") == kind
    return payload


@pytest.mark.parametrize(
    ("kind", "gecko", "processed"),
    [
        (
            "GCSlice",
            {"times": {"mark": 2}, "pause": 3},
            {"pause": 3, "phase_times": {"mark": 2000}},
        ),
        (
            "GCMajor",
            {"status": "completed", "totals": {"sweep": 0.5}, "mmu_20ms": 25, "mmu_50ms": 50},
            {
                "status": "completed",
                "mmu_20ms": 0.25,
                "mmu_50ms": 0.5,
                "phase_times": {"sweep": 500},
            },
        ),
        ("GCMajor", *[{"status": "aborted", "totals": {"mark": 1}, "mmu_20ms": 25}] * 2),
        ("GCMajor", None, None),
    ],
)
def test_units_there_and_back(kind, gecko, processed):
    assert converted(gc_payloads.to_processed, kind, timings=gecko) == {"timings": processed}
    payload = {"type": kind, "timings": deepcopy(processed)}
    assert gc_payloads.to_gecko(payload) == {"type": kind, "timings": gecko}
    assert payload["timings"] == processed


def test_a_slice_without_times_has_no_phases():
    assert converted(gc_payloads.to_processed, "GCSlice", timings={}) == {
        "timings": {"phase_times": {}}
    }


@pytest.mark.parametrize(
    ("kind", "key", "old", "new"),
    [
        (
            "GCMajor",
            "timings",
            {"allocated": 2},
            {"allocated": 2, "status": "completed", "allocated_bytes": 2**21},
        ),
        ("GCMajor", "timings", {"slices": 1}, {"slices": 1, "status": "completed"}),
        ("GCMajor", "timings", {"status": "aborted"}, {"status": "aborted"}),
        ("GCMajor", "timings", {}, {}),
        (
            "GCMinor",
            "nursery",
            {"nursery_bytes": 8, "timings": {"Total": 3}},
            {
                "status": "complete",
                "bytes_used": 8,
                "new_capacity": None,
                "phase_times": {"Total": 3},
            },
        ),
        ("GCMinor", "nursery", {"status": "no collection"}, {"status": "nursery empty"}),
        ("GCMinor", "nursery", {"status": "complete"}, {"status": "complete"}),
        ("GCMinor", "nursery", None, None),
    ],
)
def test_early_payloads_get_a_status(kind, key, old, new):
    assert converted(gc_payloads.add_status, kind, **{key: old}) == {key: new}


@pytest.mark.parametrize("phases", ["text", [1], {"mark": None}])
def test_values_of_another_shape_pass_through(phases):
    timings = {"status": "completed", "totals": phases, "mmu_20ms": "text"}
    processed = converted(gc_payloads.to_processed, "GCMajor", timings=timings)
    assert processed["timings"]["phase_times"] == phases
    assert gc_payloads.to_gecko({"type": "GCMajor", **processed})["timings"] == timings
