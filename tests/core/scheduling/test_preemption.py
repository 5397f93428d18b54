import pytest

from tests.support.scenario import Scenario, node, task

BY_PRIORITY = {"preemption": "priority"}


def evicted(trial):
    return sorted({row["task"] for row in trial.placements if row["outcome"] == "preempted"})


def test_preempted_gang_frees_every_node():
    tasks = [task("gang", workers=2, cpu=8), task("urgent", at=1, cpu=8, priority=1)]
    trial = Scenario([node("m"), node("n")], [*tasks, task("other", at=1)], scheduling=BY_PRIORITY)
    assert trial.by_task("node") == {"gang": "m", "urgent": "m", "other": "n"}
    assert trial.tasks["other"]["start_s"] == 1
    assert trial.attempts("gang", "start_s", "end_s") == [(0, 1), (0, 1), (11, 21), (11, 21)]


def test_a_victim_that_is_not_needed_is_spared():
    tasks = [task("big", cpu=6), task("small", at=1, cpu=2), task("urgent", 2, cpu=5, priority=1)]
    assert evicted(Scenario([node("n")], tasks, scheduling=BY_PRIORITY)) == ["big"]


def test_nobody_is_evicted_in_vain():
    tasks = [task("peer", cpu=6, priority=1), task("low"), task("urgent", 1, cpu=5, priority=1)]
    assert evicted(Scenario([node("n")], tasks, scheduling=BY_PRIORITY)) == []


def test_a_victim_keeps_its_checkpoint_and_its_submission():
    trial = Scenario(
        [node("n")],
        [task("low", runs=100, cpu=8), task("urgent", at=70, cpu=8, priority=1)],
        scheduling=BY_PRIORITY,
        checkpoints={"interval_s": 60, "cost_s": 0},
    )
    assert (trial.tasks["low"]["start_s"], trial.tasks["low"]["finish_s"]) == (0, 120)
    assert trial.summary["preemptions"] == 1


def test_a_queue_reclaims_its_minimum_and_no_more():
    tasks = [task(f"b{n}", runs=100, cpu=2, queue="b") for n in range(4)]
    tasks += [task(f"a{n}", at=1, cpu=2, queue="a") for n in range(3)]
    trial = Scenario(
        [node("n")],
        tasks,
        queues={"a": {"min": {"cpu": 4}}, "b": {"min": {"cpu": 2}}},
        scheduling={"preemption": "reclaim"},
    )
    assert evicted(trial) == ["b2", "b3"]
    assert [trial.tasks[name]["start_s"] > 1 for name in ("a0", "a1", "a2")] == [False, False, True]


def at_max(tasks, **scheduling):
    queues = {"a": {"max": {"gpus": 4}}, "b": {}}
    nodes = [node("n", cpu=64, gpus=8)]
    return Scenario(nodes, tasks, "best-fit", queues=queues, scheduling=BY_PRIORITY | scheduling)


@pytest.mark.parametrize("backfill", ["greedy", "none", "easy"])
@pytest.mark.parametrize("order", ["fifo", "sjf", "priority", "fair"])
def test_a_task_evicts_in_its_own_queue_to_get_under_its_maximum(order, backfill):
    tasks = [task("low", runs=1000, gpus=4, queue="a"), task("other", 1, 1000, queue="b")]
    tasks += [task("urgent", 10, 100, gpus=4, queue="a", priority=5)]
    trial = at_max(tasks, order=order, backfill=backfill)
    assert (trial.tasks["urgent"]["start_s"], evicted(trial)) == (10, ["low"])


@pytest.mark.parametrize(("cpu", "victims"), [(32, ["low"]), (64, ["low", "other"])])
def test_one_victim_serves_the_maximum_and_the_cluster_if_it_can(cpu, victims):
    tasks = [task("low", cpu=32, gpus=4, queue="a"), task("other", 1, cpu=32, queue="b")]
    tasks += [task("urgent", 2, cpu=cpu, gpus=4, queue="a", priority=5)]
    assert evicted(at_max(tasks)) == victims


@pytest.mark.parametrize("peer", [{"queue": "a", "gpus": 2}, {"queue": "b", "cpu": 63}])
def test_nobody_is_evicted_for_a_maximum_in_vain(peer):
    tasks = [task("low", gpus=2, queue="a"), task("peer", priority=5, **peer)]
    assert evicted(at_max([*tasks, task("urgent", 1, cpu=2, gpus=4, queue="a", priority=5)])) == []
