"""Where a trial's decisions are worked out."""

import asyncio
import threading
import time
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Protocol

from schedlab_common.wire import scheduler_pb2 as wire
from schedlab_core.compiled.stopping import Stopped, stop_when
from schedlab_scheduler.decider import Decider

_QUICK_S = 0.001


class Host(Protocol):
    @property
    def steps(self) -> int:
        """Changes while an answer is making progress."""

    async def answer(self, request: wire.TrialRequest) -> wire.TrialResponse: ...

    def close(self) -> None:
        """Stops the work that is under way."""


class BuiltInHost:
    """In a thread of the trial's own. Nothing tells ahead that a window will be quick, so none is
    decided on the event loop."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._requests: SimpleQueue[wire.TrialRequest | None] = SimpleQueue()
        self._answers: SimpleQueue[wire.TrialResponse] = SimpleQueue()
        self._answered: asyncio.Event | None = None
        """While the loop has stopped waiting for the thread."""
        self._was_quick = False
        self._closed = threading.Event()
        threading.Thread(target=self._work, daemon=True).start()

    @property
    def steps(self) -> int:
        return time.monotonic_ns()  # built-in kernels always end

    async def answer(self, request: wire.TrialRequest) -> wire.TrialResponse:
        self._requests.put(request)
        try:
            # A short wait here costs less than a turn of the loop.
            response = self._answers.get(timeout=_QUICK_S * self._was_quick)
        except Empty:
            self._answered = answered = asyncio.Event()
            while self._answers.empty():  # the thread may be late to tell of the answer before
                await answered.wait()
                answered.clear()
            self._answered = None
            response = self._answers.get()
        self._was_quick = response.reply.elapsed_ns < _QUICK_S * 1e9 / 2
        return response

    def close(self) -> None:
        self._closed.set()
        self._requests.put(None)

    def _work(self) -> None:
        stop_when(self._closed)
        decider = Decider()
        with suppress(Stopped):
            while (request := self._requests.get()) is not None:
                response = decider.answer(request)
                self._answers.put(response)
                if answered := self._answered:
                    self._loop.call_soon_threadsafe(answered.set)
