"""The features `holds`, `amounts` and `together`: what is checked, and what the results say."""

from dataclasses import replace

import numpy as np
import pytest

from schedlab_core import trial
from schedlab_core.engine import opening, setup
from schedlab_core.errors import TrialError
from schedlab_core.protocol.features import FEATURES
from schedlab_core.protocol.opening import DOWNTIME
from tests.support.scenario import Scenario, inputs, node, task
from tests.support.scripted import Scripted, evict, reject, start, start_holding, suspend, wake

NODES = [node("n", gpus=4, price=1.0), node("m", cpu=4, gpus=2, price=1.0)]
WIDE = task("a", runs=3600, cpu=6, gpus=3, memory_mib=100, workers=2, spread=True)
TOTALS = {"total_cpu": 11_000, "total_gpus": 5}


@pytest.fixture
def every_feature(monkeypatch):
    monkeypatch.setattr(trial, "trial_features", lambda *_: FEATURES)


@pytest.fixture
def amend(monkeypatch):
    """Gives the coming trials these leaders, and their first task these fields of a request."""

    def amend(leaders=(), **fields):
        def describe(inputs, tasks):
            described, requests = opening.describe_trial(inputs, tasks)
            for name, value in fields.items():
                described.requests[name][requests[0]] = value
            return replace(described, leaders=np.array(leaders, np.int64)), requests

        monkeypatch.setattr(setup, "describe_trial", describe)

    return amend


def test_a_held_task_counts_as_one_that_was_submitted_when_it_became_eligible(every_feature):
    settings = {"measure": {"from_s": 10, "interval_s": 5}}
    tasks = [task("a", gpus=1), task("b", at=8, gpus=2)]
    script = {8: start(1, devices=3) + wake(22), 30: start_holding(0, (0, 0, 0, 1), delay_s=20)}
    held = Scripted(script, NODES, tasks, **settings)
    script = {8: start(0, devices=3) + wake(22), 30: start(1, devices=1)}
    late = Scripted(script, NODES, [tasks[1], task("a", at=20, gpus=1)], **settings)
    assert held.tasks == late.tasks and held.timeline == late.timeline
    assert held.summary | {"digest": ""} == late.summary | {"digest": ""}
    assert (held.summary["mean_wait_s"], held.summary["mean_jct_s"]) == (10, 20)


@pytest.mark.parametrize("stop", [evict, suspend])
def test_a_later_hold_is_no_wait_and_is_in_the_digest(every_feature, stop):
    def run(delay_s):
        script = {0: wake(1), 1: start(0) + wake(4), 5: stop(0) + wake(15)}
        script[20] = start_holding(0, delay_s=delay_s)
        return Scripted(script, NODES, [task("a")], measure={"interval_s": 10})

    held, plain = run(12), run(0)
    assert (held.tasks["a"]["wait_s"], plain.tasks["a"]["wait_s"]) == (4, 16)
    assert held.timeline["waiting"] == [0.1, 0.3, 0]
    assert held.attempts("a", "ineligible_s") == [(0,), (12,)]
    assert held.summary["mean_jct_s"] == plain.summary["mean_jct_s"]
    assert held.summary["digest"] != plain.summary["digest"]
    longest = 15 if stop is suspend else 14.999999  # a preempted task returns after 1 µs
    assert run(longest).tasks["a"]["wait_s"] == pytest.approx(16 - longest)
    with pytest.raises(TrialError, match="longer than the task has been in the queue"):
        run(longest + 1e-6)


def test_without_their_features_a_delay_is_ignored_and_amounts_are_refused():
    run = Scripted({0: wake(5), 5: start_holding(0, delay_s=99)}, NODES, [task("a")])
    assert run.tasks["a"]["wait_s"] == 5
    with pytest.raises(TrialError, match="without the feature 'amounts'"):
        Scripted({0: start_holding(0, (0, 2))}, NODES, [task("a")])


@pytest.mark.parametrize("gpus", [0, 1])
def test_an_exclusive_task_counts_as_one_that_asked_for_the_whole_node(every_feature, gpus):
    script = {0: start_holding(0, (0, 8, 8192, 15))}
    more = Scripted(script, NODES, [task("a", runs=3600, gpus=gpus)])
    whole = Scripted(script, NODES, [task("a", runs=3600, cpu=8, memory_mib=8192, gpus=4)])
    assert more.placements == whole.placements and more.tasks["a"]["finish_s"] == 3600
    for key in ("cpu_util", "memory_util", "gpu_util", "energy_kwh", "cost", "goodput", "slowed"):
        assert more.summary[key] == whole.summary[key]
    for key in ("cpu_util", "memory_util", "gpu_util", "gpu_allocation", "power_w"):
        assert more.timeline[key] == whole.timeline[key]
    assert (more.queues["default"]["gpu_hours"], more.summary["cost"]) == (4, 8)
    less = Scripted({0: start_holding(0, (0, 7, 8192, 15))}, NODES, [task("a", 0, 3600, 1, gpus)])
    assert less.summary["digest"] != more.summary["digest"]


def test_what_a_task_holds_is_taken_from_others_and_then_given_back(every_feature):
    tasks, first = [task("a"), task("b", cpu=8, gpus=4)], start_holding(0, (0, 0, 0, 8))
    with pytest.raises(TrialError, match="'b' on node 'n': the worker does not fit"):
        Scripted({0: first + start(1, devices=15)}, NODES, tasks)
    run = Scripted({0: start_holding(0, (0, 8, 0, 15)), 10: start(1, devices=15)}, NODES, tasks)
    assert run.summary["completed"] == 2


def test_an_uneven_task_runs_at_its_own_pace_on_unlike_amounts(every_feature, amend):
    amend(**TOTALS)
    run = Scripted({0: start_holding(0, (0, 8, 0, 15), (1, 3, 0, 1))}, NODES, [WIDE])
    held = run.attempts("a", "cpu", "memory_mib", "gpu_indexes", "end_s")
    assert held == [(8, 100, [0, 1, 2, 3], 3600), (3, 100, [0], 3600)]
    hours = [run.summary[key] for key in ("offered_core_hours", "completed_gpu_hours", "slowed")]
    assert hours == [11, 5, 0] and run.timeline["gpu_offered"][-1] == 5 / 6


def test_the_number_of_its_nodes_changes_neither_its_pace_nor_its_quota(every_feature, amend):
    amend(total_cpu=8000, total_gpus=4, max_workers=1000)
    script = {0: start_holding(0, (0, 5, 0, 15), (1, 3), resized=True)}
    queues = {"default": {"max": {"cpu": 8}}}
    run = Scripted(script, NODES, [task("a", cpu=8, gpus=4)], queues=queues)
    assert run.attempts("a", "gpu_indexes", "end_s") == [([0, 1, 2, 3], 10), ([], 10)]
    assert trial.Trial(run.inputs).opening.worker_count == len(NODES)


@pytest.mark.parametrize(
    ("workers", "complaint"),
    [
        ([(0, 7, 0, 15), (1, 3, 0, 1)], "less than the task's total"),
        ([(0, 8, 0, 7), (1, 3, 0, 1)], "less than the task's total"),
        ([(0, 8, 99, 15), (1, 3, 0, 1)], "less CPU or memory than it asks"),
        ([(0, -1, 0, 15), (1, 3, 0, 1)], "less CPU or memory than it asks"),
        ([(0, 6, 0, 15), (1, 5, 0, 1)], "does not fit"),
        ([(0, 8, 0, 15), (1, 3, 0, 4)], "those GPUs are not free"),
        ([(0, 8, 0, -1), (1, 3, 0, 1)], "those GPUs are not free"),
        ([(0, 4, 0, 3), (0, 4, 0, 12)], "has a worker on that node already"),
        ([(0, 8, 0, 15)], "outside the task's min_workers to max_workers"),
    ],
)
def test_wrong_amounts_are_refused(every_feature, amend, workers, complaint):
    amend(**TOTALS)
    with pytest.raises(TrialError, match=complaint):
        Scripted({0: start_holding(0, *workers, resized=True)}, NODES, [WIDE | {"spread": False}])


def test_an_uneven_task_that_waits_is_judged_by_its_totals(every_feature, amend):
    amend(**TOTALS)
    assert Scripted({}, NODES, [WIDE]).tasks["a"]["reason_code"] == 308
    amend(total_cpu=13_000, total_gpus=5)
    assert Scripted({}, NODES, [WIDE]).tasks["a"]["state"] == "rejected"


def test_tasks_with_one_leader_start_in_one_instant(amend):
    amend(leaders=[-1, 1, 1, 1])
    tasks = [task(name) for name in "abcd"]
    script = {0: start(3) + start(0) + start(1) + start(2) + wake(1), 1: suspend(2) + start(2, 1)}
    assert Scripted(script, NODES, tasks).summary["completed"] == 4
    assert Scripted({0: reject(1) + start(2) + start(3)}, NODES, tasks).summary["completed"] == 2
    with pytest.raises(TrialError, match=r"'b'.*must all start in one instant"):
        Scripted({0: start(0) + start(1) + start(2) + wake(1), 1: start(3)}, NODES, tasks)


def test_one_of_them_that_can_never_fit_has_all_rejected(amend):
    amend(leaders=[0, 0, -1, -1])
    run = Scenario(NODES, [task("a"), task("b", gpus=5), task("c"), task("d", cpu=9)])
    assert run.by_task("reason_code") == {"a": 307, "b": 302, "c": None, "d": 300}


def test_a_trial_names_the_features_that_its_inputs_need(amend):
    def features(first=WIDE, **changes):
        return trial.Trial(replace(inputs(NODES, [first, task("b")]), **changes)).opening.features

    assert features() == set()
    assert features(downtime=np.array([(0, 5, 6)], DOWNTIME)) == {"downtime", "timers"}
    amend(**TOTALS)
    assert features() == {"amounts"}
    amend(total_cpu=13_000, leaders=[0, 0])  # no scheduler sees them
    assert features() == set()
    amend(total_cpu=1500, max_workers=2, leaders=[0, 0])  # it fits evenly
    assert features(task("a", workers=2)) == {"together"}
