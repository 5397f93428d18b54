import asyncio
import random

import pytest
from nats.js.errors import APIError

from schedlab_common import bus
from schedlab_common.blobs import SHARDS, Blobs, MissingBlob, new_subject, subjects_of
from schedlab_common.settings import ServiceSettings
from schedlab_common.streams import PART_BYTES, open_streams
from tests.support.servers import NatsServer

CONTENT = random.Random(1).randbytes(3 * PART_BYTES + 1)


@pytest.fixture
async def blobs(nats_server):
    nc = await bus.connect(ServiceSettings(nats_url=nats_server.url), "test")
    await open_streams(nc)
    yield Blobs(nc)
    await nc.close()


async def test_blobs_of_any_size_share_a_subject(blobs):
    subject, sizes = new_subject("run-a"), (0, 1, PART_BYTES, len(CONTENT), 5)
    stored = [await blobs.put(subject, CONTENT[:size]) for size in sizes]
    assert [await blobs.get(blob, "it") for blob in stored] == [CONTENT[:size] for size in sizes]


async def test_writers_at_once_do_not_mix(blobs):
    contents = [CONTENT, CONTENT[::-1]]
    stored = await asyncio.gather(*(blobs.put(new_subject("run-b"), each) for each in contents))
    assert [await blobs.get(blob, "it") for blob in stored] == contents


async def test_a_removal_during_a_read_is_an_error_and_no_hang(blobs):
    blob = await blobs.put(new_subject("run-c"), CONTENT)
    chunks = blobs.chunks(blob, "the table")
    await anext(chunks)
    await blobs.remove(blob.subject)
    with pytest.raises(MissingBlob, match="the table is no longer"):
        await anext(chunks)
    assert await blobs.chunk_counts(blob.subject) == {}


async def test_a_write_that_was_cut_short_can_be_found_and_removed(blobs):
    kept, subject = await blobs.put(new_subject("run-d"), b"kept"), new_subject("run-e")
    await blobs.writer(subject).write(CONTENT)

    async def listed():
        return [each for shard in SHARDS for each in await blobs.subjects(shard)]

    assert subject in await listed()
    await blobs.remove(subjects_of("run-e"))
    assert subject not in await listed()
    assert await blobs.get(kept, "it") == b"kept"


async def test_a_removal_makes_room_in_a_full_store():
    with NatsServer(config="jetstream { max_file_store: 2MB }") as server:
        async with await bus.connect(ServiceSettings(nats_url=server.url), "test") as nc:
            await open_streams(nc)
            blobs = Blobs(nc)
            await blobs.put(new_subject("run-f"), CONTENT)
            with pytest.raises(APIError, match="insufficient resources"):
                await blobs.put(new_subject("run-f"), CONTENT)
            await blobs.remove(subjects_of("run-f"))
            assert await blobs.get(await blobs.put(new_subject("run-g"), CONTENT), "it") == CONTENT
