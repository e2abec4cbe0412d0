"""perf's text repeats an address where code is inlined, and also where it recurses."""

import pytest

from support import folded, run
from support.native import need_perf_events, symbolicated
from support.text import load_text

PROGRAM = """
#define INLINE static inline __attribute__((always_inline))
volatile long sum;
INLINE void inner() { for (int i = 0; i < 1000; i++) sum += i; }
__attribute__((noinline)) void outer() { for (int i = 0; i < 30000; i++) inner(); }
__attribute__((noinline)) void descend(int n);
INLINE void step(int n) { descend(n - 1); sum += 1; }
void descend(int n) { if (n) step(n); else outer(); sum += 2; }
INLINE void mid() { descend(2); sum += 1; }
int main() { mid(); }
"""
CALLS = ["main", "mid", "descend", "step", "descend", "step", "descend", "outer", "inner"]


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    need_perf_events()
    path = tmp_path_factory.mktemp("repeats") / "app"
    path.with_suffix(".cpp").write_text(PROGRAM)
    run("g++", "-O1", "-g", path.with_suffix(".cpp"), "-o", path)
    flags = ["-e", "cpu-clock:u", "-F", "500", "-N", "--call-graph", "dwarf,1024"]
    run("perf", "record", *flags, "-o", path.with_suffix(".data"), path)
    return path


@pytest.mark.parametrize("flags", [[], ["--no-inline"], ["-F", "+srcline"], ["-F", "+insn"]])
def test_each_call_appears_once(program, flags):
    text = run("perf", "script", "-i", program.with_suffix(".data"), "--show-mmap-events", *flags)
    profile, _ = symbolicated(load_text(text)[0], program)
    paths = [[name.split("(")[0] for name in path.split(";")] for path in folded(profile)]
    found = [path[path.index("main") :] for path in paths if "outer" in path]
    assert CALLS in found
    assert all(path in (CALLS, CALLS[:-1]) for path in found)
