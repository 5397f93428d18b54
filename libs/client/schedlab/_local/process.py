"""A process that runs trials one at a time, so that its death costs one trial alone.

A pool from a library would lose every trial in flight, and could not say which was to blame.
"""

import contextlib
import multiprocessing
import multiprocessing.util
import os
import signal
import warnings
from multiprocessing.connection import Connection, wait
from typing import Any

from schedlab._local.job import Job, Outcome, PackedJob
from schedlab._local.serving import serve
from schedlab_core.exit_status import how_it_ended


class TrialProcess:
    """The parent's end of one. `serving` has the other end, and tells what they exchange."""

    def __init__(self, inherited: Job | None = None) -> None:
        """With a job it is a fork. Else it is a new interpreter, which imports no `__main__`."""
        context: Any
        if inherited:
            context = multiprocessing.get_context("fork")
        else:
            from loky.backend import get_context

            context = get_context("loky")
        self.is_fork = self.has_job = inherited is not None
        self.sequence = inherited.sequence if inherited else ""
        """That of its last job."""
        self.has_worked = False
        self._answers_due = 1
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(target=serve, args=(far_end, os.getpid(), inherited))
        with far_end, warnings.catch_warnings():
            # The threads that Python warns of are Arrow's and OpenBLAS's, which expect forks.
            warnings.filterwarnings("ignore", ".*use of fork", DeprecationWarning)
            self._process.start()
        # It outlasts the run, so a program that joins all its own children must not find it.
        multiprocessing.process._children.discard(self._process)  # type: ignore[attr-defined]
        # Unlike `atexit`, this also runs where we are a child of `multiprocessing` ourselves.
        self.close = multiprocessing.util.Finalize(
            self, _end, (self._process, self._pipe), exitpriority=0
        )

    @property
    def is_alive(self) -> bool:
        return self._process.exitcode is None

    def wait_until_ready(self, give_up: Connection) -> bool:
        """False if it has ended, or if `give_up` became readable first."""
        try:
            while self._answers_due:
                if give_up in wait([self._pipe, give_up]):
                    return False
                self._pipe.recv()
                self._answers_due -= 1
        except (EOFError, OSError):
            return False
        return True

    def give(self, job: PackedJob) -> None:
        """Call when it is ready, and then wait until it is so again."""
        self.has_job, self._answers_due, self.sequence = True, 1, job.sequence
        with contextlib.suppress(OSError):
            self._pipe.send(job)

    def run(self, trial: int) -> Outcome:
        """Raises EOFError if the process ended."""
        self.has_worked = True
        try:
            self._pipe.send(trial)
            answer: Outcome | Exception = self._pipe.recv()
        except OSError:
            raise EOFError from None
        if isinstance(answer, Exception):
            raise answer
        return answer

    def end_job(self) -> None:
        if self.has_job:
            self.has_job = False
            with contextlib.suppress(OSError):
                self._pipe.send(None)

    def cause_of_death(self) -> str:
        self._process.join()
        status = self._process.exitcode or 0
        mend = "; if memory ran out, try fewer --jobs" if status == -signal.SIGKILL else ""
        return f"its process {how_it_ended(status)}{mend}"

    def kill(self) -> None:
        _kill(self._process)


def _kill(process: Any) -> None:
    if process.exitcode is None:
        with contextlib.suppress(ProcessLookupError):
            os.kill(process.pid, getattr(signal, "SIGKILL", signal.SIGTERM))


def _end(process: Any, pipe: Connection) -> None:
    _kill(process)
    process.join()
    pipe.close()
