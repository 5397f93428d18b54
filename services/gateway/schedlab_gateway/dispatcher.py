"""Answers simulators' requests for orders and for leases."""

import logging

from google.protobuf.message import DecodeError
from nats.aio.client import Client
from nats.aio.msg import Msg

from schedlab_common.bus import BUS_ERRORS
from schedlab_common.logs import describe_error
from schedlab_common.store import attempts, turns
from schedlab_common.store.database import Database
from schedlab_common.streams import LEASES, ORDERS, RUN_CHANGED, TRIALS_WAIT, announce
from schedlab_common.wire.platform_pb2 import (
    LeaseRequest,
    LeaseResponse,
    OrderRequest,
    OrderResponse,
)

log = logging.getLogger(__name__)


class Dispatcher:
    """Hands out trials and renews leases. A simulator that gets no answer asks again."""

    def __init__(self, nc: Client, database: Database, rules: attempts.Rules) -> None:
        self._nc, self._database, self._rules = nc, database, rules

    async def listen(self) -> None:
        await self._nc.subscribe(ORDERS, queue="gateways", cb=self._on_order_request)
        await self._nc.subscribe(LEASES, queue="gateways", cb=self._on_lease_request)

    async def wake_simulators(self) -> None:
        """Tells them of new trials now, and not at the reconciler's next round."""
        await announce(self._nc, TRIALS_WAIT, b"")

    async def _on_order_request(self, message: Msg) -> None:
        try:
            request = OrderRequest.FromString(message.data)
            if request.simulator and message.reply:
                order = await self._database.write(turns.next_order, request, self._rules)
                await message.respond(OrderResponse(order=order).SerializeToString())
        except (DecodeError, *BUS_ERRORS) as error:
            log.debug("cannot give an order: %s", describe_error(error))

    async def _on_lease_request(self, message: Msg) -> None:
        try:
            request = LeaseRequest.FromString(message.data)
            lease = await self._database.write(attempts.lease, request, self._rules)
            if lease.is_new:
                await announce(self._nc, RUN_CHANGED, request.attempt.run_id.encode())
            response = LeaseResponse(duration_us=self._rules.lease_us if lease.granted else 0)
            await message.respond(response.SerializeToString())
        except (DecodeError, *BUS_ERRORS) as error:
            log.debug("cannot answer for a lease: %s", describe_error(error))
