"""The processes that one run leaves for the next."""

import os
import sys
import time
from collections.abc import Iterable
from contextlib import suppress

from schedlab._local.process import TrialProcess
from schedlab._local.serving import IDLE_S


class IdleProcesses:
    """A run takes processes out, so that runs in several threads never share one."""

    def __init__(self) -> None:
        self._processes: list[TrialProcess] = []
        self._surroundings: object = None
        self._last_used = 0.0
        self.busy_s = 0.0
        """How long the runs of this sequence have taken. A pause begins a new sequence."""

    def take(self, most: int, *, forks_too: bool) -> list[TrialProcess]:
        """Those that could not do as a new one would are ended."""
        surroundings = _surroundings()
        if surroundings != self._surroundings or time.monotonic() > self._last_used + IDLE_S:
            self.close()
        self._surroundings, self._last_used = surroundings, time.monotonic()
        taken: list[TrialProcess] = []
        while len(taken) < most and (process := self._pop()):
            if process.is_alive and (forks_too or not process.is_fork):
                taken.append(process)
            else:
                process.close()
        return taken

    def keep(self, processes: Iterable[TrialProcess], busy_s: float) -> None:
        self._processes.extend(processes)
        self._last_used = time.monotonic()
        self.busy_s += busy_s

    def close(self) -> None:
        self.busy_s = 0
        while process := self._pop():
            process.close()

    def _pop(self) -> TrialProcess | None:
        try:
            return self._processes.pop()
        except IndexError:
            return None


def _surroundings() -> object:
    """What a process takes from its parent when it starts. A fork of the parent owns none."""
    folder = None
    with suppress(OSError):  # it has been deleted
        folder = os.getcwd(), os.stat(".").st_ino
    return os.getpid(), folder, dict(os.environ), list(sys.path)
