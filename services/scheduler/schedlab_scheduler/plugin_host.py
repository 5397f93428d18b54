"""Plugins run in child processes, because only a process can be stopped when it hangs.

A plugin that loops, holds the GIL or crashes thus costs its own trial and no other.
"""

import asyncio
import contextlib
import logging
import signal
import struct
import sys
from asyncio.subprocess import PIPE, Process
from collections.abc import Sequence
from pathlib import Path

from schedlab_common.wire import scheduler_pb2 as wire
from schedlab_core.errors import TrialError
from schedlab_core.exit_status import how_it_ended

log = logging.getLogger(__name__)

FRAME = struct.Struct("<I")
"""The length that comes before each message on a child's pipes."""

_PIPE_BUFFER = 1 << 22
_STOPPED_FROM_OUTSIDE = (-signal.SIGTERM, -9)


class ProcessPool:
    """Children that have loaded the plugins, kept between trials: one takes seconds to start."""

    def __init__(self, plugins: Sequence[Path]) -> None:
        self._command = [sys.executable, "-P", "-m", "schedlab_scheduler.plugin_process"]
        self._sources = {path.resolve(): _read(path) for path in plugins}
        self._command += map(str, self._sources)
        self._idle: list[Process] = []
        self._complaint = ""

    async def take(self) -> Process:
        complaint = self._check_sources()
        while self._idle:
            if (process := self._idle.pop()).returncode is None:
                return process
        if complaint:  # a new child would mix two versions of a plugin in one run
            raise TrialError(complaint)
        # In a session of its own, so that Ctrl-C leaves it to finish its trial.
        return await asyncio.create_subprocess_exec(
            *self._command, stdin=PIPE, stdout=PIPE, limit=_PIPE_BUFFER, start_new_session=True
        )

    def give_back(self, process: Process) -> None:
        self._idle.append(process)

    async def close(self) -> None:
        while self._idle:
            process = self._idle.pop()
            _kill(process)
            await process.wait()

    def _check_sources(self) -> str:
        edited = [path.name for path, source in self._sources.items() if _read(path) != source]
        complaint = ""
        if edited:
            complaint = f"{edited[0]} has changed since the scheduler loaded it; restart that"
            if complaint != self._complaint:
                log.error(complaint)
        self._complaint = complaint
        return complaint


class PluginHost:
    """One trial in one child."""

    def __init__(self, pool: ProcessPool, name: str) -> None:
        """`name` is what messages call the trial's scheduler and policy."""
        self.steps = 0
        self._pool = pool
        self._name = name
        self._process: Process | None = None
        self._in_step = True
        """Whether the child has answered all that it was sent."""

    async def answer(self, request: wire.TrialRequest) -> wire.TrialResponse:
        process = self._process = self._process or await self._pool.take()
        assert process.stdin and process.stdout
        self._in_step = False
        try:
            data = request.SerializeToString()
            with contextlib.suppress(RuntimeError):  # uvloop, on the pipe of a dead child
                process.stdin.write(FRAME.pack(len(data)) + data)
            while True:
                (size,) = FRAME.unpack(await process.stdout.readexactly(FRAME.size))
                response = wire.TrialResponse.FromString(await process.stdout.readexactly(size))
                if not response.HasField("working"):
                    self._in_step = True
                    return response
                self.steps += 1
        except (asyncio.IncompleteReadError, ConnectionError):
            return self._answer_for_dead_child(await process.wait())

    def close(self) -> None:
        if self._process and self._in_step:
            self._pool.give_back(self._process)
        elif self._process:
            _kill(self._process)
        self._process = None

    def _answer_for_dead_child(self, status: int) -> wire.TrialResponse:
        if status in _STOPPED_FROM_OUTSIDE:
            return wire.TrialResponse(gone=wire.Gone())
        how = how_it_ended(status)
        return wire.TrialResponse(failure=f"the process that ran {self._name} {how}")


def _read(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except OSError:
        return None


def _kill(process: Process) -> None:
    with contextlib.suppress(ProcessLookupError):
        process.kill()
