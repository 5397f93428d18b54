"""Suspending, moving and resizing: what a task keeps, what it pays, and what the results say."""

from math import inf

import pytest

from schedlab_core.errors import TrialError
from schedlab_core.protocol.events import TASK_SUBMITTED
from tests.support.scenario import Scenario, node, task
from tests.support.scripted import Scripted, evict, reject, start, suspend, tick, wake

NODES = [node("n"), node("m")]
SEGMENT = ("attempt", "segment", "start_s", "end_s", "outcome")


def crash(at, on="n", kind="node_crash"):
    return {"events": [{"kind": kind, "node": on, "time_s": at, "repair_s": 1}]}


def test_a_suspended_task_keeps_its_work_and_waits():
    script = {0: start(0) + wake(5), 5: suspend(0) + wake(10), 15: start(0, 1)}
    run = Scripted(script, NODES, [task("a")], model={"resume_s": 1})
    assert run.attempts("a", *SEGMENT) == [(0, 0, 0, 5, "suspended"), (0, 1, 15, 22, "completed")]
    row, summary = run.tasks["a"], run.summary
    assert (row["wait_s"], row["attempts"], row["node"], summary["mean_run_s"]) == (10, 1, "m", 12)
    assert (summary["suspensions"], summary["preemptions"], summary["goodput"]) == (1, 0, 10 / 12)


def test_the_basic_scheduler_pays_resume_s_at_each_start():
    run = Scenario(NODES, [task("a")], model={"resume_s": 3}, faults=crash(5))
    assert run.attempts("a", "start_s", "startup_s", "end_s") == [(0, 3, 5), (5, 3, 18)]


def test_the_rate_is_the_workers_held_over_those_asked():
    script = {0: start(0, 0, 0) + tick(4), 4: suspend(0) + start(0, 0, 0, 1, 1, resized=True)}
    script[8] = suspend(0) + start(0, 1, resized=True)
    script[12] = suspend(0) + start(0, 0, resized=True)
    run = Scripted(script, NODES, [task("a", runs=20, workers=2, min_workers=1, max_workers=4)])
    leads = [(row["end_s"], row["outcome"]) for row in run.placements if row["worker"] == 0]
    assert leads == [(4, "resized"), (8, "resized"), (12, "moved"), (24, "completed")]
    assert [run.summary[key] for key in ("resizes", "moves", "suspensions", "slowed")] == [
        2,
        1,
        0,
        0,
    ]
    assert run.summary["cpu_util"] == pytest.approx(40 / (16 * 24))
    assert run.events[0]["bound"] == 10_000_000


def test_transmit_time_is_paid_once_and_the_rest_of_a_start_up_each_time():
    script = {0: start(0) + tick(5), 5: suspend(0) + start(0, 1), 10: suspend(0) + start(0)}
    model = {"resume_s": 2, "decision_delay_s": 1}
    run = Scripted(script, NODES, [task("a", transmit=3)], model=model)
    assert run.attempts("a", "startup_s", "end_s") == [(6, 5), (4, 10), (3, 22)]


@pytest.mark.parametrize("slowdown", [3.6, 7, 1000])
def test_rounding_does_not_add_up_over_many_segments(slowdown):
    def move(now):
        if now == 0:
            return start(0) + tick(0.000013 * slowdown + 0.000001)
        return suspend(0) + start(0) if now < 0.005 * slowdown else None

    model = {"gpu_shortfall": "slow", "slowdown": slowdown}
    run = Scripted(move, NODES, [task("a", runs=0.01, gpus=1)], model=model)
    assert run.summary["moves"] > 300
    assert run.tasks["a"]["finish_s"] == round(0.01 * slowdown, 6)


def test_a_task_that_is_suspended_at_its_last_moment_has_work_left():
    last = 2.499999
    script = {0: start(0, 0, 0, 0, 0, resized=True) + wake(last)}
    script[last] = suspend(0) + start(0, *[0] * 8, *[1] * 8, resized=True)
    run = Scripted(script, NODES, [task("a", max_workers=16)])
    assert run.tasks["a"]["finish_s"] == 2.5


def test_a_task_that_never_ends_does_not_at_any_size():
    script = {
        0: start(0, 0, 0, resized=True) + wake(5),
        5: suspend(0) + start(0, 0, 0, resized=True),
    }
    run = Scripted(script, NODES, [task("a", runs=inf, max_workers=2), task("b", at=9, cpu=99)])
    assert (run.tasks["a"]["state"], run.summary["makespan_s"]) == ("running", 9)


@pytest.mark.parametrize("by_fault", [True, False])
def test_a_stop_loses_the_work_of_earlier_segments_back_to_the_checkpoint(by_fault):
    script = {0: start(0, devices=1) + tick(1), 12: suspend(0), 20: start(0, devices=1)}
    script |= {23: suspend(0) + start(0, devices=1), 25: [] if by_fault else evict(0)}
    script[30] = start(0, devices=1)
    run = Scripted(
        script,
        [node("n", gpus=1)],
        [task("a", runs=18, gpus=1)],
        checkpoints={"interval_s": 10, "cost_s": 1, "restart_s": 2},
        faults=crash(25) if by_fault else None,
    )
    assert run.attempts("a", *SEGMENT)[-1] == (1, 0, 30, 40, "completed")
    assert run.summary["goodput"] == 18 / 27
    assert run.summary["lost_gpu_hours"] == pytest.approx(9 / 3600)


def test_three_thirds_of_a_microsecond_reach_a_checkpoint():
    small = start(0, 0, resized=True)
    script = {0: small + tick(1), 1: suspend(0) + small, 2: suspend(0) + small, 3: evict(0)}
    tasks = [task("a", workers=3, min_workers=1)]
    run = Scripted(
        script | {4: reject(0)}, NODES, tasks, checkpoints={"interval_s": 1, "cost_s": 0}
    )
    submissions = [event for event in run.events if event["kind"] == TASK_SUBMITTED]
    assert [event["estimate"] for event in submissions] == [10_000_000, 9_000_000]


def test_no_fault_hits_a_suspended_task():
    script = {0: start(0) + tick(4), 4: suspend(0), 8: start(0)}
    run = Scripted(script, NODES, [task("a")], faults=crash(5))
    assert (run.summary["interruptions"], run.tasks["a"]["finish_s"]) == (0, 14)


def test_a_suspended_task_waits_until_it_is_rejected_or_the_trial_ends():
    script = {0: start(0) + start(1) + tick(4), 4: suspend(0) + suspend(1), 12: reject(0) + tick(0)}
    run = Scripted(script, NODES, [task("a"), task("b")], measure={"interval_s": 4})
    assert run.by_task("state") == {"a": "rejected", "b": "pending"}
    assert run.by_task("wait_s") == {"a": 8, "b": 8}
    assert (run.timeline["waiting"], run.timeline["running"]) == ([0, 2, 2], [2, 0, 0])
    assert run.summary["goodput"] == 0.5


def test_the_digest_tells_a_suspension_from_other_outcomes():
    def digest(stop):
        script = {0: start(0) + wake(4), 4: stop}
        return Scripted(script, NODES, [task("a")], model={"max_time_s": 4}).summary["digest"]

    assert len({digest([]), digest(suspend(0)), digest(evict(0))}) == 3


def test_segments_count_toward_the_history():
    def move(now):
        return (suspend(0) if now else tick(1)) + start(0, *[0, 1] * 50)

    tasks = [task("a", runs=100, cpu=0, workers=100)]
    with pytest.raises(TrialError, match=r"suspensions.*max_history_mib"):
        Scripted(move, NODES, tasks, model={"max_history_mib": 1})


ELASTIC, RIGID, SPREAD = range(3)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (
            suspend(ELASTIC),
            "'scripted' made a bad decision at 0.0 s, to suspend task 'e'.*not running",
        ),
        (suspend(9), "no such task"),
        (start(RIGID) + suspend(RIGID) + suspend(RIGID), "not running"),
        (start(RIGID) + suspend(RIGID) + evict(RIGID), "not running"),
        (start(RIGID, 0, 0, resized=True), "task 'r' at size 2 on node 'n': that is outside"),
        (start(ELASTIC, 0, resized=True), "outside the task's min_workers to max_workers"),
        (start(ELASTIC, *[0] * 7, resized=True), "outside the task's min_workers"),
        (start(ELASTIC, *[0] * 6, resized=True), "exceed its maximum"),
        (start(ELASTIC, *[0] * 4, resized=True)[:3], "a row for each of its workers"),
        (start(ELASTIC, 0, 0, resized=True)[:1] + start(ELASTIC), "a row for each of its workers"),
        (start(SPREAD, 0, 0, resized=True), "is spread"),
        (start(SPREAD, 0, 1, resized=True), "on node 'm': the worker does not fit"),
        (wake(-1), r"to wake in -1\.0 s: that is in the past"),
        (tick(-2), r"to tick every -2\.0 s: that is in the past"),
    ],
)
def test_a_bad_decision_is_refused(rows, message):
    tasks = [task("e", workers=3, min_workers=2, max_workers=6), task("r")]
    tasks += [task("s", spread=True, max_workers=2)]
    settings = {"queues": {"default": {"max": {"cpu": 5}}}, "faults": crash(0, "m", "link_down")}
    with pytest.raises(TrialError, match=message):
        Scripted({0: rows}, NODES, tasks, **settings)


@pytest.mark.parametrize(
    ("rows", "feature"),
    [
        (wake(1), "timers"),
        (tick(1), "timers"),
        (start(0) + suspend(0), "suspension"),
        (start(0, 0, 0, resized=True), "resizing"),
    ],
)
def test_a_decision_needs_its_feature(rows, feature):
    with pytest.raises(
        TrialError, match=f"the scheduler of 'lrp'.*without the feature '{feature}'"
    ):
        Scripted({0: rows}, NODES, [task("a", max_workers=2)], scheduler={})


def test_a_suspension_ends_what_the_window_foretold():
    class Hasty(Scripted):
        def decide(self, window):
            return super().decide(window)._replace(consumed=len(set(window["time"].tolist())))

    with pytest.raises(TrialError, match=r"had to stop before 1e-06 s"):
        Hasty({0: start(0) + suspend(0)}, NODES, [task("a"), task("b", at=1)])
