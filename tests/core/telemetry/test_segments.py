"""Telemetry follows a task as it is suspended, moved and resized."""

import numpy as np
import pytest

from tests.support.scenario import node, task
from tests.support.scripted import Scripted, reject, start, suspend, tick
from tests.support.telemetry import Played, parse_scrape


@pytest.fixture(scope="module")
def played():
    """`a` runs on n, waits, resumes on m, grows to both nodes, and shrinks back to n."""
    script = {
        0: start(0, devices=1) + start(1, devices=2) + tick(100),
        100: suspend(0) + suspend(1),
        200: start(0, 1, devices=1),
        300: suspend(0) + start(0, 0, 1, resized=True, devices=1) + reject(1),
        400: suspend(0) + start(0, devices=2),
    }
    tasks = [task("a", runs=460, gpus=1, max_workers=2), task("b", runs=900, gpus=1)]
    run = Scripted(script, [node("n", gpus=2), node("m", gpus=2)], tasks, model={"resume_s": 10})
    assert run.tasks["a"]["finish_s"] == 510
    return Played(run.summary, run.tables, run.inputs.settings, 1)


def samples(played, time_s, name):
    return parse_scrape(played.scrape(time_s)).get(name, [])


def test_gpus_are_busy_where_the_task_is(played):
    used = played.every_gpu([50, 150, 250, 350, 450])["FB_USED"] > 0
    assert used.T.astype(int).tolist() == [
        [1, 1, 0, 0],
        [0, 0, 0, 0],
        [0, 0, 1, 0],
        [1, 0, 1, 0],
        [0, 1, 0, 0],
    ]


def test_the_energy_counters_end_on_the_trials_energy(played):
    millijoules = played.every_gpu([510])["TOTAL_ENERGY_CONSUMPTION"].sum()
    assert millijoules / 3.6e9 == pytest.approx(played.summary["gpu_energy_kwh"])


def test_only_a_segment_that_spans_nodes_makes_traffic(played):
    sent = played.every_node([0, 300, 400, 510])[
        "node_infiniband_port_data_transmitted_bytes_total"
    ]
    assert (np.diff(sent) > 0).tolist() == [[False, True, False]] * 2
    assert not played.every_gpu(np.arange(0, 510, 0.7))["NVLINK_BANDWIDTH_TOTAL"].any()


def test_each_segment_has_pods_of_its_own(played):
    pods = [
        [each for each, _ in samples(played, time, "kube_pod_info")]
        for time in (150, 250, 350, 450)
    ]
    places = [sorted((pod["pod"], pod["node"]) for pod in then) for then in pods]
    assert places == [[], [("a", "m")], [("a-0", "n"), ("a-1", "m")], [("a", "n")]]
    assert len({pod["uid"] for then in pods for pod in then}) == 4


def test_time_suspended_is_pending(played):
    stages = {
        (labels["jobID"], labels["status"], labels["finishedStatus"]): value / 1e6
        for labels, value in samples(played, 450, "pf_metric_job_time")
    }
    assert stages == {
        ("a", "5-Pending", ""): 100,
        ("a", "6-Creating", ""): 10,
        ("a", "7-Running", ""): 340,
        ("b", "5-Pending", "failed"): 200,
        ("b", "6-Creating", "failed"): 10,
        ("b", "7-Running", "failed"): 90,
    }
