"""Copies the inputs and tables of one NATS into another, as from a lone server into a cluster.

A server that joins a cluster deletes the streams that it had. The database knows each file by the
numbers of its messages, and of all ways to copy a stream only a snapshot keeps those.
"""

import asyncio
import json
import logging
import tempfile
from functools import partial
from typing import IO, Any

from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.js import JetStreamContext, api
from nats.js.errors import APIError, NotFoundError

from schedlab_common.replication import choose_replicas, followers_of, leader_info, settled_info
from schedlab_common.retry import keep_trying
from schedlab_common.streams import BLOBS, DATABASE_ID, PART_BYTES, ensure_streams
from schedlab_core.errors import InputError, SchedlabError

log = logging.getLogger(__name__)

_PATIENCE_S = 60
_UNPACK_S = 3600
_CURRENT_FOR_S = 3
"""A follower counts as current until it has found out what it lacks."""


async def copy_files(old: Client, new: Client, replicas: int | None) -> None:
    """Returns once every server of `new` has them. Run again, it changes nothing."""
    js = new.jetstream()
    source = await keep_trying("read the old NATS", partial(_files_of, old.jetstream()))
    if source is None:
        log.info("the old NATS holds no files")
        return
    origin = f"Copied from a stream of {source.created}, up to message {source.state.last_seq}"
    target = await keep_trying("read the new NATS", partial(_info, js))
    if target and target.config.description == origin:
        log.info("the files were copied before")
        return
    if await keep_trying("read the new NATS", partial(_files_of, js)):
        raise InputError(
            "the new NATS holds files already, and they are no copy of what --from-url holds now; "
            "two stores cannot be merged, so empty the one whose files you do not need"
        )
    replicas = await keep_trying("read the new NATS", partial(choose_replicas, new, replicas))
    with tempfile.TemporaryFile() as file:
        snapshot = await keep_trying("read the old NATS", partial(_save, old, file))
        # Raised afterwards: a 2.10 server that restores several copies fails its health check.
        snapshot["config"] |= {"num_replicas": 1, "description": origin}
        await keep_trying("fill the new NATS", partial(_restore, new, snapshot, file))
    await keep_trying("make the further copies", partial(ensure_streams, js, replicas))
    await keep_trying("reach the new NATS", partial(_until_all_are_current, js))
    ends = [await keep_trying("compare", partial(_extent, each)) for each in (old.jetstream(), js)]
    if ends != [(source.state.messages, source.state.last_seq)] * 2:
        await js.delete_stream(BLOBS)
        raise SchedlabError("the files changed during the copy; stop every service, and try again")
    log.info("copied the files", extra={"bytes": source.state.bytes, "copies": replicas})


async def _info(js: JetStreamContext) -> api.StreamInfo | None:
    try:
        return await settled_info(js, BLOBS, DATABASE_ID)
    except NotFoundError:
        # A server that came back empty may say so of a stream that the cluster has.
        if any(each.config.name == BLOBS for each in await js.streams_info()):
            raise
        return None


async def _files_of(js: JetStreamContext) -> api.StreamInfo | None:
    """None if it holds nothing but its database's name."""
    info = await _info(js)
    return info if info and info.state.messages > len(info.state.subjects or ()) else None


async def _extent(js: JetStreamContext) -> tuple[int, int]:
    state = (await settled_info(js, BLOBS)).state
    return state.messages, state.last_seq


async def _save(nc: Client, file: IO[bytes]) -> dict[str, Any]:
    """Returns the stream's configuration and state."""
    file.seek(0)
    file.truncate()
    parts = await nc.subscribe(inbox := nc.new_inbox())
    try:
        snapshot = await _call(nc, "SNAPSHOT", {"deliver_subject": inbox, "no_consumers": True})
        while (part := await parts.next_msg(_PATIENCE_S)).data:
            file.write(part.data)
            if part.reply:
                await part.respond(b"")
    finally:
        await parts.unsubscribe()
    if (status := (part.headers or {}).get("Status", "204")) != "204":
        raise ConnectionError(f"the snapshot broke off with status {status}")
    return {key: snapshot[key] for key in ("config", "state")}


async def _restore(nc: Client, snapshot: dict[str, Any], file: IO[bytes]) -> None:
    js = nc.jetstream()
    if info := await _info(js):
        if info.config.description == snapshot["config"]["description"]:
            return  # Only the answer to the last try was lost.
        if not await _files_of(js):
            await js.delete_stream(BLOBS)
    subject = (await _call(nc, "RESTORE", snapshot))["deliver_subject"]
    file.seek(0)
    while part := file.read(PART_BYTES):
        if refusal := (await nc.request(subject, part, _PATIENCE_S)).data:
            raise SchedlabError(f"the new NATS refused the files: {refusal.decode()}")
    try:
        _checked(await nc.request(subject, b"", _UNPACK_S))
    except APIError as error:
        raise SchedlabError(f"the new NATS refused the files: {error.description}") from None


async def _until_all_are_current(js: JetStreamContext) -> None:
    looks = 0
    while looks < 2 * _CURRENT_FOR_S:
        followers = followers_of(await leader_info(js, BLOBS))
        looks = looks + 1 if all(follower.current for follower in followers) else 0
        await asyncio.sleep(0.5)


async def _call(nc: Client, verb: str, request: dict[str, Any]) -> dict[str, Any]:
    subject = f"{api.DEFAULT_PREFIX}.STREAM.{verb}.{BLOBS}"
    return _checked(await nc.request(subject, json.dumps(request).encode(), _PATIENCE_S))


def _checked(answer: Msg) -> dict[str, Any]:
    fields: dict[str, Any] = json.loads(answer.data)
    if "error" in fields:
        raise APIError(**fields["error"])
    return fields
