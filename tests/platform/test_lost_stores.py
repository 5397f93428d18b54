"""A lost store on other platforms than the simplest: `up`, an upgraded one, and a cluster."""

import json
import shutil
import time

import pytest

import schedlab
from schedlab_common.streams import BLOBS
from tests.platform.releases.snapshot import FOLDER, NODES, restore
from tests.support.platform import Platform, small_experiment
from tests.support.servers import NatsCluster, wait_until
from tests.support.stores import replace_store
from tests.support.up import Up

pytestmark = pytest.mark.long


def test_up_shows_the_loss_in_its_first_answer_and_retry_mends_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "nodes.csv").write_text("node,cpu,memory_mib,gpus\na,64,65536,16\n")
    (tmp_path / "e.yaml").write_text(json.dumps(small_experiment(cluster={"file": "nodes.csv"})))
    with Up() as up:
        up.command("run", "e.yaml", "--out", "first", "--no-report")
        before = up.runs("show")
        up.stop()
        shutil.rmtree(up.data / "jetstream")
        up.start()

        (run,) = up.runs("list")
        assert (run["state"], run["lost"], run["lost_inputs"]) == ("failed", 1, ["nodes.csv"])
        up.runs("retry", run["id"], "--input", "e.yaml")
        assert up.runs("watch")["state"] == "succeeded"
        assert up.runs("show")["results"][0]["summary"] == before["results"][0]["summary"]
        assert up.runs("export", "--out", "again", "--no-report")["missing"] == []
        assert schedlab.Results("again").table("tasks") == schedlab.Results("first").table("tasks")


def test_a_run_of_the_first_release_is_exported_in_part_and_made_again(
    request, postgres_url, tmp_path
):
    snapshot = FOLDER / "0.1.0/postgresql"
    run_id = json.loads((snapshot / "runs.json").read_text())["ended"]
    platform = Platform(database_url=postgres_url, schedulers=[{"policy": "lrp"}])
    request.addfinalizer(platform.close)
    restore(snapshot, platform)
    platform.start()
    with schedlab.Client(platform.gateway.address) as client:
        whole = client.export(run_id, tmp_path / "whole", report=False)
        replace_store(platform.nats)
        wait_until(lambda: run_id in [run.id for run in client.runs(state="failed")], "the loss")
        partial = client.export(run_id, tmp_path / "partial", check=False)
        assert (len(partial.missing), partial.summary["digest"]) == (6, whole.summary["digest"])

        (tmp_path / "nodes.csv").write_bytes(NODES)
        client.retry(run_id, inputs=[tmp_path / "nodes.csv"])
        assert client.wait(run_id).state == "succeeded"
        again = client.export(run_id, tmp_path / "again", report=False)
        assert (again.summary, again.table("tasks")) == (whole.summary, whole.table("tasks"))


def test_a_cluster_without_a_leader_or_with_an_empty_server_has_lost_nothing():
    with NatsCluster() as cluster, Platform(nats=cluster) as platform:
        run_id = platform.submit(small_experiment(seeds=3))
        run, tables = platform.finish(run_id), platform.table(run_id, "tasks")
        # Or the disk that is wiped might hold one of only two copies.
        cluster.wait_until_caught_up()
        leader = cluster.leader(BLOBS)
        wiped, other = (server for server in cluster.servers if server is not leader)
        for server in cluster.servers:
            server.kill()
        shutil.rmtree(wiped.folder / "jetstream")
        # The gateway can reach only the empty server, for longer than any election takes.
        wiped.start()
        until = time.monotonic() + 8
        while time.monotonic() < until:
            assert platform.run(run_id) == run
            time.sleep(0.1)
        leader.start()
        other.start()
        cluster.wait_until_caught_up()
        wait_until(lambda: platform.gateway.readiness()[0] == 200, "the gateway")

        with schedlab.Client(platform.gateway.address) as client:
            assert client.retry(run_id).state == "succeeded"
        assert (platform.run(run_id), platform.table(run_id, "tasks")) == (run, tables)
        assert "files that NATS has lost" not in platform.gateway.log()
