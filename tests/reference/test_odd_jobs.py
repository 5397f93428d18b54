"""Heterogeneous jobs, uneven tasks and downtime together, on generated cases.

The engine refuses a start that does not fit, or that leaves a component behind.
"""

import random
from collections import Counter
from dataclasses import replace

import pyarrow as pa
import pytest

from schedlab_core.plugins import plugin
from schedlab_core.trial import run_trial
from tests.reference import restless
from tests.reference.engine import trial_inputs
from tests.reference.generate import for_generated_cases
from tests.reference.tables import micros
from tests.support.scenario import by_worker


def with_columns(inputs, **columns):
    tasks = inputs.tasks
    for name, cells in columns.items():
        tasks = tasks.append_column(name, pa.array(cells))
    return replace(inputs, tasks=tasks)


def placements(result):
    return by_worker(result.tables["placements"])


def like_gangs(case):
    """Gangs come first in priority here, since a component is evicted alone."""
    tasks = [
        replace(t, spread=False, priority=t.priority + 3 * (t.workers > 1)) for t in case.tasks
    ]
    tasks = [replace(task, priority=min(task.priority, 3)) for task in tasks]
    parts = [
        replace(task, name=f"{task.name}+{number}", workers=1)
        for task in tasks
        for number in range(task.workers)
    ]
    jobs = [part.name.partition("+")[0] for part in parts]
    split = with_columns(trial_inputs(replace(case, tasks=tuple(parts))), slurm_het_job=jobs)

    def starts(inputs):
        rows = placements(run_trial(inputs))
        return sorted((r["task"].partition("+")[0], r["start_s"], r["node"]) for r in rows)

    whole = trial_inputs(replace(case, tasks=tuple(tasks)))
    assert starts(replace(split, profile=whole.tasks)) == starts(whole)


@pytest.mark.parametrize("always", [["gangs"], ["gangs", "downtime"]])
def test_a_job_of_like_components_fares_as_a_gang_does(always):
    never = ["faults", "network", "shortfall"]  # which treat a gang as a whole
    options = {"preemption": ["none", "priority"], "policy": ["lrp", "best-fit", "fgd"]}
    for_generated_cases(like_gangs, hypothesis=0, plain=12, always=always, never=never, **options)


def with_odd_jobs(case, **scheduler):
    """Every third task joins the one before it, and some gangs need more than small nodes have."""
    draw, tasks, jobs, totals = random.Random(len(case.tasks)), [], [], []
    cores = [node.cpu * (1 - case.reserved.get("cpu", 0)) for node in case.nodes]
    total = int(max(cores) + min(cores))
    for task in case.tasks:
        joins = tasks and draw.random() < 0.3
        jobs.append(jobs[-1] if joins else task.name)
        if joins:
            task = replace(task, submit=tasks[-1].submit, queue=tasks[-1].queue)
        totals.append(total * (draw.random() < 0.2))
        if totals[-1]:
            task = replace(task, cpu=total // 2, workers=2, spread=True, disk=0, labels=())
            task = replace(task, min_workers=0, max_workers=0, gpu=0, memory=512)
        tasks.append(task)
    inputs = trial_inputs(replace(case, tasks=tuple(tasks)), **scheduler)
    return with_columns(inputs, slurm_het_job=jobs, slurm_total_cpu_milli=totals)


def check(case, **scheduler):
    inputs = with_odd_jobs(case, **scheduler)
    result = run_trial(inputs)
    assert result.summary["digest"] == run_trial(inputs, max_instants=1).summary["digest"]
    assert {"completed", "rejected", "failed"}.issuperset(
        result.tables["tasks"]["state"].to_pylist()
    )
    rows, names = placements(result), [node.name for node in case.nodes]
    for row in rows:
        start, end = micros(row["start_s"]), micros(row["end_s"])
        for each in case.downtime:  # a scheduler's own sum of a resumed task's work may be 1 µs off
            assert names[each.row] != row["node"] or each.end <= start or end <= each.start + 1
    asked = dict(
        zip(inputs.tasks["task"].to_pylist(), inputs.tasks["cpu_milli"].to_pylist(), strict=True)
    )
    return Counter(
        uneven=sum(round(row["cpu"] * 1000) != asked[row["task"]] for row in rows),
        stopped=sum(row["outcome"] != "completed" for row in rows),
    )


ENDING = {"always": ["downtime"], "never": ["endless", "time limit", "estimates"], "hypothesis": 0}


@pytest.mark.parametrize("count", [20, pytest.param(100, marks=pytest.mark.long)])
def test_under_basic_all_end_clear_of_downtime_whatever_the_window(count):
    seen = sum(for_generated_cases(check, plain=count, seed=count, **ENDING), Counter())
    assert seen["uneven"] and seen["stopped"]


@pytest.mark.parametrize("count", [10, pytest.param(40, marks=pytest.mark.long)])
def test_and_so_they_do_under_random_decisions(count):
    restless.register()
    try:
        options = ENDING | {"always": ["downtime", "elastic"], "plain": count, "seed": count}
        found = for_generated_cases(lambda case: check(case, name="restless"), **options)
    finally:
        del plugin.SCHEDULERS["restless"]
    seen = sum(found, Counter())
    assert seen["uneven"] and seen["stopped"]
