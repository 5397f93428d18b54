"""Input files and result tables, as chunks on a JetStream stream.

JetStream's object store has the same layout, but a delete hangs whoever is reading, a put that is
cut short leaks chunks that nothing lists, and every delete leaves a tombstone. Here each subject
is written once, by one writer, and its name tells its owner and age; the database says which are
in use. Each chunk is read by a request of its own, which has a deadline.
"""

import hashlib
import secrets
from collections.abc import AsyncIterator

from nats.js import JetStreamContext
from nats.js.errors import NotFoundError

from schedlab_common.clock import now_us
from schedlab_common.streams import BLOB_PREFIX, BLOBS, PART_BYTES
from schedlab_common.wire.platform_pb2 import Blob
from schedlab_core.errors import SchedlabError

UPLOADS = "uploads"
"""The owner of input files. A table's owner is its run's id."""
SHARDS = "0123456789abcdef"
"""Subjects are listed a shard at a time, since JetStream lists at most 100,000 at once."""


class MissingBlob(SchedlabError):
    """NATS no longer holds what was stored."""


def new_subject(owner: str) -> str:
    return f"{BLOB_PREFIX}.{owner}.{secrets.choice(SHARDS)}.{now_us()}.{secrets.token_hex(4)}"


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
    def __init__(self, js: JetStreamContext) -> None:
        self._js = js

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
        while size < blob.size_bytes:
            try:
                chunk = await self._js.get_msg(
                    BLOBS, seq=sequence, subject=blob.subject, direct=True, next=True
                )
            except NotFoundError:
                break
            assert chunk.data and chunk.seq
            sequence, size = chunk.seq + 1, size + len(chunk.data)
            content.update(chunk.data)
            yield chunk.data
        if content.hexdigest() != blob.sha256:
            raise MissingBlob(f"{what} is no longer in NATS's store, or is damaged")

    async def get(self, blob: Blob, what: str) -> bytes:
        return b"".join([chunk async for chunk in self.chunks(blob, what)])

    async def is_whole(self, blob: Blob) -> bool:
        """For a blob with a subject of its own."""
        info = await self._js.stream_info(BLOBS, subjects_filter=blob.subject)
        return (info.state.subjects or {}).get(blob.subject, 0) == -(-blob.size_bytes // PART_BYTES)

    async def subjects(self, shard: str) -> list[str]:
        info = await self._js.stream_info(BLOBS, subjects_filter=f"{BLOB_PREFIX}.*.{shard}.*.*")
        return list(info.state.subjects or ())

    async def remove(self, subject: str) -> None:
        assert subject, "an empty filter would purge the whole stream"
        await self._js.purge_stream(BLOBS, subject=subject)

    async def remove_all_of(self, owner: str) -> None:
        await self.remove(f"{BLOB_PREFIX}.{owner}.>")
