"""`cluster.downtime`: nothing starts that would run into it, and nothing is stopped for it."""

from dataclasses import replace
from math import inf

import numpy as np
import pytest

from benchmarks.overload import trial
from schedlab_core.episode import Episode
from schedlab_core.explain import explain_task
from schedlab_core.protocol.opening import DOWNTIME
from schedlab_core.protocol.reasons import BLOCKED
from schedlab_core.trial import run_trial
from schedlab_core.units import MICROS
from tests.core.scheduling.test_backlog import SHORT_OF_MEMORY, run
from tests.support.scenario import Scenario, inputs, node, task

ONE, TWO = [node("a")], [node("a"), node("b")]
FROM_10_TO_20 = [(0, 10, 20)]
AROUND_IT = [
    task("just fits", runs=10),
    task("outlives", runs=15, estimate=5),
    task("too long", at=1, runs=10),
    task("during", at=12, runs=1),
]
STARTS = {"just fits": 0, "outlives": 0, "too long": 20, "during": 20}


def start_each(cluster):
    for row in np.flatnonzero(cluster.tasks.waiting):
        cluster.start(row)


def start_on_a(cluster):
    for row in np.flatnonzero(cluster.tasks.waiting):
        cluster.start(row, nodes="a")


def in_order(cluster):
    cluster.run_in_order(np.arange(len(cluster.tasks)))


@pytest.mark.parametrize("backfill", ["greedy", "none", "easy"])
def test_it_drains_a_node_and_tasks_start_when_it_ends(backfill):
    ran = Scenario(ONE, AROUND_IT, downtime=FROM_10_TO_20, scheduling={"backfill": backfill})
    assert ran.by_task("start_s") == STARTS
    assert ran.attempts("outlives", "end_s") == [(15,)]


@pytest.mark.parametrize("function", [start_each, start_on_a, in_order])
def test_python_schedulers_obey_it_and_are_woken_at_its_end(in_python, function):
    ran = Scenario(ONE, AROUND_IT, downtime=FROM_10_TO_20, scheduler=in_python(function))
    assert ran.by_task("start_s") == STARTS
    assert ran.attempts("outlives", "end_s") == [(15,)]


def test_an_agent_obeys_it():
    given = inputs(ONE, AROUND_IT, downtime=FROM_10_TO_20)
    episode = Episode(given, 4, "wait")
    while episode.summary is None:
        episode.step(int(episode.mask.argmax()))
    assert episode.summary["digest"] == run_trial(given).summary["digest"]


CARRIED = [
    task("carried", runs=30, cpu=3, slurm_running=True),
    task("too", runs=40, cpu=3, slurm_running=True),
    task("no room", runs=50, cpu=3, slurm_running=True),
    task("waited", runs=15, cpu=3),
]


def shortest_first(cluster):
    cluster.run_in_order(np.argsort(cluster.tasks.estimate_s, kind="stable"))


@pytest.mark.parametrize("order", ["fifo", "sjf"])
@pytest.mark.parametrize("backfill", ["greedy", "none", "easy"])
@pytest.mark.parametrize("begins", [0, 10])
def test_what_ran_before_the_trial_goes_on(order, backfill, begins):
    scheduling = {"order": order, "backfill": backfill}
    ran = Scenario(ONE, CARRIED, downtime=[(0, begins, 99)], scheduling=scheduling)
    assert ran.by_task("start_s") == {"carried": 0, "too": 0, "no room": 99, "waited": 99}


@pytest.mark.parametrize("function", [start_each, start_on_a, in_order, shortest_first])
def test_python_schedulers_may_start_what_ran_before_the_trial(in_python, function):
    ran = Scenario(ONE, CARRIED, downtime=[(0, 0, 99)], scheduler=in_python(function))
    starts = ran.by_task("start_s")
    assert starts == {"carried": 0, "too": 0, "no room": 99, "waited": 99}


def test_a_distant_downtime_does_not_put_carried_tasks_first():
    near, far = (
        Scenario(ONE, CARRIED, downtime=downtime, scheduling={"order": "sjf"}).by_task("start_s")
        for downtime in ([], [(0, 900, 999)])
    )
    assert near == far


def test_a_task_waits_for_a_gap_that_is_long_enough():
    downtime = [(0, 5, 10), (0, 8, 12), (0, 20, 21), (0, 31, 40)]
    ran = Scenario(ONE, [task("fits", runs=10), task("endless", runs=inf)], downtime=downtime)
    assert ran.by_task("start_s") == {"fits": 21, "endless": 40}


def test_short_tasks_backfill_up_to_it_and_none_delays_the_first_after_it():
    tasks = [
        task("wide", cpu=8, workers=2, runs=15),
        task("to its end", cpu=8, runs=20),
        task("past its end", cpu=8, runs=21),
        task("to its start", cpu=8, runs=10),
    ]
    ran = Scenario(TWO, tasks, downtime=FROM_10_TO_20, scheduling={"backfill": "easy"})
    starts = {"wide": 20, "to its end": 0, "past its end": 35, "to its start": 0}
    assert ran.by_task("start_s") == starts


def test_nobody_is_evicted_from_a_node_that_the_task_could_not_use():
    tasks = [task("on a", cpu=8, runs=9), task("on b", cpu=8, runs=9, priority=1)]
    tasks.append(task("urgent", at=1, cpu=8, runs=30, priority=2))
    ran = Scenario(TWO, tasks, downtime=FROM_10_TO_20, scheduling={"preemption": "priority"})
    assert ran.attempts("urgent", "node", "start_s") == [("b", 1)]
    assert ran.attempts("on a", "outcome") == [("completed",)]


def test_a_move_counts_only_the_work_that_is_left(in_python):
    seen = []

    def mover(cluster):
        if cluster.now_s == 0:
            cluster.start(0, nodes="b")
            cluster.wake_in(6)
        elif cluster.now_s == 6:
            seen.append((cluster.next_downtime_s.tolist(), cluster.move(0, nodes="a")))

    for runs in (10, 11):
        Scenario(TWO, [task("t", runs=runs)], downtime=FROM_10_TO_20, scheduler=in_python(mover))
    assert seen == [([10, inf], True), ([10, inf], False)]


def test_the_reason_for_a_wait_or_a_rejection_is_no_refusal_by_the_policy():
    ran = Scenario(ONE, AROUND_IT, downtime=FROM_10_TO_20, scheduling={"when_full": "reject"})
    assert ran.by_task("reason_code")["too long"] == BLOCKED
    told = explain_task(inputs(ONE, AROUND_IT, downtime=FROM_10_TO_20), 2, 30 * MICROS)
    assert "would run into a downtime" in repr(told)


@pytest.mark.parametrize(
    ("backfill", "preemption"), [("greedy", "priority"), ("easy", "none"), ("easy", "reclaim")]
)
def test_a_pass_still_skips_most_of_a_backlog(backfill, preemption):
    def visits(count):
        given = trial(SHORT_OF_MEMORY, count, {"backfill": backfill, "preemption": preemption}, 0)
        last = int(np.max(given.tasks["submit_us"]))
        downtime = [(0, last // 2, last), *((row, last, last + MICROS) for row in range(4))]
        return run(replace(given, downtime=np.array(downtime, DOWNTIME)))[1]

    assert visits(4000) < 4 * visits(400)


def test_a_reservation_behind_many_downtimes_holds_from_pass_to_pass():
    downtime = [(0, start, start + 1) for start in range(10, 100, 10)]
    tasks = [
        task("long", at=1, runs=20, cpu=8),
        *(task(f"short{at}", at=at, runs=2) for at in range(2, 88, 5)),
        task("late", at=3, runs=20),  # from 91 s it could run too, but would be in the way
    ]
    trial = Scenario([node("n")], tasks, downtime=downtime, scheduling={"backfill": "easy"})
    starts = trial.by_task("start_s")
    assert (starts.pop("long"), starts.pop("late")) == (91, 111)
    assert list(starts.values()) == list(range(2, 88, 5))
