"""Finds the trials that a death or an outage left behind, and starts them over or fails them."""

import asyncio
import logging
from functools import partial

from nats.aio.client import Client
from nats.js.errors import NotFoundError
from sqlalchemy import Connection

from schedlab_common.bus import BUS_ERRORS
from schedlab_common.clock import micros, now_us
from schedlab_common.logs import describe_error
from schedlab_common.protocol.replicas import Replica, live_replicas
from schedlab_common.replication import choose_replicas
from schedlab_common.store import attempts, turns
from schedlab_common.store.database import Database
from schedlab_common.streams import REPORTS, RUN_CHANGED, TRIALS_WAIT, announce, ensure_streams
from schedlab_gateway.copies import Copies
from schedlab_gateway.settings import GatewaySettings
from schedlab_gateway.watermark import Watermark

log = logging.getLogger(__name__)


class Reconciler:
    """Every gateway runs one.

    Silence is held against a simulator or a scheduler only for time in which it could have been
    heard: this gateway was awake, NATS and the database answered, and no NATS server had just
    gone silent. So an outage, however long, uses up no trial's attempts.
    """

    def __init__(
        self, settings: GatewaySettings, nc: Client, database: Database, rules: attempts.Rules
    ) -> None:
        self._nc, self._js = nc, nc.jetstream()
        self._database, self._rules = database, rules
        self._pause_s = min(0.5, settings.lease_s / 6)
        self._replica_wait_s = settings.replica_wait_s
        self._replicas, self._copies = settings.nats_replicas, Copies(self._js)
        self.reports = Watermark(self._js, REPORTS)
        self._listening_since_us = self._last_round_us = now_us()
        self._reconnects = nc.stats["reconnects"]

    async def run(self) -> None:
        last_cause = ""
        while True:
            try:
                await self._round()
                last_cause = ""
            except BUS_ERRORS as error:
                self._last_round_us = 0
                if (cause := describe_error(error)) != last_cause:
                    log.warning("cannot reconcile: %s", cause)
                last_cause = cause
            await asyncio.sleep(self._pause_s)

    async def _round(self) -> None:
        try:
            await self.reports.advance()
            await self._copies.look()
        except NotFoundError:
            log.warning("NATS has lost a stream or a consumer; making it again")
            await ensure_streams(self._js, await choose_replicas(self._nc, self._replicas))
            raise
        live = None
        if await self._database.read(attempts.has_parked):
            live = await live_replicas(self._nc)
        for run_id in await self._database.write(partial(self._mend, live=live)):
            await announce(self._nc, RUN_CHANGED, run_id.encode())
        if await self._database.read(turns.any_waits, self._rules):
            await announce(self._nc, TRIALS_WAIT, b"")

    def _mend(self, db: Connection, live: list[Replica] | None) -> set[str]:
        """Reads the clock under the write lock, so that a long wait for it counts as an outage."""
        now, heard_us = now_us(), self._listened_us()
        changed: set[str] = set()
        if heard_us > self._rules.lease_us:
            for run_id, trial in attempts.take_back(db, now, self.reports.until_us):
                log.warning("lease ran out", extra={"run": run_id, "trial": trial})
                changed.add(run_id)
        if live is not None:
            wait_us = micros(self._replica_wait_s)
            since_us = now - wait_us if heard_us > wait_us else 0
            changed |= attempts.unpark(db, live, since_us, self._replica_wait_s)
        return changed | attempts.give_up(db, self._rules)

    def _listened_us(self) -> int:
        now, reconnects = now_us(), self._nc.stats["reconnects"]
        longest_round_us = micros(self._pause_s) + max(self._rules.lease_us // 2, micros(1))
        was_away = now - self._last_round_us > longest_round_us or reconnects != self._reconnects
        if was_away or self._copies.failing_over:
            self._listening_since_us = now
        self._last_round_us, self._reconnects = now, reconnects
        return now - self._listening_since_us
