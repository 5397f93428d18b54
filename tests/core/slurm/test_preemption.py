import pytest

from tests.support.scenario import node
from tests.support.slurm import HOUR, SlurmScenario, job

TWO = [node("n0"), node("n1")]
LOW_AND_HIGH = [job("low", qos="low"), job("high", 600, runs=600)]


def preempting(cluster, jobs, mode="requeue", low=None, **more):
    qos = {"normal": {"preempts": ["low"], "priority": 9}, "low": low or {}}
    return SlurmScenario(cluster, jobs, qos=qos, preemption={"by": "qos", "mode": mode}, **more)


def test_a_victim_starts_from_nothing_and_its_hold_is_no_wait():
    run = preempting(TWO[:1], LOW_AND_HIGH)
    start = run.starts["high"]
    assert 600 <= start <= 601
    assert run.attempts("low", "start_s", "end_s") == [(0, 600), (start + 600, start + 4200)]
    assert run.tasks["low"]["wait_s"] == pytest.approx(start - 120)


def test_cancel_gives_the_victim_up_and_suspend_keeps_its_work():
    assert preempting(TWO[:1], LOW_AND_HIGH, "cancel").tasks["low"]["reason_code"] == 314
    suspended = preempting(TWO[:1], LOW_AND_HIGH, "suspend")
    assert suspended.attempts("low", "start_s", "end_s") == [(0, 600), (1200, 4200)]


def test_a_suspended_job_would_keep_its_gpus():
    jobs = [job("low", qos="low", gpus=1), job("high", 600, gpus=1)]
    assert preempting([node("n0", gpus=1)], jobs, "suspend").starts["high"] == HOUR


@pytest.mark.parametrize(
    ("low", "start"),
    [({"grace_s": 300}, 900), ({"preempt_exempt_s": 1800}, 1800), ({"preempt_mode": "off"}, HOUR)],
)
def test_what_protects_a_victim(low, start):
    assert start <= preempting(TWO[:1], LOW_AND_HIGH, low=low).starts["high"] <= start + 31


def test_only_those_on_the_chosen_nodes_are_killed():
    jobs = [job("small", cpu=2, qos="low"), job("safe", cpu=6), job("large", 5, qos="low")]
    run = preempting(TWO, [*jobs, job("high", 600)])
    assert run.by_task("attempts") == {"small": 1, "safe": 1, "large": 2, "high": 1}


def test_nobody_is_killed_in_vain():
    run = preempting(TWO, [job("low", qos="low"), job("safe"), job("high", 600, nodes=2)])
    assert (run.tasks["low"]["attempts"], run.starts["high"]) == (1, HOUR)
    limited = preempting(
        TWO, [job("low", qos="low"), job("a"), job("b", 600)], users={"ann": {"max_jobs": 2}}
    )
    assert limited.tasks["low"]["attempts"] == 1


def test_a_higher_tier_preempts_a_lower():
    jobs = [job("low", partition="spare"), job("high", 600, partition="owner")]
    partitions = {"spare": {"preempt_mode": "requeue"}, "owner": {"tier": 5}}
    run = SlurmScenario(TWO[:1], jobs, partitions=partitions, preemption={"by": "partition"})
    assert run.by_task("attempts") == {"low": 2, "high": 1}
