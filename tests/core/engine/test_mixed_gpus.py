"""Nodes with GPUs of several models. tests/reference checks fit and placement at random."""

import pytest

from schedlab_core.explain import explain_task
from schedlab_core.settings.hardware import gpu_spec
from tests.support.scenario import Scenario, inputs, node, task

MIXED = node("m", gpus=7, gpu_model="A100:2|1G.10GB:4|3G.40GB:1")
STEADY = {"profile": "on", "profiles": {"on": {"phases": [{"seconds": 1, "power": 1, "sm": 1}]}}}


def devices(trial):
    return {row["task"]: row["gpu_indexes"] for row in trial.placements}


@pytest.mark.parametrize("policy", ["best-fit", "fgd", "least-waste", "random"])
def test_a_task_takes_devices_of_its_model_and_any_if_it_names_none(policy):
    tasks = [
        task("small", gpus=3, gpu_models="1G.10GB"),
        task("share", gpus=0.5, gpu_models="3G.40GB"),
        task("one", gpus=1, gpu_models="A100"),
        task("two", gpus=2, gpu_models="A100"),
        task("any", gpus=2),
        task("three", gpus=3, gpu_models="A100"),
    ]
    trial = Scenario([MIXED], tasks, policy)
    held = {"small": [2, 3, 4], "share": [6], "one": [0], "any": [1, 5], "two": [0, 1]}
    assert devices(trial) == held
    assert (trial.tasks["two"]["wait_s"], trial.tasks["three"]["reason_code"]) == (10, 302)


def test_explain_counts_the_devices_that_were_free_when_a_task_started():
    tasks = [task("t", gpus=2, gpu_models="A100")]
    others = [node("few", gpus=3, gpu_model="A100:1|T4:2"), node("no", gpus=2, gpu_model="T4")]
    found = explain_task(inputs([MIXED, *others], tasks), 0, end=10**7)
    assert found.on_start == {"fit": 1, "too few GPUs": 1, "another GPU model": 1}


def test_the_last_of_63_devices_can_be_taken():
    nodes = [node("m", gpus=63, gpu_model="T4:62|A100:1"), node("n", gpus=63, gpu_model="T4")]
    tasks = [task("a", gpus=1, gpu_models="A100"), task("b", gpus=63), task("c", gpus=62)]
    found = devices(Scenario(nodes, tasks))
    assert found == {"a": [62], "b": list(range(63)), "c": list(range(62))}


def test_least_waste_keeps_the_scarce_model_of_a_node():
    tasks = [task("any", gpus=0.5), task("choosy", gpus=1, gpu_models="A100")]
    trial = Scenario([node("m", gpus=2, gpu_model="A100:1|T4:1")], tasks, "least-waste")
    assert devices(trial) == {"any": [1], "choosy": [0]}


def test_energy_is_that_of_the_devices_held():
    tasks = [task("t", runs=3600, gpus=1, gpu_models="T4")]
    trial = Scenario([node("m", gpus=3, gpu_model="A100:2|T4:1")], tasks, telemetry=STEADY)
    assert trial.summary["gpu_energy_kwh"] == pytest.approx((2 * 62 + 70) / 1000)


@pytest.mark.parametrize(
    ("model", "watts", "gib"),
    [
        ("1g.10gb", 400 / 7, 10),
        ("NVIDIA-A100-SXM4-40GB-MIG-3g.20gb", 400 * 3 / 7, 20),
        ("nvidia_h100_7g.80gb", 700, 80),
    ],
)
def test_a_slice_has_its_part_of_its_gpu(model, watts, gib):
    spec = gpu_spec(model, {})
    assert (spec.tdp_w, spec.memory_gib) == (pytest.approx(watts), gib)
