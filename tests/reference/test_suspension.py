"""Timers, suspension and resizing: the engine against the model, and what must always hold."""

import runpy
from collections import Counter
from dataclasses import replace
from fractions import Fraction
from itertools import count, groupby
from math import inf

import pytest

from schedlab_core.plugins.plugin import SCHEDULERS
from tests.reference import restless
from tests.reference.engine import run_engine
from tests.reference.generate import for_generated_cases
from tests.reference.simpy_model import measures
from tests.reference.simpy_model.case import SECOND
from tests.reference.simpy_model.exchangeable import least_attained
from tests.reference.simpy_model.simulation import Simulation
from tests.reference.tables import micros
from tests.reference.test_measures import assert_measures
from tests.reference.test_same_as_model import assert_same, rules_in_play
from tests.support.programs import ROOT
from tests.support.scenario import by_worker

PRICES = {"resume": [0, SECOND, SECOND // 4], "preemption": ["none"]}
ELASTIC = {"hypothesis": 0, "always": ["elastic", "gangs", "gpus"], **PRICES}
FAULTY = ELASTIC | {"always": [*ELASTIC["always"], "faults", "checkpoints"]}
LONG = pytest.mark.long


@pytest.fixture(autouse=True)
def schedulers():
    before = dict(SCHEDULERS)
    runpy.run_path(str(ROOT / "examples/schedulers/least_attained.py"))
    restless.register()
    yield
    SCHEDULERS.clear()
    SCHEDULERS.update(before)


def run_restless(case, draws, max_instants=None):
    return run_engine(case, max_instants, name="restless", params={"draws": draws})


def assert_same_measures(model, result):
    expected = measures.task_measures(model.tasks)
    first, last = measures.measured_span(model)
    if first < last and any(node.gpus for node in model.case.nodes):
        expected |= measures.span_measures(model, first, last) | measures.final_measures(model)
        del expected["power_w"], expected["running"]
        if not model.running:
            # Work is kept in whole microseconds, so each segment may be one of them out.
            for name, value in measures.goodput(model).items():
                assert result.summary[name] == pytest.approx(value, abs=1e-5)
        timeline = result.tables["timeline"].to_pydict()
        waiting = 0
        for time_s, tasks, load_cv in zip(
            timeline["time_s"], timeline["waiting"], timeline["load_cv"], strict=True
        ):
            after = -1 if first == model.tasks[0].task.submit else first
            assert load_cv == pytest.approx(measures.load_imbalance(model, after, micros(time_s)))
            waiting, first = waiting + tasks * (micros(time_s) - first), micros(time_s)
        waits = result.tables["tasks"]["wait_s"].drop_null().to_pylist()
        assert waiting / SECOND == pytest.approx(sum(waits), abs=1e-4)
    assert_measures(result.summary, expected)
    for progress, row in zip(model.tasks, result.tables["tasks"].to_pylist(), strict=True):
        assert row["attempts"] == progress.attempts
        if progress.state == "pending" and progress.task.submit <= model.end:
            assert micros(row["wait_s"]) == measures.time_in_queue(progress, model.end)


@pytest.mark.parametrize(("cases", "seed"), [(15, 0), pytest.param(80, 1, marks=LONG)])
def test_the_manuals_least_attained_service_does_what_the_model_does(cases, seed):
    reached = Counter()

    def check(case):
        # A task that never ends and attains no GPU time would starve the others for ever.
        tasks = [
            t if t.gpu else replace(t, duration=min(t.duration, 9 * SECOND)) for t in case.tasks
        ]
        case = replace(case, tasks=tuple(tasks))
        round_s = 12 if case.links else 3  # longer than any start-up
        model = Simulation(case, least_attained(round_s * SECOND)).run(max_segments=1000)
        result = run_engine(case, name="least_attained", params={"round_s": round_s})
        assert_same(model, result)
        assert_same_measures(model, result)
        reached.update(rules_in_play(model))

    for more in (["gangs"], ["faults", "checkpoints"], ["shortfall"]):
        always = ["gpus", *more]
        for_generated_cases(check, hypothesis=0, plain=cases, seed=seed, always=always, **PRICES)
    rules = {"suspended", "moved", "skipped in order", "spared in order", "interrupted"}
    rules |= {"placed around a running task", "resumed from a checkpoint", "ended with a timer set"}
    rules |= {"took the GPUs that were free at its start"}
    assert not rules - set(reached), "no generated case reached these"


@pytest.mark.parametrize(("cases", "seed"), [(20, 0), pytest.param(120, 1, marks=LONG)])
def test_random_decisions_of_every_kind_do_what_they_do_in_the_model(cases, seed):
    reached, draws = Counter(), count()

    def check(case):
        number = next(draws)
        model = Simulation(case, restless.in_model(number)).run()
        result = run_restless(case, number)
        assert_same(model, result)
        assert_same_measures(model, result)
        reached.update(rules_in_play(model))

    for options in (ELASTIC, FAULTY):
        for_generated_cases(check, plain=cases, seed=seed, **options)
    rules = {"suspended", "moved", "resized", "preempted", "interrupted", "slowed"}
    rules |= {"lost the work of an earlier segment", "a timer kept it alive"}
    assert not rules - set(reached), "no generated case reached these"


def test_the_size_of_windows_changes_no_digest():
    draws = count()

    def check(case):
        number = next(draws)
        results = [run_restless(case, number, size).summary for size in (None, 1, 2)]
        assert len({(each["digest"], each["makespan_s"], each["faults"]) for each in results}) == 1

    for options in (ELASTIC, FAULTY):
        for_generated_cases(check, plain=8, seed=2, **options)


def work_done(task, rows, case):
    """What a task's placements add up to, exactly, and the most that a microsecond of them does."""
    interval, cost = (case.checkpoints.interval, case.checkpoints.cost)
    saved = done = 0
    for _, workers in groupby(rows, lambda row: (row["attempt"], row["segment"])):
        row, *others = workers = list(workers)
        asked = -(-task.gpu // 1000)
        lacks = max(Fraction(asked - len(w["gpu_indexes"]), asked or 1) for w in workers)
        rate = Fraction(1 + len(others), task.workers) / (1 + (Fraction(case.slowdown) - 1) * lacks)
        working = micros(row["end_s"]) - micros(row["start_s"]) - micros(row["startup_s"])
        done += max(working, 0) * rate
        if row["outcome"] in ("preempted", "interrupted"):
            saved, done = saved + done // (interval + cost) * interval, 0
    pauses = (max(task.duration, 1) - saved - 1) // interval
    return saved + done - pauses * cost, rate


def test_the_work_done_is_the_work_asked():
    draws, cut_up = count(), []

    def check(case):
        result = run_restless(case, next(draws))
        placements = by_worker(result.tables["placements"])
        for task in case.tasks:
            rows = [row for row in placements if row["task"] == task.name]
            if rows and rows[-1]["outcome"] == "completed":
                work, rate = work_done(task, rows, case)
                # Only the finish is rounded, however many segments came before it.
                assert abs(work - max(task.duration, 1)) <= rate
                cut_up.append(sum(row["worker"] == 0 for row in rows) > 2)

    for_generated_cases(check, plain=40, seed=3, max_time=[inf], **FAULTY)
    assert sum(cut_up) > 50
