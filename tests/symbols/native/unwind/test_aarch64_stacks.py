"""aarch64, against what libgcc found in a program that ran under qemu-user."""

import struct
import subprocess
import zipfile
from typing import NamedTuple

import pytest

from profedit.model.raw_stacks import CUT_ROOT
from support import perf_files as perf
from support import program, run
from support.native import library_of
from support.unwinding import SOURCES, unwound

BASE = 0x400000
DUMP = struct.Struct("<33QQ64QQ16384s")
RAW = perf.attribute(perf.CHAIN | perf.REGISTERS | perf.STACK, perf.ARM_REGISTERS, 16384)


class Dump(NamedTuple):
    registers: tuple
    chain: list
    stack: bytes


@pytest.fixture(scope="module", params=["-fno-omit-frame-pointer", "-fomit-frame-pointer"])
def ran(request, tmp_path_factory):
    binary = tmp_path_factory.mktemp("arm") / "libwork.so"
    flags = ["-O2", "-static", "-mbranch-protection=pac-ret", "-Wl,--build-id", request.param]
    run("aarch64-linux-gnu-gcc", *flags, SOURCES / "interrupted.c", "-o", binary)
    command = [program("qemu-aarch64"), "-cpu", "max,pauth-impdef=on", binary]
    written = subprocess.run(command, capture_output=True, check=True, timeout=120).stdout
    dumps = [Dump(d[:33], d[34 : 34 + d[33]], d[99][: d[98]]) for d in DUMP.iter_unpack(written)]
    rows = map(str.split, run("llvm-nm", "--defined-only", binary).splitlines())
    return binary, dumps, {name: int(at, 16) for at, _, name in rows}, "-fno" in request.param


def chains(path, event, place, samples, sections=(), offset=0, **options):
    records = [perf.mapping(place, BASE, 1 << 20, offset), *samples]
    path.write_bytes(perf.perf_file(event, records, "aarch64", sections))
    found = unwound(path, **options)[0].values()
    return [[f if f == CUT_ROOT else f[1] - offset + BASE for f in chain] for chain in found]


def raw_samples(dumps):
    for number, (registers, _, stack) in enumerate(dumps, 1):
        parts = perf.counted(), perf.words(2, *registers), perf.stack_copy(stack, 16384)
        yield perf.sample(number, registers[32], *parts)


def as_returns(chain):
    """Instructions are aligned, and we move a return address back by one."""
    return [at if at == CUT_ROOT else at + 3 & ~3 for at in chain]


def test_raw_stacks_give_what_libgcc_found(ran, tmp_path):
    binary, dumps, symbols, has_pointers = ran
    found = chains(tmp_path / "perf.data", RAW, binary, raw_samples(dumps))
    roots = max((dump.chain for dump in dumps), key=len)[-4:]  # from main to _start
    through_signal = stubs = tableless = 0
    for dump, chain in zip(dumps, map(as_returns, found), strict=True):
        assert chain[: len(dump.chain)] == list(dump.chain)
        through_signal += symbols["restorer"] in chain
        if symbols["tableless"] <= dump.chain[-1] < symbols["tableless_end"]:
            if len(dump.chain) == 1:  # it may not have made its record yet
                continue
            tableless += 1
            assert chain[3:] == list(roots) or (not has_pointers and chain[3:] == [CUT_ROOT])
        elif len(dump.chain) == 1 and 0 <= chain[0] - symbols["restorer"] < 8:  # libgcc is lost
            assert chain[-4:] == list(roots)
        elif dump.chain[-1] != roots[-1]:  # a stub, which libgcc has no table for
            stubs += 1
            assert len(dump.chain) == 1
            assert (chain[1], chain[-3:]) == (dump.registers[30], list(roots[-3:]))
        else:
            assert len(chain) == len(dump.chain)
    assert min(through_signal, stubs, tableless) > 0
    stored = (word for d in dumps for (word,) in struct.iter_unpack("<Q", d.stack))
    assert any(word >> 48 and word % 2**48 == roots[0] for word in stored), "none was signed"


@pytest.mark.parametrize("place", ["libwork.so", "base.apk!/lib/arm64-v8a/libwork.so", "base.apk"])
def test_simpleperf_without_unwinding(ran, place, tmp_path):
    binary, dumps, *_ = ran
    with zipfile.ZipFile(apk := tmp_path / "base.apk", "w") as archive:
        archive.writestr("classes.dex", bytes(5000))
        archive.write(binary, "lib/arm64-v8a/libwork.so")
    offset = apk.read_bytes().index(b"\x7fELF") if place == "base.apk" else 0
    path, samples = f"/data/app/shop/{place}", list(raw_samples(dumps[:100]))
    sections = {129: b"event_type_info\0cpu-clock,1,0\0"}
    if not offset:
        build_id = bytes.fromhex(library_of(binary).code_id)
        sections[2] = struct.pack("<IHHi24s64s", 0, 2, 100, -1, build_id, path.encode())
    given = apk if "apk" in place else binary
    found = chains(tmp_path / "a.data", RAW, path, samples, sections, offset, binaries=[given])
    assert found == chains(tmp_path / "b.data", RAW, binary, samples)


def test_the_link_register_gives_the_caller_of_a_leaf(ran, tmp_path):
    binary, dumps, symbols, _ = ran

    def sample(number, dump, callers):
        chain = perf.counted(perf.USER, dump.chain[0], *callers)
        return perf.sample(number, dump.chain[0], chain, perf.words(2, dump.registers[30]))

    # The kernel's walk misses a caller that only the link register has.
    dumps = [dump for dump in dumps if len(dump.chain) > 2]
    end = min(at for at in symbols.values() if at > symbols["leaf"])
    leaves = [dump for dump in dumps if symbols["leaf"] <= dump.chain[0] < end]
    others = [dump for dump in dumps if dump.registers[30] % 2**48 != dump.chain[1]]
    assert leaves and others
    walked = [(d, d.chain[2:]) for d in leaves] + [(d, d.chain[1:]) for d in others]
    samples = [sample(number, *pair) for number, pair in enumerate(walked, 1)]
    event = perf.attribute(perf.CHAIN | perf.REGISTERS, 1 << 30)
    found = chains(tmp_path / "perf.data", event, binary, samples)
    assert list(map(as_returns, found)) == [list(dump.chain) for dump in leaves + others]
