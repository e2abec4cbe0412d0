import os

import numpy as np
import pytest

from profedit.errors import InputError
from profedit.formats._reading import second_core
from profedit.notes import Notes

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")


@pytest.fixture(autouse=True)
def always_forks(monkeypatch):
    monkeypatch.setattr(second_core, "_may_fork", lambda: True)
    monkeypatch.setattr(second_core, "WORTH_A_PROCESS", 0)


def test_results_notes_and_errors_come_back():
    def job(notes):
        notes.warn("seen", "from the job")
        return os.getpid()

    def failing(notes):
        raise InputError("bad row")

    with second_core.started(job, 100, notes := Notes()) as result:
        assert result() != os.getpid()
    assert [note.code for note in notes.items] == ["seen"]
    with second_core.started(failing, 100, notes) as result, pytest.raises(InputError):
        result()


@pytest.mark.parametrize("room", [0, 100, 100_000])
def test_arrays_come_back_whole_whether_or_not_they_fit_in_shared_memory(room):
    arrays = [
        np.arange(3, dtype=np.int8),
        np.linspace(0, 1, 500),
        np.arange(5, dtype=np.uint64) + 2**63,
        np.arange(20, dtype=np.int32)[::3],
        np.broadcast_to(np.float32(1.5), 7),
        np.empty(0, np.int32),
        np.array(["a", None], object),
    ]
    with second_core.started(lambda notes: (os.getpid(), arrays), room, Notes()) as result:
        pid, received = result()
    assert pid != os.getpid()
    for array, expected in zip(received, arrays, strict=True):
        assert (array.dtype, array.tolist()) == (expected.dtype, expected.tolist())
        assert array.flags.aligned


def test_the_job_runs_here_when_no_process_can_be_made(monkeypatch):
    def refuse():
        raise BlockingIOError

    monkeypatch.setattr(os, "fork", refuse)
    with second_core.started(lambda notes: os.getpid(), 100, Notes()) as result:
        assert result() == os.getpid()
