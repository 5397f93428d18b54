"""Harm to the files in which a test's own nats-server keeps its streams."""

import asyncio
import shutil

import nats

from schedlab_common.streams import BLOBS, DATABASE_ID, REPORTS


def block_files(server):
    """Those of the stream of inputs and tables, oldest first."""
    blocks = server.folder.glob(f"jetstream/*/streams/{BLOBS}/msgs/*.blk")
    return sorted(blocks, key=lambda path: int(path.stem))


def replace_store(server, *, keep_at=None, by=None):
    """Restart the server without its store, or with the copy `by`. `keep_at` takes the old one."""
    server.stop()
    store = server.folder / "jetstream"
    if keep_at:
        shutil.copytree(store, keep_at)
    shutil.rmtree(store)
    if by:
        shutil.copytree(by, store)
    server.start()


def damage(server, *contents):
    """Restart the server with a bit flipped in each stored copy of each of these small files."""
    server.stop()
    for content in contents:
        middle = len(content) // 2
        flipped = content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]
        holders = [block for block in block_files(server) if content in block.read_bytes()]
        assert holders
        for block in holders:
            block.write_bytes(block.read_bytes().replace(content, flipped))
    server.start()


def is_claimed(server):
    """Whether a service has written its database's id into the store."""
    return any(DATABASE_ID.encode() in block.read_bytes() for block in block_files(server))


def queued_reports(server):
    async def ask():
        async with await nats.connect(server.url) as nc:
            return (await nc.jetstream().stream_info(REPORTS.stream)).state.messages

    return asyncio.run(ask())
