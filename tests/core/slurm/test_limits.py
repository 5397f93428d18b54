"""Limits, time limits, dependencies and arrays, and the reasons that `squeue` would give."""

import pytest

from tests.support.scenario import node
from tests.support.slurm import HOUR, SlurmScenario, job

FOUR = [node(f"n{index}", gpus=4) for index in range(4)]
GPUS = {"gres/gpu": 6}


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"qos": {"normal": {"max_tres_per_user": GPUS}}}, "QOSMaxGRESPerUser"),
        ({"qos": {"normal": {"max_tres_per_account": GPUS}}}, "MaxGRESPerAccount"),
        ({"qos": {"normal": {"max_jobs_per_user": 1}}}, "QOSMaxJobsPerUserLimit"),
        ({"accounts": {"lab": {"grp_tres": {"gres/gpu:A100": 6}}}}, "AssocGrpGRES"),
        ({"accounts": {"top": {"grp_jobs": 1}, "lab": {"parent": "top"}}}, "AssocGrpJobsLimit"),
        ({"accounts": {"lab": {"grp_tres": {"node": 1}}}}, "AssocGrpNodeLimit"),
        ({"users": {"ann": {"max_jobs": 1}}}, "AssocMaxJobsLimit"),
        ({"users": {"ann": {"grp_tres": {"billing": 15}}}}, "AssocGrpBilling"),
    ],
)
def test_a_job_over_a_limit_waits_and_blocks_nobody(settings, reason):
    jobs = [job(name, gpus=4, gpu_models="A100") for name in "ab"]
    jobs.append(job("other", 10, runs=9 * HOUR, nodes=3, user="bob", account="far"))
    assert SlurmScenario(FOUR, jobs, **settings).starts == {"a": 0, "b": HOUR, "other": 10}
    assert SlurmScenario(FOUR, jobs, run=False, **settings).until(10).why_waiting(1).words == reason


def test_jobs_that_share_a_node_count_it_once():
    jobs = [job(name, cpu=4) for name in "abc"]
    run = SlurmScenario(FOUR, jobs, accounts={"lab": {"grp_tres": {"node": 1}}})
    assert run.starts == {"a": 0, "b": 0, "c": HOUR}


def test_run_minutes_free_up_as_jobs_run():
    accounts = {"lab": {"grp_tres_run_mins": {"cpu": 8 * 90}}}
    assert 1800 <= SlurmScenario(FOUR, [job("a"), job("b")], accounts=accounts).starts["b"] <= 1860


def test_the_first_limit_that_is_set_prevails():
    def second_start(own, **more):
        qos = {"normal": own, "part": {"max_jobs_per_user": 1}}
        return SlurmScenario(FOUR, [job("a"), job("b")], qos=qos, **more).starts["b"]

    two, partitions = {"max_jobs_per_user": 2}, {"batch": {"qos": "part"}}
    assert second_start(two, users={"ann": {"max_jobs": 1}}) == 0
    assert second_start(two, partitions=partitions) == HOUR
    assert second_start(two | {"over_part_qos": True}, partitions=partitions) == 0


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"qos": {"normal": {"max_tres": {"cpu": 8}}}}, "QOSMaxCpuPerJobLimit"),
        ({"accounts": {"lab": {"grp_tres": {"cpu": 8}}}}, "AssocGrpCpuLimit"),
        ({"partitions": {"batch": {"max_nodes": 1}}}, "PartitionNodeLimit"),
        ({"partitions": {"batch": {"nodes": [(0, 1)]}}}, "BadConstraints"),
    ],
)
def test_a_job_that_could_never_start_is_refused(settings, reason):
    run = SlurmScenario(FOUR, [job("wide", nodes=2), job("next", dependency="0")], **settings)
    assert run.by_task("reason_code") == {"wide": 312, "next": None}
    assert (run.scheduler.why_waiting(0).words, run.starts["next"]) == (reason, 0)


def test_a_lowered_time_limit_makes_a_chain_and_loses_no_work():
    jobs = [
        job("long", runs=2.5 * HOUR, limit=4 * HOUR),
        job("short", 10, runs=600, limit=4 * HOUR),
    ]
    partitions = {"batch": {"max_time_s": HOUR}}
    run = SlurmScenario(FOUR[:1], jobs, partitions=partitions)
    assert [end - start for start, end in run.attempts("long", "start_s", "end_s")] == [
        3600,
        3600,
        1800,
    ]
    assert set(run.by_task("state").values()) == {"completed"}
    killed = SlurmScenario(FOUR[:1], jobs, partitions=partitions, over_time_limit="kill")
    assert killed.by_task("reason_code") == {"long": 313, "short": None}
    refused = SlurmScenario(FOUR[:1], jobs, partitions=partitions, over_time_limit="reject")
    assert refused.by_task("reason_code") == {"long": 313, "short": 313}


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"partitions": {"batch": {"max_time_s": 0}}}, "PartitionTimeLimit"),
        ({"qos": {"normal": {"max_wall_s": 0}}}, "QOSMaxWallDurationPerJobLimit"),
        ({"users": {"ann": {"max_wall_s": 0}}}, "AssocMaxWallDurationPerJobLimit"),
    ],
)
def test_a_time_limit_of_zero_refuses_a_job(settings, reason):
    run = SlurmScenario(FOUR, [job("a", recorded=False)], **settings)
    assert (run.by_task("state"), run.scheduler.why_waiting(0).words) == ({"a": "rejected"}, reason)


def test_a_jobs_own_limit_stops_it_unless_the_record_shows_otherwise():
    jobs = [job("timeout", 0, 630, 600), job("made-up", 0, 630, 600, recorded=False)]
    run = SlurmScenario(FOUR, jobs)
    assert (run.attempts("timeout", "end_s"), run.attempts("made-up", "end_s")) == (
        [(630,)],
        [(600,), (630,)],
    )


def test_a_job_keeps_to_the_partitions_that_allow_its_time():
    partitions = {"short": {"nodes": [(0, 1)], "max_time_s": 60}, "long": {"nodes": [(1, 2)]}}
    run = SlurmScenario(FOUR, [job("a", partition="short,long")], partitions=partitions)
    assert run.nodes_of("a") == ["n1"]


@pytest.mark.parametrize(
    ("dependency", "start"), [("0,1", 2 * HOUR), ("0?1", HOUR), ("s1+600", 600), ("0,s1", HOUR)]
)
def test_a_dependent_job_starts_to_wait_when_it_is_released(dependency, start):
    jobs = [job("a"), job("b", runs=2 * HOUR), job("c", 10, dependency=dependency)]
    row = SlurmScenario(FOUR, jobs).tasks["c"]
    assert start <= row["start_s"] <= start + 3
    assert row["submit_s"] == start
    assert SlurmScenario(FOUR, jobs, run=False).until(20).why_waiting(2).words == "Dependency"


def test_a_parent_that_fits_no_node_holds_up_nobody():
    run = SlurmScenario(FOUR, [job("huge", cpu=99), job("child", 10, dependency="0")])
    assert run.starts == {"huge": None, "child": 10}


def test_a_throttle_holds_an_arrays_tasks_and_that_is_no_wait():
    jobs = [job(f"t{index}", runs=100, cpu=1, array=7, throttle=2) for index in range(50)]
    run = SlurmScenario(FOUR, jobs)
    assert list(run.starts.values()) == [100 * (index // 2) for index in range(50)]
    assert set(run.by_task("wait_s").values()) == {0}
    assert (
        SlurmScenario(FOUR, jobs, run=False).until(0).why_waiting(40).words == "JobArrayTaskLimit"
    )


def test_an_array_takes_one_place_in_the_depth_of_a_pass():
    jobs = [job("a", nodes=3), *(job(f"t{index}", 10, nodes=4, array=1) for index in range(40))]
    run = SlurmScenario(FOUR, [*jobs, job("short", 20, runs=60)], passes={"bf_max_job_test": 21})
    assert run.starts["short"] <= 50


def test_the_reasons_of_a_full_cluster():
    jobs = [
        job("a", nodes=3),
        job("b", 10, nodes=2),
        job("c", 20, nodes=2),
        job("d", 20, 9 * HOUR, nodes=4),
    ]
    slurm = SlurmScenario(FOUR, jobs, run=False, downtime=[(0, 5 * HOUR, 6 * HOUR)]).until(30)
    assert [slurm.why_waiting(task)[1:] for task in (1, 2, 3)] == [
        (-1, "Resources"),
        (1, "Priority"),
        (-1, "ReqNodeNotAvail"),
    ]


def test_a_job_that_was_running_carries_on_whatever_the_limits():
    jobs = [job(name, runs=2 * HOUR, running=True) for name in "ab"]
    run = SlurmScenario(FOUR, jobs, users={"ann": {"max_jobs": 1, "max_wall_s": HOUR}})
    assert run.attempts("b", "start_s", "end_s") == [(0, 2 * HOUR)]
