"""Which process runs a trial. Runs that are under way never share one."""

import asyncio
import time
from dataclasses import dataclass

from schedlab_common import scratch
from schedlab_common.fork_server import start_fork_server
from schedlab_common.wire.platform_pb2 import TrialOrder, TrialReport
from schedlab_core.errors import SchedlabError
from schedlab_simulator.run_process import RunProcess
from schedlab_simulator.settings import SimulatorSettings

_IDLE_S = 30


@dataclass
class _Use:
    owner: object = None
    """Whose trials it ran last."""
    large: bool = False
    """Whether it holds the inputs of a large trial."""


class Processes:
    """Keeps one ready, and the rest while trials keep coming."""

    def __init__(self, settings: SimulatorSettings, replica: str) -> None:
        self._settings, self._replica = settings, replica
        self._context = start_fork_server("schedlab_simulator.preload")
        self._uses: dict[RunProcess, _Use] = {}
        self._failure: asyncio.Future[Exception] = asyncio.get_running_loop().create_future()
        """Why a process could not be started."""

    async def start(self) -> None:
        await asyncio.wait([self._spare().started])
        self._check()

    async def run(self, order: TrialOrder) -> TrialReport:
        attempt = order.attempt
        owner = (attempt.run_id, attempt.trial) if order.suspect else attempt.run_id
        owned = (process for process, use in self._live() if use.owner == owner)
        process = next(owned, None) or self._spare()
        self._uses[process] = _Use(owner, order.large or self._uses[process].large)
        if order.large:
            for other, use in self._live():
                if use.large and other.is_idle and other is not process:
                    other.stop()
        asyncio.get_running_loop().call_soon(self._spare)  # once this one is busy
        return await process.run(order)

    async def tend(self) -> None:
        """Stops idle ones, for their memory. Raises once one could not be started."""
        while True:
            # Not only at the start: the children of a killed simulator outlive it for a moment.
            await asyncio.to_thread(scratch.remove_stale_folders)
            await asyncio.wait([self._failure], timeout=_IDLE_S / 6)
            self._check()
            for process, use in self._live():
                if (
                    use.owner
                    and process.is_idle
                    and time.monotonic() - process.idle_since > _IDLE_S
                ):
                    process.stop()
            self._spare()

    async def close(self) -> None:
        for process in self._uses:
            process.stop()
        await asyncio.gather(*(process.ended for process in self._uses))

    def _check(self) -> None:
        if self._failure.done():
            raise SchedlabError(f"cannot start a process for trials: {self._failure.result()!r}")

    def _note_start(self, started: asyncio.Future[Exception | None]) -> None:
        if (error := started.result()) and not self._failure.done():
            self._failure.set_result(error)

    def _live(self) -> list[tuple[RunProcess, _Use]]:
        return [(process, use) for process, use in self._uses.items() if process.takes_trials]

    def _spare(self) -> RunProcess:
        """The oldest that is free for any run, so that the others grow idle."""
        for process, use in self._live():
            if process.is_idle and not use.large:
                return process
        process = RunProcess(self._context, self._settings, self._replica)
        self._uses[process] = _Use()
        process.started.add_done_callback(self._note_start)
        process.ended.add_done_callback(lambda _: self._uses.pop(process))
        return process
