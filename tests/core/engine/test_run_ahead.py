"""Open windows: a scheduler runs ahead over its own finishes and timers, and the engine checks."""

import random

import numpy as np
import pytest

import schedlab
from schedlab_core.errors import TrialError
from schedlab_core.protocol.cursor import MAX_INSTANTS
from schedlab_core.protocol.decisions import DECISION, START, Reply
from schedlab_core.protocol.events import END, TASK_SUBMITTED
from schedlab_core.scheduling.registry import make_scheduler
from schedlab_core.trial import Trial, run_trial, simulate
from schedlab_core.units import MICROS, NEVER
from tests.support.scenario import inputs, node, task
from tests.support.slurm import SlurmScenario, job

SPARSE = [task(f"t{n}", at=100 * n, runs=10 + 30 * (n % 7), cpu=1 + n % 8) for n in range(500)]


class Counting:
    def __init__(self, given, **keywords):
        trial = Trial(given)
        self._scheduler, self.windows = make_scheduler(trial.opening), []
        simulate(trial, self, **keywords)
        self.digest = trial.summary()["digest"]

    def decide(self, window):
        self.windows.append(window.copy())
        return self._scheduler.decide(window)


def saved_round_trips(given):
    ahead, plain = Counting(given), Counting(given, run_ahead=False)
    assert ahead.digest == plain.digest == run_trial(given, max_instants=1).summary["digest"]
    return len(plain.windows), len(ahead.windows)


@pytest.mark.parametrize(
    "settings",
    [
        {"scheduling": {"backfill": "easy"}},
        {"checkpoints": {"interval_s": 7, "cost_s": 1}, "model": {"resume_s": 3}},
        {"downtime": [(0, 1000 * n, 1000 * n + 50) for n in range(1, 50)]},
    ],
    ids=["easy", "set-up and pauses", "downtime"],
)
def test_a_sparse_trace_takes_a_few_windows(settings):
    before, after = saved_round_trips(inputs([node("n")], SPARSE, **settings))
    assert before > 200 and after < 5


@pytest.mark.parametrize("downtime", [[], [(0, 100, 200)]], ids=["no timers", "timers"])
def test_so_does_a_backlog_that_is_all_there_at_once(downtime):
    tasks = [task(f"t{n}", runs=1 + n % 5, cpu=8) for n in range(2 * MAX_INSTANTS)]
    before, after = saved_round_trips(inputs([node("n")], tasks, downtime=downtime))
    assert before > 2 * MAX_INSTANTS and after < 10


def test_slurm_keeps_its_own_clock_across_replies_that_stop_at_the_most_instants():
    draw, like, jobs, at = random.Random(1), job("", limit=600), [], 0
    for n in range(3 * MAX_INSTANTS):
        at += draw.choice([0, 1, 30, 130]) * MICROS
        own = {"task": f"j{n}", "submit_us": at, "duration_us": draw.randrange(1, 200 * MICROS)}
        jobs.append(like | own | {"cpu_milli": draw.choice([2000, 8000])})
    nodes, priority = [node(f"n{n}") for n in range(3)], {"multifactor": True, "weight_age": 100}
    ahead, plain = (SlurmScenario(nodes, jobs, run=False, priority=priority) for _ in range(2))
    consumed = []

    class Noting:
        def decide(self, window):
            reply = ahead.scheduler.decide(window)
            consumed.append(reply.consumed)
            return reply

    simulate(ahead.trial, Noting())
    simulate(plain.trial, plain.scheduler, run_ahead=False)
    assert MAX_INSTANTS in consumed
    assert ahead.trial.summary()["digest"] == plain.trial.summary()["digest"]


def test_a_python_scheduler_is_woken_as_before_and_sees_nothing_of_the_future():
    calls = []

    @schedlab.scheduler
    def napping(cluster):
        calls.append((cluster.now_s, *cluster.tasks.number.tolist()))
        assert not any(hasattr(cluster.tasks, name) for name in ("work", "bound", "finish"))
        for row in np.flatnonzero(~cluster.tasks.running):
            cluster.start(row)
        cluster.wake_in(45)

    given = inputs([node("n")], SPARSE, scheduler={"name": "napping"})
    before, after = saved_round_trips(given)
    third = len(calls) // 3
    assert calls[:third] == calls[third : 2 * third] == calls[2 * third :]
    assert before > len(SPARSE) and after < 20


def test_idle_wakes_are_counted_as_before():
    @schedlab.scheduler
    def idling(cluster):
        if cluster.now_s == 0:
            cluster.start(0)
        cluster.wake_in(1)

    given = inputs([node("n")], [task("a", runs=25_000), task("b")], scheduler={"name": "idling"})
    for run_ahead in (True, False):
        with pytest.raises(TrialError, match=r"woke 10,000 times in a row, up to 34999\.0 s"):
            Counting(given, run_ahead=run_ahead)


def test_a_scheduler_shows_progress_within_a_window_although_no_python_returns():
    trial, steps = Trial(inputs([node("n")], SPARSE)), []
    scheduler = make_scheduler(trial.opening)
    scheduler.watch(lambda choice: steps.append(scheduler.steps))
    scheduler.decide(next(trial.windows(run_ahead=True)))
    assert len(set(steps)) > len(SPARSE) / 2 and steps == sorted(steps)


def test_only_a_scheduler_that_asks_is_told_the_true_work():
    given = inputs([node("n")], [task("a", runs=10, estimate=99)])
    assert next(Trial(given).windows())[["kind", "work"]].tolist() == [(TASK_SUBMITTED, 0)]
    window = next(Trial(given).windows(run_ahead=True))
    assert window[["time", "kind", "work"]].tolist() == [
        (0, TASK_SUBMITTED, 10 * MICROS),
        (NEVER, END, 0),
    ]


def test_no_window_is_open_if_deciding_takes_simulated_time():
    given = inputs([node("n")], SPARSE[:20], model={"decision_time_scale": 1})
    assert END not in np.concatenate(Counting(given).windows)["kind"]


def answer(consumed, finish_s):
    windows = Trial(inputs([node("n")], [task("a"), task("b", at=20)])).windows(run_ahead=True)
    next(windows)
    start = np.zeros(1, DECISION)
    start["kind"], start["finish"] = START, finish_s * MICROS
    windows.send(Reply(consumed, start, 0))


def test_a_foreseen_finish_is_an_instant_of_the_window():
    with pytest.raises(StopIteration):  # 0, 10 and 20 s were all that there is
        answer(3, finish_s=10)


@pytest.mark.parametrize(
    ("consumed", "finish_s", "message"),
    [
        (1, 9, "start task 'a' on node 'n': the task does not finish at the time"),
        (3, 11, "does not finish at the time"),
        (2, 0, "had to stop before 10.0 s"),
        (4, 10, "consumed 4 instants of a window of 3"),
    ],
)
def test_a_wrong_forecast_fails_the_trial(consumed, finish_s, message):
    with pytest.raises(TrialError, match=message):
        answer(consumed, finish_s)
