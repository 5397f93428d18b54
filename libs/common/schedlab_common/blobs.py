"""Input files and result tables, as chunks on a JetStream stream.

JetStream's object store has the same layout, but a delete hangs whoever is reading, a put that is
cut short leaks chunks that nothing lists, and every delete leaves a tombstone. Here each subject
is written once, by one writer, and its name tells its owner and age; the database says which are
in use. Each chunk is read by a request of its own, which has a deadline.
"""

import hashlib
import json
import secrets
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import NamedTuple

from nats.aio.client import Client
from nats.js import JetStreamContext, api
from nats.js.errors import NotFoundError, ServiceUnavailableError

from schedlab_common.bus import BUS_ERRORS
from schedlab_common.clock import now_us
from schedlab_common.replication import leader_of, settled_info
from schedlab_common.streams import BLOB_PREFIX, BLOBS, PART_BYTES
from schedlab_common.wire.platform_pb2 import Blob
from schedlab_core.errors import SchedlabError

UPLOADS = "uploads"
"""The owner of input files. A table's owner is its run's id."""
SHARDS = "0123456789abcdef"
"""Subjects are listed a shard at a time, since JetStream lists at most 100,000 at once."""
_DIRECT_BYTES = PART_BYTES // 8
"""Larger files are read by Direct Get, which takes a third of the work, if there is only one copy.
Of several, it may ask one that lags or is frozen, so then the leader is asked."""
_NO_SUCH_MESSAGE = 10037
_DELETE = f"{api.DEFAULT_PREFIX}.STREAM.MSG.DELETE.{BLOBS}"


class MissingBlob(SchedlabError):
    """NATS no longer holds what was stored."""


class _Chunk(NamedTuple):
    sequence: int
    data: bytes


def new_subject(owner: str) -> str:
    return f"{BLOB_PREFIX}.{owner}.{secrets.choice(SHARDS)}.{now_us()}.{secrets.token_hex(4)}"


def subjects_of(owner: str) -> str:
    return f"{BLOB_PREFIX}.{owner}.>"


def created_us(subject: str) -> int:
    return int(subject.split(".")[-2])


class BlobWriter:
    """Writes one blob. After an error, begin again under a new subject."""

    def __init__(self, js: JetStreamContext, subject: str) -> None:
        self._js = js
        self._blob = Blob(subject=subject)
        self._hash = hashlib.sha256()
        self._pending = bytearray()

    @property
    def size(self) -> int:
        return self._blob.size_bytes

    async def write(self, data: bytes) -> None:
        self._hash.update(data)
        self._blob.size_bytes += len(data)
        self._pending += data
        while len(self._pending) >= PART_BYTES:
            await self._send()

    async def finish(self) -> Blob:
        if self._pending:
            await self._send()
        self._blob.sha256 = self._hash.hexdigest()
        return self._blob

    async def _send(self) -> None:
        chunk = bytes(self._pending[:PART_BYTES])
        del self._pending[:PART_BYTES]
        stored = await self._js.publish(self._blob.subject, chunk)
        self._blob.first_sequence = self._blob.first_sequence or stored.seq


class Blobs:
    def __init__(self, nc: Client) -> None:
        self._nc, self._js = nc, nc.jetstream()

    def writer(self, subject: str) -> BlobWriter:
        return BlobWriter(self._js, subject)

    async def put(self, subject: str, data: bytes) -> Blob:
        """Blobs may share a subject if they are written one after another."""
        writer = self.writer(subject)
        await writer.write(data)
        return await writer.finish()

    async def chunks(self, blob: Blob, what: str) -> AsyncIterator[bytes]:
        """Raises MissingBlob, which names `what`, if a chunk is gone or the hash differs."""
        sequence, size, content = blob.first_sequence, 0, hashlib.sha256()
        direct = blob.size_bytes > _DIRECT_BYTES and await self._has_one_copy()
        while size < blob.size_bytes and (
            found := await self._next(blob.subject, sequence, direct)
        ):
            sequence, size = found.sequence + 1, size + len(found.data)
            content.update(found.data)
            yield found.data
        if content.hexdigest() != blob.sha256:
            raise MissingBlob(f"{what} is no longer in NATS's store, or is damaged")

    async def get(self, blob: Blob, what: str) -> bytes:
        return b"".join([chunk async for chunk in self.chunks(blob, what)])

    async def chunk_counts(self, pattern: str) -> dict[str, int]:
        """By subject, for a subject or a wildcard. No acknowledged chunk is left out."""
        return (await settled_info(self._js, BLOBS, pattern)).state.subjects or {}

    async def subjects(self, shard: str) -> dict[str, int]:
        """Each with its number of chunks."""
        return await self.chunk_counts(f"{BLOB_PREFIX}.*.{shard}.*.*")

    async def remove(self, subject: str) -> None:
        """A chunk at a time: nats-server 2.9.10 counts what was purged by subject as still in
        use, so that deleting runs would never make room."""
        sequence = 1
        while found := await self._next(subject, sequence):
            request = json.dumps({"seq": found.sequence, "no_erase": True}).encode()
            answer = await self._nc.request(_DELETE, request, timeout=5)
            # Any other refusal means that someone else has removed it.
            if (error := json.loads(answer.data).get("error")) and error["code"] == 503:
                raise ServiceUnavailableError(**error)
            sequence = found.sequence + 1

    async def discard(self, *subjects: str) -> None:
        """What this fails to remove, the gateway's sweeper finds later."""
        with suppress(*BUS_ERRORS):
            for subject in subjects:
                await self.remove(subject)

    async def _has_one_copy(self) -> bool:
        config = (await self._js.stream_info(BLOBS)).config
        return config.num_replicas == 1 and bool(config.allow_direct)

    async def _next(self, subject: str, sequence: int, direct: bool = False) -> _Chunk | None:
        """The subject's next chunk, or None if it is gone. Raises while the stream is away."""
        assert subject, "an empty filter would match every file"
        found = await self._ask(subject, sequence, direct)
        if found is None and leader_of(await settled_info(self._js, BLOBS)):
            # That answer may have come from a leader that was deposed, or only just elected.
            return await self._ask(subject, sequence, direct=False)
        return found

    async def _ask(self, subject: str, sequence: int, direct: bool) -> _Chunk | None:
        try:
            found = await self._js.get_msg(BLOBS, sequence, subject, direct=direct, next=True)
        except NotFoundError as error:
            if direct or error.err_code == _NO_SUCH_MESSAGE:
                return None
            raise
        assert found.seq and found.data
        return _Chunk(found.seq, found.data)
