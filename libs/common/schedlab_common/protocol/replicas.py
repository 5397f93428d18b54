"""Which scheduler replicas are alive, and what they host."""

import asyncio
import contextlib
import json
from collections.abc import Iterable
from dataclasses import dataclass

import nats.errors
from google.protobuf.message import DecodeError
from nats.aio.client import Client
from nats.aio.msg import Msg

from schedlab_common.protocol import subjects
from schedlab_common.protocol.need import Need
from schedlab_common.wire import scheduler_pb2 as wire
from schedlab_core.plugins.policies import PolicyInfo
from schedlab_core.settings.trial import BASIC


@dataclass(frozen=True)
class Replica:
    """It hosts each of its schedulers with each of its policies. Both go by name."""

    id: str
    policies: dict[str, PolicyInfo]
    schedulers: dict[str, PolicyInfo]
    orders: tuple[str, ...]
    """The queue orders that its plugins add."""
    features: frozenset[str]

    def meets(self, need: Need) -> bool:
        hosts = need.policy in self.policies and need.scheduler in self.schedulers
        return hosts and need.features <= self.features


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
    return Replica(
        status.replica,
        _by_name(status.policies),
        _by_name(status.schedulers or [wire.HostedScheduler(name=BASIC)]),
        tuple(status.orders),
        frozenset(status.features),
    )


def _by_name(hosted: Iterable[wire.HostedPolicy | wire.HostedScheduler]) -> dict[str, PolicyInfo]:
    return {
        each.name: PolicyInfo(each.name, each.summary, {**json.loads(each.params_json or "{}")})
        for each in hosted
    }
