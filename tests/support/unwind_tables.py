"""A stack and the unwind table for it, in one string of bytes that can be damaged anywhere."""

import struct

import profedit
from support import perf_files as perf

_CODE, _TABLE, _STACK_SIZE, _SP = 0x200, 0x300, 128, 0x9000


def _entry(content):
    return struct.pack("<I", len(content)) + content


def _table(*programs):
    """With its index first. Each function is 16 bytes long."""
    head = _TABLE + 12 + 8 * len(programs)
    index = b"\1\x1b\3\x3b" + struct.pack("<2i", head - _TABLE - 4, len(programs))
    table = _entry(bytes(4) + b"\1zR\0" + bytes.fromhex("01 78 10 01 1b 0c0708 9001"))
    for number, program in enumerate(programs):
        start, at = _CODE + 16 * number, head + len(table)
        index += struct.pack("<2i", start - _TABLE, at - _TABLE)
        table += _entry(struct.pack("<3iB", len(table) + 4, start - at - 8, 16, 0) + program)
    return index + table


_PROGRAMS = [
    "41 0e10 8602 0a 48 0e08 c6 41 0b",  # pushes rbp; remembers and recalls
    "0c0610 8602 8303",  # by rbp, and saves rbx
    "0f03 7708 06 1003 0277 00",  # expressions
    "0c0308",  # by rbx
    "0710",  # outermost
]
_STACK = [_SP + 24, _CODE + 0x15, _SP + 64, 0, _CODE + 0x25, _SP + 64, _SP + 64, _CODE + 0x35]
_STACK += [_CODE + 0x45]
SPECIMEN = perf.words(*_STACK).ljust(_STACK_SIZE, b"\0") + _table(*map(bytes.fromhex, _PROGRAMS))


def unwind(data, folder):
    """One sample at each address of the code. The first has all five functions on its stack."""
    stack, table = data[:_STACK_SIZE].ljust(_STACK_SIZE, b"\0"), data[_STACK_SIZE:]
    size = _TABLE + len(table)
    header = struct.pack("<4s4B8x2HI3QI6H", b"\x7fELF", 2, 1, 1, 0, 3, 62, 1, 0, 64, 0, 0, 64, 56, 3, 64, 0, 0)  # fmt: skip # noqa: E501
    header += struct.pack("<2I6Q", 1, 5, 0, 0, 0, size, size, 4096)
    header += struct.pack("<2I6Q", 0x6474E550, 4, _TABLE, _TABLE, _TABLE, 52, 52, 4)
    header += struct.pack("<2I6Q", 4, 4, 232, 232, 232, 36, 36, 4)
    header += struct.pack("<3I4s", 4, 20, 3, b"GNU") + b"\xaa" * 20
    (binary := folder / "app").write_bytes(header.ljust(_TABLE, b"\0") + table)
    records = [perf.mapping("/absent/app", 0x10000, 0x1000)]
    moved = [w + 0x10000 if w < _TABLE and w else w for (w,) in struct.iter_unpack("<Q", stack)]
    for number in range(1, 80):
        records += [perf.x86_sample(number, 0x10000 + _CODE + number, _SP, 0, perf.words(*moved))]
    event = perf.attribute(perf.REGISTERS | perf.STACK, perf.X86_REGISTERS, _STACK_SIZE)
    build_id = struct.pack("<IHHi24s16s", 0, 2, 52, -1, b"\xaa" * 20, b"/absent/app")
    (path := folder / "perf.data").write_bytes(
        perf.perf_file(event, records, sections={2: build_id})
    )
    return profedit.load(path, binaries=[binary], notes=(notes := profedit.Notes())), notes
