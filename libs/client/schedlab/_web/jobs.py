"""What is slow to make of a run is made in a process of its own, and kept for a while."""

import multiprocessing
import os
import shutil
import tempfile
import threading
import time
import traceback
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

from schedlab._remote.connection import NotAuthenticated, Unavailable
from schedlab._web.access import Access
from schedlab_common.fork_server import end_with_the_parent, start_fork_server
from schedlab_core.errors import SchedlabError

_AT_ONCE = 2
_KEPT_S, _FAILURE_S = 3600, 10
_UNWANTED_S = 30
"""A job that nobody has asked after for so long does not start. An open page asks every second."""
_starting = threading.Lock()


class Outcome(NamedTuple):
    text: str = ""
    error: str = ""


@dataclass
class Job:
    version: object
    """Of the run, when the job was asked for."""
    folder: Path
    before: Outcome | None
    """The outcome for an earlier version."""
    done: Future[Outcome | None] = field(default_factory=Future)
    """With None if it came to nothing, but may not if it is tried again."""
    asked_at: float = field(default_factory=time.monotonic)
    rests_until: float = 0
    process: Any = None
    is_dropped: bool = False

    @property
    def outcome(self) -> Outcome | None:
        return self.done.result() if self.done.done() else None

    def rests(self) -> bool:
        return not self.done.done() or time.monotonic() < self.rests_until

    def is_usable(self) -> bool:
        """A failure stands only for a while, since its cause may pass."""
        if not self.done.done():
            return True
        return self.outcome is not None and (not self.outcome.error or self.rests())


class Jobs:
    """Calls the function `name` of `builds`, and keeps the latest outcome of `most` runs."""

    def __init__(self, name: str, scratch: Path, most: int) -> None:
        self._name, self._scratch, self._most = name, scratch, most
        self._by_run: dict[str, Job] = {}
        self._lock = threading.RLock()
        self._lane = ThreadPoolExecutor(_AT_ONCE, name)

    def ask(self, access: Access, run_id: str, version: object, *, hurry: bool = True) -> Job:
        """The job for this version. With no hurry, that of an earlier one may do for a while."""
        with self._lock:
            job = self._by_run.get(run_id)
            if job and (job.is_usable() if job.version == version else job.rests() and not hurry):
                job.asked_at = time.monotonic()
                return job
            self.drop(run_id)
            folder = self._scratch / os.urandom(8).hex()
            job = Job(version, folder, (job.outcome or job.before) if job else None)
            job.done = self._lane.submit(self._work, job, access, run_id)
            self._by_run[run_id] = job
            self.prune()
            return job

    def is_at_work(self, run_id: str) -> bool:
        return bool((job := self._by_run.get(run_id)) and not job.done.done())

    def prune(self) -> None:
        with self._lock:
            ended = [(job.asked_at, run) for run, job in self._by_run.items() if job.done.done()]
            for place, (asked_at, run_id) in enumerate(sorted(ended, reverse=True)):
                if place >= self._most or asked_at < time.monotonic() - _KEPT_S:
                    self.drop(run_id)

    def drop(self, run_id: str) -> None:
        """Stops its job, and removes its files."""
        with self._lock:
            if job := self._by_run.pop(run_id, None):
                job.is_dropped = True
                if job.process:
                    job.process.kill()
                job.done.add_done_callback(lambda _: shutil.rmtree(job.folder, ignore_errors=True))

    def drop_all(self) -> None:
        with self._lock:
            for run_id in list(self._by_run):
                self.drop(run_id)

    def _work(self, job: Job, access: Access, run_id: str) -> Outcome | None:
        if job.is_dropped or time.monotonic() > job.asked_at + _UNWANTED_S:
            return None
        began = time.monotonic()
        try:
            job.folder.mkdir(mode=0o700, parents=True)
            outcome = self._in_a_process(job, access, run_id)
        except OSError as error:
            traceback.print_exc()
            outcome = Outcome(error=str(error.strerror))
        # So that to follow a busy run takes at most a quarter of a core.
        rest_s = 3 * (time.monotonic() - began)
        job.rests_until = time.monotonic() + (
            max(rest_s, _FAILURE_S) if outcome and outcome.error else rest_s
        )
        return None if job.is_dropped else outcome

    def _in_a_process(self, job: Job, access: Access, run_id: str) -> Outcome | None:
        ours, theirs = multiprocessing.Pipe(duplex=False)
        with ours:
            with theirs:
                job.process = process = _start(theirs, self._name, access, run_id, job.folder)
            try:
                with suppress(EOFError):
                    outcome: Outcome | None = None if job.is_dropped else ours.recv()
                    return outcome
                return Outcome(error="its process was killed, perhaps for want of memory")
            finally:
                process.kill()
                process.join()


def _start(*arguments: object) -> Any:
    with _starting:
        try:
            (process := _fork_server().Process(target=_build, args=arguments, daemon=True)).start()
        except FileNotFoundError:  # a cleaner of temporary files has taken that server's socket
            spawn = multiprocessing.get_context("spawn")
            (process := spawn.Process(target=_build, args=arguments, daemon=True)).start()
    return process


@cache
def _fork_server() -> Any:
    return start_fork_server("schedlab._report.tables")


def _build(pipe: Connection, name: str, access: Access, run_id: str, folder: Path) -> None:
    end_with_the_parent()
    tempfile.tempdir = str(folder)  # so that nothing is left if it is killed
    if hasattr(os, "nice"):
        os.nice(5)
    try:
        from schedlab._web import builds

        with access.connect() as gateway:
            pipe.send(Outcome(getattr(builds, name)(gateway, run_id, folder)))
    except (Unavailable, NotAuthenticated):
        pipe.send(None)
    except (SchedlabError, OSError) as error:
        pipe.send(Outcome(error=getattr(error, "strerror", None) or str(error)))
    except Exception:
        traceback.print_exc()
        pipe.send(Outcome(error="the log of `schedlab web` has the cause"))
