"""Inputs of any size from gperftools, jemalloc, heaptrack, DHAT, jprof, perf and our probe."""

from __future__ import annotations

import json
import random
import struct
from array import array
from collections.abc import Callable, Iterator
from pathlib import Path

from random_stacks import random_stacks

_APP = b"/bin/app"
_MAP = "MAPPED_LIBRARIES:\n00400000-08000000 r-xp 00000000 08:01 7 /bin/app\n"


def _chains(scale: float) -> Iterator[list[int]]:
    stacks = random_stacks(int(20_000 * scale), int(10_000 * scale), 12)
    return ([0x400001 + 4 * n for n in stack] for stack in stacks)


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


def _dhat(file: Path, scale: float) -> None:
    rows: dict[int, int] = {}
    points = [
        {"tb": 64, "tbk": 1, "fs": [rows.setdefault(address, len(rows)) for address in chain]}
        for chain in _chains(scale)
    ]
    frames = [f"{address:#x}: f{address // 16} (app.c:{address % 999 + 1})" for address in rows]
    head = {"dhatFileVersion": 2, "cmd": "app", "pid": 7, "bklt": False, "bkacc": False}
    file.write_text(json.dumps(head | {"pps": points, "ftbl": frames}))


def _words(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}Q", *values)


def _jprof(file: Path, scale: float) -> None:
    records = (_words(n, len(chain), 7 << 32, *chain) for n, chain in enumerate(_chains(scale)))
    file.write_bytes(b"".join(records))
    file.with_name("jprof-map").write_bytes(_words(len(_APP), 0x400000) + _APP)


def _perf_data(file: Path, scale: float) -> None:
    def record(kind: int, body: bytes) -> bytes:
        return struct.pack("<IHH", kind, 2, 8 + len(body)) + body

    thread, in_user_space = 7 << 32 | 7, 2**64 - 512
    fields = 0x127  # the address, the thread, the time, the period and the call chain
    event = _words(128 << 32 | 1, 0, 500_000, fields).ljust(144, b"\0")
    records = record(1, _words(thread, 0x400000, 1 << 27, 0) + _APP + bytes(8)) + b"".join(
        record(9, _words(chain[0], thread, 1000 * n, 1, len(chain) + 1, in_user_space, *chain))
        for n, chain in enumerate(_chains(scale), 1)
    )
    header = b"PERFILE2" + _words(104, len(event), 104, len(event), 104 + len(event), len(records))
    file.write_bytes(header.ljust(104, b"\0") + event + records)


def _probe(file: Path, scale: float) -> None:
    def record(kind: int, body: bytes) -> bytes:
        tag = _words(len(body) // 8 + 2 << 32 | kind)
        return tag + body + tag

    process, thread, module, path = 1, 2, 3, _APP + bytes(8)
    records = [
        record(1, _words(process, 7, 0, 0, 10**6, 128) + path),
        record(2, _words(thread, process, 7) + path),
        record(3, _words(module, 0, 0, 0, 0, 0) + path),
    ]
    for n, chain in enumerate(_chains(scale), 1):
        places = (module << 40 | address for address in chain)
        records.append(record(4, _words(thread, n * 10**6, n * 10**6, 0, *places)))
    header = b"PEPROBE\0" + _words(1, sum(map(len, records)), module, 0, 0, 0, 0)
    file.write_bytes(header + b"".join(records))


WRITERS: dict[str, Callable[[Path, float], None]] = {
    "gperftools": _gperftools,
    "pprof-text": _heap,
    "jemalloc": _jemalloc,
    "heaptrack": _heaptrack,
    "dhat": _dhat,
    "jprof": _jprof,
    "perf-data": _perf_data,
    "probe": _probe,
}
