import signal
import subprocess

from profedit.capture.programs import run_to_end
from support import program


def test_a_signal_during_the_start_reaches_the_program():
    def start():
        child = subprocess.Popen([program("sleep"), "60"])
        signal.raise_signal(signal.SIGTERM)
        return child

    assert run_to_end(start).status == 128 + signal.SIGTERM
