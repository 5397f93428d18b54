"""The engine's measures against their definitions, worked out from the model's own trial."""

from math import inf

import pytest

from tests.reference.engine import run_engine
from tests.reference.generate import for_generated_cases
from tests.reference.simpy_model import measures
from tests.reference.simpy_model.case import SECOND
from tests.reference.simpy_model.simulation import Simulation
from tests.reference.tables import micros

WINDOWS = [(0, inf), (0, inf), (2 * SECOND, inf), (3 * SECOND, 7 * SECOND)]


def assert_measures(found, expected):
    for name, value in expected.items():
        # The engine rounds the work that a segment kept to a microsecond.
        tolerance = {"abs": 1e-6} if name in ("goodput", "lost_gpu_hours") else {"rel": 1e-9}
        assert found[name] == (value and pytest.approx(value, **tolerance)), name


def check_cases(check, **options):
    def visit(case):
        if not any(node.gpus for node in case.nodes):
            return False
        model = Simulation(case).run()
        first, last = measures.measured_span(model)
        if first < last:
            check(model, run_engine(case))
        return first < last

    options = {"hypothesis": 0, "plain": 80, "always": ["gpus", "queues"]} | options
    assert sum(for_generated_cases(visit, **options)) > 50


def test_the_summary_and_the_queues():
    def check(model, result):
        expected = measures.span_measures(model, *measures.measured_span(model))
        del expected["power_w"]
        expected |= measures.task_measures(measures.measured_tasks(model))
        assert_measures(result.summary, expected | measures.final_measures(model))
        if not model.running:
            assert_measures(result.summary, measures.goodput(model))
        assert {task.queue for task in model.case.tasks} <= {row["queue"] for row in result.queues}
        for row in result.queues:
            assert_measures(row, measures.queue_measures(model, row["queue"]))

    check_cases(check, plain=150, measured=WINDOWS)


def test_the_work_offered_and_completed():
    def visit(case):
        tasks, result = measures.measured_tasks(Simulation(case).run()), run_engine(case)
        assert_measures(result.summary, measures.work_measures(tasks, case))
        for row in result.queues:
            own = [progress for progress in tasks if progress.task.queue == row["queue"]]
            assert_measures(row, measures.work_measures(own, case))
        return 0 < result.summary["completed_gpu_hours"] < result.summary["offered_gpu_hours"]

    options = {"hypothesis": 0, "plain": 80, "always": ["gpus", "queues"], "measured": WINDOWS}
    assert sum(for_generated_cases(visit, **options)) > 10


def test_each_tasks_wait():
    waited_again = []

    def check(model, result):
        waits = {row["task"]: row["wait_s"] for row in result.tables["tasks"].to_pylist()}
        for progress in model.tasks:
            pending = progress.state == "pending" and progress.task.submit <= model.end
            expected = measures.time_in_queue(progress, model.end if pending else None)
            if pending or progress.segments:
                assert micros(waits[progress.task.name]) == expected
                waited_again.append(len(progress.segments) > 1)
            else:
                assert waits[progress.task.name] is None

    check_cases(check, plain=150)
    assert sum(waited_again) > 20


def test_the_timeline():
    def check(model, result):
        first = origin = model.tasks[0].task.submit
        for row in result.tables["timeline"].to_pylist():
            last = min(first + model.case.interval, model.end)
            assert micros(row["time_s"]) == last
            expected = measures.span_measures(model, first, last)
            after = -1 if first == origin else first
            expected["load_cv"] = measures.load_imbalance(model, after, last)
            assert_measures(row, {name: expected[name] for name in expected.keys() & row.keys()})
            first = last
        assert first == model.end

    check_cases(check)
