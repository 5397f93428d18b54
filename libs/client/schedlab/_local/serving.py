"""The life of a process that runs trials, job after job.

It says True once it has started, and again whenever it has unpacked a job. It answers a trial's
number with the Outcome, or an exception. None ends the job. It ends if it cannot do a job, and the
parent then runs the trials itself, and shows whatever is wrong.
"""

import contextlib
import gc
import os
import signal
import sys
import sysconfig
import threading
import time
import traceback
from importlib import invalidate_caches, machinery
from multiprocessing.connection import Connection
from pathlib import Path

import pyarrow as pa

from schedlab._local.job import Job, Outcome, PackedJob
from schedlab_core.experiment.trace_cache import TraceCache
from schedlab_core.memory import local_limit

IDLE_S = 60
"""How long it waits for another job."""
_ORPHAN_CHECK_S = 1


def serve(pipe: Connection, parent: int, inherited: Job | None) -> None:
    for each in signal.valid_signals():
        if callable(signal.getsignal(each)):  # the parent handles it, and stops its processes
            signal.signal(each, signal.SIG_IGN if each == signal.SIGINT else signal.SIG_DFL)
    if inherited:
        gc.freeze()  # or the parent's garbage would be finalized here too
        _let_go_of_files(keep=pipe.fileno())
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    traces = (inherited and inherited.builder.cache) or TraceCache()
    own_modules = set(sys.modules)
    with contextlib.suppress(Exception):
        pipe.send(True)
        if inherited:
            _do(inherited, pipe)
        # A step is kept, since the next one goes on with its files and its plugins.
        step = inherited if inherited and inherited.sequence else None
        while (step or _tidy(traces, own_modules)) and pipe.poll(IDLE_S):
            packed: PackedJob = pipe.recv()
            if step and step.sequence != packed.sequence:
                step = None
                if not _tidy(traces, own_modules):
                    return
            job = packed.unpack(traces, step)
            pipe.send(True)
            _do(job, pipe)
            step = job if job.sequence else None
            del job, packed


def _tidy(traces: TraceCache, own_modules: set[str]) -> bool:
    """Returns False if the process could not do another job as a new one would."""
    traces.end_run(local_limit())
    pa.default_memory_pool().release_unused()
    return _forget_users_modules(own_modules)


def _do(job: Job, pipe: Connection) -> None:
    while (trial := pipe.recv()) is not None:
        answer = _answer(job, trial)
        print(end="", flush=True)  # what a plugin printed
        pipe.send(answer)


def _answer(job: Job, trial: int) -> Outcome | Exception:
    try:
        return job.run(trial)
    except OSError as error:  # such as a full disk, which ends the run
        return error
    except Exception:
        return RuntimeError(f"trial {trial} met a fault in schedlab:\n{traceback.format_exc()}")


def _let_go_of_files(keep: int) -> None:
    """A fork that outlasts the run must not hold the parent's pipes, sockets and locks open."""
    nothing = os.open(os.devnull, os.O_RDWR)
    for number in map(int, os.listdir("/dev/fd")):
        if number > 2 and number not in (keep, nothing):
            os.dup2(nothing, number)  # not closed, since objects here still own the number


def _forget_users_modules(own_modules: set[str]) -> bool:
    """Have the next job import what is not installed anew, since its user may have edited it.

    Returns False if that cannot be done: an extension module is loaded once.
    """
    standard = Path(sysconfig.get_path("stdlib"))
    own = {name.partition(".")[0] for name in own_modules}
    packages = {name: name.partition(".")[0] for name in sys.modules.copy()}
    users = set()
    for name, package in packages.items():
        if package not in own and (file := getattr(sys.modules[name], "__file__", None)):
            path = Path(file)
            if path.is_relative_to(standard) or {"site-packages", "dist-packages"} & {*path.parts}:
                continue
            if path.name.endswith(tuple(machinery.EXTENSION_SUFFIXES)):
                return False
            users.add(package)
    for name, package in packages.items():
        if package in users:
            del sys.modules[name]
    invalidate_caches()
    return True


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(_ORPHAN_CHECK_S)
    os._exit(1)
