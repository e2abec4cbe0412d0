"""Inputs of any size from gperftools, jemalloc and heaptrack."""

from __future__ import annotations

import random
from array import array
from collections.abc import Callable, Iterator
from pathlib import Path

_MAP = "MAPPED_LIBRARIES:\n00400000-08000000 r-xp 00000000 08:01 7 /bin/app\n"


def _chains(scale: float) -> Iterator[list[int]]:
    chance, addresses = random.Random(1), range(0x400001, 0x400001 + int(40_000 * scale), 4)
    return (chance.choices(addresses, k=12) for _ in range(int(20_000 * scale)))


def _listed(chain: list[int]) -> str:
    return " ".join(map(hex, chain))


def _gperftools(file: Path, scale: float) -> None:
    words = array("Q", [0, 3, 0, 1000, 0])
    for chain in [*_chains(scale), [0]]:
        words.extend([int(any(chain)), len(chain), *chain])
    file.write_bytes(words.tobytes() + _MAP.encode())


def _heap(file: Path, scale: float) -> None:
    rows = "".join(f"1: 64 [2: 128] @ {_listed(chain)}\n" for chain in _chains(scale))
    file.write_text(f"heap profile: 1: 64 [2: 128] @ heapz_v2/4096\n{rows}{_MAP}")


def _jemalloc(file: Path, scale: float) -> None:
    counts = " t*: 1: 64 [0: 0]\n t0: 1: 64 [0: 0]\n"
    rows = "".join(f"@ {_listed(chain)}\n{counts}" for chain in _chains(scale))
    file.write_text(f"heap_v2/4096\n{rows}{_MAP}")


def _heaptrack(file: Path, scale: float) -> None:
    chance, lines = random.Random(1), ["v 10400 3", "s 4 /app"]
    for row in range(1, int(5_000 * scale)):
        lines += [f"s 6 {row:06}", f"i {row:x} 1 {row + 1:x}", f"t {row:x} {row // 2:x}"]
        lines += [f"a {row % 999:x} {row:x}", f"c {row:x}"]
        lines += [f"{sign} {kind:x}" for kind in chance.choices(range(row), k=50) for sign in "+-"]
    file.write_text("\n".join(lines) + "\n# strings: 0\n")


WRITERS: dict[str, Callable[[Path, float], None]] = {
    "gperftools": _gperftools,
    "pprof-text": _heap,
    "jemalloc": _jemalloc,
    "heaptrack": _heaptrack,
}
