"""Wakes the calls that watch a run when any service changes it."""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import suppress

from grpc import StatusCode
from nats.aio.msg import Msg

from schedlab_common.store import queries
from schedlab_common.store.database import Database
from schedlab_common.wire import gateway_pb2 as wire
from schedlab_gateway.refusal import Refusal

_LOOK_ANYWAY_S = 1
"""In case the news of a change was lost."""
_SHORTEST_GAP_S, _LONGEST_GAP_S = 0.02, 0.5
"""Between two looks: a hundredth of the time watched, since a busy run changes all the time."""


class Watchers:
    def __init__(self, database: Database, stopping: asyncio.Event) -> None:
        self._database, self._stopping = database, stopping
        self._waiting: defaultdict[str, set[asyncio.Event]] = defaultdict(set)

    async def on_change(self, message: Msg) -> None:
        for changed in self._waiting.get(message.data.decode(errors="replace"), ()):
            changed.set()

    async def watch(self, run_id: str) -> AsyncIterator[wire.Run]:
        changed, last, began = asyncio.Event(), None, time.monotonic()
        self._waiting[run_id].add(changed)
        try:
            while not self._stopping.is_set():
                changed.clear()
                run = await self._database.read(queries.get_run, run_id)
                if run != last:
                    yield (last := run)
                if run.state not in (wire.RUN_STATE_QUEUED, wire.RUN_STATE_RUNNING):
                    return
                gap_s = (time.monotonic() - began) / 100
                await asyncio.sleep(min(max(gap_s, _SHORTEST_GAP_S), _LONGEST_GAP_S))
                with suppress(TimeoutError):
                    async with asyncio.timeout(_LOOK_ANYWAY_S):
                        await changed.wait()
            raise Refusal(StatusCode.UNAVAILABLE, "the gateway is stopping; the run goes on")
        finally:
            self._waiting[run_id].remove(changed)
            if not self._waiting[run_id]:
                del self._waiting[run_id]
