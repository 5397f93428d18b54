"""Heterogeneous jobs, those whose CPUs may spread, and what limits and timers do to them."""

import pytest

from tests.core.slurm.test_passes import BUILTIN, nodes
from tests.core.slurm.test_preemption import preempting
from tests.support.scenario import node
from tests.support.slurm import HOUR, SlurmScenario, job


def components(*parts, **shared):
    return [
        job(f"h{at}", **shared | part) | {"slurm_het_job": "h"} for at, part in enumerate(parts)
    ]


def spreading(name, cpus, at=0):
    """As `sbatch -n`, of a job that one node could hold."""
    row = job(name, at, cpu=cpus, min_workers=1, max_workers=cpus)
    return row | {"slurm_total_cpu_milli": 1000 * cpus}


def test_components_wait_for_backfill_and_share_a_node_only_if_they_must():
    jobs = [job("a", runs=5), *components({}, {}, at=10, cpu=2)]
    run = SlurmScenario(nodes(2), jobs)
    assert run.starts["h0"] == run.starts["h1"] > 10
    assert run.nodes_of("h0") != run.nodes_of("h1")
    assert set(SlurmScenario(nodes(1), jobs).by_task("state").values()) == {"completed"}


def test_components_that_are_over_a_limit_together_are_rejected():
    run = SlurmScenario(nodes(2), components({}, {}), accounts={"lab": {"grp_tres": {"cpu": 12}}})
    assert run.by_task("reason_code") == {"h0": 312, "h1": 312}
    assert run.scheduler.why_waiting(1).words == "AssocGrpCpuLimit"


def test_components_preempt_only_if_all_then_start():
    low = [job(name, qos="low") for name in "ab"]
    run = preempting(nodes(2), low + components({}, {}, at=600))
    assert 600 <= run.starts["h0"] == run.starts["h1"] <= 630
    run = preempting(nodes(2), [low[0], job("safe"), *components({}, {}, at=600)])
    assert set(run.by_task("attempts").values()) == {1}


def test_components_that_were_running_carry_on_together_or_not_at_all():
    jobs = [job("a", running=True), *components({}, {}, running=True)]
    assert set(SlurmScenario(nodes(3), jobs).starts.values()) == {0}
    starts = SlurmScenario(nodes(2), jobs).starts
    assert starts["h0"] == starts["h1"] >= HOUR


@pytest.mark.parametrize(
    ("free", "cpus", "taken"),
    [([8, 22], 20, ["n1"]), ([28, 14, 28, 20], 12, ["n1"]), ([8, 22, 8], 24, ["n0", "n1"])],
)
def test_cpus_that_may_spread_go_to_the_tightest_node_that_holds_them_all(free, cpus, taken):
    cluster = [node(f"n{at}", cpu) for at, cpu in enumerate(free)]
    cluster.append(node("dear", 64, weight=9))
    assert SlurmScenario(cluster, [spreading("a", cpus)]).nodes_of("a") == taken


def test_they_spread_over_no_more_nodes_than_a_limit_allows():
    cluster = [*nodes(4, cpu=4), node("dear", 16, weight=9)]
    run = SlurmScenario(cluster, [spreading("a", 16)], qos={"normal": {"max_tres": {"node": 2}}})
    assert run.tasks["a"]["state"] == "completed"
    assert len(run.nodes_of("a")) <= 2


def test_an_exclusive_job_that_has_waited_has_the_size_of_its_nodes():
    jobs = [job("a"), job("half", 1, cpu=4), job("whole", 2, cpu=1, exclusive=True)]
    priority = {"multifactor": True, "weight_job_size": 1000}
    assert SlurmScenario(nodes(1), jobs, priority=priority).starts["whole"] == HOUR
    strict = SlurmScenario(nodes(1), jobs, priority=priority, passes=BUILTIN)
    assert strict.starts["half"] == HOUR


def test_a_job_that_outlasts_its_own_limit_asks_for_all_of_it_again():
    jobs = [job("a", runs=2 * HOUR, limit=HOUR + 10, recorded=False)]
    run = SlurmScenario(nodes(1), jobs, partitions={"batch": {"max_time_s": HOUR}})
    assert run.attempts("a", "end_s") == [(HOUR,), (HOUR + 10,), (2 * HOUR,)]


def test_a_suspended_job_still_counts_toward_its_limits():
    jobs = [job("low", qos="low"), job("b"), job("high", 600, runs=HOUR + 600)]
    run = preempting(nodes(2), [*jobs, job("next", 700, qos="low")], "suspend", {"grp_jobs": 1})
    assert run.starts["next"] >= run.attempts("low", "end_s")[-1][0]


def test_when_full_rejects_no_job_that_a_pass_has_not_tried():
    jobs = [job("a", runs=60), job("b"), job("after_b", dependency="1", cpu=0)]
    jobs += [job("later", begin=600 * 10**6)]
    full = {"scheduling": {"when_full": "reject"}}
    states = SlurmScenario(nodes(1), jobs, settings=full, passes=BUILTIN).by_task("state")
    assert [name for name in states if states[name] != "completed"] == ["b"]


def test_a_job_that_no_pass_has_seen_has_no_reason():
    passes = BUILTIN | {"batch_sched_delay": 10, "sched_interval": 1e6}
    run = SlurmScenario(nodes(2), [job("a"), job("b", 1)], passes=passes, run=False)
    assert run.until(1).why_waiting(1).words == "None"


def test_downtime_holds_while_shorter_ones_come_and_go():
    down = [(0, 0, 9 * HOUR), (1, 10, 20), (1, 30, 40), (1, 4 * HOUR, 5 * HOUR)]
    jobs = [job("a", 50), job("pair", 60, nodes=2), job("late", 3.5 * HOUR)]
    run = SlurmScenario(nodes(2), jobs, downtime=down)
    assert run.starts == {"a": 50, "pair": 9 * HOUR, "late": 5 * HOUR}


def test_components_that_fit_only_one_by_one_are_rejected_and_block_nobody():
    run = SlurmScenario(nodes(1), [*components({}, {}), job("b", 10)])
    assert run.scheduler.why_waiting(0).words == "BadConstraints"
    assert run.starts["b"] == 10


def test_a_component_leaves_the_node_that_another_needs():
    cluster = [node("gpu", gpus=1), node("plain", weight=9)]
    run = SlurmScenario(cluster, components({}, {"gpus": 1}))
    assert run.by_task("node") == {"h0": "plain", "h1": "gpu"}


def test_a_job_that_needs_the_nodes_of_a_closed_partition_closes_nothing():
    partitions = {"gpu": {"nodes": [(0, 2)]}, "all": {}}
    jobs = [job("a", partition="gpu"), job("wide", 10, nodes=2, partition="gpu")]
    jobs += [job("needs", 20, nodes=2, partition="all"), job("small", 30, partition="all")]
    run = SlurmScenario(nodes(3), jobs, partitions=partitions, passes=BUILTIN)
    assert run.starts["small"] == 30


def test_a_used_up_limit_still_lets_a_smaller_job_by():
    jobs = [job("a"), job("b", 10), job("c", 10), job("small", 20, cpu=2)]
    run = SlurmScenario(nodes(4), jobs, accounts={"lab": {"grp_tres": {"cpu": 10}}}, passes=BUILTIN)
    assert run.starts == {"a": 0, "b": HOUR, "c": 2 * HOUR, "small": 20}


@pytest.mark.parametrize("priority", [{}, {"multifactor": True, "weight_job_size": 100}])
def test_the_next_link_of_a_chain_goes_behind_those_that_wait(priority):
    jobs, limited = [job("a", runs=3 * HOUR), job("b", 10)], {"batch": {"max_time_s": HOUR}}
    assert SlurmScenario(nodes(1), jobs, partitions=limited, priority=priority).starts["b"] == HOUR


def test_a_limit_for_each_node_counts_the_nodes_that_a_job_spreads_over():
    wide = job("a", nodes=2, min_workers=1, max_workers=16) | {"slurm_total_cpu_milli": 16_000}
    run = SlurmScenario(nodes(2), [wide], qos={"normal": {"max_tres_per_node": {"cpu": 8}}})
    assert run.tasks["a"]["state"] == "completed"
