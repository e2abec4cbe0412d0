"""Fresh recordings, against perf's unwinder and the kernel's walk of frame pointers."""

import os
import sys
from collections import Counter

import pytest

from profedit.model.raw_stacks import CUT_ROOT
from support import perf_files as perf
from support import run
from support.unwinding import SOURCES, build, cut_share, record, unwound, verdicts

# perf finds no table in a static program without the index.
STATIC = ["-static", "-Wl,--eh-frame-hdr"]
DEEP = ("--call-graph", "dwarf,16384")


def assert_agrees_with_perf(data):
    counts, examples = verdicts(data)
    print(dict(counts))
    examples.pop("same")
    assert counts.total() > 300
    assert counts["same"] + counts["longer, and whole"] >= 0.995 * counts.total(), examples
    assert counts["same"] >= 0.98 * counts.total(), examples


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
@pytest.mark.parametrize("flags", [STATIC, ["-fPIE", "-pie"]], ids=["static", "pie"])
def test_cpp(compiler, flags, tmp_path):
    binary = build(tmp_path / "threads", *flags, compiler=compiler)
    data = record(tmp_path / "perf.data", binary, 0.15, flags=DEEP)
    assert_agrees_with_perf(data)
    assert cut_share(unwound(data)[0]) < 0.01


def test_rust(tmp_path):
    run("rustc", "-O", SOURCES / "maps.rs", "-o", tmp_path / "maps")
    assert_agrees_with_perf(record(tmp_path / "perf.data", tmp_path / "maps"))


def test_cpython(tmp_path):
    command = sys.executable, SOURCES / "busy.py", 0.4
    assert_agrees_with_perf(record(tmp_path / "perf.data", *command, flags=DEEP))


def beside_the_kernel(folder, *command):
    """Pairs of our chain and the kernel's, of the same samples."""
    fields, more = perf.CHAIN | perf.REGISTERS | perf.STACK, {"registers": perf.X86_REGISTERS}
    records = perf.from_kernel(command, fields, stack=16384, **more)
    (folder / "raw").write_bytes(perf.perf_file(perf.attribute(fields, **more), records))
    (folder / "walked").write_bytes(perf.perf_file(perf.attribute(perf.CHAIN), records))
    ours, theirs = unwound(folder / "raw")[0], unwound(folder / "walked")[0]
    assert len(ours) > 200
    return [(chain, theirs[key]) for key, chain in ours.items()]


def against_pointers(ours, theirs):
    if ours == theirs:
        return "same"
    if ours[:1] + ours[2:] == theirs:  # the leaf has no frame at this address
        return "with the leaf's caller"
    if any(frame[0] == "[unknown]" for frame in theirs):
        return "the kernel lost its way"
    if ours[-1] == CUT_ROOT:
        known = ours[:-1]
        if known == theirs[: len(known)] or known[2:] == theirs[1 : len(known) - 1]:
            return "cut"
    return "different"


def tally(pairs):
    counts = Counter(against_pointers(*pair) for pair in pairs)
    print(dict(counts))
    return counts, [pair for pair in pairs if against_pointers(*pair) == "different"][:3]


@pytest.mark.parametrize("flags", ["", "-s -w"], ids=["tables", "stripped"])
def test_go(flags, tmp_path):
    source, environment = SOURCES / "sorting.go", os.environ | {"CGO_ENABLED": "0"}
    run("go", "build", f"-ldflags={flags}", "-o", tmp_path / "sorting", source, env=environment)
    # A signal's handler runs on a stack of its own, which only the kernel's walk can leave.
    command = "env", "GODEBUG=asyncpreemptoff=1", tmp_path / "sorting"
    pairs = beside_the_kernel(tmp_path, *command)
    counts, examples = tally([pair for pair in pairs if pair[0][0][0] == str(command[-1])])
    assert counts["different"] <= 0.005 * counts.total(), examples
    assert counts["cut"] + counts["the kernel lost its way"] <= 0.02 * counts.total()


def test_generated_code_goes_by_frame_pointers(tmp_path):
    script = "const f = n => n < 2 ? n : f(n - 1) + f(n - 2); while (process.cpuUsage().user < 4e5) f(27)"  # noqa: E501
    pairs = beside_the_kernel(tmp_path, "node", "-e", script)
    pairs = [(ours, theirs) for ours, theirs in pairs if ours[0][0].startswith("/tmp/perf-")]
    assert len(pairs) > 100

    def generated(chain):
        return [frame for frame in chain if frame[0].startswith("/tmp/perf-")]

    assert all(generated(ours) == generated(theirs) for ours, theirs in pairs)
    assert cut_share(dict(enumerate(ours for ours, _ in pairs))) < 0.05
