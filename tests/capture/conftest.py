import signal

import pytest

from support import program
from support.android import adb, android  # noqa: F401
from support.probing import lab, probe_cache  # noqa: F401


@pytest.fixture(autouse=True)
def eager_polling(monkeypatch):
    monkeypatch.setattr("profedit.capture.waiting.POLL_SECONDS", 0.02)


@pytest.fixture
def local_programs():
    """What the capture of a process on this machine runs. Without them it waits in vain."""
    for name in ("sh", "cat", "rm", "mv", "sleep"):
        program(name)


@pytest.fixture(autouse=True)
def ctrl_c():
    """A test run in the background ignores it, and would pass that on to what it starts."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)
