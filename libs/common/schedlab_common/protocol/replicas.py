"""Which scheduler replicas are alive, and what they host."""

import asyncio
import contextlib
import json
from dataclasses import dataclass
from typing import Any

import nats.errors
from google.protobuf.message import DecodeError
from nats.aio.client import Client
from nats.aio.msg import Msg

from schedlab_common.protocol import subjects
from schedlab_common.wire import scheduler_pb2 as wire


@dataclass(frozen=True)
class HostedPolicy:
    name: str
    summary: str
    params: dict[str, Any]
    """Its parameters' defaults."""


@dataclass(frozen=True)
class Replica:
    id: str
    policies: tuple[HostedPolicy, ...]
    orders: tuple[str, ...]
    """The queue orders that its plugins add."""


async def live_replicas(nc: Client, wait_s: float = 0.25) -> list[Replica]:
    """Those that answer within `wait_s`. Nobody keeps a list, so there is no telling sooner."""
    replicas: dict[str, Replica] = {}

    async def note(message: Msg) -> None:
        # One broken replica must not hide the others.
        with contextlib.suppress(DecodeError, ValueError, TypeError, RecursionError):
            status = wire.ReplicaStatus.FromString(message.data)
            if status.replica:
                replicas[status.replica] = _read_status(status)

    inbox = nc.new_inbox()
    subscription = await nc.subscribe(inbox, cb=note)
    try:
        await nc.publish(subjects.REPLICAS, wire.ReplicaQuery().SerializeToString(), reply=inbox)
        await asyncio.sleep(wait_s)
    finally:
        with contextlib.suppress(nats.errors.Error):
            await subscription.unsubscribe()
    return [replicas[name] for name in sorted(replicas)]


def _read_status(status: wire.ReplicaStatus) -> Replica:
    policies = tuple(
        HostedPolicy(policy.name, policy.summary, {**json.loads(policy.params_json or "{}")})
        for policy in status.policies
    )
    return Replica(status.replica, policies, tuple(status.orders))
