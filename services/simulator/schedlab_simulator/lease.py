"""A simulator's right to an attempt, which a gateway grants and extends."""

import asyncio
from contextlib import suppress

from google.protobuf.message import DecodeError
from nats.aio.client import Client

from schedlab_common.bus import BUS_ERRORS
from schedlab_common.streams import LEASES
from schedlab_common.wire.platform_pb2 import Attempt, LeaseRequest, LeaseResponse

_RENEWALS = 5
"""In the time of one lease."""


class Lease:
    def __init__(self, nc: Client, attempt: Attempt, simulator: str) -> None:
        self._nc = nc
        self._request = LeaseRequest(attempt=attempt, simulator=simulator).SerializeToString()
        self._duration_s = 0.0
        self._doubted = asyncio.Event()

    async def ask(self) -> bool:
        """Waits for an answer, however long no gateway gives one."""
        timeout_s = min(self._duration_s / _RENEWALS or 1, 2)
        while True:
            # Nothing is sent while NATS is away, or it would all arrive at once later.
            if self._nc.is_connected:
                with suppress(DecodeError, *BUS_ERRORS):
                    answer = await self._nc.request(LEASES, self._request, timeout=timeout_s)
                    self._duration_s = LeaseResponse.FromString(answer.data).duration_us / 1e6
                    return self._duration_s > 0
                # A database that is only slow must not be buried in repeats.
                timeout_s = min(timeout_s * 1.25, 5)
            await asyncio.sleep(0.1)

    async def keep(self) -> None:
        """Returns once it is refused: the run was stopped, or the trial went to another."""
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(self._duration_s / _RENEWALS):
                    await self._doubted.wait()
            self._doubted.clear()
            if not await self.ask():
                return

    def doubt(self) -> None:
        """Makes `keep` ask at once."""
        self._doubted.set()
