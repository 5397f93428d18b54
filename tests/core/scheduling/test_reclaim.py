import pytest

import schedlab
from schedlab_core.plugins.plugin import ORDERS
from tests.support.scenario import Scenario, node, task

FOUR_EACH = {"a": {"gpus": 4}, "b": {"gpus": 4}}
BACKFILLS = pytest.mark.parametrize("backfill", ["greedy", "none", "easy"])
HOLDING = pytest.mark.parametrize("backfill", ["none", "easy"])


def job(name, at=0, runs=1000, **columns):
    """In the queue that the first letter of its name gives."""
    return task(name, at, runs, queue=name[0], **columns)


def reclaim(tasks, mins, nodes=None, maxes=None, **scheduling):
    """When each task first started, and who was evicted."""
    trial = Scenario(
        nodes or [node("n", cpu=64, gpus=8)],
        tasks,
        "best-fit",
        queues={q: {"min": mins.get(q, {}), "max": (maxes or {}).get(q, {})} for q in "abc"},
        scheduling={"preemption": "reclaim", **scheduling},
    )
    evicted = {row["task"] for row in trial.placements if row["outcome"] == "preempted"}
    return trial.by_task("start_s"), sorted(evicted)


@pytest.fixture(params=["fifo", "sjf", "priority", "fair", "oldest_first"])
def order(request):
    @schedlab.queue_order
    def oldest_first(task):
        return task.submit_s

    yield request.param
    del ORDERS["oldest_first"]


@BACKFILLS
def test_a_claim_evicts_from_behind_another_queues_blocked_task(order, backfill):
    tasks = [job("b1", gpus=4), job("b2", gpus=4), job("b3", 5, gpus=4), job("a", 10, 2000, gpus=4)]
    starts, evicted = reclaim(tasks, FOUR_EACH, order=order, backfill=backfill)
    assert (starts["a"], evicted) == (10, ["b2"])


@BACKFILLS
def test_a_claim_that_fits_passes_a_blocked_task(order, backfill):
    tasks = [job("b1", gpus=4), job("b2", 5, gpus=8), job("a", 10, 2000, gpus=4)]
    starts, evicted = reclaim(tasks, FOUR_EACH, order=order, backfill=backfill)
    assert (starts["a"], evicted) == (10, [])


@BACKFILLS
def test_a_claim_is_not_rejected_behind_a_blocked_task(backfill):
    tasks = [job("b1", gpus=4), job("b2", gpus=4), job("b3", 10, gpus=4), job("a", 10, gpus=4)]
    starts, _ = reclaim(tasks, FOUR_EACH, backfill=backfill, when_full="reject")
    assert (starts["a"], starts["b3"]) == (10, None)


@HOLDING
def test_a_claim_passes_a_task_that_its_queues_maximum_holds(backfill):
    tasks = [job("a1", gpus=2), job("b", gpus=6), job("a2", 5, gpus=6), job("a3", 10, gpus=2)]
    starts, evicted = reclaim(tasks, FOUR_EACH, maxes={"a": {"gpus": 6}}, backfill=backfill)
    assert (starts["a3"], evicted) == (10, ["b"])


@HOLDING
@pytest.mark.parametrize(("other", "start"), [(6, 10), (4, 2000)])
def test_a_queue_keeps_its_own_order_unless_another_borrows(backfill, other, start):
    tasks = [job("b", gpus=other), job("a1", 5, gpus=8), job("a2", 10, 2000, gpus=4)]
    assert reclaim(tasks, FOUR_EACH, backfill=backfill)[0]["a2"] == start


@HOLDING
def test_a_claim_does_not_borrow_what_the_blocked_task_waits_for(backfill):
    tasks = [job("b1", gpus=4), job("b2", 5, gpus=8), job("a", 10, 2000, gpus=4)]
    assert reclaim(tasks, {"a": {"cpu": 16, "gpus": 2}}, backfill=backfill)[0]["a"] == 2000


@BACKFILLS
def test_borrowed_cpu_does_not_void_a_minimum_of_gpus(backfill):
    tasks = [job("a-cpu", cpu=20), job("b1", gpus=8), job("b2", 5, gpus=8), job("a", 10, gpus=4)]
    starts, evicted = reclaim(tasks, {"a": {"gpus": 4, "cpu": 16}}, backfill=backfill)
    assert (starts["a"], evicted) == (10, ["b1"])


@BACKFILLS
def test_nor_does_a_blocked_task_that_lacks_cpu_as_well(order, backfill):
    tasks = [job("a-cpu", cpu=20), job("b1", cpu=30, gpus=8), job("b2", 5, 50, cpu=30, gpus=8)]
    mins = {"a": {"gpus": 4, "cpu": 16}}
    starts, evicted = reclaim([*tasks, job("a", 10, gpus=4)], mins, order=order, backfill=backfill)
    assert (starts["a"], evicted) == (10, ["b1"])


@BACKFILLS
@pytest.mark.parametrize(("its_min", "start"), [({}, 10), ({"cpu": 64}, 1000)])
def test_a_minimum_of_gpus_is_no_right_to_cpu_that_another_is_guaranteed(backfill, its_min, start):
    tasks = [job("b", cpu=64, gpus=4), job("a", 10, cpu=2, gpus=4)]
    mins = {"a": {"gpus": 4, "cpu": 16}, "b": {"gpus": 4, **its_min}}
    assert reclaim(tasks, mins, backfill=backfill)[0]["a"] == start


def test_nobody_is_evicted_for_what_a_task_would_borrow():
    tasks = [job("a-cpu", cpu=20), job("b", cpu=44, gpus=8), job("a", 10, gpus=4)]
    starts, evicted = reclaim(tasks, {"a": {"gpus": 4, "cpu": 16}})
    assert (starts["a"], evicted) == (1000, [])


def test_a_claim_evicts_on_the_node_that_has_free_what_it_borrows():
    nodes = [node("m", cpu=64, gpus=4), node("n", cpu=8, gpus=4)]
    tasks = [job("b1", cpu=9, gpus=4), job("b2", 1, cpu=8, gpus=4), job("a", 10, cpu=4, gpus=4)]
    starts, evicted = reclaim(tasks, {"a": {"gpus": 4, "cpu": 2}}, nodes)
    assert (starts["a"], evicted) == (10, ["b1"])


@pytest.mark.parametrize("short", [{"cpu": 16}, {"memory_mib": 8192}, {"disk_mib": 100}])
def test_a_minimum_of_gpus_is_met_when_something_else_is_short(short):
    tasks = [job("b", **short), job("a", 10, cpu=2, gpus=4, memory_mib=1, disk_mib=1)]
    starts, evicted = reclaim(tasks, FOUR_EACH, [node("n", cpu=16, gpus=8, disk_mib=100)])
    assert (starts["a"], evicted) == (10, ["b"])


def test_a_task_that_uses_nothing_guaranteed_has_no_claim():
    starts, evicted = reclaim([job("c", cpu=64), job("a", 10, cpu=2)], FOUR_EACH)
    assert (starts["a"], evicted) == (1000, [])


def test_borrowed_cpu_does_not_cost_a_queue_its_gpus():
    tasks = [job("c", gpus=4), job("b-cpu", cpu=20), job("b", 1, gpus=4), job("a", 10, gpus=4)]
    mins = {"a": {"gpus": 4, "cpu": 16}, "b": {"gpus": 4, "cpu": 16}}
    assert reclaim(tasks, mins)[1] == ["c"]
    assert reclaim(tasks, mins | {"c": {"gpus": 4}})[1] == []


@pytest.mark.parametrize(("gpus", "victim"), [(0, "b1"), (1, "b2")])
def test_a_task_that_holds_something_guaranteed_goes_last(gpus, victim):
    tasks = [job("b1", cpu=40, gpus=gpus), job("b2", 1, cpu=24, gpus=2), job("a", 10, cpu=16)]
    mins = {"a": {"cpu": 16}, "b": {"gpus": 4, "cpu": 16}}
    assert reclaim(tasks, mins)[1] == [victim]


def test_minimums_of_different_resources_do_not_evict_each_other():
    tasks = [job("b", cpu=64, gpus=4), job("a", 10, cpu=8, gpus=8)]
    starts, evicted = reclaim(tasks, {"a": {"cpu": 8}, "b": {"gpus": 4}})
    assert (starts["a"], evicted) == (1000, [])


def test_what_a_queue_can_give_up_is_taken_from_one_node():
    """The two latest starts are on different nodes, and are all that `b` has borrowed."""
    nodes = [node("m", gpus=4), node("n", gpus=4)]
    tasks = [job("b-m", runs=2, gpus=2), job("b-m2", runs=4, gpus=2), job("b1", 1, gpus=2)]
    tasks += [job("b2", 1, gpus=2), job("b3", 2, gpus=2, priority=1), job("b4", 4, gpus=2)]
    starts, evicted = reclaim([*tasks, job("a", 10, gpus=4)], FOUR_EACH, nodes)
    assert (starts["a"], evicted) == (10, ["b3", "b4"])


@BACKFILLS
def test_a_gang_of_shares_reclaims_its_minimum(backfill):
    nodes = [node("m", gpus=1), node("n", gpus=1)]
    tasks = [job(f"b{n}", n, gpus=0.5) for n in range(5)]
    tasks += [job("a", 10, gpus=0.5, workers=2, spread=True)]
    starts, evicted = reclaim(tasks, {"a": {"gpus": 1}}, nodes, backfill=backfill)
    assert (starts["a"], evicted) == (10, ["b1", "b3"])
