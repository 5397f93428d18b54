import pytest

from schedlab_core.explain import explain_task
from schedlab_core.policies.registry import BUILT_IN
from schedlab_core.protocol.reasons import BLOCKED, NO_CPU, NO_GPU, OVER_QUOTA
from schedlab_core.records import NONE
from schedlab_core.scheduling.scheduler import Obstacle
from schedlab_core.trial import run_trial
from tests.support.scenario import by_worker, inputs, node, task
from tests.support.trials import busy_cluster


@pytest.mark.parametrize("policy", BUILT_IN)
@pytest.mark.parametrize("scheduling", [{}, {"backfill": "easy", "preemption": "priority"}])
def test_the_top_score_is_the_recorded_node(policy, scheduling):
    trial = busy_cluster(policy, tasks=80, gangs=True, scheduling=scheduling)
    result = run_trial(trial)
    tasks = result.tables["tasks"].to_pylist()
    rows = [row for row in by_worker(result.tables["placements"]) if row["attempt"] == 0]
    for number in sorted({row["task_row"] for row in rows})[::8]:
        found = explain_task(trial, number, end=0)
        recorded = [row["node_row"] for row in rows if row["task_row"] == number]
        assert [index for index, _ in found.workers] == recorded
        assert found.scores.best(1)[0][0] == recorded[0]
        assert found.on_start["fit"] == len(found.scores.candidates)
        assert found.waited.total() / 1e6 == pytest.approx(
            tasks[number]["start_s"] - tasks[number]["submit_s"]
        )


def test_a_wait_is_split_by_what_stood_in_the_way():
    tasks = [task("running", cpu=4), task("wide", cpu=8, runs=5), task("small", at=1)]
    found = explain_task(inputs([node("n")], tasks, scheduling={"backfill": "none"}), 2, end=0)
    assert found.waited == {
        Obstacle(BLOCKED, ahead=1): 9_000_000,
        Obstacle(NO_CPU, NONE): 5_000_000,
    }


def test_nodes_are_ruled_out_by_what_they_lack():
    nodes = [node("tiny", cpu=1, gpus=2), node("t4", gpus=2, gpu_model="T4"), node("one", gpus=1)]
    found = explain_task(inputs(nodes, [task("t", cpu=2, gpus=2, gpu_models="A100")]), 0, end=0)
    assert found.rejection == NO_GPU
    assert found.on_arrival == {"too little CPU": 1, "another GPU model": 1, "too few GPUs": 1}


def test_victims_are_named():
    tasks = [task("low", cpu=8), task("urgent", at=1, priority=1)]
    trial = inputs([node("n")], tasks, scheduling={"preemption": "priority"})
    assert explain_task(trial, 1, end=0).evicted == [0]


def test_a_claim_from_behind_a_blocked_task_names_its_victim():
    tasks = [task("b1", cpu=8, queue="b"), task("b2", 1, queue="b"), task("a", 2, queue="a")]
    scheduling = {"preemption": "reclaim", "backfill": "none"}
    queues = {"a": {"min": {"cpu": 1}}, "b": {}}
    found = explain_task(inputs([node("n")], tasks, scheduling=scheduling, queues=queues), 2, end=0)
    assert (found.decided, found.evicted, found.waited) == (2_000_000, [0], {})


def test_a_wait_at_the_maximum_can_end_in_an_eviction():
    tasks = [task("low", runs=100), task("peer", priority=1), task("urgent", 1, cpu=2, priority=1)]
    settings = {
        "scheduling": {"preemption": "priority"},
        "queues": {"default": {"max": {"cpu": 2}}},
    }
    found = explain_task(inputs([node("n")], tasks, **settings), 2, end=0)
    assert found.waited == {Obstacle(OVER_QUOTA, NONE): 9_000_000}
    assert found.evicted == [0]
