"""Check that ten times the profile costs at most twelve times the CPU time and memory.

python benchmarks/scaling.py [--gigabyte] [PATH ...]
"""

from __future__ import annotations

import argparse
import os
import pickle
import resource
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple, TypeVar

import call_graph_inputs
import native_inputs
import numpy as np
import runtime_inputs
import tracer_inputs

import profedit
from profedit import edits
from profedit.formats._reading import second_core
from profedit.model import NONE, Builder, Library, Profile, Samples, Thread
from profedit.model.tables import Stacks
from profedit.pipeline.ownership import take_over_process

GROWTH, MOST_GROWTH = 10, 12
THREADS, FUNCTIONS, STACKS, SAMPLES = 8, 2_000, 30_000, 30_000
"""Of the smaller profile."""
DEPTH = 20
GENERATED = {
    **runtime_inputs.WRITERS,
    **call_graph_inputs.WRITERS,
    **native_inputs.WRITERS,
    **tracer_inputs.WRITERS,
}
"""Of the formats that profedit cannot write, or not as their producers do."""
READ = ("processed", "gecko", "perf-script", "folded", "pprof", "perfetto", "otlp", *GENERATED)
WRITTEN = ("processed", "pprof", "folded")
PATHS = (*(f"read-{name}" for name in READ), "edit", *(f"write-{name}" for name in WRITTEN))
LABELS = '[[labels]]\nname = "Sevens"\nfuncPrefixes = ["function_7"]\n'
Result = TypeVar("Result")


class Cost(NamedTuple):
    seconds: float
    mebibytes: float


def generate(scale: float, sample_scale: float = 1) -> Profile:
    """Each thread samples a call tree of its own, DEPTH deep, over functions that all share."""
    random, builder = np.random.default_rng(1), Builder()
    library = builder.library(Library("libwork.so", "/lib/libwork.so"))
    rows = range(int(FUNCTIONS * scale))
    frames = np.array([builder.native_frame(f"function_{n}", library, 16 * n + 16) for n in rows])
    width, length = STACKS // THREADS // DEPTH, int(SAMPLES * sample_scale) // THREADS
    depth = np.arange(width * DEPTH) // width
    threads = []
    for tid in range(1, max(1, int(THREADS * scale)) + 1):
        caller = builder.stacks.count + (depth - 1) * width + random.integers(0, width, len(depth))
        # Equally many at every scale, or formats with tables per thread would grow too fast.
        own_frames = random.choice(frames, FUNCTIONS // 4)
        parent, frame = np.where(depth, caller, NONE), random.choice(own_frames, len(depth))
        rows = builder.stacks.extend(Stacks.of(len(depth), parent=parent, frame=frame))
        stack = random.integers(rows.start, rows.stop, length)
        samples = Samples.of(length, stack=stack, time=random.uniform(0.5, 1.5, length).cumsum())
        threads.append(Thread(f"worker-{tid}", samples, pid="1", tid=tid))
    return builder.finish(threads, name="Generated")


def write_input(file: Path, path: str, scale: float, sample_scale: float = 1) -> None:
    if write := GENERATED.get(path.removeprefix("read-")):
        write(file, scale)
        return
    profile = generate(scale, sample_scale)
    if path.startswith("read-"):
        profedit.save(profile, file, format=path.removeprefix("read-"), notes=profedit.Notes())
    else:
        file.write_bytes(pickle.dumps(profile))


def run(path: str, file: Path) -> float:
    """The CPU seconds of the path alone."""
    notes, (action, _, format) = profedit.Notes(), path.partition("-")
    output = file.with_name("output")
    step: Callable[[], object]
    if action == "read":
        step = partial(profedit.load, file, format=format, notes=notes)
    elif action == "convert":
        step = lambda: profedit.save(profedit.load(file), f"{output}.json.gz")  # noqa: E731
    elif action == "write":
        profile = pickle.loads(file.read_bytes())
        step = partial(profedit.save, profile, output, format=format, notes=notes)
    else:
        (labels := file.with_name("labels.toml")).write_text(LABELS)
        steps = edits.merge_function("re:^function_3"), edits.insert_label_frames(labels)
        step = partial(profedit.edit, pickle.loads(file.read_bytes()), *steps, notes=notes)
    before = cpu_seconds()
    step()
    return cpu_seconds() - before


def cpu_seconds() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def peak_mebibytes() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (2**20 if sys.platform == "darwin" else 2**10)


def measure(path: str, file: Path, tiny: Path) -> Cost:
    """A run on a tiny input pays for starting and importing, which would flatter the ratios."""
    take_over_process()  # as the command does; in a guest, Python's collector adds its own growth
    if path in PATHS:  # else only the larger input would fork, and hide memory in the child
        second_core.WORTH_A_PROCESS = sys.maxsize
    run(path, tiny)
    before = peak_mebibytes()
    return Cost(run(path, file), peak_mebibytes() - before)


def in_new_process(job: Callable[..., Result], *arguments: object) -> Result:
    """A process's peak memory never falls, so each job needs its own."""
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(job, *arguments).result()


def write_inputs(folder: Path, path: str) -> None:
    for name, scale in (("tiny", 0.01), ("small", 1), ("large", GROWTH)):
        write_input(folder / name, path, scale, min(1, scale))


def scales_well(path: str, folder: Path, runs: int) -> bool:
    """The sizes take turns, and the least cost of each counts."""
    in_new_process(write_inputs, folder, path)
    costs = [
        [
            in_new_process(measure, path, folder / name, folder / "tiny")
            for name in ("small", "large")
        ]
        for _ in range(runs)
    ]
    small, large = (Cost(*np.min(side, axis=0)) for side in zip(*costs, strict=True))
    ratios = np.divide(large, small)
    cells = [f"{cost.seconds:.2f} s, {cost.mebibytes:,.0f} MiB" for cost in (small, large)]
    print(f"| {path} | {' | '.join(cells)} | {ratios[0]:.1f} | {ratios[1]:.1f} |", flush=True)
    return bool(ratios.max() <= MOST_GROWTH)


def convert_a_gigabyte(folder: Path) -> None:
    in_new_process(write_input, folder / "tiny", "read-processed", 0.01)
    in_new_process(write_input, folder / "huge", "read-processed", 100, 20)
    if (size := (folder / "huge").stat().st_size) <= 10**9:
        sys.exit(f"the generated profile has only {size:,} bytes")
    seconds, mebibytes = in_new_process(measure, "convert", folder / "huge", folder / "tiny")
    print(f"\n{size / 1e9:.2f} GB to .json.gz: {seconds:.1f} s of CPU time, {mebibytes:,.0f} MiB")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("paths", nargs="*", metavar="PATH", help=", ".join(PATHS))
    parser.add_argument("--runs", type=int, default=3, help="the best of this many is shown")
    parser.add_argument("--gigabyte", action="store_true", help="also convert over 1 GB")
    arguments = parser.parse_args()
    for path in set(arguments.paths) - set(PATHS):
        parser.error(f"no path is called {path}")
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # its idle threads spin, which counts as CPU time
    print(f"| Path | Size 1 | Size {GROWTH} | Time ratio | Memory ratio |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        paths = arguments.paths or PATHS
        worse = [path for path in paths if not scales_well(path, Path(folder), arguments.runs)]
        if arguments.gigabyte:
            convert_a_gigabyte(Path(folder))
    if worse:
        sys.exit(f"more than {MOST_GROWTH} times the cost: {', '.join(worse)}")


if __name__ == "__main__":
    main()
