"""Installed away from the checkout, the command runs the main job."""

import gzip
import os
import shutil
import sys
import zipfile

import pytest

from support import ROOT, run
from support.command import RECORDING

pytestmark = pytest.mark.skipif(
    not os.environ.get("PROFEDIT_REQUIRE_ALL"),
    reason="slow, and downloads packages; set PROFEDIT_REQUIRE_ALL=1",
)


@pytest.fixture
def checkout(tmp_path):
    """A copy of the tracked files, so that a build leaves nothing in ours and uses no leftovers."""
    copy = tmp_path / "checkout"
    for name in run("git", "ls-files", cwd=ROOT).splitlines():
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, copy / name)
    return copy


def assert_runs(home):
    shop = RECORDING.parent
    run(
        home / "venv/bin/profedit",
        *("-i", RECORDING, "-o", "out.json.gz", "--symbolicate", shop),
        *("--insert-label-frames", shop / "labels.toml"),
        cwd=home,
    )
    written = gzip.decompress((home / "out.json.gz").read_bytes())
    assert b"shop::search::matches(" in written
    assert b'"Pricing"' in written
    (home / "out.json.gz").unlink()


def test_from_a_wheel_and_from_a_git_url(checkout, tmp_path):
    author = ("-c", "user.name=test", "-c", "user.email=test@example.org")
    for step in (["init"], ["add", "."], [*author, "commit", "-m", "Copy"]):
        run("git", *step, cwd=checkout)
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", tmp_path / "dist", checkout)
    (wheel,) = (tmp_path / "dist").iterdir()
    with zipfile.ZipFile(wheel) as archive:
        names = [name for name in archive.namelist() if ".dist-info/" not in name]
    assert {name.partition("/")[0] for name in names} == {"profedit"}
    tracked = run("git", "ls-files", "profedit", "formats", "capture", cwd=checkout).split()
    shipped = (name for name in tracked if not name.endswith((".clang-format", ".d.ts")))
    assert set(names) == {f"profedit/{name.removeprefix('profedit/')}" for name in shipped}

    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    pip = [sys.executable, "-m", "pip", "--python", tmp_path / "venv/bin/python"]
    hidden = checkout.rename(tmp_path / "hidden")
    run(*pip, "install", "--no-compile", wheel, cwd=tmp_path)
    assert_runs(tmp_path)
    run(*pip, "uninstall", "--yes", "profedit", cwd=tmp_path)
    run(*pip, "install", "--no-compile", f"git+{hidden.as_uri()}", cwd=tmp_path)
    shutil.rmtree(hidden)
    assert_runs(tmp_path)
