"""Standard output that takes only a part is an error, with Python's buffer or without."""

import os
import resource
import subprocess
import sys

import pytest

from support.command import COMMAND, RECORDING

SAVING = "import profedit, sys; profedit.save(profedit.load(sys.argv[1]), '-', format='svg')"
WRITERS = ("pprof", "jslb", "cpuprofile", "html", "svg")


def with_full_disk(command, path, room):
    with path.open("wb") as out:
        return subprocess.run(
            command,
            stdout=out,
            stderr=subprocess.PIPE,
            text=True,
            env=os.environ | {"PYTHONUNBUFFERED": "1", "PYTHONDONTWRITEBYTECODE": "1"},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
        )


@pytest.mark.parametrize(
    "command",
    [
        *([*COMMAND, "-i", RECORDING, "-o", "-", "--output-format", name] for name in WRITERS),
        [*COMMAND, "diff", RECORDING, RECORDING, "-o", "-", "--output-format", "svg"],
        [*COMMAND, "manual", "man"],
        [*COMMAND, "--help"],
        [sys.executable, "-c", SAVING, RECORDING],
    ],
    ids=[*WRITERS, "diff", "man", "help", "library"],
)
def test_the_last_byte_does_not_fit(command, tmp_path):
    out = tmp_path / "out"
    assert with_full_disk(command, out, 10**9).returncode == 0
    done = with_full_disk(command, out, out.stat().st_size - 1)
    assert done.returncode == 1
    assert "file too large" in done.stderr
