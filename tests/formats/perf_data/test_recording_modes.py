"""LBR and deferred chains, folders of `--threads`, and context switches."""

import struct
import sys

import pytest

import profedit
from profedit.model.raw_stacks import CUT_ROOT
from support import perf_files as perf
from support import run
from support.unwinding import SOURCES, chains_by_perf, record, unwound

BUSY = sys.executable, SOURCES / "busy.py", 0.15


def test_lbr_gives_the_callers_that_perf_shows(tmp_path):
    def sample(number, depth):
        calls = [word for n in range(depth) for word in (0x1100 + 16 * n, 0x1800 + 16 * n, 0)]
        chain = perf.counted(perf.USER, 0x1804, 0x1F00)
        return perf.sample(number, 0x1804, chain, perf.words(depth, *calls))

    event = perf.attribute(perf.CHAIN | perf.BRANCHES, branches=1 << 11 | 1)
    records = [perf.mapping("/absent/app", 0x1000, 0x1000), sample(1, 3), sample(2, 8)]
    limits = {28: struct.pack("<I", 1) + perf.text("branches") + perf.text("8")}
    (data := tmp_path / "perf.data").write_bytes(perf.perf_file(event, records, sections=limits))
    (ours, warnings), theirs = unwound(data), chains_by_perf(data)
    # perf puts the start of the leaf's function in place of the sampled address.
    assert ours[7, 1] == [("/absent/app", 0x804), *theirs[7, 1][1:]]
    assert ours[7, 2][1:] == [*theirs[7, 2][1:], CUT_ROOT]
    assert (len(ours[7, 1]), warnings["stacks-cut"].amount) == (4, 1)


def test_deferred_chains_join_by_their_cookies(tmp_path):
    def sample(number, cookie):
        return perf.sample(number, 0x1804, perf.counted(2**64 - 640, cookie))

    rest = perf.words(5) + perf.counted(perf.USER, 0x1804, 0x1101) + struct.pack("<2IQ", 7, 7, 2500)
    records = [perf.mapping("/absent/app", 0x1000, 0x1000), sample(1, 5), sample(2, 5)]
    records += [perf.record(22, rest), sample(3, 6)]
    (data := tmp_path / "perf.data").write_bytes(
        perf.perf_file(perf.attribute(perf.CHAIN), records)
    )
    chains, warnings = unwound(data)
    leaf, caller = ("/absent/app", 0x804), ("/absent/app", 0x100)
    assert list(chains.values()) == [[leaf, caller], [leaf, caller], [leaf, CUT_ROOT]]
    assert warnings["stacks-cut"].amount == 1


def test_deferred_chains_from_the_kernel(tmp_path):
    (tmp_path / "a.c").write_text(
        "volatile long sink; void f(int n) { if (n) f(n - 1); else while (sink++ < 5e7); }"
        "int main() { f(9); }"
    )
    run("gcc", "-O0", tmp_path / "a.c", "-o", binary := tmp_path / "app")
    records = perf.from_kernel([binary], perf.CHAIN, perf.EXCLUDE_KERNEL | perf.DEFER)
    if records is None:  # before Linux 6.19; the test above stands in
        pytest.skip("needs a kernel that defers chains")
    assert perf.words(2**64 - 640) in b"".join(records)
    (data := tmp_path / "perf.data").write_bytes(
        perf.perf_file(perf.attribute(perf.CHAIN), records)
    )
    depths = [sum(f[0] == str(binary) for f in chain) for chain in unwound(data)[0].values()]
    assert depths.count(11) > 0.8 * len(depths)


def test_a_folder_of_threads_is_one_input(tmp_path, cli):
    data = record(tmp_path / "run", *BUSY, flags=["--threads", "--call-graph", "dwarf"])
    ours, theirs = unwound(data)[0], chains_by_perf(data)
    assert ours.keys() == theirs.keys()
    assert sum(len(chain) > 5 for chain in ours.values()) > 0.8 * len(ours)
    assert cli("diff", data, data).status == 0
    assert cli("batch", data, "-o", tmp_path / "out", "--suffix", ".folded").status == 0
    (written,) = (tmp_path / "out").glob("*.folded")
    assert sum(int(line.split()[-1]) for line in written.read_text().splitlines()) == len(ours)


def test_time_off_the_cpu_is_that_of_the_sleeps(tmp_path):
    script = "import time\nfor _ in range(3): time.sleep(0.2)"
    flags = ["-e", "context-switches/period=1/", "--switch-events", "-g"]
    data = record(tmp_path / "perf.data", sys.executable, "-c", script, flags=flags, event="dummy")
    (thread,) = profedit.load(data, event="off-cpu", weight="period").threads
    waits = thread.samples.weights[thread.samples.measure]
    assert (waits > 0.199e9).sum() >= 3
    profile = profedit.load(data, event="context-switches/period=1/")
    assert waits.sum() < 1e6 * (thread.samples.time[-1] - thread.samples.time[0]) + waits[-1] + 1e3
    (markers,) = (t.markers for t in profile.threads if len(t.markers))
    is_waiting = markers.name == list(profile.strings).index("Waiting")
    assert ((markers.end - markers.start)[is_waiting] > 199).sum() >= 3
