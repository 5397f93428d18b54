"""Workers that are alike and on one node are one row, whoever decides and however it says so."""

import hashlib
import random
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from schedlab_core.errors import TrialError
from schedlab_core.policies.registry import BUILT_IN
from schedlab_core.results import digest
from schedlab_core.scheduling.basic.scheduler import Basic
from schedlab_core.scheduling.registry import make_scheduler
from schedlab_core.trial import Trial, run_trial, simulate
from schedlab_core.units import MICROS
from tests.support.scenario import Scenario, by_worker, inputs, node, task
from tests.support.scripted import Scripted, start

NODES = [node("n", gpus=2), node("m", cpu=4)]
HELD = ("node", "worker", "worker_count", "cpu", "memory_mib")


def counted(task, *rows):
    """Each row is a node, a count and perhaps devices."""
    return [(*start(task, at, devices=sum(gpus))[0][:-2], count, 0) for at, count, *gpus in rows]


def crowded(policy, **settings):
    pick = random.Random(1).choice
    nodes = [node(f"n{row}", cpu=cpu) for row, cpu in enumerate((16, 8, 24))]
    tasks = [
        task(f"t{row}", row, pick([3, 7, 20]), pick([0.5, 1, 2]), workers=pick([1, 3, 9, 20]))
        | {"memory_mib": pick([0, 100, 900]), "priority": pick([0, 1])}
        for row in range(60)
    ]
    return inputs(nodes, tasks, policy, **settings)


@pytest.mark.parametrize(
    "rows", [start(0, 0, 0, 0, 1, 0), counted(0, (0, 2), (0, 1), (1, 1), (0, 0))]
)
def test_only_consecutive_workers_share_a_row_which_has_their_sums(rows):
    trial = Scripted({0: rows}, NODES, [task("a", cpu=1.5, memory_mib=10, workers=5)])
    assert trial.attempts("a", *HELD) == [
        ("n", 0, 3, 4.5, 30),
        ("m", 3, 1, 1.5, 10),
        ("n", 4, 1, 1.5, 10),
    ]
    assert trial.summary["cpu_util"] == 7.5 / 12
    assert trial.timeline["load_cv"][0] == pytest.approx(0.6)  # 4 starts and 1


def test_workers_that_hold_a_gpu_have_a_row_each():
    trial = Scenario(NODES[:1], [task("a", gpus=0.25, workers=2)])
    assert trial.attempts("a", "gpu_indexes", "worker_count") == [([0], 1), ([0], 1)]


@pytest.mark.parametrize(
    ("asked", "rows", "complaint"),
    [
        ({}, [(0, -1)], "its count is negative"),
        ({}, [(0, 2), (0, 4)], "more than the workers that are left"),
        ({}, [(0, 4)], "a row for each of its workers"),
        ({}, [(1, 5)], "does not fit that node"),
        ({"memory_mib": 2000}, [(0, 5)], "does not fit that node"),
        ({"workers": 2, "spread": True}, [(0, 2)], "has a worker on that node already"),
        ({"workers": 2, "gpus": 1}, [(0, 2, 1)], "those GPUs are not free"),
        ({"workers": 2, "gpus": 1}, [(0, 2)], "not as many as the worker takes"),
    ],
)
def test_a_wrong_count_fails_the_trial(asked, rows, complaint):
    with pytest.raises(TrialError, match=complaint):
        Scripted({0: counted(0, *rows)}, NODES, [task("a", **{"workers": 5} | asked)])


class RowAWorker:
    def __init__(self, opening):
        self._scheduler, self.most = make_scheduler(opening), 0

    def decide(self, window):
        reply = self._scheduler.decide(window)
        self.most = max(self.most, reply.decisions["count"].max(initial=0))
        return reply.without_counts()


def test_a_scheduler_that_sends_a_row_a_worker_gets_the_same_results():
    given = crowded("best-fit", scheduling={"backfill": "easy", "preemption": "priority"})
    trial = Trial(given)
    simulate(trial, scheduler := RowAWorker(trial.opening))
    ours, theirs = run_trial(given), trial.result()
    assert scheduler.most > 8 and ours.summary["preemptions"]
    assert ours.tables == theirs.tables and ours.summary["digest"] == theirs.summary["digest"]


@pytest.mark.parametrize("policy", BUILT_IN)
def test_placing_many_at_once_gives_the_nodes_of_asking_for_each(policy, monkeypatch):
    given = crowded(policy, scheduling={"backfill": "easy"})
    trial = Trial(given)
    with monkeypatch.context() as patch:
        patch.setattr(Basic, "chooses_nodes", True)  # room for a row a worker
        scheduler = make_scheduler(trial.opening)
    scheduler.view.placer.fills, scheduler.view.placer.may_decline = 0, 1
    simulate(trial, scheduler)
    assert trial.result().tables == run_trial(given).tables


def test_the_digest_is_that_of_a_row_a_worker(monkeypatch):
    monkeypatch.setattr(digest, "_BLOCK", 16)
    result = run_trial(crowded("best-fit"))
    rows, tasks = by_worker(result.tables["placements"]), result.tables["tasks"]
    assert len(rows) > 2 * len(result.tables["placements"])
    parts = [
        np.array(tasks["submit_s"].to_numpy() * MICROS, "<i8"),
        np.full(len(tasks), 4, "<i2"),  # completed
        np.array([4 * row["task_row"] + 1 for row in rows], "<i8"),
        np.array([row["node_row"] for row in rows], "<i4"),
        np.zeros(len(rows), "<i8"),
        *(np.array([row[time] * MICROS for row in rows], "<i8") for time in ("start_s", "end_s")),
    ]
    hashed = f"{len(tasks)} {len(rows)}".encode() + b"".join(part.tobytes() for part in parts)
    assert result.summary["digest"] == hashlib.sha256(hashed).hexdigest()


def test_billions_of_workers_on_one_node_take_a_row_a_task():
    def run(first, second):
        sizes = [first, second] + [10**6] * 2500
        tasks = [task("a", workers=size) for size in set(sizes)]
        given = inputs([node("n", cpu=10**6)], sorted(tasks, key=lambda row: row["workers"]))
        rows = np.searchsorted(given.tasks["workers"].to_numpy(), sizes)
        return run_trial(replace(given, tasks=given.tasks.take(rows)))

    result = run(2, 3)
    assert result.summary["completed"] == len(result.tables["placements"]) == 2502
    assert result.summary["digest"] != run(3, 2).summary["digest"]


def test_a_scheduler_sets_aside_no_more_rows_than_admission_counts():
    nodes = [node(f"n{number}", cpu=100) for number in range(3)]
    tasks = [task("wide", workers=300), *(task(f"t{number}") for number in range(50))]
    opening = Trial(inputs(nodes, tasks, "best-fit")).opening
    assert len(make_scheduler(opening).view.tasks.workers) == 2 * 3 + 50
    # An earlier simulator states no such count, and admits a row a worker.
    assert len(make_scheduler(replace(opening, row_count=0)).view.tasks.workers) == 300 + 50


def test_a_scheduler_refuses_a_task_that_the_opening_left_no_rows_for():
    trial = Trial(inputs(NODES, [task("a", workers=3), task("b", at=50, workers=3)], "best-fit"))
    with pytest.raises(TrialError, match="event"):
        simulate(trial, make_scheduler(replace(trial.opening, row_count=5)))


def test_the_manual_s_recipe_gives_a_row_a_worker():
    manual = (Path(__file__).parents[3] / "docs/results.md").read_text()
    (line,) = re.findall(r"^p\.loc\[[^`]*", manual, re.M)
    table = run_trial(crowded("best-fit")).tables["placements"]
    rows = eval(line, {"p": table.select(HELD).to_pandas()}).to_dict("records")
    assert rows == [{name: row[name] for name in HELD} for row in by_worker(table)]
