"""Without helper programs, tests skip; they neither fail nor wait for what cannot happen."""

import os
import sys

from support import ROOT, run


def test_the_tests_of_local_capture_skip_with_an_empty_path(tmp_path):
    bare = {name: value for name, value in os.environ.items() if name != "PROFEDIT_REQUIRE_ALL"}
    files = ["tests/capture/firefox/test_firefox.py", "tests/capture/test_devices.py"]
    flags = ["-q", "-x", "--timeout", "20", "-p", "no:cacheprovider", "--basetemp", tmp_path / "t"]
    printed = run(sys.executable, "-m", "pytest", *flags, *files, cwd=ROOT, env=bare | {"PATH": ""})
    assert "needs sh on PATH" in printed
