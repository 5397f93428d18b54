"""One named mishap at a time. The fault suite has them at random."""

import asyncio
import shutil
import time
from functools import partial

import nats
import pytest

import schedlab
from schedlab._remote.connection import PATIENCE_S
from schedlab._remote.gateway import Gateway
from schedlab_common.blobs import UPLOADS
from schedlab_common.protocol.subjects import open_subject
from schedlab_common.streams import API_CALLS, LEASES, ORDERS, REPORTS, RUN_CHANGED
from schedlab_common.wire import gateway_pb2 as wire
from schedlab_common.wire.scheduler_pb2 import OpenResponse
from tests.support.platform import (
    GATED_PLUGIN,
    Platform,
    gated,
    local_digests,
    refused,
    samples,
    small_experiment,
    stored_subjects,
)
from tests.support.servers import NatsServer, PostgresServer, wait_until

pytestmark = pytest.mark.long

LEASE_S = 2
NODES = {"nodes.csv": b"node,cpu,memory_mib,gpus\na,32,65536,8\n"}
ON_FILE = small_experiment(cluster={"file": "nodes.csv"})
CRASHING_PLUGIN = """
import os, signal, schedlab

@schedlab.policy
def crash(nodes, task):
    os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.fixture(scope="module")
def platform():
    with Platform(
        gateway={"lease_s": LEASE_S, "max_attempts": 2, "replica_wait_s": 2},
        simulator={"stop_grace_s": 0.2},
        schedulers=[{"policy": ["lrp", "gated"], "plugin": GATED_PLUGIN}],
    ) as platform:
        yield platform


def retries(platform):
    found = samples(platform.scrape(), "schedlab_retries_total")
    return {labels["cause"]: value for labels, value in found}


def test_a_stopping_simulator_hands_its_trial_back(platform, tmp_path):
    (simulator,), before = platform.simulators, retries(platform)
    run_id = platform.submit(small_experiment([gated(tmp_path / "gate")]))
    platform.wait_for(run_id, lambda run: run.trials.running)
    simulator.stop()
    assert simulator.process.returncode == 0
    platform.wait_for(run_id, lambda run: run.trials.queued)
    assert retries(platform)["handed_back"] == before["handed_back"] + 1
    assert retries(platform)["simulator_lost"] == before["simulator_lost"]
    (tmp_path / "gate").touch()
    simulator.start()
    platform.digests(run_id)


def test_a_trial_that_keeps_killing_its_simulator_fails_alone(platform, tmp_path):
    (simulator,) = platform.simulators
    run_id = platform.submit(small_experiment([gated(tmp_path / "gate"), "lrp"]))
    for attempt in (1, 2):  # as the kernel would, each time that this trial ran out of memory
        wait_until(lambda n=attempt: platform.trials(run_id)[0].attempts == n, "it to start", 120)
        simulator.kill()
        simulator.start()
    run = platform.finish(run_id)
    assert (run.state, run.trials.succeeded) == (wire.RUN_STATE_FAILED, 1)
    assert "trial 0: its simulator or scheduler was lost 2 times" in run.error
    folders = partial(simulator.folder.glob, "schedlab-inputs-*")
    wait_until(lambda: len(list(folders())) <= 1, "the dead ones' inputs to be removed", 20)


def test_a_policy_that_hangs_or_crashes_fails_its_own_trial_and_no_other(platform, tmp_path):
    plugin = tmp_path / "crash.py"
    plugin.write_text(CRASHING_PLUGIN)
    (simulator,) = platform.simulators
    simulator.stop()
    with platform.add("scheduler", plugin=plugin), platform.add("simulator", policy_timeout_s=2):
        run_id = platform.submit(small_experiment([gated(tmp_path / "never"), "crash", "lrp"]))
        assert platform.finish(run_id).state == wire.RUN_STATE_FAILED
    simulator.start()
    hung, crashed, sound = platform.trials(run_id)
    assert "policy 'gated' hangs: it made no progress for 2 s" in hung.error
    assert (crashed.state, "'crash'" in crashed.error) == (wire.TRIAL_STATE_FAILED, True)
    assert [sound.summary.digest] == local_digests(small_experiment())


def test_a_policy_with_no_replica_fails_its_trials_until_one_comes(platform):
    experiment = small_experiment(["bra", "lrp"], seeds=10)
    run_id = platform.submit(experiment)
    run = platform.finish(run_id)
    assert (run.state, run.trials.succeeded, run.trials.failed) == (wire.RUN_STATE_FAILED, 10, 10)
    assert "no scheduler replica has served the policy 'bra' for 2 s" in run.error
    with platform.add("scheduler", policy="bra"):
        assert platform.stub.RetryRun(wire.RetryRunRequest(run_id=run_id)).retried == 10
        assert platform.digests(run_id) == local_digests(experiment)


def test_an_order_that_no_replica_of_the_policy_knows_fails_the_run(platform, tmp_path):
    plugin = tmp_path / "order.py"
    plugin.write_text(
        "import schedlab\n"
        "schedlab.queue_order(name='widest')(lambda task: -task.cpu)\n"
        "schedlab.policy(name='other')(lambda nodes, task: nodes.cpu)\n"
    )
    experiment = small_experiment(["lrp"]) | {"scheduling": {"order": "widest"}}
    with platform.add("scheduler", policy="other", plugin=plugin):
        run = platform.finish(platform.submit(experiment))
    assert run.state == wire.RUN_STATE_FAILED
    assert "declined: there is no queue order 'widest'" in run.error


async def test_malformed_messages_and_scheduler_answers_crash_no_service(platform):
    noise = b"\xff" * 9

    async def accept(message):
        answer = OpenResponse(replica="broken", subject="schedlab.events.broken")
        await message.respond(answer.SerializeToString())

    async def babble(message):
        if message.reply:
            await message.respond(noise)

    async with await nats.connect(platform.nats.url) as nc:
        await nc.subscribe(open_subject("bra"), cb=accept)
        await nc.subscribe("schedlab.events.broken", cb=babble)
        for subject in (ORDERS, REPORTS.subject, LEASES, API_CALLS, RUN_CHANGED):
            for payload in (noise, b""):
                await nc.publish(subject, payload)
        await nc.flush()
        run_id = platform.submit(small_experiment(["bra", "lrp"]))
        await asyncio.to_thread(platform.finish, run_id)
    broken, sound = platform.trials(run_id)
    assert "replica broken of policy 'bra' sent a malformed answer" in broken.error
    assert not broken.HasField("summary")
    assert [sound.summary.digest] == local_digests(small_experiment())
    for service in (platform.gateway, platform.metrics, *platform.simulators):
        assert service.running and "Traceback" not in service.log()


def test_an_outage_longer_than_a_lease_costs_no_attempt(platform, tmp_path):
    run_id = platform.submit(small_experiment([gated(tmp_path / "gate")]))
    platform.wait_for(run_id, lambda run: run.trials.running)
    platform.metrics.kill()
    (tmp_path / "gate").touch()

    def reported():
        records = platform.simulators[0].records()
        return any(each.get("run") == run_id and "outcome" in each for each in records)

    def long_overdue():
        ((due_us,),) = platform.sql("SELECT due_us FROM trials WHERE run_id = :id", id=run_id)
        return time.time() > due_us / 1e6 + LEASE_S

    wait_until(reported, "the report")
    wait_until(long_overdue, "the lease to be long over")
    platform.metrics.start()
    platform.digests(run_id)
    assert platform.trials(run_id)[0].attempts == 1


def test_when_nats_loses_its_store_runs_go_on_or_fail_with_the_reason(platform):
    (simulator,) = platform.simulators
    finished = platform.finish(platform.submit(small_experiment())).run_id
    simulator.stop()
    plain, on_file = platform.submit(small_experiment()), platform.submit(ON_FILE, NODES)
    platform.nats.kill()
    shutil.rmtree(platform.nats.folder / "jetstream")
    platform.nats.start()
    simulator.start()

    assert platform.digests(plain) == local_digests(small_experiment())
    assert "the input file 'nodes.csv' is no longer in NATS" in platform.finish(on_file).error
    with refused("DATA_LOSS", "trial 0's tasks table"):
        platform.table(finished, "tasks")
    platform.upload(NODES["nodes.csv"])
    platform.stub.RetryRun(wire.RetryRunRequest(run_id=on_file))
    platform.digests(on_file)


def test_abandoned_uploads_are_swept_and_what_runs_use_is_not(platform):
    run_id = platform.finish(platform.submit(ON_FILE, NODES)).run_id
    in_use = stored_subjects(platform.nats.url)
    platform.upload(b"no run names this")
    (abandoned,) = stored_subjects(platform.nats.url) - in_use
    assert f".{UPLOADS}." in abandoned
    with platform.add("gateway", abandoned_s=0.5):
        wait_until(lambda: abandoned not in stored_subjects(platform.nats.url), "the sweep")
    assert platform.table(run_id, "tasks")
    assert list(platform.stub.ReadInput(wire.ReadInputRequest(run_id=run_id, name="nodes.csv")))
    assert len(platform.sql("SELECT 1 FROM inputs")) == 1


def test_a_service_with_another_database_is_turned_away(platform, tmp_path):
    for name in ("gateway", "metrics"):
        stranger = platform.add(name, database_url=f"sqlite:///{tmp_path}/{name}.db")
        stranger.start(wait=False)
        assert stranger.process.wait(120) == 2
        assert "holds the runs of another database" in stranger.log()


def test_services_start_before_their_dependencies_and_readiness_follows_them():
    def says(service, status, text):
        def answer():
            try:
                found = service.readiness()
            except OSError:
                return False
            return found[0] == status and text in found[1]

        wait_until(answer, f"the {service.name} to say {text!r}", 120)

    with PostgresServer() as postgres:
        platform = Platform(database_url=postgres.url, schedulers=[{"policy": "lrp"}])
        postgres.stop()
        platform.nats.stop()
        try:
            for service in platform.services:
                service.start(wait=False)
            for service in platform.services:
                needed = "the database" if "database_url" in service.settings else "NATS"
                says(service, 503, f"starting: waiting for {needed}")
            platform.nats.start()
            postgres.start()
            for service in platform.services:
                service.wait_until_ready()

            postgres.stop()
            for service in (platform.gateway, platform.metrics):
                says(service, 503, "database")
            with refused("UNAVAILABLE", "database"):
                platform.submit(small_experiment())
            assert 'schedlab_dependency_up{dependency="database"} 0' in platform.scrape()
            postgres.start()
            platform.nats.stop()
            for service in platform.services:
                says(service, 503, "nats")
            run_id = platform.submit(small_experiment())
            platform.nats.start()
            assert platform.digests(run_id) == local_digests(small_experiment())
        finally:
            platform.close()


def test_a_full_store_holds_trials_up_until_a_run_is_deleted():
    def is_held_up():
        return any("insufficient resources" in each.log() for each in platform.simulators)

    padded = {"nodes.csv": b"node,cpu,memory_mib,gpus,note\na,32,65536,8," + b"x" * 150_000}
    with (
        NatsServer(config="jetstream { max_file_store: 200KB }") as server,
        Platform(nats=server, schedulers=[{"policy": "lrp"}]) as platform,
    ):
        earlier = platform.finish(platform.submit(ON_FILE, padded)).run_id
        with refused("RESOURCE_EXHAUSTED", "delete some runs"):
            platform.upload(bytes(2**20))
        experiment = small_experiment(seeds=4)
        run_id = platform.submit(experiment)
        wait_until(lambda: "cannot store" in platform.simulators[0].log(), "the store to fill")
        platform.stub.DeleteRun(wire.DeleteRunRequest(run_id=earlier))
        assert platform.digests(run_id) == local_digests(experiment)


def test_a_client_outlasts_an_outage_that_meets_its_early_download(tmp_path, monkeypatch):
    gate, watch = tmp_path / "gate", Gateway.watch

    def watch_with_an_outage(gateway, run_id):
        for run in watch(gateway, run_id):
            if run.succeeded != 1 or gate.exists():
                yield run
                continue
            platform.nats.stop()
            gateway.connection.patience_s = 0
            yield run
            gateway.connection.patience_s = PATIENCE_S
            platform.nats.start()
            gate.touch()

    monkeypatch.setattr(Gateway, "watch", watch_with_an_outage)
    with (
        Platform(schedulers=[{"policy": "lrp"}, {"plugin": [GATED_PLUGIN]}]) as platform,
        schedlab.Client(platform.gateway.address) as client,
    ):
        results = client.run(
            small_experiment(["lrp", gated(gate)]), out=tmp_path / "out", report=False
        )
    assert set(results.table("tasks")["trial"].to_pylist()) == {0, 1}
