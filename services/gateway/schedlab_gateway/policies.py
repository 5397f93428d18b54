"""Which policies exist: the built-in ones, and those that live scheduler replicas host."""

from collections import Counter

from nats.aio.client import Client

from schedlab_common.protocol.replicas import Replica, live_replicas
from schedlab_common.wire.gateway_pb2 import PolicyStatus
from schedlab_core.plugins.policies import describe
from schedlab_core.policies.registry import BUILT_IN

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


async def hosted_plugins(nc: Client, wanted: set[str]) -> set[str]:
    """The plugins' policies and queue orders that replicas host, if any is wanted.

    A built-in policy needs no replica yet. Any other must be hosted right now, or a misspelling
    would wait for a replica.
    """
    hosted: set[str] = set()
    for wait_s in _WAITS_S:
        if not wanted <= hosted:
            for replica in await _replicas(nc, wait_s):
                hosted |= {policy.name for policy in replica.policies} - set(BUILT_IN)
                hosted |= set(replica.orders)
    return hosted
