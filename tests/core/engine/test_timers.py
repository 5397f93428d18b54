"""A scheduler's timer and tick, and how a trial ends in spite of them."""

from math import inf

import numpy as np
import pytest

from schedlab_core.errors import StalledError, TrialError
from schedlab_core.protocol.decisions import DECISION, Reply
from schedlab_core.protocol.events import NODE_FAILED, TASK_FINISHED, TASK_SUBMITTED, TIMER
from schedlab_core.trial import Trial
from tests.support.scenario import inputs, node, task
from tests.support.scripted import Scripted, reject, start, suspend, tick, wake

ONE = [node("n", cpu=1)]
TWO = [node("n", cpu=1), node("m", cpu=1)]
OFTEN = {"per_1000_node_days": 86_400, "mix": {"node_crash": 1}}  # a fault in 1,000 s on each node


@pytest.fixture
def few_wakes(monkeypatch):
    """Ten thousand round trips take a second, so most tests begin 200 short of them."""
    windows = Trial.windows

    def late(trial, **keywords):
        trial._engine._state.idle_wakes = 9_800
        return windows(trial, **keywords)

    monkeypatch.setattr(Trial, "windows", late)


def crash(at, repair_s, on="m"):
    return {"events": [{"kind": "node_crash", "node": on, "time_s": at, "repair_s": repair_s}]}


def test_a_timer_replaces_the_last_and_a_tick_repeats():
    script = {
        0: start(0) + wake(9) + wake(3) + tick(4),
        3: wake(5),
        12: tick(5),
        17: wake(1) + wake(0),
    }
    run = Scripted(script, ONE, [task("a", runs=25)])
    assert run.timers == [3, 4, 8, 12, 17, 22]
    assert run.summary["makespan_s"] == 25


def test_a_timer_comes_last_in_its_instant():
    tasks = [task("a", runs=5), task("b", at=5)]
    run = Scripted({0: start(0) + wake(5), 5: start(1)}, TWO, tasks, faults=crash(5, 100))
    kinds = [event["kind"] for event in run.events if event["time"] == 5_000_000]
    assert kinds == [TASK_FINISHED, NODE_FAILED, TASK_SUBMITTED, TIMER]


def test_ticks_cost_no_round_trip():
    run = Scripted({0: start(0) + tick(1)}, ONE, [task("a", runs=30_000)])
    assert run.timers == list(range(1, 30_001))
    assert run.windows < 40


@pytest.mark.parametrize(("first", "second", "horizon"), [(0, 3, 5), (3, 50, 3), (3, 0, 3)])
@pytest.mark.parametrize("timer", [wake, tick])
def test_a_timer_ends_what_the_window_foretold(timer, first, second, horizon):
    tasks = [task("a"), task("b", at=2), task("c", at=6)]
    windows = Trial(inputs(ONE, tasks, scheduler={"name": "mine"})).windows()
    next(windows)
    window = windows.send(Reply(1, np.array([(0, *timer(first)[0])], DECISION), 0))
    rows = np.array([(2_000_000, *timer(second)[0])], DECISION)
    with pytest.raises(TrialError, match=f"had to stop before {horizon}.0 s"):
        windows.send(Reply(len(np.unique(window["time"])), rows, 0))


def test_a_task_may_be_held_back_until_a_timer():
    run = Scripted({0: wake(100), 100: start(0) + wake(1000)}, ONE, [task("a")])
    assert (run.tasks["a"]["wait_s"], run.summary["makespan_s"]) == (100, 110)


def test_a_rejection_at_a_timer_is_a_real_event():
    run = Scripted({0: tick(7), 21: reject(0)}, ONE, [task("a")])
    assert (run.timers, run.summary["makespan_s"]) == ([7, 14, 21], 21)


def test_tasks_that_never_end_are_not_swapped_for_ever():
    tasks = [task("a", runs=inf), task("b", at=5, runs=inf)]
    run = Scripted({0: start(0) + tick(2)}, ONE, tasks, faults=OFTEN)
    assert (run.timers, run.summary["makespan_s"]) == ([2, 4], 5)


def test_a_task_may_displace_one_that_never_ends_at_a_timer():
    script = {0: start(0) + tick(30), 30: suspend(0) + start(1), 40: start(0)}
    run = Scripted(script, ONE, [task("a", runs=inf), task("b", at=5)])
    assert run.by_task("state") == {"a": "running", "b": "completed"}
    assert run.summary["makespan_s"] == 40


@pytest.mark.usefixtures("few_wakes")
def test_a_task_that_is_left_behind_one_that_never_ends_stays_pending():
    tasks = [task("a", runs=inf), task("b", at=5, cpu=1)]
    nodes = [*ONE, node("m", cpu=0)]
    run = Scripted({0: start(0) + tick(2)}, nodes, tasks, faults=crash(50, 10))
    assert run.tasks["b"]["state"] == "pending"
    assert (run.summary["makespan_s"], run.summary["faults"]) == (5, 0)


def test_waking_for_ever_fails_although_faults_go_on():
    with pytest.raises(
        StalledError, match=r"'scripted' woke 10,000 times in a row, up to 10000\.0 s"
    ):
        Scripted({0: tick(1)}, TWO, [task("a")], faults=OFTEN | {"repair_s": 1})


@pytest.mark.usefixtures("few_wakes")
@pytest.mark.parametrize("max_instants", [None, 1])
def test_swapping_tasks_before_they_have_resumed_fails(max_instants):
    def swap(now):
        turn = round(now) % 2
        return suspend(1 - turn) + start(turn) if now else start(0) + tick(1)

    with pytest.raises(StalledError, match=r"up to 200\.0 s.*model\.resume_s"):
        Scripted(swap, ONE, [task("a"), task("b")], max_instants, model={"resume_s": 2})


@pytest.mark.usefixtures("few_wakes")
def test_the_time_limit_ends_a_trial_that_wakes_for_ever():
    run = Scripted({0: tick(1)}, ONE, [task("a")], model={"max_time_s": 150})
    assert (run.tasks["a"]["wait_s"], run.summary["makespan_s"]) == (150, 150)


@pytest.mark.usefixtures("few_wakes")
@pytest.mark.parametrize(
    ("script", "tasks", "settings"),
    [
        ({0: tick(1) + start(0)}, [task("a")], {"model": {"resume_s": 500}}),
        ({0: tick(1), 500: start(0) + start(1, 1)}, [task("a"), task("b", at=500)], {}),
        ({0: tick(1), 500: start(0, 0, 1)}, [task("a", workers=2)], {"faults": crash(1, 499)}),
    ],
    ids=["start-up", "submission", "repair"],
)
def test_wakes_are_not_idle_while_something_is_to_come(script, tasks, settings):
    run = Scripted(script, TWO, tasks, **settings)
    assert (run.summary["completed"], run.summary["makespan_s"]) == (len(tasks), 510)


@pytest.mark.long
def test_ticks_do_not_keep_a_gang_waiting_for_repairs_for_ever(monkeypatch):
    monkeypatch.setattr("schedlab_core.engine.ending.MAX_IDLE_CHANGES", 1000)
    nodes = [node(f"n{row}", cpu=1) for row in range(4)]
    tasks, faults = [task("gang", at=50_000, workers=4)], OFTEN | {"repair_s": 100_000}
    faults["events"] = crash(1, 100_000, "n0")["events"]
    plain = Scripted({}, nodes, tasks, faults=faults).summary
    ticking = Scripted({50_000: tick(10)}, nodes, tasks, faults=faults)
    assert len(ticking.timers) > 10_000
    assert plain["pending"] == 1
    assert ticking.summary == plain


@pytest.mark.long
def test_repairs_that_never_stop_are_no_excuse_for_leaving_a_task_that_fits():
    nodes = [node("n", cpu=1), node("m", cpu=2)]
    events = [crash(at, 1500)["events"][0] for at in range(0, 100_000, 1000)]
    with pytest.raises(StalledError, match=r"up to 30000\.0 s"):
        Scripted({0: tick(1)}, nodes, [task("a"), task("b", cpu=2)], faults={"events": events})
