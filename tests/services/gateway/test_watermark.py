import pytest

from schedlab_common import bus
from schedlab_common.clock import now_us
from schedlab_common.settings import ServiceSettings
from schedlab_common.streams import REPORTS, QueueReader, open_streams
from schedlab_gateway.watermark import Watermark


@pytest.fixture
async def js(nats_server):
    nc = await bus.connect(ServiceSettings(nats_url=nats_server.url), "test")
    yield await open_streams(nc)
    await nc.jetstream().delete_stream(REPORTS.stream)
    await nc.close()


async def test_it_passes_a_message_only_once_that_is_acknowledged(js):
    watermark, reader = Watermark(js, REPORTS), QueueReader(js, REPORTS)
    await js.publish(REPORTS.subject, b"first")
    published_us = now_us()
    await watermark.advance()
    message = await reader.next()
    await js.publish(REPORTS.subject, b"second, so that the queue is never empty")
    second_us = now_us()
    for _ in range(5):
        await watermark.advance()
    assert watermark.until_us < published_us

    await message.ack_sync()
    for _ in range(1000):
        await watermark.advance()
        if watermark.until_us:
            break
    assert published_us <= watermark.until_us < second_us


async def test_a_consumer_that_skipped_a_message_is_renewed(js):
    await js.publish(REPORTS.subject, b"skipped")
    await js.publish(REPORTS.subject, b"taken")
    # Stands for what a killed server can leave: a consumer with nothing to do, and a message.
    await js.delete_consumer(REPORTS.stream, REPORTS.consumer)
    await js.update_stream(
        name=REPORTS.stream, subjects=[REPORTS.subject, "x"], retention="workqueue"
    )
    await js.add_consumer(REPORTS.stream, durable_name=REPORTS.consumer, filter_subject="x")
    watermark = Watermark(js, REPORTS)
    for _ in range(5):
        await watermark.advance()
    assert (await js.consumer_info(REPORTS.stream, REPORTS.consumer)).num_pending == 2
