"""Write perf.data files as linux/perf_event.h lays them out, by hand or from the kernel."""

import ctypes
import mmap
import os
import platform
import struct
import subprocess
import time

from support import missing
from support.native import need_perf_events

KERNEL, USER = 2**64 - 128, 2**64 - 512
PLAIN, CHAIN, BRANCHES, REGISTERS, STACK = 0x107, 1 << 5, 1 << 11, 1 << 12, 1 << 13
X86_REGISTERS, ARM_REGISTERS = 0xFF0FFF, 2**33 - 1
EXCLUDE_KERNEL, DEFER = 1 << 5, 3 << 38
_TRAILERS = 1 << 18
# disabled, inherit, exclude_hv, mmap, comm, enable_on_exec, task, mmap2, comm_exec, build_id
_FOLLOW_PROGRAM = sum(1 << bit for bit in (0, 1, 6, 8, 9, 12, 13, 23, 24, 34))


def words(*values):
    return struct.pack(f"<{len(values)}Q", *values)


def attribute(fields, registers=0, stack=0, branches=0, flags=0):
    """cpu-clock, each half millisecond."""
    head = struct.pack("<2I5Q", 1, 128, 0, 500_000, PLAIN | fields, 0, flags | _TRAILERS)
    return (head + bytes(24) + words(branches, registers, stack)).ljust(128, b"\0")


def record(kind, body, misc=2):
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


def mapping(path, start, size, offset=0):
    name = os.fsencode(path)
    body = struct.pack("<2I3Q", 7, 7, start, size, offset) + name + bytes(8 - len(name) % 8)
    return record(1, body + struct.pack("<2IQ", 7, 7, 1))


def sample(number, address, *parts):
    """Of thread 7, at `number` microseconds."""
    return record(9, struct.pack("<Q2I2Q", address, 7, 7, 1000 * number, 1) + b"".join(parts))


def counted(*values):
    return words(len(values), *values)


def stack_copy(content, room=None):
    room = len(content) if room is None else room
    return words(room) + content.ljust(room, b"\0") + words(len(content))


def x86_sample(number, ip, sp, bp, stack, room=None):
    registers = words(2, *[0] * 6, bp, sp, ip, *[0] * 11)
    return sample(number, ip, registers, stack_copy(stack, room))


def text(value):
    return struct.pack("<I64s", 64, value.encode())


def perf_file(event, records, arch="x86_64", sections=()):
    sections, records = sorted({6: text(arch), **dict(sections)}.items()), b"".join(records)
    header = struct.pack("<8s6Q16x", b"PERFILE2", 104, 144, 104, 144, 248, len(records))
    bits = sum(1 << number for number, _ in sections).to_bytes(32, "little")
    at, index = 248 + len(records) + 16 * len(sections), b""
    for _, content in sections:
        index, at = index + words(at, len(content)), at + len(content)
    return b"".join([header, bits, event, bytes(16), records, index, *(c for _, c in sections)])


def from_kernel(command, fields, flags=EXCLUDE_KERNEL, **more):
    """The records of a run, for settings that perf has no flags for."""
    need_perf_events(kernel=not flags & EXCLUDE_KERNEL)
    if platform.machine() != "x86_64":
        missing("needs x86-64")
    event, call = (
        attribute(fields, flags=flags | _FOLLOW_PROGRAM, **more),
        ctypes.CDLL(None).syscall,
    )
    held = ["sh", "-c", 'read _; exec "$@"', "sh", *map(str, command)]
    with subprocess.Popen(held, stdin=subprocess.PIPE) as child:
        rings, records = [], []
        for cpu in os.sched_getaffinity(0):
            numbers = map(ctypes.c_long, (child.pid, cpu, -1, 0))
            if (descriptor := call(298, ctypes.create_string_buffer(event), *numbers)) < 0:
                return None
            rings.append(mmap.mmap(descriptor, 129 * mmap.PAGESIZE))
            os.close(descriptor)
        child.stdin.close()
        while child.poll() is None:
            time.sleep(0.005)
            records += map(_drained, rings)
    return records + list(map(_drained, rings))


def _drained(ring):
    head, tail, start, size = struct.unpack_from("<4Q", ring, 1024)
    first = ring[start + tail % size :][: head - tail]
    content = first + ring[start : start + head - tail - len(first)]
    ring[1032:1040] = words(head)
    return content
