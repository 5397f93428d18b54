"""Keeps the work queue fed, and answers simulators' requests for leases."""

import asyncio
import logging
from collections.abc import Iterable

from google.protobuf.message import DecodeError
from nats.aio.client import Client
from nats.aio.msg import Msg

from schedlab_common.bus import BUS_ERRORS
from schedlab_common.clock import now_us
from schedlab_common.logs import describe_error
from schedlab_common.retry import keep_trying
from schedlab_common.store import attempts
from schedlab_common.store.database import Database, DatabaseUnavailable
from schedlab_common.streams import ORDERS, RUN_CHANGED, announce
from schedlab_common.wire.platform_pb2 import LeaseRequest, LeaseResponse, TrialOrder

log = logging.getLogger(__name__)


class Dispatcher:
    """An order is published after its commit. If the gateway dies between the two, the
    reconciler finds the trial overdue."""

    def __init__(self, nc: Client, database: Database, rules: attempts.Rules) -> None:
        self.rules = rules
        self._nc, self._js, self._database = nc, nc.jetstream(), database
        self._outbox: asyncio.Queue[TrialOrder] = asyncio.Queue()

    def send(self, orders: Iterable[TrialOrder]) -> None:
        for order in orders:
            self._outbox.put_nowait(order)

    async def start(self, run_id: str) -> None:
        """Puts a run's first trials on the queue now, and not at the reconciler's next round."""
        try:
            self.send(await self._database.write(attempts.enqueue, run_id, self.rules))
        except DatabaseUnavailable as error:
            log.warning("cannot dispatch yet: %s", describe_error(error), extra={"run": run_id})

    async def publish_orders(self) -> None:
        while True:
            await self._publish(await self._outbox.get())

    async def _publish(self, order: TrialOrder) -> None:
        attempt = order.attempt
        headers = {"Nats-Msg-Id": f"{attempt.run_id}.{attempt.trial}.{attempt.number}"}

        async def publish() -> None:
            order.enqueued_us = now_us()
            await self._js.publish(ORDERS.subject, order.SerializeToString(), headers=headers)

        await keep_trying("queue a trial", publish)

    @property
    def is_behind(self) -> bool:
        return not self._outbox.empty()

    async def on_lease_request(self, message: Msg) -> None:
        try:
            request = LeaseRequest.FromString(message.data)
            lease = await self._database.write(attempts.lease, request, self.rules)
            self.send(lease.orders)
            if lease.is_new:
                await announce(self._nc, RUN_CHANGED, request.attempt.run_id.encode())
            response = LeaseResponse(duration_us=self.rules.lease_us if lease.granted else 0)
            await message.respond(response.SerializeToString())
        except (DecodeError, *BUS_ERRORS) as error:
            # With no answer the simulator asks again.
            log.debug("cannot answer for a lease: %s", describe_error(error))
