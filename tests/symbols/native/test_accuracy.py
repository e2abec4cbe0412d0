"""Random addresses of large real libraries, against llvm-symbolizer."""

import random
import re
import sysconfig
from collections import defaultdict
from pathlib import Path

import pytest

from support import missing, run
from support.native import chains, library_of, llvm_chains, sampled_at, symbolicated

COUNT = 20_000


def libpython():
    path = Path(sysconfig.get_config_var("LIBDIR"), sysconfig.get_config_var("INSTSONAME"))
    return path, path


def libc():
    path = Path(run("gcc", "-print-file-name=libc.so.6").strip()).resolve()
    build_id = library_of(path).code_id
    return path, Path(f"/usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug")


@pytest.mark.parametrize("locate", [libpython, libc])
def test_functions_inlining_and_lines_agree(locate):
    binary, debug = locate()
    if not debug.is_file() or "debug_info" not in run("llvm-readelf", "-S", debug):
        missing(f"needs {binary.name} with DWARF")
    symbols = re.findall(r"^(\w+) (\w+) [TtWi] ([^@\n]+)", run("llvm-nm", "-S", debug), re.M)
    starts = defaultdict(set)
    for start, _, name in symbols:
        starts[name].add(start)
    extents = sorted({(int(start, 16), int(size, 16)) for start, size, _ in symbols})
    code = [address for start, size in extents for address in range(start, start + size)]
    addresses = sorted(set(random.Random(1).sample(code, COUNT)))

    library = library_of(binary)
    ours = chains(symbolicated(sampled_at(library, addresses), search_system=True)[0], library.name)
    theirs = llvm_chains(debug, addresses)

    def same_functions(address):
        (outer, *inner), (other, *others) = (
            [c[0] for c in side[address]] for side in (ours, theirs)
        )
        return inner == others and bool(starts[outer] & starts[other.partition("@")[0]])

    def same_lines(address):
        return [call[2] for call in ours[address]] == [call[2] for call in theirs[address]]

    for agree, least in ((same_functions, 0.995), (same_lines, 0.98)):
        differing = [(hex(a), ours[a], theirs[a]) for a in addresses if not agree(a)]
        share = 1 - len(differing) / len(addresses)
        print(f"{binary.name}: {agree.__name__} {share:.2%}", *differing[::20][:8], sep="\n")
        assert share >= least
