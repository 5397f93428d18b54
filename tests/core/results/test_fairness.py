"""Time suspended, stops by task, and finish-time fairness."""

from math import inf

import numpy as np
import pytest

from schedlab_core.results.fairness import mean_present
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


@pytest.mark.parametrize("sizes", [[2, 4, 2], [1, 2, 1, 4, 1], [1, 1, 3, 2, 3], [1] * 7 + [5]])
def test_and_so_it_has_where_unequal_nodes_spread_it(sizes):
    nodes = [node(f"n{at}", gpus=size) for at, size in enumerate(sizes)]
    rates = [("net", "", 1, 1, 8), ("net", "", 8, 1, 8), ("net", "", 8, 8, 1)]
    tasks = [task(f"t{n}", at=100 * n, gpus=1, workers=n, kind="net") for n in range(1, 9)]
    trial = Scenario(nodes, tasks, "compact", speeds=rates)
    assert list(trial.by_task(FAIRNESS).values()) == pytest.approx([1] * 8)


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


@pytest.mark.parametrize(("limits", "best"), [({}, 6), ({"max": {"gpus": 4}}, 4)])
def test_its_best_size_is_one_that_could_run(limits, best):
    nodes, elastic = [node(name, gpus=4) for name in "mn"], task("a", gpus=1, max_workers=99)
    trial = Scenario(nodes, [elastic | {"cpu_milli": 2500}], queues={"default": limits})
    assert trial.tasks["a"][FAIRNESS] == best


def test_a_share_of_the_quickest_model_is_used_first():
    nodes = [node("k", gpus=4, gpu_model="K80"), node("v", gpus=1, gpu_model="V100")]
    speeds = [("net", "K80", 1, None, 1), ("net", "V100", 1, None, 4)]
    tasks = [task("a", gpus=1, kind="net"), *(task(name, runs=inf) for name in "xyz")]
    row = Scenario(nodes, tasks, speeds=speeds).tasks["a"]
    assert row["work"] == 40
    assert row[FAIRNESS] == pytest.approx(row["finish_s"] / (40 / (4 * 1 / 4 + 1 * 3 / 4)))


@pytest.mark.parametrize("seed", range(8))
def test_the_search_of_sizes_finds_what_trying_all_does(seed):
    """The later seeds have more sizes than are all tried. Rates rise to a peak, and then fall."""
    random = np.random.default_rng(seed)
    count, peak = (4, 20) if seed < 4 else (400, int(random.integers(500, 3000)))
    gpus, others = {"A": 8 * count, "B": 4 * count}, int(random.integers(seed % 4 * 4 + 1))
    nodes = [node(f"{m}{n}", 16, gpus=8, gpu_model=m) for m in gpus for n in range(gpus[m] // 8)]
    counts, cpu = [1, peak // 3, peak, 2 * peak], float(random.choice([0, 1, 2]))
    curves = {m: random.uniform(1, 3) * np.array([1, peak / 4, peak / 2, peak / 3]) for m in gpus}
    speeds = [("k", m, n, None, r) for m in gpus for n, r in zip(counts, curves[m], strict=True)]
    tasks = [task("a", cpu=cpu, gpus=1, kind="k", workers=2, min_workers=1, max_workers=10**7)]
    tasks += [task(f"other {n}", runs=inf, cpu=0) for n in range(others)]
    row = Scenario(nodes, tasks, speeds=speeds).tasks["a"]

    def rate_on_share(size):
        rates = {m: np.interp(size, counts, curves[m], right=0) * (size <= gpus[m]) for m in gpus}
        left, total = min(1, 16 * len(nodes) / (others + 1) / (cpu * size or 1e-9)), 0
        for model in sorted(gpus, key=rates.get, reverse=True):
            time = min(left, gpus[model] / (others + 1) / size)
            left, total = left - time, total + time * rates[model]
        return total

    best = max(map(rate_on_share, range(1, 2 * peak + 1)))
    assert row[FAIRNESS] == pytest.approx(row["finish_s"] / (row["work"] / best))


def test_the_mean_number_present_is_that_of_the_overlaps():
    random = np.random.default_rng(1)
    submit = random.integers(0, 100, 200)
    leave = submit + random.integers(1, 30, 200)
    overlaps = (np.minimum.outer(leave, leave) - np.maximum.outer(submit, submit)).clip(0)
    assert mean_present(submit, leave) == pytest.approx(overlaps.sum(axis=1) / (leave - submit))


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
