"""The number of copies, and what reads say while a cluster's servers come and go."""

import asyncio
import contextlib
import random

import pytest

from schedlab_common import bus
from schedlab_common.blobs import Blobs, MissingBlob, new_subject
from schedlab_common.replication import OLDEST_SERVER, choose_replicas
from schedlab_common.retry import keep_trying
from schedlab_common.settings import ServiceSettings, StoreSettings, read_settings
from schedlab_common.streams import BLOBS, PART_BYTES, REPORTS, open_streams
from schedlab_core.errors import InputError
from tests.support.programs import nats_version, program, unavailable
from tests.support.servers import NatsCluster, wait_until

pytestmark = pytest.mark.long

CONTENT = random.Random(1).randbytes(2 * PART_BYTES + 1)


@contextlib.asynccontextmanager
async def connected(url):
    async with await bus.connect(ServiceSettings(nats_url=url), "test") as nc:
        yield nc


@pytest.fixture(scope="module")
def cluster():
    with NatsCluster() as cluster:
        yield cluster


@pytest.fixture
async def nc(cluster):
    async with connected(cluster.url) as nc:
        yield nc
        for stream in await nc.jetstream().streams_info():
            await nc.jetstream().delete_stream(stream.config.name)


def holders(cluster):
    """How many servers hold the files, the reports, and the reports' consumer."""
    held = [server.streams() for server in cluster.servers]
    consumers = [each.get(REPORTS.stream, {}).get("consumer_detail") for each in held]
    streams = [sum(name in each for each in held) for name in (BLOBS, REPORTS.stream)]
    return [*streams, sum(map(bool, consumers))]


@pytest.mark.parametrize("replicas", ["0", "2", "7", "many"])
def test_a_number_of_copies_without_a_majority_is_refused(replicas):
    with pytest.raises(InputError, match=r"--nats-replicas \(SCHEDLAB_NATS_REPLICAS\): "):
        read_settings(StoreSettings, "service", ["--nats-replicas", replicas])


async def test_a_lone_server_keeps_one_copy_and_refuses_more(nats_server):
    async with connected(nats_server.url) as nc:
        assert await choose_replicas(nc, None) == 1
        with pytest.raises(InputError, match="is 3, but this NATS server is in no cluster"):
            await open_streams(nc, 3)


async def test_a_cluster_that_is_too_old_keeps_one_copy_only_when_told_to():
    if nats_version(old := program("nats-server")) >= OLDEST_SERVER:
        unavailable("this machine has no nats-server that is too old")
    with NatsCluster(executable=old) as cluster:
        async with connected(cluster.url) as nc:
            for replicas in None, 3:
                with pytest.raises(InputError, match=r"needs nats-server 2\.10\.27 or newer"):
                    await open_streams(nc, replicas)
            await open_streams(nc, 1)


async def test_copies_are_raised_to_three_by_default_and_never_lowered(cluster, nc):
    js, blobs = await open_streams(nc, 1), Blobs(nc)
    await js.update_stream((await js.stream_info(BLOBS)).config, max_bytes=2**30)
    blob = await blobs.put(new_subject("run"), CONTENT)
    assert holders(cluster) == [1, 1, 1]

    await open_streams(nc)
    wait_until(lambda: holders(cluster) == [3, 3, 3], "three copies of each")
    cluster.wait_until_caught_up()
    await open_streams(nc, 1)
    config = (await js.stream_info(BLOBS)).config
    assert (config.num_replicas, config.max_bytes) == (3, 2**30)
    assert await keep_trying("read", lambda: blobs.get(blob, "it")) == CONTENT


async def test_it_says_when_it_waits_for_more_servers(nc):
    said = asyncio.Queue()
    opening = asyncio.create_task(open_streams(nc, 5, said.put_nowait))
    async with asyncio.timeout(60):
        while "5 copies need 5 NATS servers" not in await said.get():
            pass
    opening.cancel()


async def test_a_read_just_after_a_write_finds_it_through_any_server(cluster, nc):
    await open_streams(nc)
    async with contextlib.AsyncExitStack() as stack:
        urls = [server.url for server in cluster.servers]
        readers = [Blobs(await stack.enter_async_context(connected(url))) for url in urls]
        for number in range(300):
            content = CONTENT[: len(CONTENT) if number % 50 == 0 else 2000 + number]
            blob = await readers[number % 2].put(new_subject("run"), content)
            assert await readers[number % 3].get(blob, "it") == content
        await readers[0].remove(blob.subject)
        for reader in readers:
            assert await reader.chunk_counts(blob.subject) == {}
            with pytest.raises(MissingBlob):
                await reader.get(blob, "it")


async def test_a_server_with_an_empty_disk_and_no_leader_looks_like_an_outage():
    with NatsCluster() as cluster:
        empty, *others = cluster.servers
        async with connected(empty.url) as nc:
            await open_streams(nc)
            blobs = Blobs(nc)
            stored = [await blobs.put(new_subject("run"), CONTENT) for _ in range(60)]
            last, answers = stored[-1], []

            async def ask(question):
                with contextlib.suppress(*bus.BUS_ERRORS):
                    answers.append(await question)

            async def is_listed():
                return await blobs.chunk_counts(last.subject) == {last.subject: 3}

            async def reads():
                return await blobs.get(last, "it") == CONTENT

            async def keep_asking(seconds):
                async with asyncio.TaskGroup() as questions:
                    for _ in range(5 * seconds):
                        questions.create_task(ask(is_listed()))
                        questions.create_task(ask(reads()))
                        await asyncio.sleep(0.2)

            # It learns of the stream, and is left alone before it has the files.
            empty.lose_disk()
            empty.start()
            wait_until(lambda: BLOBS in empty.streams(), "the stream to be known", interval=0.001)
            for server in others:
                server.kill()
            await keep_asking(11)
            assert answers == []
            for server in others:
                server.start()
            while not answers:
                await keep_asking(1)
            assert all(answers)


async def test_a_client_with_unsent_data_leaves_a_frozen_server(cluster):
    async with connected(cluster.url) as nc:
        [server] = [each for each in cluster.servers if each.port == nc.connected_url.port]

        async def send_too_much():
            for _ in range(40):  # More than the system's buffers take.
                with contextlib.suppress(*bus.BUS_ERRORS):
                    await nc.publish("nobody", CONTENT[:PART_BYTES])

        def has_moved():
            return nc.is_connected and nc.connected_url.port != server.port

        server.freeze()
        sending = asyncio.create_task(send_too_much())
        try:
            await asyncio.to_thread(wait_until, has_moved, "the client to move")
        finally:
            server.thaw()
        await sending
