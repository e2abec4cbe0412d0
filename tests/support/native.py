"""Build, record and inspect native programs with the real tools."""

import json
import re
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from profedit.io.web import Web
from profedit.model import NONE, Builder, Samples, Thread
from profedit.model.calltree import paths
from profedit.model.libraries import elf_library
from profedit.model.validation import validate
from profedit.notes import Notes
from profedit.symbols.native.symbolicate import symbolicate
from support import FIXTURES, missing, program, read_only, run

SHOP = FIXTURES / "shop"


def compile_shop(output, *flags, compiler="g++"):
    output.parent.mkdir(parents=True, exist_ok=True)
    usual = ["-O2", "-g", "-fno-omit-frame-pointer", "-Wl,--build-id"]
    run(compiler, *usual, *flags, SHOP / "shop.cpp", "-o", output)
    return output


def library_of(binary, addresses="relative"):
    build_id = re.search(r"Build ID: (\w+)", run("llvm-readelf", "-n", binary))
    return elf_library(str(binary), bytes.fromhex(build_id[1] if build_id else ""), addresses)


def load_segments(binary):
    """(file offset, virtual address, is code) for each."""
    lines = [line.split() for line in run("llvm-readelf", "-lW", binary).splitlines()]
    return [(int(c[1], 16), int(c[2], 16), "E" in c) for c in lines if c[:1] == ["LOAD"]]


def need_perf_events():
    setting = Path("/proc/sys/kernel/perf_event_paranoid")
    if not setting.exists() or int(setting.read_text()) > 1:
        missing("needs Linux with kernel.perf_event_paranoid at 1 or less")


def record_with_samply(output, *command):
    need_perf_events()
    run("samply", "record", "--save-only", "-o", output, *command)
    return output


@contextmanager
def samply_server(recording, *flags):
    """Yield the URL of the symbol server that `samply load` runs on loopback."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [program("samply"), "load", "--no-open", "--port", f"{port}+", *flags, recording]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(list(map(str, command)), **options) as server:
        try:
            printed = ""
            while not (link := re.search(r"symbolServer=(\S+)", printed)):
                line = server.stdout.readline()
                assert line, printed
                printed += line
            yield unquote(link[1])
        finally:
            server.kill()


def llvm_chains(binary, addresses):
    """By relative address: (function, file name, line) for each frame, outermost first."""
    base = load_segments(binary)[0][1]
    asked = "".join(f"{base + address:#x}\n" for address in addresses)
    replies = run("llvm-symbolizer", f"--obj={binary}", "--output-style=JSON", input=asked)
    return {
        address: [
            (frame["FunctionName"], Path(frame["FileName"]).name, frame["Line"])
            for frame in reversed(json.loads(reply)["Symbol"])
        ]
        for address, reply in zip(addresses, replies.splitlines(), strict=True)
    }


def chains(profile, library_name):
    """The same as `llvm_chains`, read from the stacks of a profile."""
    frames, funcs = profile.frames, profile.funcs

    def describe(row):
        source = funcs.source[frames.func[row]]
        if frames.original[row] != NONE:
            source = profile.locations.source[frames.original[row]]
        file = "" if source == NONE else Path(profile.strings[profile.sources.file[source]]).name
        return profile.strings[funcs.name[frames.func[row]]], file, max(int(frames.line[row]), 0)

    wanted = [row for row, lib in enumerate(profile.libraries) if lib.name == library_name]
    leaves = np.unique(np.concatenate([thread.samples.stack for thread in profile.threads]))
    found = {}
    for path in paths(profile, leaves, range(len(frames))):
        for row in path:
            if frames.library[row] in wanted:
                chain = found.setdefault(int(frames.address[row]), [])
                chain[frames.inline_depth[row] :] = [describe(row)]
    return found


def from_addresses(*stacks):
    """One sample for each list of (library, address), outermost first."""
    builder = Builder()

    def frame(library, address):
        row = builder.library(library)
        func = builder.func(hex(address), resource=builder.library_resource(row))
        return builder.frame(func, library=row, address=address)

    rows = [builder.stack([frame(*place) for place in stack]) for stack in stacks]
    samples = Samples.of(len(rows), stack=rows, time=np.arange(len(rows)))
    return read_only(builder.finish([Thread("main", samples)]))


def sampled_at(library, addresses):
    return from_addresses(*([(library, address)] for address in addresses))


def symbolicated(profile, *places, servers=(), search_system=False):
    """The checked result, and the notes."""
    notes = Notes()
    result = symbolicate(
        read_only(profile),
        paths=places,
        servers=servers,
        search_system=search_system,
        web=Web(notes),
        notes=notes,
    )
    return validate(result), notes
