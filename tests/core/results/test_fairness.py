"""Time suspended, stops by task, and finish-time fairness."""

from math import inf

import pytest

from tests.support.scenario import Scenario, node, task
from tests.support.scripted import Scripted, evict, reject, start, suspend, wake

FAIRNESS = "finish_time_fairness"


def test_two_tasks_that_take_turns_on_one_gpu():
    trial = Scenario([node("n", gpus=1)], [task("a", gpus=1), task("b", gpus=1, queue="q")])
    # Two are there throughout a's 10 s, and on average 1.5 through b's 20 s.
    assert trial.by_task(FAIRNESS) == pytest.approx({"a": 10 / 20, "b": 20 / 15})
    assert trial.summary[f"mean_{FAIRNESS}"] == pytest.approx((1 / 2 + 4 / 3) / 2)
    assert trial.summary[f"max_{FAIRNESS}"] == trial.queues["q"][f"mean_{FAIRNESS}"]


def test_a_task_alone_has_1_with_its_start_up():
    model = {"decision_delay_s": 1, "resume_s": 2}
    trial = Scenario([node("n", gpus=4)], [task("a", gpus=2, transmit=3)], model=model)
    assert (trial.tasks["a"]["finish_s"], trial.tasks["a"][FAIRNESS]) == (16, 1)


def test_a_share_that_is_more_than_a_task_can_use_gains_it_nothing():
    trial = Scenario([node("n", gpus=4)], [task("a", gpus=1), task("b", gpus=1)])
    assert trial.by_task(FAIRNESS) == {"a": 1, "b": 1}


@pytest.mark.parametrize(
    ("asks", "share"),
    [
        ({"cpu": 12}, 8 / 12),
        ({"cpu": 6, "memory_mib": 8192}, 1),
        ({"memory_mib": 6144, "workers": 2}, 8 / 12),
        ({"gpus": 2, "workers": 2}, 3 / 4),
        ({"gpus": 2, "gpu_models": "T4"}, 1 / 2),
        ({"gpus": 0.5, "workers": 3, "gpu_models": "T4"}, 1 / 1.5),
    ],
)
def test_the_scarcest_resource_sets_the_part_of_the_time(asks, share):
    nodes = [node("m", cpu=12, gpus=4), node("n", cpu=4, gpus=2, gpu_model="T4")]
    trial = Scenario(nodes, [task("a", **asks), task("other", runs=inf, cpu=0)])
    assert trial.by_task(FAIRNESS) == {"a": pytest.approx(share), "other": None}


def test_a_task_that_is_turned_away_takes_no_share():
    trial = Scenario([node("n", gpus=1)], [task("a", gpus=1), task("huge", gpus=9)])
    assert trial.by_task(FAIRNESS) == {"a": 1, "huge": None}


def test_a_task_that_failed_takes_a_share_until_then():
    faults = {"max_retries": 0, "events": [{"time_s": 5, "kind": "node_crash", "node": "m"}]}
    nodes = [node("m", labels="m"), node("n", labels="n")]
    tasks = [task("hit", labels="m"), task("a", cpu=4, workers=2, labels="n")]
    tasks += [task(name, runs=inf, cpu=0, labels="n") for name in "xy"]
    trial = Scenario(nodes, tasks, faults=faults)
    assert trial.tasks["a"][FAIRNESS] == pytest.approx(16 / 3.5 / 8)


def test_an_elastic_task_is_measured_against_its_best_size():
    trial = Scenario([node("n", gpus=4)], [task("a", gpus=1, max_workers=10_000_000)])
    assert trial.tasks["a"][FAIRNESS] == 4


def test_time_suspended_and_stops_by_task():
    script = {
        0: start(0) + start(1) + start(2) + start(3) + wake(1),
        1: suspend(0) + suspend(1) + suspend(2) + evict(3) + wake(2),
        3: start(0) + reject(1) + start(3) + wake(1),
        4: suspend(0) + start(0, 1) + wake(1),
        5: suspend(0) + start(0, 1, 1, resized=True) + wake(1),
        6: suspend(0) + wake(4),
        10: start(0),
    }
    tasks = [task("a", max_workers=2), task("given up"), task("left"), task("evicted")]
    trial = Scripted(script, [node("m"), node("n")], tasks)
    assert trial.by_task("suspended_s") == {"a": 6, "given up": 2, "left": 14, "evicted": 0}
    assert [trial.tasks["a"][key] for key in ("suspensions", "moves", "resizes")] == [2, 1, 1]
    assert trial.summary["mean_suspended_s"] == 3
