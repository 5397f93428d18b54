"""A platform on three NATS servers."""

import asyncio
import contextlib
import random
import subprocess
import sys
from pathlib import Path

import nats
import pytest

import schedlab
from schedlab_common.streams import BLOBS, open_streams
from schedlab_common.wire import gateway_pb2 as wire
from schedlab_core.results.schema import TABLES
from tests.support.platform import (
    GATED_PLUGIN,
    PATIENCE_S,
    Platform,
    gated,
    local_digests,
    small_experiment,
)
from tests.support.servers import NatsCluster, wait_until

pytestmark = pytest.mark.long

NODES = b"node,cpu,memory_mib,gpus\nn1,32,65536,4\nn2,32,65536,4\n"
WITH_A_FILE = small_experiment(cluster={"file": "nodes.csv"}, seeds=[1, 2])


def files_of(platform, run_id):
    parts = platform.stub.ReadInput(wire.ReadInputRequest(run_id=run_id, name="nodes.csv"))
    files = {name: platform.table(run_id, name) for name in TABLES}
    assert all(len(by_trial) == 2 for by_trial in files.values())
    return files | {"nodes.csv": b"".join(part.data for part in parts)}


async def make_streams(cluster):
    async with await nats.connect(cluster.servers[0].url) as nc:
        await open_streams(nc)


def finished_run(platform, nodes=NODES):
    run_id = platform.submit(WITH_A_FILE, {"nodes.csv": nodes})
    platform.digests(run_id)
    return run_id


@pytest.mark.parametrize(
    ("loss", "back"),
    [("lose_disk", "start"), pytest.param("freeze", "thaw")],
)
def test_work_goes_on_without_the_leader_and_nothing_is_lost_or_charged(tmp_path, loss, back):
    (nodes := tmp_path / "nodes.csv").write_bytes(NODES + b"\n")
    with contextlib.ExitStack() as stack:
        cluster = stack.enter_context(NatsCluster())
        asyncio.run(make_streams(cluster))
        leader = cluster.leader(BLOBS)
        others = ",".join(server.url for server in cluster.servers if server is not leader)
        # The gateway stays connected, and the simulator must find another server by itself.
        platform = Platform(
            nats=cluster,
            gateway={"lease_s": 3, "nats_url": others},
            simulator={"nats_url": leader.url},
            schedulers=[{"policy": ["lrp", "gated"], "plugin": GATED_PLUGIN}],
        )
        stack.enter_context(platform)
        client = stack.enter_context(schedlab.Client(platform.gateway.address))
        earlier = finished_run(platform)
        stored = files_of(platform, earlier)
        held = platform.submit(small_experiment([gated(tmp_path / "gate")]))
        wait_until(lambda: platform.trials(held)[0].simulator, "the trial to start", PATIENCE_S)

        getattr(leader, loss)()
        during = client.submit(WITH_A_FILE, nodes=nodes)
        assert platform.digests(during) == local_digests(WITH_A_FILE, {"nodes.csv": nodes})
        stored_during = files_of(platform, during)
        assert files_of(platform, earlier) == stored
        (tmp_path / "gate").touch()
        platform.digests(held)
        assert platform.sql("SELECT sum(losses) FROM trials") == [(0,)]
        wait_until(lambda: f"{leader.name} is away" in platform.gateway.log(), "a warning")

        getattr(leader, back)()
        wait_until(lambda: "every NATS server has caught up" in platform.gateway.log(), "all clear")
        cluster.wait_until_caught_up()
        assert files_of(platform, during) == stored_during


def attach(platform, urls):
    for service, url in urls.items():
        service.stop()
        service.settings["nats_url"] = url
    platform.start()


def copy_files(old, new):
    command = [Path(sys.executable).with_name("schedlab-gateway"), "copy-files"]
    command += ["--from-url", old.url, "--nats-url", new.url]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S)
    return done.returncode, done.stderr


def test_a_lone_servers_files_move_into_a_cluster():
    with NatsCluster() as cluster, Platform(schedulers=[{"policy": "lrp"}]) as platform:
        lone = platform.nats
        status, said = copy_files(lone, cluster)
        assert (status, "holds no files" in said) == (0, True), said

        # A deleted run leaves a gap in the numbers, which the copy must keep.
        deleted, kept, later = (finished_run(platform, NODES + b"\n" * n) for n in range(3))
        platform.upload(random.Random(1).randbytes(20 * 2**20))
        platform.stub.DeleteRun(wire.DeleteRunRequest(run_id=deleted))
        stored = files_of(platform, kept)
        for service in platform.services:
            service.stop()
        status, said = copy_files(lone, cluster)
        assert (status, '"copies": 3' in said) == (0, True), said

        # The server that took the copy must not be the only one that has it.
        cluster.wait_until_caught_up()
        first = cluster.leader(BLOBS)
        first.lose_disk()
        cluster.leader(BLOBS)
        first.start()
        attach(platform, dict.fromkeys(platform.services, cluster.url))
        assert files_of(platform, kept) == stored
        platform.stub.DeleteRun(wire.DeleteRunRequest(run_id=later))
        new = finished_run(platform)
        status, said = copy_files(lone, cluster)
        assert (status, "copied before" in said) == (0, True), said
        assert files_of(platform, new) == stored | {"nodes.csv": NODES}

        attach(platform, {platform.gateway: lone.url})
        platform.upload(b"only the lone server has this")
        status, said = copy_files(lone, cluster)
        assert (status, "cannot be merged" in said) == (2, True), said
