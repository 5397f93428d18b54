"""Which schedulers and policies exist: those built in, and those that live replicas host."""

import json
from collections.abc import Iterable

from nats.aio.client import Client

from schedlab_common.protocol.replicas import Replica, live_replicas
from schedlab_common.wire.gateway_pb2 import PolicyStatus, SchedulerStatus
from schedlab_core.plugins.policies import PolicyInfo, describe
from schedlab_core.policies.registry import BUILT_IN
from schedlab_core.scheduling.registry import BUILT_IN_SCHEDULERS, describe_scheduler
from schedlab_gateway.plugin_needs import PluginNeeds

ROLL_CALL_S = 0.25
_WAITS_S = (ROLL_CALL_S, 1)
"""A busy replica may miss the first."""


async def check_heard(nc: Client) -> None:
    """Silence at a roll call means nothing unless NATS itself answers."""
    if not nc.is_connected:
        raise ConnectionError("not connected to NATS")
    await nc.flush(2)


async def _replicas(nc: Client, wait_s: float) -> list[Replica]:
    replicas = await live_replicas(nc, wait_s)
    await check_heard(nc)
    return replicas


async def list_policies(nc: Client) -> list[PolicyStatus]:
    replicas = await _replicas(nc, ROLL_CALL_S)
    return [
        PolicyStatus(
            name=name,
            summary=summary,
            built_in=name in BUILT_IN,
            replicas=sum(name in replica.policies for replica in replicas),
        )
        for name, summary, _ in _known(
            map(describe, BUILT_IN), (each.policies for each in replicas)
        )
    ]


async def list_schedulers(nc: Client) -> list[SchedulerStatus]:
    replicas = await _replicas(nc, ROLL_CALL_S)
    built_in = map(describe_scheduler, BUILT_IN_SCHEDULERS)
    statuses = []
    for name, summary, params in _known(built_in, (each.schedulers for each in replicas)):
        hosts = [replica for replica in replicas if name in replica.schedulers]
        status = SchedulerStatus(
            name=name,
            summary=summary,
            built_in=name in BUILT_IN_SCHEDULERS,
            replicas=len(hosts),
            params_json=json.dumps(params),
            policies=sorted({policy for replica in hosts for policy in replica.policies}),
        )
        statuses.append(status)
    return statuses


def _known(
    built_in: Iterable[PolicyInfo], hosted: Iterable[dict[str, PolicyInfo]]
) -> list[PolicyInfo]:
    """The built-in policies or schedulers, and then the hosted ones by name."""
    own = {info.name: info for info in built_in}
    others = {name: info for each in hosted for name, info in each.items() if name not in own}
    return [*own.values(), *(others[name] for name in sorted(others))]


async def find_hosts(nc: Client, needs: PluginNeeds) -> list[Replica]:
    """The live replicas, or none if the experiment needs no plugin."""
    found: dict[str, Replica] = {}
    for wait_s in _WAITS_S:
        if not needs.are_met_by(found.values()):
            found |= {replica.id: replica for replica in await _replicas(nc, wait_s)}
    return list(found.values())
