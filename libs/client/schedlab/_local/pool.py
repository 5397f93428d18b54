"""Sharing a run's trials among processes. Threads would queue for the GIL between windows."""

import multiprocessing
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Self

from schedlab._local.idle import IdleProcesses
from schedlab._local.job import Job, Outcome, PackedJob
from schedlab._local.process import TrialProcess
from schedlab_core.memory import MIB, available_memory

_PATIENCE_S = 1
"""A fresh interpreter takes longer than this to start, so shorter work does without one."""
_IDLE_PROCESS = 150 * MIB
_SHARE_OF_MEMORY = 0.8
"""The rest is for what restarts and faults add, and for other programs."""


class Pool:
    """A context manager. Enter it before starting any thread, such as a progress bar's.

    It takes processes from `idle` before it starts any. A run that ends well leaves them there.
    """

    def __init__(self, job: Job, jobs: int, idle: IdleProcesses, *, has_new_files: bool) -> None:
        self._job, self._idle, self._has_new_files = job, idle, has_new_files
        self._jobs = min(jobs, len(job.plan))
        self._waiting = deque(range(len(job.plan)))
        self._unfinished = len(job.plan)
        self._processes: list[TrialProcess] = []
        self._threads: list[threading.Thread] = []
        self._changed = threading.Condition()
        self._feeding = 0
        self._error: BaseException | None = None

    def __enter__(self) -> Self:
        self._is_over, self._say_over = multiprocessing.Pipe(duplex=False)
        try:
            if self._jobs > 1:
                self._gather_processes()
        except BaseException:
            self.__exit__()
            raise
        return self

    def _gather_processes(self) -> None:
        may_fork = _may_fork(self._job)
        # A new fork shares the files that were just parsed, where an old one would parse them.
        keeps_forks = not self._job.has_plugins and not (may_fork and self._has_new_files)
        self._processes = self._idle.take(self._jobs, forks_too=keeps_forks)
        while may_fork and len(self._processes) < self._jobs:
            self._processes.append(TrialProcess(self._job))

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._say_over.send(True)
            self._waiting.clear()
            for process in self._processes:
                process.kill()
        for thread in self._threads:
            thread.join()
        for process in self._processes:
            process.close()
        self._is_over.close()
        self._say_over.close()

    def run(self, record: Callable[[Outcome], None]) -> None:
        """Calls `record` for each trial as it ends: from any thread, but one call at a time."""
        self._record, started = record, time.monotonic()
        processes: list[TrialProcess | None] = [*self._processes]
        # A plugin's file may crash its process, which had better not be this one.
        works_too = self._jobs == 1 or not (len(processes) == self._jobs or self._job.plugin_files)
        processes += [None] * (self._jobs - works_too - len(processes))
        delay_s = max(_PATIENCE_S - self._idle.busy_s, 0) * works_too
        self._feeding = len(processes)
        for process in processes:
            thread = threading.Thread(target=self._feed, args=(process, delay_s))
            thread.start()
            self._threads.append(thread)
        if works_too:
            self._work_here()
        with self._changed:
            self._changed.wait_for(lambda: not (self._unfinished and self._feeding) or self._error)
        self._work_here()  # if no process could start
        if self._error:
            raise self._error
        self._say_over.send(True)
        for thread in self._threads:
            thread.join()
        if self._jobs > 1:
            alive = [process for process in self._processes if process.is_alive]
            self._processes = [process for process in self._processes if process not in alive]
            self._idle.keep(alive, time.monotonic() - started)

    def _work_here(self) -> None:
        while (trial := self._take()) is not None:
            self._finish(self._job.run(trial))

    def _feed(self, process: TrialProcess | None, delay_s: float) -> None:
        try:
            if process or not self._is_over.poll(delay_s):
                while process := process or self._spawn():
                    if self._prepare(process):
                        self._work_on(process)
                    process.end_job()
                    if not process.has_worked:  # so another would fare no better
                        break
                    process = None
        except BaseException as error:
            with self._changed:
                self._error = self._error or error
                self._waiting.clear()
        finally:
            with self._changed:
                self._feeding -= 1
                self._changed.notify()

    def _prepare(self, process: TrialProcess) -> bool:
        if not process.has_job:
            with self._changed:
                packed = self._packed
            if not packed or not process.wait_until_ready(self._is_over):
                return False
            if packed.sequence and packed.sequence != process.sequence:
                packed = replace(packed, parsed=self._job.parsed())
            process.give(packed)
        return process.wait_until_ready(self._is_over)

    def _work_on(self, process: TrialProcess) -> None:
        """Until no trial is left, or the process dies."""
        while (trial := self._take()) is not None:
            try:
                outcome = process.run(trial)
            except EOFError:
                if not self._is_over.poll():
                    self._finish(Outcome(trial, error=process.cause_of_death()))
                return
            self._finish(outcome)

    def _spawn(self) -> TrialProcess | None:
        with self._changed:
            if not self._waiting or not self._packed:
                return None
            self._processes.append(TrialProcess())
            return self._processes[-1]

    @cached_property
    def _packed(self) -> PackedJob | None:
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
    room = available_memory() * _SHARE_OF_MEMORY / (trial_bytes + _IDLE_PROCESS)
    return max(int(min(_usable_cores(), room)), 1)


def _usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _may_fork(job: Job) -> bool:
    """A fork starts at once, but hangs in libraries that have threads: gRPC, or a plugin's."""
    is_alone = threading.active_count() == 1 and "grpc" not in sys.modules
    return sys.platform == "linux" and is_alone and not job.has_plugins
