"""Which policies exist: the built-in ones, and those that live scheduler replicas host."""

import asyncio
from collections import Counter

from nats.aio.client import Client

from schedlab_common.protocol.replicas import Replica, live_replicas
from schedlab_common.wire.gateway_pb2 import PolicyStatus
from schedlab_core.errors import InputError
from schedlab_core.experiment.plan import Plan
from schedlab_core.policies.registry import BUILT_IN, describe

_WAITS_S = (0.25, 1)
"""A busy replica may miss the first."""


async def _replicas(nc: Client, wait_s: float) -> list[Replica]:
    replicas = await live_replicas(nc, wait_s)
    if not nc.is_connected:
        raise ConnectionError("not connected to NATS")
    await nc.flush(2)  # Silence means nothing unless NATS itself answers.
    return replicas


async def list_policies(nc: Client) -> list[PolicyStatus]:
    hosted = [policy for replica in await _replicas(nc, _WAITS_S[0]) for policy in replica.policies]
    counts = Counter(policy.name for policy in hosted)
    summaries = {name: describe(name).summary for name in BUILT_IN}
    for policy in sorted(hosted, key=lambda policy: policy.name):
        summaries.setdefault(policy.name, policy.summary)
    return [
        PolicyStatus(name=name, summary=summary, built_in=name in BUILT_IN, replicas=counts[name])
        for name, summary in summaries.items()
    ]


async def check_policies(nc: Client, plan: Plan) -> None:
    """A built-in policy needs no replica yet. Any other name must be hosted right now, or a
    misspelling would wait for a replica; its parameters are the replica's to check."""
    plugins: set[str] = set()
    for wait_s in _WAITS_S:
        try:
            return await asyncio.to_thread(plan.check_policies, plugins)
        except InputError:
            for replica in await _replicas(nc, wait_s):
                plugins |= {policy.name for policy in replica.policies} - set(BUILT_IN)
                plugins |= set(replica.orders)
    try:
        await asyncio.to_thread(plan.check_policies, plugins)
    except InputError as error:
        if not set(plan.policy_names) - plugins - set(BUILT_IN):
            raise
        hosted = f"these are: {', '.join(sorted(plugins))}" if plugins else "none is"
        raise InputError(
            f"{error} (a plugin's policy must be served by a scheduler replica; {hosted})"
        ) from None
