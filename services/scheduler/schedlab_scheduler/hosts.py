"""Where a trial's decisions are worked out."""

import asyncio
import time
from typing import Protocol

from schedlab_common.wire import scheduler_pb2 as wire
from schedlab_scheduler.decider import Decider

_QUICK_S = 0.005
_SMALL_TRIAL = 50_000_000
"""Workers × nodes. Even if one window placed them all, the loop would stall a second or so."""


class Host(Protocol):
    @property
    def steps(self) -> int:
        """Changes while an answer is making progress."""

    @property
    def is_quick(self) -> bool:
        """Whether the next window will be answered without a wait."""

    async def answer(self, request: wire.TrialRequest) -> wire.TrialResponse: ...

    def close(self) -> None: ...


class BuiltInHost:
    """In this process: on the event loop while windows are quick, and else in a thread.

    Kernels release the GIL, but the hop to a thread costs more than a short window does.
    """

    def __init__(self) -> None:
        self._decider = Decider()
        self._small = False
        self.is_quick = False

    @property
    def steps(self) -> int:
        return time.monotonic_ns()  # built-in kernels always end

    async def answer(self, request: wire.TrialRequest) -> wire.TrialResponse:
        if request.HasField("opening"):
            opening = request.opening
            self._small = opening.worker_count * len(opening.nodes.cpu) <= _SMALL_TRIAL
            return await asyncio.to_thread(self._decider.answer, request)
        if self.is_quick:
            response = self._decider.answer(request)
        else:
            response = await asyncio.to_thread(self._decider.answer, request)
        self.is_quick = self._small and response.reply.elapsed_ns < _QUICK_S * 1e9
        return response

    def close(self) -> None:
        """Nothing outlives the last reference."""
