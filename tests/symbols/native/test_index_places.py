"""The private interface of `symbolic` is used only where its layout is the known one."""

import io
import sys
from types import SimpleNamespace

import cffi
import pytest

from profedit.symbols.native import debug_index, index_places
from support.native import SHOP

HEADER = """
typedef struct SymbolicSymCache SymbolicSymCache;
typedef struct { char *data; uintptr_t len; bool owned; } SymbolicStr;
typedef struct {
    uint64_t sym_addr; uint64_t instr_addr; uint32_t line;
    SymbolicStr lang; SymbolicStr symbol; SymbolicStr full_path;
} SymbolicSourceLocation;
typedef struct { SymbolicSourceLocation *items; uintptr_t len; } SymbolicLookupResult;
typedef SymbolicLookupResult (*symbolic_symcache_lookup)(SymbolicSymCache *, uint64_t);
typedef void (*symbolic_lookup_result_free)(SymbolicLookupResult *);
"""
ADDRESSES = range(0x3000)


@pytest.fixture(scope="module")
def index():
    return debug_index.open_elf(SHOP / "shop.debug").make_symcache()


def pretend_release(monkeypatch, header):
    """Declarations as cffi loads them for `symbolic`. The functions are null pointers."""
    declared = cffi.FFI()
    declared.cdef(header)
    declared.set_source("release", None)
    declared.emit_python_code(source := io.StringIO())
    exec(source.getvalue(), module := {})
    ffi = module["ffi"]
    names = [name for name in ffi.list_types()[0] if name.startswith("symbolic_")]
    lib = SimpleNamespace(**{name: ffi.cast(name, 0) for name in names})
    monkeypatch.setitem(sys.modules, "symbolic._lowlevel", SimpleNamespace(ffi=ffi, lib=lib))


def test_the_installed_release_is_read_in_bulk(index, monkeypatch):
    monkeypatch.delattr(type(index), "lookup")
    assert max(index_places.places_at(index, ADDRESSES).depths) >= 3


def test_the_unchanged_header_is_known(monkeypatch):
    pretend_release(monkeypatch, HEADER)
    assert index_places.has_known_layout()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("lang; SymbolicStr symbol", "symbol; SymbolicStr lang"),
        ("uint32_t line;", "uint32_t line; uint32_t column;"),
        ("uint32_t line", "uint64_t line"),
        ("full_path;", "full_path; SymbolicStr revision;"),
        ("char *data; uintptr_t len", "uintptr_t len; char *data"),
        ("char *data", "uint16_t *data"),
        ("*items", "**items"),
        ("SymbolicStr", "SymbolicText"),
        ("*, uint64_t)", "*, uint64_t, bool)"),
        ("result_free", "result_drop"),
    ],
)
def test_another_layout_is_asked_through_the_public_interface(index, monkeypatch, old, new):
    expected = index_places.places_at(index, ADDRESSES)
    pretend_release(monkeypatch, HEADER.replace(old, new))
    assert not index_places.has_known_layout()
    assert index_places.places_at(index, ADDRESSES) == expected
