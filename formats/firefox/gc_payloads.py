"""Garbage collection payloads, whose units differ between the Gecko and processed formats."""

from __future__ import annotations

from profedit.model.profile import Json


def _scaled(phases: Json, factor: float) -> Json:
    return {phase: None if time is None else time * factor for phase, time in phases.items()}


def to_processed(payload: Json) -> None:
    """Phase times go from milliseconds to microseconds, and percentages to fractions."""
    timings = payload.get("timings")
    if not isinstance(timings, dict):
        return
    if payload["type"] == "GCSlice":
        timings["phase_times"] = _scaled(timings.pop("times", None) or {}, 1000)
    elif timings.get("status") == "completed":
        timings["phase_times"] = _scaled(timings.pop("totals", None) or {}, 1000)
        for key in {"mmu_20ms", "mmu_50ms"} & timings.keys():
            if timings[key] is not None:
                timings[key] /= 100


def to_gecko(payload: Json) -> Json:
    timings = payload.get("timings")
    if not isinstance(timings, dict) or "phase_times" not in timings:
        return payload
    timings = dict(timings)
    key = "times" if payload["type"] == "GCSlice" else "totals"
    timings[key] = _scaled(timings.pop("phase_times"), 1 / 1000)
    for share in {"mmu_20ms", "mmu_50ms"} & timings.keys():
        if timings[share] is not None:
            timings[share] *= 100
    return {**payload, "timings": timings}


def add_status(payload: Json) -> None:
    """Before version 9 of either format, only finished collections were recorded."""
    timings, nursery = payload.get("timings"), payload.get("nursery")
    if payload["type"] == "GCMajor" and timings and "status" not in timings:
        timings["status"] = "completed"
        if "allocated" in timings:
            timings["allocated_bytes"] = timings["allocated"] * 2**20
    elif nursery and "status" not in nursery:
        nursery["status"] = "complete"
        nursery["bytes_used"] = nursery.pop("nursery_bytes", None)
        nursery["new_capacity"] = nursery.pop("new_nursery_bytes", None)
        nursery["phase_times"] = nursery.pop("timings", None)
    elif nursery and nursery["status"] == "no collection":
        nursery["status"] = "nursery empty"
