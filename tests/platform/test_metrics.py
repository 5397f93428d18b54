"""What a real Prometheus learns from the metrics service."""

import itertools
import re
import subprocess

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from schedlab_common.stages import STAGES
from schedlab_common.wire import gateway_pb2 as wire
from tests.support.platform import Platform, refused, samples, small_experiment
from tests.support.programs import ROOT, program
from tests.support.servers import PrometheusServer, wait_until

POINTS = "received committed enqueued taken asked accepted first_event finished stored".split()  # noqa: SIM905
STATUSES = "1-DBInserting 2-Enqueue 3-Dequeue 4-Submitting 5-Pending 6-Creating 7-Running".split()  # noqa: SIM905


@pytest.fixture(scope="module")
def platform():
    schedulers = [{"policy": ["lrp", "bra"]}]
    with Platform(schedulers=schedulers, metrics={"telemetry_speed": 20}) as platform:
        yield platform


@pytest.fixture(scope="module")
def run_id(platform):
    experiment = small_experiment(["lrp", "bra"], seeds=2)
    run_id = platform.submit(experiment, user="team-a", request_id="first")
    platform.digests(run_id)
    return run_id


@pytest.fixture(scope="module")
def scraped(platform, run_id):
    """Gives a family's values in Prometheus, by these labels."""

    def values(selector, *labels):
        found = wait_until(lambda: prometheus.query(selector), f"a scrape with {selector}")
        return {
            tuple(each["metric"][label] for label in labels): float(each["value"][1])
            for each in found
        }

    with PrometheusServer(platform.metrics.address) as prometheus:
        yield values


def test_trial_timings_in_prometheus_are_those_in_the_database(platform, run_id, scraped):
    columns = ", ".join(f"{point}_us" for point in POINTS)
    query = (
        f"SELECT trial, label, {columns} FROM trials JOIN runs USING (run_id) WHERE run_id = :id"
    )
    times, stages = {}, {}
    for trial, policy, *points in platform.sql(query, id=run_id):
        assert points == sorted(points) and points[0] > 0
        at, job = dict(zip(POINTS, points, strict=True)), f"{run_id}-{trial}"
        for status, (start, end) in zip(STATUSES, itertools.pairwise(points[:8]), strict=True):
            times[job, policy, status] = end - start
        stages[job, policy, "job schedule"] = (at["enqueued"] - at["committed"]) / 1000
        stages[job, policy, "job create"] = (at["first_event"] - at["enqueued"]) / 1000
        stages[job, policy, "job aftertreatment"] = (at["stored"] - at["finished"]) / 1000
    assert len(times) == 4 * 7

    ours = '{userName="team-a", finishedStatus="succeeded"}'
    assert scraped(f"pf_metric_job_time{ours}", "jobID", "queueName", "status") == times
    labels = ("runJobID", "runStepName", "runJobStage")
    assert scraped(f"pf_metric_runJob_duration_millisecond{ours}", *labels) == stages


def test_the_gateway_tells_where_the_same_trials_time_went(platform, run_id):
    told = platform.stub.GetPlatform(wire.GetPlatformRequest())
    trials = platform.trials(run_id)
    points = np.array([[getattr(each.times, f"{point}_us") for point in POINTS] for each in trials])
    seconds = np.diff(points).clip(0) / 1e6
    assert (told.timed_trials, told.backlog) == (4, wire.Backlog())
    assert [stage.stage for stage in told.stages] == list(STAGES)
    expected = [seconds.mean(axis=0), *np.percentile(seconds, [50, 95], axis=0)]
    found = [(stage.mean_s, stage.median_s, stage.p95_s) for stage in told.stages]
    assert pytest.approx(np.array(expected)) == np.array(found).T


def test_run_timings_in_prometheus_are_those_in_the_database(platform, run_id, scraped):
    (run,) = platform.sql("SELECT * FROM runs WHERE run_id = :id", id=run_id)
    selector = f'pf_metric_run_duration_millisecond{{runID="{run_id}", requestID="first"}}'
    assert scraped(selector, "runStage") == {
        ("parse",): (run.parsed_us - run.received_us) / 1000,
        ("validate",): (run.validated_us - run.parsed_us) / 1000,
        ("execution",): (run.ended_us - run.started_us) / 1000,
        ("aftertreatment",): (run.ended_us - run.last_trial_us) / 1000,
    }


def test_calls_outcomes_and_replicas_are_counted(platform, scraped):
    for _ in range(3):
        with refused("NOT_FOUND"):
            platform.stub.GetRun(wire.GetRunRequest(run_id="none"))
    name, calls = "pf_metric_api_duration_millisecond", '{apiName="GetRun", code="NOT_FOUND"}'
    assert scraped(f"{name}_count{calls} >= 3") == {(): 3}
    quantiles = scraped(name + calls, "quantile")
    assert 0 < quantiles["0.5",] <= quantiles["0.9",] <= quantiles["0.99",] <= quantiles["1",]

    ((succeeded,),) = platform.sql("SELECT count(*) FROM trials WHERE state = 'succeeded'")
    assert scraped(f"schedlab_trials_total >= {succeeded}", "outcome") == {
        ("succeeded",): succeeded
    }
    assert scraped("schedlab_scheduler_replicas > 0", "policy") == {("lrp",): 1, ("bra",): 1}
    assert scraped("schedlab_simulator_replicas > 0") == {(): 1}


def test_every_family_is_well_formed_and_in_the_docs(platform, run_id):
    text = platform.scrape()
    check = subprocess.run(
        [program("promtool"), "check", "metrics"], input=text, capture_output=True, text=True
    )
    # PaddleFlow's names break Prometheus's conventions, and are kept all the same.
    assert [line for line in check.stderr.splitlines() if not line.startswith("pf_metric_")] == []
    page = (ROOT / "docs/metrics.md").read_text()
    documented = set(re.findall(r"`((?:pf_metric|schedlab)_\w+)`", page))
    assert set(re.findall(r"^# TYPE (\S+)", text, re.MULTILINE)) == documented


def test_the_latest_trial_with_telemetry_is_replayed_on_its_own_route(platform):
    def replayed_nodes():
        gpus = samples(platform.scrape("/telemetry"), "DCGM_FI_DEV_GPU_TEMP")
        return {labels["Hostname"] for labels, _ in gpus}

    def submit(pool, count=2, **sections):
        pools = [{"name": pool, "count": count, "cpu": 32, "memory_mib": 65536, "gpus": 4}]
        run_id = platform.submit(small_experiment(cluster={"pools": pools}, **sections))
        platform.digests(run_id)
        (nodes,) = platform.table(run_id, "nodes").values()
        return run_id, set(pq.read_table(pa.BufferReader(nodes))["node"].to_pylist())

    assert replayed_nodes() == set()
    _, earlier = submit("earlier", telemetry={"profile": "inference"})
    assert replayed_nodes() == earlier
    run_id, later = submit("later", telemetry={"profile": "llm-training"})
    submit("without")
    assert replayed_nodes() == later != earlier
    wait_until(
        lambda: samples(platform.scrape("/telemetry"), "pf_metric_job_gpu_info"), "a task to run"
    )
    assert "DCGM" not in platform.scrape()
    platform.stub.DeleteRun(wire.DeleteRunRequest(run_id=run_id))
    assert replayed_nodes() == earlier
    submit("huge", count=2001, telemetry={"profile": "inference"})
    assert platform.scrape("/telemetry").startswith("# The latest trial is too large")
