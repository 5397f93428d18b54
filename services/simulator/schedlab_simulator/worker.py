"""Takes orders while it has a free slot, and holds each one's lease until it has reported."""

import asyncio
import logging
from collections.abc import Awaitable
from contextlib import suppress
from typing import TypeVar

from google.protobuf.message import DecodeError
from nats.aio.client import Client
from nats.aio.msg import Msg

from schedlab_common.blobs import Blobs
from schedlab_common.bus import BUS_ERRORS
from schedlab_common.clock import now_us
from schedlab_common.logs import log_context
from schedlab_common.retry import keep_trying
from schedlab_common.service import cancel_all
from schedlab_common.streams import ORDERS, REDELIVERY_S, REPORTS, QueueReader, acknowledge
from schedlab_common.wire import platform_pb2 as wire
from schedlab_common.wire.results_pb2 import TrialTimes
from schedlab_simulator.attempt import Runner
from schedlab_simulator.lease import Lease
from schedlab_simulator.settings import SimulatorSettings
from schedlab_simulator.sources import Sources

log = logging.getLogger(__name__)

T = TypeVar("T")
_HAND_BACK_S = 2


class Worker:
    def __init__(self, settings: SimulatorSettings, nc: Client, replica: str) -> None:
        self._settings, self._nc, self._js, self._replica = settings, nc, nc.jetstream(), replica
        self.sources = Sources(Blobs(nc))
        self._runner = Runner(settings, nc, self.sources)
        self._orders = QueueReader(self._js, ORDERS)
        self._held: dict[asyncio.Task[None], tuple[wire.Attempt, Lease]] = {}

    async def take_orders(self) -> None:
        while True:
            await self._until_fewer_than(self._settings.slots)
            message = await self._orders.next()
            try:
                order = wire.TrialOrder.FromString(message.data)
            except DecodeError:
                log.warning("dropped an order that cannot be read")
                await acknowledge(message)
                continue
            if any(attempt == order.attempt for attempt, _ in self._held.values()):
                await acknowledge(message)  # It was delivered twice.
                continue
            if order.alone:
                await _holding(message, self._until_fewer_than(1))
            lease = Lease(self._nc, order.attempt, self._replica)
            with log_context(run=order.attempt.run_id, trial=order.attempt.trial):
                task = asyncio.create_task(self._work(message, order, lease))
            self._held[task] = (order.attempt, lease)
            task.add_done_callback(self._held.pop)
            if order.alone:
                await self._until_fewer_than(1)

    async def on_run_stopped(self, message: Msg) -> None:
        for attempt, lease in self._held.values():
            if attempt.run_id.encode() == message.data:
                lease.doubt()

    async def on_roll_call(self, message: Msg) -> None:
        await message.respond(self._replica.encode())

    async def stop(self) -> None:
        """Lets trials finish for a while, and hands back the rest."""
        await self._orders.close()
        if self._held:
            await asyncio.wait(self._held, timeout=self._settings.stop_grace_s)
        await cancel_all(list(self._held))
        self.sources.forget(keep=0)

    async def _until_fewer_than(self, count: int) -> None:
        while len(self._held) >= count:
            await asyncio.wait(self._held, return_when=asyncio.FIRST_COMPLETED)

    async def _work(self, message: Msg, order: wire.TrialOrder, lease: Lease) -> None:
        times = TrialTimes(enqueued_us=order.enqueued_us, taken_us=now_us())
        report = wire.TrialReport(attempt=order.attempt, simulator=self._replica, times=times)
        tasks: list[asyncio.Task[None]] = []
        try:
            granted = await _holding(message, lease.ask())
            # From here on the lease stands for the trial, and the message is not needed.
            await acknowledge(message)
            if not granted:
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
        await self._runner.run(order, report)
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


async def _holding(message: Msg, waiting: Awaitable[T]) -> T:
    """Keeps the message from going to another simulator meanwhile, unless we are stopped."""
    task = asyncio.ensure_future(waiting)
    try:
        while not (await asyncio.wait([task], timeout=REDELIVERY_S / 3))[0]:
            with suppress(*BUS_ERRORS):
                await message.in_progress()
        return task.result()
    except asyncio.CancelledError:
        task.cancel()
        with suppress(*BUS_ERRORS):
            await message.nak()
        raise
