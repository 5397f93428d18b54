"""A process that runs trials one at a time, so that its death costs one trial alone.

A pool from a library would lose every trial in flight, and could not say which was to blame.
"""

import contextlib
import multiprocessing
import os
import signal
import threading
import time
import traceback
import warnings
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

from schedlab._local.job import Job, Outcome
from schedlab_core.exit_status import how_it_ended

_ORPHAN_CHECK_S = 1


class Worker:
    def __init__(self, get_job: Callable[[], Job], *, fork: bool) -> None:
        """Without `fork`, `get_job` is pickled, and `__main__` is not imported again."""
        context: Any
        if fork:
            context = multiprocessing.get_context("fork")
        else:
            from loky.backend import get_context

            context = get_context("loky")
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(get_job, far_end, os.getpid()))
        with far_end, warnings.catch_warnings():
            # The threads that Python warns of are Arrow's and OpenBLAS's, which expect forks.
            warnings.filterwarnings("ignore", ".*use of fork", DeprecationWarning)
            self._process.start()

    def wait_until_ready(self) -> bool:
        """False if it cannot do the job."""
        try:
            return self._pipe.recv() is True
        except (EOFError, OSError):
            return False

    def run(self, trial: int) -> Outcome:
        """Raises EOFError if the process ended."""
        try:
            self._pipe.send(trial)
            answer: Outcome | Exception = self._pipe.recv()
        except OSError:
            raise EOFError from None
        if isinstance(answer, Exception):
            raise answer
        return answer

    def cause_of_death(self) -> str:
        self._process.join()
        status = self._process.exitcode or 0
        mend = "; if memory ran out, try fewer --jobs" if status == -signal.SIGKILL else ""
        return f"its process {how_it_ended(status)}{mend}"

    def kill(self) -> None:
        if self._process.exitcode is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self._process.pid, getattr(signal, "SIGKILL", signal.SIGTERM))

    def close(self) -> None:
        self._process.join()
        self._pipe.close()


def _serve(get_job: Callable[[], Job], pipe: Connection, parent: int) -> None:
    for each in signal.valid_signals():
        if signal.getsignal(each) is signal.default_int_handler:  # the parent stops its workers
            signal.signal(each, signal.SIG_IGN if each == signal.SIGINT else signal.SIG_DFL)
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    try:
        job = get_job()
    except Exception:
        return  # the parent runs the trials itself, and shows whatever is wrong
    with contextlib.suppress(EOFError, ConnectionError):
        pipe.send(True)
        while True:
            answer = _answer(job, pipe.recv())
            print(end="", flush=True)  # what a plugin printed
            pipe.send(answer)


def _answer(job: Job, trial: int) -> Outcome | Exception:
    try:
        return job.run(trial)
    except OSError as error:  # such as a full disk, which ends the run
        return error
    except Exception:
        return RuntimeError(f"trial {trial} met a fault in schedlab:\n{traceback.format_exc()}")


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(_ORPHAN_CHECK_S)
    os._exit(1)
