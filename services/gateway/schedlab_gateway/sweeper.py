"""Removes stored files that nothing uses: abandoned uploads, and tables of attempts that died."""

import asyncio
import logging

from nats.aio.client import Client

from schedlab_common.blobs import SHARDS, Blobs, created_us
from schedlab_common.clock import micros
from schedlab_common.retry import keep_trying
from schedlab_common.store import inputs
from schedlab_common.store.database import Database
from schedlab_common.store.pairing import check_pair
from schedlab_gateway.watermark import Watermark

log = logging.getLogger(__name__)

_LONGEST_PAUSE_S = 600


class Sweeper:
    def __init__(self, database: Database, nc: Client, reports: Watermark, keep_s: float) -> None:
        self._database, self._js, self._blobs = database, nc.jetstream(), Blobs(nc)
        self._reports, self._keep_s = reports, keep_s

    async def run(self) -> None:
        while True:
            await asyncio.sleep(min(self._keep_s / 2, _LONGEST_PAUSE_S))
            await keep_trying("clean up", self._sweep)

    async def _sweep(self) -> None:
        await check_pair(self._database, self._js)
        # Not by the clock: tables whose report is still on its queue are not in the database yet.
        before_us = self._reports.until_us - micros(self._keep_s)
        await self._database.write(inputs.forget_unused, before_us)
        in_use = await self._database.read(inputs.subjects_in_use)
        for shard in SHARDS:
            for subject in await self._blobs.subjects(shard):
                if subject not in in_use and created_us(subject) < before_us:
                    await self._blobs.remove(subject)
                    log.info("removed an unused file", extra={"subject": subject})
