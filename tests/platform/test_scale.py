"""Many runs, many trials and large messages, at the default limits. `-s` shows the figures."""

import hashlib
import json
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from schedlab_common.wire import gateway_pb2 as wire
from tests.support.platform import Platform, local_digests, samples, small_experiment

PATIENCE_S = 1500
pytestmark = [pytest.mark.long, pytest.mark.timeout(PATIENCE_S)]
TINY = small_experiment(tasks=10)


@pytest.fixture(scope="module")
def platform(postgres_server):
    url = postgres_server.create_database()
    with Platform(database_url=url, schedulers=[{"policy": "lrp"}]) as platform:
        yield platform


def test_memory_stays_flat_over_5000_trials_and_a_scrape_stays_quick(platform):
    def memory_after(trials):
        platform.wait_for(run_id, lambda run: run.trials.succeeded >= trials, PATIENCE_S)
        return {each.name: round(each.memory_mib) for each in platform.services if each.running}

    run_id = platform.submit(TINY | {"seeds": 5000})
    early, late = memory_after(500), memory_after(5000)
    print(f"MiB after 500 trials: {early}; after 5,000: {late}")
    assert all(late[name] <= 1.1 * early[name] for name in early)

    metrics, began = psutil.Process(platform.metrics.pid), time.monotonic()
    cpu_s = -sum(metrics.cpu_times()[:2])
    text = platform.scrape()
    cpu_s += sum(metrics.cpu_times()[:2])
    print(f"scrape: {time.monotonic() - began:.2f} s, {cpu_s:.2f} CPU s, {len(text):,} bytes")
    assert cpu_s < 1  # CPU time, which other tests beside this one do not stretch
    assert len(samples(text, "pf_metric_job_time")) >= 7 * 5000
    assert {trial.attempts for trial in platform.trials(run_id)} == {1}


def test_50_clients_submitting_500_runs_to_two_gateways_lose_none(platform):
    def client(number):
        stub = platform.connect((platform.gateway, second)[number % 2])
        for index in range(10):
            seed = 10 * number + index + 1
            request = wire.SubmitRunRequest(
                experiment_yaml=json.dumps(TINY | {"seeds": [seed]}),
                request_id=str(index),
                user=f"client-{number}",
            )
            run_ids[seed] = stub.SubmitRun(request, timeout=PATIENCE_S).run.run_id

    run_ids, began = {}, time.monotonic()
    with platform.add("gateway") as second, ThreadPoolExecutor(50) as pool:
        list(pool.map(client, range(50)))
        digests = [digest for seed in range(1, 501) for digest in platform.digests(run_ids[seed])]
    print(f"500 runs: {time.monotonic() - began:.1f} s")
    assert digests == local_digests(TINY | {"seeds": 500})
    assert platform.sql("SELECT count(*) FROM runs WHERE user_name LIKE 'client-%'") == [(500,)]


def through_the_services(platform, experiment, files=None):
    began = time.monotonic()
    run_id = platform.submit(experiment, files)
    digests = platform.digests(run_id)
    memory = {each.name: round(each.memory_mib) for each in platform.services if each.running}
    print(f"{time.monotonic() - began:.1f} s; MiB afterwards: {memory}")
    assert digests == local_digests(experiment, files)
    (trial,) = platform.trials(run_id)
    assert trial.attempts == 1
    return run_id, trial.summary


def test_a_cluster_of_100_000_nodes_passes(platform):
    pools = [{"count": 100_000, "cpu": 32, "memory_mib": 65536, "gpus": 4}]
    experiment = small_experiment(tasks=1000, cluster={"pools": pools})
    _, summary = through_the_services(platform, experiment)
    assert (summary.nodes, summary.completed) == (100_000, 1000)


def test_500_000_tasks_in_one_instant_from_a_200_mb_upload_pass(platform, tmp_path):
    path = tmp_path / "tasks.csv"
    with path.open("w") as file:
        file.write("task,submit_s,duration_s,cpu,memory_mib,comment\n")
        file.writelines(f"t{row},0,{1 + row % 50},1,1,{row:0390}\n" for row in range(500_000))
    assert path.stat().st_size > 200e6
    experiment = small_experiment(
        cluster={"pools": [{"count": 100, "cpu": 5000, "memory_mib": 65536}]},
        workload={"file": "tasks.csv"},
    )
    run_id, summary = through_the_services(platform, experiment, {"tasks.csv": path})
    assert (summary.completed, summary.max_wait_s) == (500_000, 0)

    returned = hashlib.sha256()
    for part in platform.stub.ReadInput(wire.ReadInputRequest(run_id=run_id, name="tasks.csv")):
        returned.update(part.data)
    assert returned.digest() == hashlib.sha256(path.read_bytes()).digest()
    (table,) = platform.table(run_id, "tasks", format=wire.TABLE_FORMAT_CSV).values()
    assert table.count(b"\n") == 1 + 500_000
