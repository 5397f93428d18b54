"""Heterogeneous jobs start together, and uneven tasks spread over unlike nodes."""

import numpy as np
import pytest

import schedlab
from schedlab_core.episode import Episode
from schedlab_core.explain import explain_task
from schedlab_core.plugins import plugin
from schedlab_core.protocol.reasons import GIVEN_UP, TOO_FEW_NODES
from schedlab_core.trial import run_trial
from schedlab_core.units import MICROS
from tests.core.scheduling.test_drain import in_order, start_each
from tests.support.scenario import Scenario, inputs, node, task

GPU_NODE = [node("g", gpus=4)]
UNLIKE = [node("small", cpu=4), node("large", cpu=8)]


def job(*components, **shared):
    return [
        task(f"job+{number}", slurm_het_job="job", **shared | component)
        for number, component in enumerate(components)
    ]


def uneven(**columns):
    return task("uneven", cpu=5, workers=2, spread=True, slurm_total_cpu_milli=10_000, **columns)


BEHIND_ANOTHER = [task("before", gpus=4), *job({}, {"gpus": 4}, at=1)]
TOGETHER = {"before": 0, "job+0": 10, "job+1": 10}


def last_first(cluster):
    cluster.run_in_order(np.arange(len(cluster.tasks))[::-1])


def start_each_on_g(cluster):
    for row in np.flatnonzero(cluster.tasks.waiting)[::-1]:
        cluster.start(row, nodes="g")


@pytest.mark.parametrize("backfill", ["greedy", "none", "easy"])
def test_components_start_together(backfill):
    ran = Scenario(GPU_NODE, BEHIND_ANOTHER, scheduling={"backfill": backfill})
    assert ran.by_task("start_s") == TOGETHER


@pytest.mark.parametrize("function", [start_each, start_each_on_g, in_order])
def test_they_do_under_a_python_scheduler_that_knows_nothing_of_it(in_python, function):
    ran = Scenario(GPU_NODE, BEHIND_ANOTHER, scheduler=in_python(function))
    assert ran.by_task("start_s") == TOGETHER


def test_a_job_displaces_later_tasks_of_the_list(in_python):
    ran = Scenario(GPU_NODE, BEHIND_ANOTHER, scheduler=in_python(last_first))
    assert ran.by_task("finish_s") == {"before": 20, "job+0": 11, "job+1": 11}


def test_to_reject_a_component_is_to_reject_its_job(in_python):
    def refuses(cluster):
        for row in np.flatnonzero(cluster.tasks.waiting):
            cluster.reject(row)

    ran = Scenario(GPU_NODE, job({}, {}), scheduler=in_python(refuses))
    assert list(ran.by_task("reason_code").values()) == [GIVEN_UP] * 2


@pytest.mark.parametrize(("nodes", "tasks"), [(GPU_NODE, BEHIND_ANOTHER), (UNLIKE, [uneven()])])
def test_an_agent_starts_them_as_basic_does(nodes, tasks):
    given = inputs(nodes, tasks)
    episode = Episode(given, 4, "wait")
    while episode.summary is None:
        episode.step(int(episode.mask.argmax()))
    assert episode.summary["digest"] == run_trial(given).summary["digest"]


def test_easy_reserves_for_every_component():
    tasks = [
        task("before", gpus=2),
        *job({}, {"gpus": 4}, at=1),
        task("long", at=2, runs=9, gpus=1),
        task("short", at=2, runs=8, gpus=1),
        task("beside", at=2, runs=99),
    ]
    ran = Scenario(GPU_NODE, tasks, scheduling={"backfill": "easy"})
    assert ran.by_task("start_s") == TOGETHER | {"long": 20, "short": 2, "beside": 2}


@pytest.mark.parametrize("preemption", ["priority", "reclaim"])
def test_a_job_evicts_for_every_component_and_no_more(preemption):
    tasks = [task("spared", queue="guest"), task("victim", gpus=4, queue="guest")]
    tasks += job({}, {"gpus": 4}, at=1, priority=1, queue="owner")
    queues = {"owner": {"min": {"gpus": 4}}, "guest": {}}
    ran = Scenario(GPU_NODE, tasks, queues=queues, scheduling={"preemption": preemption})
    assert ran.by_task("finish_s") == {"spared": 10, "victim": 21, "job+0": 11, "job+1": 11}


def test_components_count_together_toward_a_maximum():
    tasks = [task("before"), *job({}, {}, at=1), task("behind", at=2)]
    ran = Scenario(
        GPU_NODE, tasks, queues={"default": {"max": {"cpu": 2}}}, scheduling={"backfill": "easy"}
    )
    assert ran.by_task("start_s") == TOGETHER | {"behind": 20}


def test_a_job_that_never_fits_as_a_whole_is_rejected_and_holds_up_nobody():
    tasks = [*job({"gpus": 3}, {"gpus": 2}), task("behind")]
    ran = Scenario(GPU_NODE, tasks, scheduling={"backfill": "none"})
    assert list(ran.by_task("reason_code").values())[:2] == [TOO_FEW_NODES] * 2
    assert ran.by_task("start_s")["behind"] == 0


def test_a_job_starts_although_the_policy_would_shut_a_component_out():
    schedlab.policy(name="largest-node")(lambda nodes, task: nodes.cpu)
    try:
        for policy in ("lrp", "largest-node"):
            ran = Scenario(UNLIKE, job({"cpu": 3}, {"cpu": 8}), policy)
            assert ran.attempts("job+1", "node", "start_s") == [("large", 0)]
    finally:
        del plugin.POLICIES["largest-node"]


def test_explain_names_the_rest_of_the_job():
    told = explain_task(inputs(GPU_NODE, BEHIND_ANOTHER), 1, 20 * MICROS)
    assert "together with the rest of its job" in repr(told)


@pytest.mark.parametrize("function", [None, start_each, in_order])
def test_an_uneven_task_holds_its_total_and_leaves_the_rest(in_python, function):
    tasks = [uneven(), task("beside", cpu=2), task("behind")]
    ran = Scenario(UNLIKE, tasks, scheduler=in_python(function) if function else {})
    assert sorted(ran.attempts("uneven", "node", "cpu")) == [("large", 8), ("small", 2)]
    assert ran.by_task("start_s") == {"uneven": 0, "beside": 0, "behind": 10}


def test_easy_reserves_for_an_uneven_task_and_knows_what_one_holds():
    tasks = [task("before", cpu=8), uneven(at=1)]
    tasks += [task("long", at=2, runs=30, cpu=3), task("beside", at=2, runs=30, cpu=2)]
    ran = Scenario(UNLIKE, tasks, scheduling={"backfill": "easy"})
    assert ran.by_task("start_s") == {"before": 0, "uneven": 10, "long": 20, "beside": 2}


def test_an_uneven_task_evicts_and_is_evicted():
    tasks = [task("low", cpu=4), uneven(at=1, priority=1), task("high", at=2, cpu=8, priority=2)]
    ran = Scenario(UNLIKE, tasks, scheduling={"preemption": "priority"})
    assert [start for (start,) in ran.attempts("uneven", "start_s")] == [1, 1, 12, 12]
    assert ran.by_task("start_s")["high"] == 2
