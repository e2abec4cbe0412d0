"""Run tasks in worker processes on this machine. A crash costs only the task that it hit."""

from __future__ import annotations

import os
import pickle
import queue
import subprocess
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager, suppress

from profedit.pipeline.batch.tasks import Outcome, Pipeline, Runner, Task, failed


class Worker:
    """Its process starts with its first task, and again after a crash."""

    def __init__(self, plan: Pipeline) -> None:
        self._plan = plan
        self._process: subprocess.Popen[bytes] | None = None

    def do(self, task: Task) -> Outcome:
        messages: list[object] = [task]
        if not (process := self._process):
            messages.insert(0, self._plan)
            process = self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "profedit.pipeline.batch.worker"],
                cwd=self._plan.folder,
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
            )
        assert process.stdin and process.stdout
        try:
            process.stdin.writelines(map(pickle.dumps, messages))
            process.stdin.flush()
            outcome: Outcome = pickle.load(process.stdout)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            status = self.close()
            how = f"was killed by signal {-status}" if status < 0 else f"ended with status {status}"
            advice = "; if memory ran out, try fewer --jobs" * (status == -9)
            return failed(f"its worker {how}{advice}")
        return outcome

    def interrupt(self) -> None:
        if process := self._process:
            process.terminate()

    def close(self) -> int:
        process, self._process = self._process, None
        with suppress(BrokenPipeError):
            if process:
                process.communicate()
        return process.wait() if process else 0


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


@contextmanager
def on_this_machine(plan: Pipeline, jobs: int) -> Iterator[Runner]:
    workers = [Worker(plan) for _ in range(jobs)]
    idle: queue.LifoQueue[Worker] = queue.LifoQueue()
    for worker in workers:
        idle.put(worker)

    def do(task: Task) -> Outcome:
        worker = idle.get()
        try:
            return worker.do(task)
        finally:
            idle.put(worker)

    def run(tasks: Sequence[Task]) -> Iterator[tuple[int, Outcome]]:
        rows = {threads.submit(do, task): row for row, task in enumerate(tasks)}
        return ((rows[future], future.result()) for future in as_completed(rows))

    threads = ThreadPoolExecutor(jobs)
    try:
        yield run
    except BaseException:
        threads.shutdown(wait=False, cancel_futures=True)
        for worker in workers:
            worker.interrupt()
        raise
    finally:
        threads.shutdown()
        for worker in workers:
            worker.close()
