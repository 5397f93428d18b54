from dataclasses import replace
from math import inf

import numpy as np
import pytest

from schedlab_core.errors import InputError
from schedlab_core.trial import run_trial
from tests.support.scenario import Scenario, node, task
from tests.support.trials import busy_cluster


def two_tasks(**settings):
    """`a` runs from 0 to 10 on m; `b` waits from 2, and runs from 10 to 40 on m."""
    nodes = [node("m", gpus=2, price=2.0), node("n", cpu=2)]
    tasks = [task("a", cpu=6, gpus=2), task("b", at=2, runs=30, cpu=4, gpus=0.5, queue="q")]
    return Scenario(nodes, tasks, **settings)


def test_measures_by_hand():
    expected = {
        "mean_wait_s": 4,
        "p95_wait_s": 7.6,
        "mean_run_s": 20,
        "mean_jct_s": 24,
        "mean_bounded_slowdown": (1 + 38 / 30) / 2,
        "makespan_s": 40,
        "cpu_util": (60 + 120) / 400,
        "gpu_util": (20 + 15) / 80,
        "cost": 2 * 180 / 3600,
        "goodput": 1,
    }
    trial = two_tasks()
    assert {name: trial.summary[name] for name in expected} == pytest.approx(expected)
    assert trial.queues["q"]["gpu_hours"] == pytest.approx(15 / 3600)
    assert trial.queues["q"]["max_wait_s"] == 8


def test_a_wait_counts_the_time_after_a_preemption():
    tasks = [task("low", runs=100), task("high", at=1, runs=10_000, priority=1, queue="q")]
    scheduling = {"order": "priority", "preemption": "priority"}
    trial = Scenario([node("n", cpu=1)], tasks, scheduling=scheduling)
    assert trial.by_task("wait_s") == {"low": 10_000, "high": 0}
    waits = [trial.summary[f"{name}_wait_s"] for name in ("mean", "p95", "max", "max_first")]
    assert waits == [5000, 9500, 10_000, 0]
    assert [trial.queues[name]["mean_wait_s"] for name in ("default", "q")] == [10_000, 0]


@pytest.mark.parametrize(
    ("settings", "retries", "state", "wait"),
    [
        ({}, 2, "completed", 40),
        ({}, 1, "failed", 20),
        ({"model": {"max_time_s": 35}}, 2, "pending", 25),
        ({"model": {"max_time_s": 55}}, 2, "running", 40),
    ],
)
def test_a_wait_counts_the_time_after_each_fault(settings, retries, state, wait):
    events = [{"time_s": time, "kind": "node_crash", "node": "n"} for time in (5, 30)]
    faults = {"events": events, "repair_s": 20, "max_retries": retries}
    gang = Scenario([node("n")], [task("t", workers=2)], faults=faults, **settings).tasks["t"]
    assert (gang["state"], gang["wait_s"]) == (state, wait)


def test_work_is_what_tasks_ask_for_times_their_duration():
    tasks = [
        task("gang", runs=3600, cpu=2, gpus=0.5, workers=2),
        task("too-large", runs=1800, cpu=16, gpus=1),
        task("endless", runs=inf),
    ]
    summary = Scenario([node("n", gpus=2)], tasks, model={"gpu_sharing": False}).summary
    assert (summary["offered_core_hours"], summary["completed_core_hours"]) == (12, 4)
    assert (summary["offered_gpu_hours"], summary["completed_gpu_hours"]) == (1.5, 1)


def test_a_window_leaves_out_earlier_tasks_and_other_time():
    summary = two_tasks(measure={"from_s": 1, "to_s": 21}).summary
    assert (summary["tasks"], summary["mean_wait_s"]) == (1, 8)
    assert summary["cpu_util"] == pytest.approx((6 * 9 + 4 * 11) / 200)


def test_the_timeline_holds_exact_means_and_the_state_at_each_end():
    timeline = two_tasks(measure={"interval_s": 16}).timeline
    assert timeline["time_s"] == [16, 32, 40]
    assert timeline["cpu_util"] == pytest.approx([(60 + 24) / 160, 0.4, 0.4])
    assert timeline["waiting"] == [0.5, 0, 0]
    assert timeline["gpu_allocation"] == [0.25, 0.25, 0]
    assert timeline["gpu_offered"] == [1.25] * 3
    assert timeline["load_cv"] == [1, None, None]


def test_the_timeline_adds_up_to_the_summary_when_tasks_are_preempted():
    result = run_trial(busy_cluster(gangs=True, scheduling={"preemption": "priority"}))
    timeline, tasks = result.tables["timeline"], result.tables["tasks"].to_pylist()
    lengths = np.diff(timeline["time_s"], prepend=tasks[0]["submit_s"])
    in_system = sum(row["finish_s"] - row["submit_s"] for row in tasks if row["finish_s"])
    assert result.summary["preemptions"] > 0
    assert lengths @ np.add(timeline["waiting"], timeline["running"]) == pytest.approx(in_system)
    assert lengths @ timeline["power_w"] / 3.6e6 == pytest.approx(result.summary["energy_kwh"])


def test_fragmentation_is_the_share_that_the_profile_cannot_use():
    tasks = [task("a", runs=inf, gpus=0.7), task("b", runs=inf, cpu=2)]
    summary = Scenario([node("n", gpus=2)], tasks).summary
    # Of the 1.3 GPUs that are free, one class cannot use 0.3, and the other uses none.
    assert summary["gpu_fragmentation"] == pytest.approx((0.3 + 1.3) / 2 / 2)
    assert summary["final_gpu_allocation"] == 0.35


def test_a_trial_in_which_nothing_runs_has_no_latency():
    summary = Scenario([node("n")], [task("t", cpu=99)]).summary
    assert (summary["rejected"], summary["mean_wait_s"], summary["goodput"]) == (1, None, None)


def test_too_fine_an_interval_is_refused():
    with pytest.raises(InputError, match=r"measure\.interval_s"):
        two_tasks(measure={"interval_s": 1e-6})


def test_the_digest_follows_the_outcome_and_not_the_names():
    trial = busy_cluster()
    names = [[f"other-{row}" for row in range(len(trial.tasks))]]
    renamed = replace(trial, tasks=trial.tasks.set_column(0, "task", names))
    delayed = busy_cluster(model={"decision_delay_s": 1e-6})
    plain, *others = (run_trial(each).summary["digest"] for each in (trial, renamed, delayed))
    assert [digest == plain for digest in others] == [True, False]
