"""A release's database and queued messages, as files that every later release must open.

`python -m tests.platform.releases.snapshot` writes this release's. Never rewrite an earlier one's.
"""

import asyncio
import base64
import contextlib
import hashlib
import json
import socket
import sqlite3
import subprocess
from importlib.metadata import version
from pathlib import Path

import nats
import psycopg
from google.protobuf.json_format import MessageToDict

from schedlab_common.streams import BLOBS, REPORTS, ensure_streams
from schedlab_common.wire import gateway_pb2 as wire
from tests.support.platform import Platform, small_experiment
from tests.support.servers import PostgresServer, wait_until

FOLDER = Path(__file__).parent
NODES = b"node,cpu,memory_mib,gpus\na,32,65536,8\n"
EXPERIMENT = small_experiment(tasks=5, cluster={"file": "nodes.csv"})


def answers(platform, run_id):
    """What the gateway says of a run, as plain data."""
    described = platform.stub.GetRun(wire.GetRunRequest(run_id=run_id))
    return [MessageToDict(message) for message in (described, *platform.trials(run_id))]


def restore(folder, platform):
    """Into a platform that has not started."""
    script, url = (folder / "database.sql").read_text(), platform.database_url
    if url.startswith("sqlite"):
        with contextlib.closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as db:
            db.executescript(script)
    else:
        with psycopg.connect(url) as db:
            db.execute(script)

    async def publish():
        async with await nats.connect(platform.nats.url) as nc:
            await ensure_streams(nc.jetstream())
            await nc.jetstream().add_stream(
                name="SCHEDLAB_ORDERS",  # of 0.1.0
                subjects=["schedlab.platform.v1.orders"],
                retention="workqueue",
            )
            for subject, data in json.loads((folder / "messages.json").read_text()):
                await nc.jetstream().publish(subject, base64.b64decode(data))

    asyncio.run(publish())


async def _messages(nats_url, *streams):
    async with await nats.connect(nats_url) as nc:
        js, found = nc.jetstream(), []
        for stream in streams:
            state = (await js.stream_info(stream)).state
            for sequence in range(state.first_seq, state.first_seq + state.messages):
                found.append(await js.get_msg(stream, sequence))
        return found


def _dump(url, postgres):
    if url.startswith("sqlite"):
        with contextlib.closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as db:
            return "\n".join(db.iterdump()) + "\n"
    command = [postgres.executable.with_name("pg_dump"), "--inserts", "--no-owner", url]
    lines = subprocess.check_output(command, text=True).splitlines(keepends=True)
    return "".join(line for line in lines if not line.startswith(("--", "\\restrict", "\\unre")))


def _write(folder, database_url, postgres):
    """One run that has ended, one whose report is queued, and one that waits for a simulator."""

    # A second upload would leave a gap in the sequence numbers, which `restore` cannot make.
    inputs = {"nodes.csv": hashlib.sha256(NODES).hexdigest()}
    again = wire.SubmitRunRequest(experiment_yaml=json.dumps(EXPERIMENT), inputs=inputs)

    with Platform(database_url=database_url, schedulers=[{"policy": "lrp"}]) as platform:
        ended = platform.submit(EXPERIMENT, {"nodes.csv": NODES}, user="team-a", request_id="first")
        platform.digests(ended)
        platform.metrics.stop()
        runs = {"ended": ended, "reported": platform.stub.SubmitRun(again).run.run_id}
        wait_until(lambda: asyncio.run(_messages(platform.nats.url, REPORTS.stream)), "the report")
        platform.simulators[0].stop()
        runs["ordered"] = platform.stub.SubmitRun(again).run.run_id
        runs["answers"] = answers(platform, ended)
        platform.gateway.stop()
        script = _dump(platform.database_url, postgres)
        messages = asyncio.run(_messages(platform.nats.url, BLOBS, REPORTS.stream))

    # Replicas are named after their machine. The same length keeps messages valid.
    host = f"-{socket.gethostname()}-"
    blank = "-" + "x" * (len(host) - 2) + "-"
    encoded = [
        [each.subject, base64.b64encode(each.data.replace(host.encode(), blank.encode())).decode()]
        for each in messages
    ]
    folder.mkdir(parents=True)
    (folder / "database.sql").write_text(script.replace(host, blank))
    (folder / "messages.json").write_text(json.dumps(encoded, indent=1) + "\n")
    (folder / "runs.json").write_text(json.dumps(runs, indent=1).replace(host, blank) + "\n")


if __name__ == "__main__":
    with PostgresServer() as server:
        for kind, url in (("sqlite", None), ("postgresql", server.url)):
            _write(FOLDER / version("schedlab") / kind, url, server)
