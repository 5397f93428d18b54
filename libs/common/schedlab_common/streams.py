"""The platform's NATS subjects and JetStream streams."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.js import JetStreamContext, api
from nats.js.errors import APIError, NotFoundError

from schedlab_common.bus import BUS_ERRORS
from schedlab_common.logs import describe_error
from schedlab_common.replication import choose_replicas
from schedlab_common.retry import keep_trying

log = logging.getLogger(__name__)

PART_BYTES = 512 * 1024
"""The most that we put in one message. NATS carries 1 MiB by default, and gRPC 4 MiB."""

ORDERS = "schedlab.platform.v1.next"
"""OrderRequest, answered by any gateway."""
TRIALS_WAIT = "schedlab.platform.v1.waiting"
"""An empty message, so that simulators ask for orders. It is repeated while any trial waits."""
LEASES = "schedlab.platform.v1.leases"
"""LeaseRequest, answered by any gateway."""
RUN_CHANGED = "schedlab.platform.v1.changed"
"""A run's id, so that its watchers need not poll. May be lost."""
RUN_STOPPED = "schedlab.platform.v1.stopped"
"""A run's id, so that its simulators check their leases at once. May be lost."""
SIMULATORS = "schedlab.platform.v1.simulators"
"""An empty request, which every simulator answers with its name."""
API_CALLS = "schedlab.platform.v1.calls"
"""ApiCall, for the metrics service. May be lost."""

BLOBS = "SCHEDLAB_BLOBS"
BLOB_PREFIX = "schedlab.blobs.v1"
DATABASE_ID = f"{BLOB_PREFIX}.database"
"""One message, which names the database that these files belong to."""

REDELIVERY_S = 5
"""How long a message stays with a consumer that says nothing about it."""
_NO_PEERS = 10005


@dataclass(frozen=True)
class WorkQueue:
    """A stream that keeps each message until one of its consumers acknowledges it."""

    stream: str
    subject: str
    consumer: str


REPORTS = WorkQueue("SCHEDLAB_REPORTS", "schedlab.platform.v1.reports", "metrics")
_ORDERS_OF_0_1 = "SCHEDLAB_ORDERS"
"""Release 0.1.0 queued trials here. Migration 0002 puts them back in line in the database."""


class TooFewServers(ConnectionError):
    """The others may yet start, so it is waited out like an outage."""


async def open_streams(
    nc: Client, replicas: int | None = None, say: Callable[[str], None] = lambda awaited: None
) -> JetStreamContext:
    """Waits for JetStream, and makes whatever is missing. `say` is told what it waits for."""
    js = nc.jetstream()

    async def attempt() -> None:
        try:
            await ensure_streams(js, await choose_replicas(nc, replicas))
        except TooFewServers as error:
            say(f"JetStream: {error}")
            raise
        except BUS_ERRORS as error:
            say("JetStream")
            hint = "is it on (nats-server -js), and are most servers of a cluster up?"
            raise ConnectionError(f"{describe_error(error)}; {hint}") from None

    await keep_trying("use JetStream", attempt)
    return js


async def ensure_streams(js: JetStreamContext, replicas: int = 1) -> None:
    """Raises a stream's copies to `replicas`, but never lowers them. It leaves the rest of what
    exists as it is, so that an operator may set limits."""
    await _ensure(js, BLOBS, f"{BLOB_PREFIX}.>", replicas)
    await _ensure(js, REPORTS.stream, REPORTS.subject, replicas, api.RetentionPolicy.WORK_QUEUE)
    await ensure_consumer(js, REPORTS)
    with suppress(NotFoundError):
        await js.delete_stream(_ORDERS_OF_0_1)


async def ensure_consumer(js: JetStreamContext, queue: WorkQueue) -> None:
    """Create the queue's consumer if it is missing. It always has its stream's number of copies."""
    try:
        await js.consumer_info(queue.stream, queue.consumer)
    except NotFoundError:
        # No max_deliver: attempts are counted in SQL.
        await js.add_consumer(
            queue.stream,
            durable_name=queue.consumer,
            ack_policy=api.AckPolicy.EXPLICIT,
            ack_wait=REDELIVERY_S,
        )


async def _ensure(
    js: JetStreamContext,
    name: str,
    subject: str,
    replicas: int,
    retention: api.RetentionPolicy = api.RetentionPolicy.LIMITS,
) -> None:
    try:
        config = (await js.stream_info(name)).config
    except NotFoundError:
        config = None
    try:
        if config is None:
            await js.add_stream(
                name=name,
                subjects=[subject],
                retention=retention,
                num_replicas=replicas,
                allow_direct=name == BLOBS,
                # At a limit, refuse what is new: the default would drop stored results in silence.
                discard=api.DiscardPolicy.NEW,
            )
        elif (config.num_replicas or 1) < replicas:
            await js.update_stream(config, num_replicas=replicas)
            log.info("raised %s from %s to %s copies", name, config.num_replicas, replicas)
    except APIError as error:
        if error.err_code == _NO_PEERS:
            raise TooFewServers(
                f"{replicas} copies need {replicas} NATS servers that are up and have room; "
                "start more, restart any that has not joined, or lower --nats-replicas"
            ) from None
        raise


async def announce(nc: Client, subject: str, payload: bytes) -> None:
    """Sends a message that may be lost."""
    if nc.is_connected:
        with suppress(*BUS_ERRORS):
            await nc.publish(subject, payload)


class QueueReader:
    """Takes a work queue's messages one at a time, so that a replica holds none that it cannot
    start on."""

    def __init__(self, js: JetStreamContext, queue: WorkQueue) -> None:
        self._js, self._queue = js, queue
        self._subscription: JetStreamContext.PullSubscription | None = None

    async def next(self) -> Msg:
        while True:
            try:
                if self._subscription is None:
                    self._subscription = await self._js.pull_subscribe_bind(
                        self._queue.consumer, self._queue.stream
                    )
                return (await self._subscription.fetch(1, timeout=2))[0]
            except BUS_ERRORS as error:
                if not isinstance(error, TimeoutError):
                    log.debug("cannot fetch: %s", describe_error(error))
                    await asyncio.sleep(0.2)
                await asyncio.sleep(0.01)

    async def close(self) -> None:
        """Withdraws the request that is under way, so that the next message goes to another."""
        if self._subscription:
            with suppress(*BUS_ERRORS):
                await self._subscription.unsubscribe()


async def acknowledge(message: Msg) -> None:
    """If this is lost the message comes again, which every consumer allows for."""
    with suppress(*BUS_ERRORS):
        await message.ack()


async def count_simulators(nc: Client, wait_s: float) -> int:
    """Those that answer a roll call within `wait_s`."""
    inbox = nc.new_inbox()
    answers = await nc.subscribe(inbox)
    try:
        await nc.publish(SIMULATORS, reply=inbox)
        await asyncio.sleep(wait_s)
        # With nobody there, the server itself answers, and with no data.
        return sum([bool((await answers.next_msg()).data) for _ in range(answers.pending_msgs)])
    finally:
        await answers.unsubscribe()
