from collections import Counter

import numpy as np
import pytest

from schedlab_core.policies.hole_values import hole_values
from schedlab_core.policies.registry import BUILT_IN
from schedlab_core.protocol.opening import PROFILE
from tests.support.scenario import Scenario, node, task


def test_random_is_uniform_over_nodes_and_devices_and_follows_the_seed():
    nodes = [node(name, gpus=2) for name in "abc"]
    tasks = [task(f"t{n}", at=n, runs=0.5, gpus=0.5) for n in range(600)]
    trial = Scenario(nodes, tasks, "random")
    counts = Counter((row["node"], *row["gpu_indexes"]) for row in trial.placements)
    chi_squared = sum((count - 100) ** 2 / 100 for count in counts.values())
    assert len(counts) == 6
    assert chi_squared < 20.5  # five degrees of freedom, p = 0.001
    assert Scenario(nodes, tasks, "random", seed=2).summary["digest"] != trial.summary["digest"]


@pytest.mark.parametrize("policy", BUILT_IN)
def test_every_policy_serves_a_cluster_with_no_gpus_and_no_stated_memory(policy):
    nodes = [node(f"n{cpu}", cpu=cpu, memory_mib=None) for cpu in (1, 2, 4, 8)]
    trial = Scenario(nodes, [task(f"t{n}", memory_mib=100) for n in range(20)], policy)
    assert (trial.summary["completed"], trial.summary["makespan_s"]) == (20, 20)


def test_least_waste_keeps_a_model_for_the_tasks_that_need_it():
    nodes = [node("t4", gpus=2, gpu_model="T4"), node("a100", gpus=2)]
    tasks = [task("any", gpus=2), task("choosy", gpus=2, gpu_models="T4")]
    assert Scenario(nodes, tasks, "least-waste").by_task("node") == {"any": "a100", "choosy": "t4"}


def test_least_waste_strands_no_gpu_for_want_of_cpu():
    nodes = [node("lean", cpu=16, gpus=4), node("ample", cpu=64, gpus=1)]
    tasks = [task("cpu-only", cpu=14), *(task(f"g{n}", cpu=4, gpus=1) for n in range(5))]
    assert Scenario(nodes, tasks, "least-waste").summary["max_wait_s"] == 0


def test_least_waste_pairs_shares_that_fill_a_device():
    shares = [0.6, 0.7, 0.3, 0.4] * 2
    tasks = [task(f"t{n}", cpu=0.1, gpus=share) for n, share in enumerate(shares)]
    assert Scenario([node("n", gpus=4)], tasks, "least-waste").summary["max_wait_s"] == 0


def profile(counts):
    classes = np.zeros(len(counts), PROFILE)
    classes["gpus"], classes["gpu_share"] = 1, list(counts)
    classes["count"] = list(counts.values())
    return classes


def test_a_hole_is_worth_what_likely_shares_can_make_of_it():
    values = hole_values(profile({470: 10, 810: 10}))
    assert values[[460, 470, 800, 810, 1000]] == pytest.approx([0, 500, 500, 1000, 1000], abs=10)


@pytest.mark.parametrize("counts", [{1: 1}, {999: 5}, {1: 1, 999: 10**6}, {2: 10**6, 500: 1}])
def test_hole_values_rise_to_a_whole_device_on_extreme_profiles(counts):
    values = hole_values(profile(counts))
    assert (np.diff(values) >= 0).all()
    assert (values[0], values[-1]) == (0, 1000)
