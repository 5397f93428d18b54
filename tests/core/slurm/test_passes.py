"""The main and backfill passes, and the choice of nodes."""

import pytest

from tests.support.scenario import Scenario, node, task
from tests.support.slurm import HOUR, SlurmScenario, job

TWO = [node("n0"), node("n1")]
BUILTIN = {"backfill": False}


def nodes(count, **columns):
    return [node(f"n{index}", **columns) for index in range(count)]


def test_without_backfill_the_first_job_that_does_not_fit_blocks_the_rest():
    jobs = [job("a"), job("wide", 10, nodes=2), job("short", 20, runs=60)]
    assert SlurmScenario(TWO, jobs, passes=BUILTIN).starts["short"] == 2 * HOUR


def test_backfill_goes_by_time_limits():
    jobs = [
        job("a"),
        job("wide", 10, nodes=2),
        job("long", 20, 60, 2 * HOUR),
        job("short", 30, 600),
    ]
    starts = SlurmScenario(TWO, jobs).starts
    assert 30 <= starts["short"] <= 60
    assert (starts["wide"], starts["long"]) == (HOUR, 2 * HOUR)


def test_every_blocked_job_has_a_plan_and_not_only_the_first():
    jobs = [job("a", nodes=2), job("b", runs=2 * HOUR), job("first", 10, nodes=2)]
    jobs += [job("second", 20, nodes=4), job("late", 30, runs=3 * HOUR)]
    assert SlurmScenario(nodes(4), jobs).starts["second"] == 2 * HOUR
    for passes in ({"bf_window_s": 1.5 * HOUR}, {"bf_job_part_count_reserve": 1}):
        assert SlurmScenario(nodes(4), jobs, passes=passes).starts["late"] <= 60


def test_a_plan_takes_whole_nodes():
    jobs = [job("a", cpu=4), job("b", 10, cpu=6), job("beside", 20, runs=3 * HOUR, cpu=2)]
    assert SlurmScenario(nodes(1), jobs).starts["beside"] == HOUR


@pytest.mark.parametrize(
    "depth", ["bf_max_job_test", "bf_max_job_user", "bf_max_job_part", "bf_max_job_assoc"]
)
def test_backfill_looks_no_deeper_than_it_may(depth):
    jobs = [job("a"), job("w1", 10, nodes=2), job("w2", 10, nodes=2), job("short", 10, runs=60)]
    assert SlurmScenario(TWO, jobs, passes={depth: 3}).starts["short"] <= 40
    assert SlurmScenario(TWO, jobs, passes={depth: 2}).starts["short"] > HOUR


def test_only_the_periodic_pass_sees_past_the_default_depth():
    jobs = [job(name) for name in "abc"]
    passes = BUILTIN | {"default_queue_depth": 2, "sched_interval": 600}
    runs = [SlurmScenario(nodes(3), jobs, passes=passes, seed=seed).starts for seed in (1, 2)]
    assert all(starts["b"] == 0 < starts["c"] < 600 for starts in runs)
    assert runs[0] != runs[1]  # each seed has its own phase


def test_passes_after_submissions_are_spaced():
    jobs = [job("a"), job("b", 1)]
    passes = BUILTIN | {"batch_sched_delay": 10, "sched_interval": 1e6}
    assert SlurmScenario(TWO, jobs, passes=passes).starts == {"a": 0, "b": 10}


def test_a_blocked_job_closes_its_nodes_in_other_partitions_too():
    partitions = {"gpu": {"nodes": [(0, 2)]}, "all": {}}
    jobs = [job("a", partition="gpu"), job("wide", 10, nodes=2, partition="gpu")]
    jobs += [job(name, 20, runs=3 * HOUR, partition="all") for name in "bc"]
    run = SlurmScenario(nodes(3), jobs, partitions=partitions, passes=BUILTIN)
    assert run.starts == {"a": 0, "wide": HOUR, "b": 20, "c": 2 * HOUR}


def test_a_job_in_several_partitions_takes_the_first_that_has_room_by_tier():
    partitions = {"low": {"nodes": [(0, 1)]}, "high": {"nodes": [(1, 2)], "tier": 2}}
    run = SlurmScenario(
        TWO, [job(name, partition="low,high") for name in "ab"], partitions=partitions
    )
    assert run.by_task("node") == {"a": "n1", "b": "n0"}
    assert run.starts == {"a": 0, "b": 0}


def test_the_lowest_weight_and_then_the_shortest_run_that_suffices():
    cluster = nodes(8)
    jobs = [job("gap1", slurm_nodes="3"), job("gap2", slurm_nodes="6")]
    jobs += [job("pair", 10, nodes=2), job("one", 10)]
    run = SlurmScenario(cluster, jobs)
    assert (run.nodes_of("pair"), run.nodes_of("one")) == (["n4", "n5"], ["n7"])
    cluster[1]["weight"] = 0
    assert SlurmScenario(cluster, jobs).nodes_of("pair") == ["n1", "n0"]


def test_the_policy_chooses_alike_under_basic_and_slurm_takes_other_policies():
    cluster = [node("n0"), node("n1"), node("n2"), node("small", cpu=1), node("n4"), node("n5")]
    run = Scenario(cluster, [task("pair", cpu=8, workers=2, spread=True)], "slurm")
    assert run.attempts("pair", "node") == [("n4",), ("n5",)]
    jobs = [job("a", cpu=2), job("b", 10, cpu=2)]
    assert SlurmScenario(TWO, jobs).by_task("node")["b"] == "n0"
    assert SlurmScenario(TWO, jobs, policy="lrp").by_task("node")["b"] == "n1"
    least_loaded = {"batch": {"least_loaded": True}}
    assert SlurmScenario(TWO, jobs, partitions=least_loaded).by_task("node")["b"] == "n1"


def test_an_exclusive_job_waits_for_an_empty_node_and_holds_all_of_it():
    jobs = [
        job("a", cpu=1),
        job("whole", 10, cpu=1, exclusive=True),
        job("b", 2 * HOUR - 60, cpu=1),
    ]
    run = SlurmScenario(nodes(1, gpus=2), jobs)
    assert run.starts == {"a": 0, "whole": HOUR, "b": 2 * HOUR}
    assert run.attempts("whole", "cpu", "gpu_indexes") == [(8, [0, 1])]


def test_workers_that_are_not_spread_share_nodes():
    run = SlurmScenario(nodes(2, gpus=1), [job("a", cpu=2, gpus=0.3, nodes=5, spread=False)])
    assert run.nodes_of("a") == ["n0"] * 3 + ["n1"] * 2


def test_a_job_keeps_clear_of_downtime_and_holds_up_nobody_meanwhile():
    jobs = [job("long", runs=2 * HOUR), job("short", 10, runs=600)]
    run = SlurmScenario(nodes(1), jobs, downtime=[(0, HOUR, 900 * HOUR)], passes=BUILTIN)
    assert run.starts == {"long": 900 * HOUR, "short": 10}


def test_a_reservation_is_for_the_jobs_that_name_it():
    held = [{"name": "course", "nodes": [(0, 1)], "from_s": HOUR, "to_s": 3 * HOUR}]
    jobs = [job(name, runs=4 * HOUR) for name in "ab"] + [job("ours", reservation="course")]
    run = SlurmScenario(TWO, jobs, reservations=held)
    assert run.starts == {"a": 0, "b": 3 * HOUR, "ours": HOUR}
    assert run.tasks["ours"]["wait_s"] == 0


def test_when_full_rejects_what_a_pass_leaves():
    run = SlurmScenario(
        TWO, [job(name) for name in "abc"], settings={"scheduling": {"when_full": "reject"}}
    )
    assert run.by_task("state") == {"a": "completed", "b": "completed", "c": "rejected"}
