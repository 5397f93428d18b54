"""JetStream on a cluster: how many copies to keep, and which answers to believe.

Every server that holds a stream may describe it: one that lags, one that came back with an empty
disk, and a leader that was deposed while it was frozen. Their word that something is not there
would be taken for a loss.
"""

import json

from nats.aio.client import Client
from nats.js import JetStreamContext, api
from nats.js.errors import APIError

from schedlab_core.errors import InputError

OLDEST_SERVER = (2, 10, 27)
"""For more than one copy."""
_ON_A_CLUSTER = 3
_SILENT_S = 3
"""A leader hears from each follower every second, and is deposed after 4 s of silence at least."""
_CLUSTER_REQUIRED, _NO_SUCH_SEQUENCE, _DELETE_FAILED, _NO_SUCH_STREAM = 10010, 10043, 10057, 10059


class NoLeader(ConnectionError):
    """A stream has no leader. It is handled like any other outage of NATS."""

    def __init__(self, stream: str) -> None:
        super().__init__(f"{stream} has no leader that most of its servers follow")


async def choose_replicas(nc: Client, asked: int | None) -> int:
    """How many copies of each stream to keep. Raises InputError if this NATS is unfit for them."""
    if asked == 1:
        return 1
    if not await _is_clustered(nc):
        if asked:
            raise InputError(
                f"--nats-replicas is {asked}, but this NATS server is in no cluster and can keep "
                f"only one copy; start {asked} servers as a cluster, or leave the setting out"
            )
        return 1
    replicas, server = asked or _ON_A_CLUSTER, nc.connected_server_version
    if (server.major, server.minor, server.patch) < OLDEST_SERVER:
        raise InputError(
            f"keeping {replicas} copies on a NATS cluster needs nats-server "
            f"{'.'.join(map(str, OLDEST_SERVER))} or newer, and this is {server.major}."
            f"{server.minor}.{server.patch}; upgrade it, or keep one copy with --nats-replicas 1"
        )
    return replicas


async def _is_clustered(nc: Client) -> bool:
    """Asks JetStream for what only a cluster does, to a stream that does not exist."""
    subject = f"{api.DEFAULT_PREFIX}.STREAM.LEADER.STEPDOWN.SCHEDLAB_NONE"
    error = json.loads((await nc.request(subject, timeout=2)).data)["error"]
    if error["err_code"] not in (_CLUSTER_REQUIRED, _NO_SUCH_STREAM):
        raise APIError(**error)
    return bool(error["err_code"] == _NO_SUCH_STREAM)


def leader_of(info: api.StreamInfo) -> str | None:
    """None for a stream with one copy, whose only server is always right."""
    return info.cluster.leader if info.cluster and (info.config.num_replicas or 1) > 1 else None


def followers_of(info: api.StreamInfo) -> list[api.PeerInfo]:
    return (info.cluster.replicas or []) if info.cluster else []


def silent_s(follower: api.PeerInfo) -> float:
    """Infinite if this leader has never heard from it."""
    return follower.active / 1e9 if follower.active else float("inf")


async def leader_info(
    js: JetStreamContext, stream: str, subjects: str | None = None
) -> api.StreamInfo:
    """The stream as its leader has it. A leader of a moment's standing may not be up to date."""
    info = await js.stream_info(stream, subjects_filter=subjects)
    if (replicas := info.config.num_replicas or 1) > 1:
        leader, followers = leader_of(info), followers_of(info)
        # The server that answers lists all but itself.
        leads = leader and all(follower.name != leader for follower in followers)
        heard = 1 + sum(silent_s(follower) < _SILENT_S for follower in followers)
        if not leads or 2 * heard <= replicas:
            raise NoLeader(stream)
    return info


async def settled_info(
    js: JetStreamContext, stream: str, subjects: str | None = None
) -> api.StreamInfo:
    """The stream with every write that was acknowledged before this call."""
    info = await leader_info(js, stream, subjects)
    if leader := leader_of(info):
        await _commit_nothing(js, stream)
        info = await leader_info(js, stream, subjects)
        if leader_of(info) != leader:
            raise NoLeader(stream)
    return info


async def _commit_nothing(js: JetStreamContext, stream: str) -> None:
    """Deletes message 0, which no stream has. The refusal comes only once a majority has logged the
    request and the leader has applied all before it. Unlike a write, it works on a full store."""
    try:
        await js.delete_msg(stream, 0)
    except APIError as error:
        if error.err_code not in (_NO_SUCH_SEQUENCE, _DELETE_FAILED):
            raise
