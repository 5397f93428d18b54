"""Sharing a run's trials among processes. Threads would queue for the GIL between windows."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable
from functools import cached_property
from typing import Self

from schedlab._local.job import Job, Outcome
from schedlab._local.worker import Worker
from schedlab_core.memory import MIB, available_memory

_PATIENCE_S = 1
"""A fresh interpreter takes longer than this to start, so a shorter run does without one."""
_IDLE_WORKER = 150 * MIB
_SHARE_OF_MEMORY = 0.8
"""The rest is for what restarts and faults add, and for other programs."""


class Pool:
    """A context manager. Enter it before starting any thread, such as a progress bar's."""

    def __init__(self, job: Job, jobs: int) -> None:
        self._job = job
        self._jobs = min(jobs, len(job.plan))
        self._waiting = deque(range(len(job.plan)))
        self._unfinished = len(job.plan)
        self._workers: list[Worker] = []
        self._threads: list[threading.Thread] = []
        self._changed = threading.Condition()
        self._feeding = 0
        self._error: BaseException | None = None
        self._is_over = threading.Event()

    def __enter__(self) -> Self:
        if self._jobs > 1 and _may_fork(self._job):
            self._workers = [Worker(lambda: self._job, fork=True) for _ in range(self._jobs)]
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._changed:
            self._is_over.set()
            self._waiting.clear()
            for worker in self._workers:
                worker.kill()
        for thread in self._threads:
            thread.join()
        for worker in self._workers:
            worker.close()

    def run(self, record: Callable[[Outcome], None]) -> None:
        """Calls `record` for each trial as it ends: from any thread, but one call at a time."""
        self._record = record
        # A plugin's file may crash its process, which had better not be this one.
        works_too = self._jobs == 1 or not (self._workers or self._job.plugin_files)
        workers: list[Worker | None] = [*self._workers] or [None] * (self._jobs - works_too)
        self._feeding = len(workers)
        for worker in workers:
            thread = threading.Thread(target=self._feed, args=(worker, _PATIENCE_S * works_too))
            thread.start()
            self._threads.append(thread)
        if works_too:
            self._work_here()
        with self._changed:
            self._changed.wait_for(lambda: not (self._unfinished and self._feeding) or self._error)
        self._work_here()  # if no worker could start
        if self._error:
            raise self._error

    def _work_here(self) -> None:
        while (trial := self._take()) is not None:
            self._finish(self._job.run(trial))

    def _feed(self, worker: Worker | None, delay_s: float) -> None:
        try:
            if worker or not self._is_over.wait(delay_s):
                while (worker := worker or self._spawn()) and worker.wait_until_ready():
                    self._work_on(worker)
                    worker = None
        except BaseException as error:
            with self._changed:
                self._error = self._error or error
                self._waiting.clear()
        finally:
            with self._changed:
                self._feeding -= 1
                self._changed.notify()

    def _work_on(self, worker: Worker) -> None:
        """Until no trial is left, or the worker dies."""
        while (trial := self._take()) is not None:
            try:
                outcome = worker.run(trial)
            except EOFError:
                if not self._is_over.is_set():
                    self._finish(Outcome(trial, error=worker.cause_of_death()))
                return
            self._finish(outcome)

    def _spawn(self) -> Worker | None:
        with self._changed:
            if not self._waiting or not self._packed:
                return None
            self._workers.append(Worker(self._packed, fork=False))
            return self._workers[-1]

    @cached_property
    def _packed(self) -> Callable[[], Job] | None:
        return self._job.pack()

    def _take(self) -> int | None:
        with self._changed:
            return self._waiting.popleft() if self._waiting else None

    def _finish(self, outcome: Outcome) -> None:
        with self._changed:
            self._record(outcome)
            self._unfinished -= 1
            self._changed.notify()


def default_jobs(trial_bytes: int) -> int:
    """One a core, or as many as there is memory for."""
    room = available_memory() * _SHARE_OF_MEMORY / (trial_bytes + _IDLE_WORKER)
    return max(int(min(_usable_cores(), room)), 1)


def _usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _may_fork(job: Job) -> bool:
    """A fork starts at once, but hangs in libraries that have threads: gRPC, or a plugin's."""
    is_alone = threading.active_count() == 1 and "grpc" not in sys.modules
    return sys.platform == "linux" and is_alone and not any(job.plugins)
