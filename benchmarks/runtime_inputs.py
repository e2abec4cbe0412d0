"""Inputs of any size from the profilers of Java, V8's heap, Safari and Ruby."""

from __future__ import annotations

import json
import math
import subprocess
from collections.abc import Callable
from pathlib import Path

from random_stacks import random_stacks

_JFR_MILLISECONDS = 2000


def _jfr_chunk(folder: Path, milliseconds: int) -> bytes:
    """A real one. Java compiles the program as it starts, which varies the stacks."""
    if not (chunk := folder / f"{milliseconds}.jfr").exists():
        dense = "jdk.ExecutionSample#period=1ms,jdk.ObjectAllocationInNewTLAB#enabled=true"
        option = f"-XX:StartFlightRecording=filename={chunk},settings=profile,{dense}"
        program = Path(__file__).parents[1] / "fixtures/producers/Work.java"
        command = [
            "java",
            option,
            f"-Dmillis={milliseconds}",
            "-Dfile.encoding=UTF-8",
            str(program),
        ]
        subprocess.run(command, check=True, capture_output=True)
    return chunk.read_bytes()


def jfr(file: Path, size: float) -> None:
    """One chunk, repeated up to about so many bytes."""
    content = _jfr_chunk(file.parent, _JFR_MILLISECONDS)
    with file.open("wb") as out:
        out.writelines([content] * max(1, round(size / len(content))))


def _jfr(file: Path, scale: float) -> None:
    content = _jfr_chunk(file.parent, int(_JFR_MILLISECONDS * min(1, scale)))
    file.write_bytes(content * math.ceil(scale))


def _stacks(scale: float) -> list[list[int]]:
    return list(random_stacks(int(1500 * scale), int(2000 * scale), 10))


def _heapprofile(scale: float) -> object:
    def node(name: str, children: list[object]) -> object:
        return {"callFrame": {"functionName": name}, "selfSize": 64, "children": children}

    branches: list[object] = []
    for stack in _stacks(scale):
        below: list[object] = []
        for function in stack:
            below = [node(f"f{function}", below)]
        branches += below
    return {"head": node("(root)", branches)}


def _safari(scale: float) -> object:
    traces = [
        {"timestamp": at / 1e3, "stackFrames": [{"name": f"f{n}", "url": "a.js"} for n in stack]}
        for at, stack in enumerate(_stacks(scale))
    ]
    samples = {"sampleStackTraces": traces, "sampleDurations": [0.001] * len(traces)}
    return {"version": 1, "recording": {"instrumentTypes": [], "records": [], **samples}}


def _stackprof(scale: float) -> object:
    stacks = _stacks(scale)
    return {
        "mode": "wall",
        "samples": len(stacks),
        "frames": {n: {"name": f"f{n}", "file": "a.rb"} for stack in stacks for n in stack},
        "raw": [number for stack in stacks for number in (len(stack), *stack, 1)],
        "raw_timestamp_deltas": [1000] * len(stacks),
    }


def _as_json(make: Callable[[float], object]) -> Callable[[Path, float], object]:
    return lambda file, scale: file.write_text(json.dumps(make(scale)))


WRITERS: dict[str, Callable[[Path, float], object]] = {
    "jfr": _jfr,
    "heapprofile": _as_json(_heapprofile),
    "safari": _as_json(_safari),
    "stackprof": _as_json(_stackprof),
}
"""By format, what writes a file at a scale."""
