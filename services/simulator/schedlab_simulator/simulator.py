"""Asks for trials while it has room, and holds each one's lease until it has reported."""

import asyncio
import logging
from contextlib import suppress

from google.protobuf.message import DecodeError
from nats.aio.client import Client
from nats.aio.msg import Msg

from schedlab_common.bus import BUS_ERRORS
from schedlab_common.clock import now_us
from schedlab_common.logs import log_context
from schedlab_common.retry import keep_trying
from schedlab_common.service import cancel_all
from schedlab_common.streams import ORDERS, REPORTS
from schedlab_common.wire import platform_pb2 as wire
from schedlab_common.wire.results_pb2 import TrialTimes
from schedlab_simulator.lease import Lease
from schedlab_simulator.processes import Processes
from schedlab_simulator.room import order_request
from schedlab_simulator.settings import SimulatorSettings

log = logging.getLogger(__name__)

_SLOT_S = 0.25
"""A trial that lasts longer, be it waiting for a scheduler or computing, gives up its slot."""
_ORDER_TIMEOUTS_S = 2, 5
_HAND_BACK_S = 2


class Simulator:
    def __init__(
        self, settings: SimulatorSettings, nc: Client, replica: str, processes: Processes
    ) -> None:
        self._settings, self._nc, self._js, self._replica = settings, nc, nc.jetstream(), replica
        self._processes = processes
        self._held: dict[asyncio.Task[None], tuple[wire.TrialOrder, Lease]] = {}
        self._in_slots: set[asyncio.Task[None]] = set()
        self._changed = asyncio.Event()
        """Set when there may be room, or a trial, that there was not."""
        self._refused: wire.OrderRequest | None = None
        """A request for which there was no trial. There is none until a gateway says so."""
        self._order_timeout_s: float = _ORDER_TIMEOUTS_S[0]

    async def take_orders(self) -> None:
        while True:
            self._changed.clear()
            if order := await self._ask_for_order():
                await self._take(order)
            else:
                await self._changed.wait()

    async def on_trials_wait(self, message: Msg) -> None:
        self._refused = None
        self._changed.set()

    async def on_run_stopped(self, message: Msg) -> None:
        for order, lease in self._held.values():
            if order.attempt.run_id.encode() == message.data:
                lease.doubt()

    async def on_roll_call(self, message: Msg) -> None:
        await message.respond(self._replica.encode())

    async def stop(self) -> None:
        """Lets trials finish for a while, and hands back the rest."""
        if self._held:
            await asyncio.wait(self._held, timeout=self._settings.stop_grace_s)
        await cancel_all(list(self._held))

    async def _ask_for_order(self) -> wire.TrialOrder | None:
        settings = self._settings
        full = len(self._in_slots) >= settings.slots or len(self._held) >= settings.most_trials
        if full or not self._nc.is_connected:
            return None
        request = order_request([order for order, _ in self._held.values()], settings)
        request.simulator = self._replica
        if request == self._refused:
            return None
        self._refused = request  # already now, so that news which comes meanwhile clears it
        response = await self._send(request)
        if response is None or response.HasField("order"):
            self._refused = None
        return response.order if response and response.HasField("order") else None

    async def _send(self, request: wire.OrderRequest) -> wire.OrderResponse | None:
        shortest_s, longest_s = _ORDER_TIMEOUTS_S
        try:
            payload = request.SerializeToString()
            answer = await self._nc.request(ORDERS, payload, self._order_timeout_s)
            response = wire.OrderResponse.FromString(answer.data)
        except TimeoutError:
            # Asking again withdraws the order, so a slow database must get the time that it needs.
            self._order_timeout_s = min(1.25 * self._order_timeout_s, longest_s)
            self._changed.set()
            return None
        except (DecodeError, *BUS_ERRORS):
            return None
        self._order_timeout_s = max(self._order_timeout_s / 1.25, shortest_s)
        return response

    async def _take(self, order: wire.TrialOrder) -> None:
        """Returns once the gateway knows that the order came."""
        lease = Lease(self._nc, order.attempt, self._replica)
        asking = asyncio.create_task(lease.ask())
        with log_context(run=order.attempt.run_id, trial=order.attempt.trial):
            task = asyncio.create_task(self._work(order, lease, asking))
        self._held[task] = (order, lease)
        self._in_slots.add(task)
        task.add_done_callback(self._held.pop)
        task.add_done_callback(self._free_slot)
        await asyncio.wait([asking])
        asyncio.get_running_loop().call_later(_SLOT_S, self._free_slot, task)

    def _free_slot(self, task: asyncio.Task[None]) -> None:
        self._in_slots.discard(task)
        self._changed.set()

    async def _work(
        self, order: wire.TrialOrder, lease: Lease, granted: asyncio.Task[bool]
    ) -> None:
        times = TrialTimes(enqueued_us=order.enqueued_us, taken_us=now_us())
        report = wire.TrialReport(attempt=order.attempt, simulator=self._replica, times=times)
        tasks: list[asyncio.Task[None]] = []
        try:
            if not await granted:
                return
            log.debug("trial taken", extra={"attempt": order.attempt.number})
            running = asyncio.create_task(self._run(order, report))
            tasks = [running, asyncio.create_task(lease.keep())]
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            if not report.outcome:
                log.info("trial dropped: its run was stopped, or another simulator has it")
        except asyncio.CancelledError:
            await self._hand_back(order, tasks)
            raise
        finally:
            await cancel_all(tasks)

    async def _run(self, order: wire.TrialOrder, report: wire.TrialReport) -> None:
        report.MergeFrom(await self._processes.run(order))
        report.times.finished_us = report.times.finished_us or now_us()
        await keep_trying("report", lambda: self._publish(report))
        outcome = wire.AttemptOutcome.Name(report.outcome).removeprefix("ATTEMPT_OUTCOME_").lower()
        fields = {"attempt": order.attempt.number, "outcome": outcome}
        log.info("trial ended", extra=fields | ({"error": report.error} if report.error else {}))

    async def _hand_back(self, order: wire.TrialOrder, tasks: list[asyncio.Task[None]]) -> None:
        """If this does not get through, the lease runs out."""
        for task in tasks:
            task.cancel()
        report = wire.TrialReport(
            attempt=order.attempt, simulator=self._replica, outcome=wire.ATTEMPT_OUTCOME_HANDED_BACK
        )
        with suppress(*BUS_ERRORS):
            async with asyncio.timeout(_HAND_BACK_S):
                await self._publish(report)
            log.info("trial handed back")

    async def _publish(self, report: wire.TrialReport) -> None:
        await self._js.publish(REPORTS.subject, report.SerializeToString())
