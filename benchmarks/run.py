"""Time profedit and its peers in one run, and print the ratios.

python benchmarks/run.py --peer profiler-edit='node profiler-edit.js' [WORKLOAD ...]
"""

from __future__ import annotations

import argparse
import compileall
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from workloads import WORKLOADS, Bench, Comparison


class Cost(NamedTuple):
    seconds: float
    mebibytes: float


def shared_mebibytes(pid: int) -> float:
    """Of a process and its descendants now. A page that several of them map counts once."""
    try:
        usage = Path(f"/proc/{pid}/smaps_rollup").read_text()
        children = [file.read_text() for file in Path(f"/proc/{pid}/task").glob("*/children")]
    except (FileNotFoundError, ProcessLookupError, PermissionError):  # it has ended
        return 0
    own = sum(int(line.split()[1]) for line in usage.splitlines() if line.startswith("Pss:"))
    return own / 2**10 + sum(shared_mebibytes(int(child)) for child in " ".join(children).split())


def measure(command: list[str], comparison: Comparison, folder: Path, watch: bool = False) -> Cost:
    """Memory is the largest process's peak or, if watched, that of all. Watching takes time."""
    if not comparison.keeps_cache:
        shutil.rmtree(folder / "cache", ignore_errors=True)
    environment = os.environ | {"XDG_CACHE_HOME": str(folder / "cache"), "DEBUGINFOD_URLS": ""}
    with tempfile.TemporaryFile() as log, (folder / comparison.stdin).open("rb") as stdin:
        began = time.perf_counter()
        child = subprocess.Popen(
            command, cwd=folder, env=environment, stdin=stdin, stdout=log, stderr=log
        )
        together = 0.0
        while not (ended := os.wait4(child.pid, os.WNOHANG if watch else 0))[0]:
            together = max(together, shared_mebibytes(child.pid))
            time.sleep(0.002)
        _, status, usage = ended
        seconds = time.perf_counter() - began
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode:
            log.seek(0)
            sys.exit(f"{shlex.join(command)} failed:\n{log.read().decode(errors='replace')}")
    return Cost(
        seconds, max(together, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))
    )


def compare(name: str, comparison: Comparison, folder: Path, runs: int) -> None:
    """The two take turns, so that a slow spell of the machine hits both."""
    commands = (comparison.ours, comparison.theirs)
    if comparison.keeps_cache:
        measure(comparison.ours, comparison, folder)
    costs = [
        [measure(command, comparison, folder) for command in commands]
        for _ in range(runs * comparison.repeat)
    ]
    ours, theirs = (
        Cost(*map(statistics.median, zip(*side, strict=True))) for side in zip(*costs, strict=True)
    )
    together = measure(comparison.ours, comparison, folder, watch=True).mebibytes
    ours = ours._replace(mebibytes=max(ours.mebibytes, together))
    size = ""
    if comparison.outputs:
        our_size, their_size = ((folder / out).stat().st_size for out in comparison.outputs)
        size = f"{our_size / their_size:.2f}"
    cells = [f"{cost.seconds:.2f} s, {cost.mebibytes:,.0f} MiB" for cost in (ours, theirs)]
    cells += [f"{theirs.seconds / ours.seconds:.2f}", f"{ours.mebibytes / theirs.mebibytes:.2f}"]
    print(f"| {name} | {comparison.peer} | {' | '.join(cells)} | {size} |", flush=True)


def compile_checkout() -> None:
    """As pip does on installing. Under PYTHONDONTWRITEBYTECODE each run would pay for it."""
    for package in ("profedit", "formats", "capture"):
        compileall.compile_dir(Path(__file__).parents[1] / package, quiet=1)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=", ".join(WORKLOADS))
    parser.add_argument("--peer", action="append", default=[], metavar="NAME=COMMAND")
    parser.add_argument("--profedit", default=str(Path(sys.executable).with_name("profedit")))
    parser.add_argument("--corpus", type=Path, default=Path(__file__).parents[2] / "shared/corpus")
    parser.add_argument("--runs", type=int, default=3, help="the median of this many is shown")
    arguments = parser.parse_args()
    commands = {"profedit": shlex.split(arguments.profedit)}
    for peer in arguments.peer:
        name, _, command = peer.partition("=")
        commands[name] = shlex.split(command)
    compile_checkout()
    print("| Workload | Peer | profedit | The peer | Speed-up | Memory ratio | Size ratio |")
    print("|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(commands, arguments.corpus.resolve(), Path(folder))
        for name in arguments.workloads or WORKLOADS:
            if name not in WORKLOADS:
                parser.error(f"no workload is called {name}")
            peer, prepare = WORKLOADS[name]
            if peer in commands:
                compare(name, prepare(bench), bench.folder, arguments.runs)
            else:
                print(f"{name}: skipped; it needs --peer {peer}=COMMAND", file=sys.stderr)


if __name__ == "__main__":
    main()
