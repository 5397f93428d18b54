import pytest

from tests.support.scenario import Scenario, node, task


def starts(tasks, nodes=None, queues=None, **scheduling):
    trial = Scenario(nodes or [node("n")], tasks, queues=queues or {}, scheduling=scheduling)
    return trial.by_task("start_s")


@pytest.mark.parametrize(
    ("order", "expected"), [("fifo", "abc"), ("sjf", "cab"), ("priority", "bac")]
)
def test_order(order, expected):
    tasks = [task("a", cpu=8), task("b", cpu=8, priority=1), task("c", cpu=8, estimate=1)]
    started = starts(tasks, order=order)
    assert "".join(sorted(started, key=started.get)) == expected


def test_fair_order_shares_the_cluster_by_weight():
    tasks = [task(f"{queue}{n}", queue=queue) for queue in "ab" for n in range(8)]
    started = starts(tasks, queues={"a": {}, "b": {"weight": 3}}, order="fair")
    assert "".join(name[0] for name, time in started.items() if time == 0) == "aabbbbbb"


@pytest.mark.parametrize(
    ("backfill", "expected"),
    [
        ("none", {"wide": 10, "long": 20, "short": 20}),
        ("greedy", {"wide": 51, "long": 1, "short": 1}),
        ("easy", {"wide": 10, "long": 20, "short": 1}),
    ],
)
def test_backfill(backfill, expected):
    tasks = [task("running", cpu=4), task("wide", at=1, cpu=8)]
    tasks += [task("long", at=1, runs=50, cpu=2), task("short", at=1, runs=9, cpu=2)]
    assert starts(tasks, backfill=backfill) == {"running": 0, **expected}


def test_easy_starts_a_long_task_that_leaves_the_first_its_room():
    tasks = [task("running", cpu=4), task("wide", cpu=6)]
    tasks += [task("beside", runs=50, cpu=2), task("too-many", runs=50, cpu=2)]
    assert starts(tasks, backfill="easy") == {"running": 0, "wide": 10, "beside": 0, "too-many": 20}


def test_easy_expects_an_overrun_to_end_at_any_moment():
    tasks = [task("overruns", runs=100, estimate=5, cpu=4), task("wide", cpu=8)]
    assert starts([*tasks, task("tiny", at=20, runs=1)], backfill="easy")["tiny"] == 110


def test_a_gang_starts_whole_or_not_at_all():
    tasks = [task("holder", cpu=6), task("gang", workers=3, cpu=4), task("small", cpu=8, runs=5)]
    trial = Scenario([node("m"), node("n")], tasks)
    assert trial.attempts("gang", "start_s", "node") == [(10, "m"), (10, "n"), (10, "m")]
    assert trial.tasks["small"]["start_s"] == 0


def test_a_spread_gang_takes_a_node_a_worker():
    nodes = [node("m"), node("n")]
    tasks = [task("together", workers=2), task("apart", workers=2, spread=True)]
    trial = Scenario(nodes, tasks, "best-fit")
    assert trial.attempts("together", "node", "worker_count") == [("m", 2)]
    assert trial.attempts("apart", "node") == [("m",), ("n",)]


def test_a_queue_at_its_maximum_blocks_no_other():
    tasks = [task("a1", cpu=2, queue="a"), task("a2", cpu=2, queue="a"), task("a3", queue="a")]
    started = starts(
        [*tasks, task("b1", queue="b")], queues={"a": {"max": {"cpu": 3}}, "b": {}}, backfill="none"
    )
    assert started == {"a1": 0, "a2": 10, "a3": 10, "b1": 0}
