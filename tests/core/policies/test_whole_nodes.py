"""`least-waste` leaves nodes to drain for the tasks that need a whole one."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from benchmarks import trials
from benchmarks.least_waste import waiting_experiment
from schedlab_core.policies.node_order import node_order
from schedlab_core.trial import Trial
from tests.support.scenario import Scenario, inputs, node, task

HOUR = {"exponential": 3600}
BUSY = {
    "cluster": {"pools": [{"name": "n", "count": 12, "cpu": 96, "memory_mib": 400_000, "gpus": 8}]},
    "workload": {
        "arrivals": "poisson",
        "offered_load": 0.7,
        "tasks": 5000,
        "mix": [
            {"weight": 15, "cpu": 24, "memory_mib": 50_000, "duration_s": HOUR},
            {"weight": 35, "cpu": 4, "memory_mib": 16_000, "gpus": 0.5, "duration_s": HOUR},
            {"weight": 49, "cpu": 10, "memory_mib": 40_000, "gpus": 1, "duration_s": HOUR},
            {"weight": 1, "cpu": 88, "memory_mib": 320_000, "gpus": 8, "duration_s": HOUR},
        ],
    },
}


def wait_for_a_whole_node(experiment, policy, data=Path()):
    results = trials.results(experiment | {"policies": [policy], "seeds": 3}, data)
    tasks = pa.concat_tables(result.tables["tasks"] for result in results)
    return pc.mean(tasks.filter(pc.field("gpus") == 8)["wait_s"]).as_py()


def test_alibabas_whole_node_tasks_wait_no_longer_than_under_fgd(test_data):
    experiment = waiting_experiment("default", 0.9, "greedy")
    ours, theirs = (wait_for_a_whole_node(experiment, p, test_data) for p in ("least-waste", "fgd"))
    assert ours <= theirs


def test_the_tolls_more_than_halve_the_wait_for_one_of_equal_nodes():
    no_tolls = {"name": "least-waste", "params": {"order_toll": 0, "empty_toll": 0}}
    assert wait_for_a_whole_node(BUSY, "least-waste") < wait_for_a_whole_node(BUSY, no_tolls) / 2


def test_a_task_with_no_gpu_keeps_off_the_only_node_that_holds_a_wide_task():
    nodes = [node("ample", cpu=128, gpus=8), node("usual", cpu=96, gpus=8)]
    small = [task(f"g{n}", at=20 + n, runs=1, cpu=8, gpus=1) for n in range(200)]
    tasks = [task("cpu-only", cpu=16), task("wide", at=1, cpu=120, gpus=8), *small]
    assert Scenario(nodes, tasks, "least-waste").by_task("wait_s")["wide"] == 0


@pytest.mark.parametrize(
    ("wide", "expected"),
    [
        ({"gpus": 1}, [0, 0, 0, 0]),
        ({"gpus": 4}, [4, 8, 12, 0]),
        ({"gpus": 4, "cpu": 16}, [12, 0, 0, 0]),
        ({"gpus": 4, "memory_mib": 10_000}, [0, 12, 0, 0]),
        ({"gpus": 2, "gpu_models": "T4"}, [0, 0, 12, 0]),
        ({"gpus": 4, "gpu_models": "A100"}, [8, 12, 0, 0]),
    ],
)
def test_the_nodes_that_wide_tasks_can_use_are_filled_last(wide, expected):
    nodes = [
        node("cpu", cpu=16, gpus=4),
        node("memory", memory_mib=16_384, gpus=4),
        node("mixed", gpus=4, gpu_model="A100:2|T4:2"),
        node("narrow", gpus=2, gpu_model="P100"),
    ]
    opening = Trial(inputs(nodes, [task("wide", **wide)], "least-waste")).opening
    assert node_order(opening) == pytest.approx(np.array(expected) / 14)
