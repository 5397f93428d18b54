"""What a gateway refuses for its size, and that no user's submissions are in another's way."""

import json
from contextlib import suppress

import psutil
import pytest

import schedlab
from schedlab_common.wire import gateway_pb2 as wire
from tests.support.oversized import (
    CASES,
    GANGS,
    LIMIT_MIB,
    LONG,
    SACCT,
    experiment,
    from_file,
    lines,
    with_column,
)
from tests.support.platform import Platform, local_digests, refused, small_experiment
from tests.support.servers import wait_until

pytestmark = pytest.mark.long

SMALL = small_experiment()


@pytest.fixture(scope="module")
def platform():
    with Platform(gateway={"max_trial_mib": LIMIT_MIB}, schedulers=[{"policy": "lrp"}]) as platform:
        yield platform


def request(content, user, **fields):
    return wire.SubmitRunRequest(experiment_yaml=json.dumps(content), user=user, **fields)


def checkers(gateway):
    """The children of its fork server."""
    found = []
    for child in psutil.Process(gateway.pid).children():
        with suppress(psutil.NoSuchProcess):
            found += child.children()
    return found


def slow_request(platform, user):
    """It takes minutes to check, and little memory: each point has other first tasks to count."""
    content, files = from_file(with_column("user", 200_000))
    content["sweep"] = {"workload.tasks": list(range(190_000, 193_000))}
    return request(content, user, inputs={"input": platform.upload(files["input"])})


def test_the_default_limits_refuse_1000_tasks_of_500_000_workers(platform):
    with platform.add("gateway", max_trial_mib="") as gateway:
        stub = platform.connect(gateway)
        with refused("RESOURCE_EXHAUSTED", "500,000,000 workers; this gateway's limit is 10.0 GiB"):
            stub.SubmitRun(request(GANGS, "gangs"), wait_for_ready=True)
        assert not stub.ListRuns(wire.ListRunsRequest(user="gangs")).runs
        family = psutil.Process(gateway.pid).children(recursive=True)
        psutil.Process(gateway.pid).kill()
        wait_until(lambda: not list(gateway.folder.glob("pymp-*")), "the socket to go")
        assert family
        wait_until(lambda: not any(map(is_alive, family)), "the fork server to end")


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.mark.parametrize("case", CASES)
def test_each_excess_is_refused_and_named(platform, case):
    make, parts = CASES[case]
    with refused("RESOURCE_EXHAUSTED", parts[-1]):
        platform.submit(*make(), user="refused")
    assert not platform.stub.ListRuns(wire.ListRunsRequest(user="refused")).runs


def test_too_many_queues_are_refused(platform):
    with refused("RESOURCE_EXHAUSTED", "20,001 queues; this gateway's limit is 20,000"):
        platform.submit(*from_file(with_column("queue", 20_001)))


def test_gangs_that_never_fit_run_and_those_that_do_are_large(platform):
    content = experiment(nodes=10, sweep={"workload.mix.0.workers": [500, 500_000]})
    run_id = platform.submit(content)
    assert platform.digests(run_id) == local_digests(content)
    rows = platform.sql("SELECT large FROM trials WHERE run_id = :id ORDER BY trial", id=run_id)
    assert [large for (large,) in rows] == [True, False]


def test_a_trial_whose_restarts_pile_up_fails_once_and_as_it_does_in_process(platform):
    faults = {"per_1000_node_days": 1e4, "mix": {"node_crash": 1}, "max_retries": 1_000_000}
    shape = {"workers": 1000, "duration_s": 1e9}
    content = experiment(10, tasks=1, shape=shape, faults=faults, model={"max_history_mib": 10})
    run_id = platform.submit(content)
    assert platform.finish(run_id).state == wire.RUN_STATE_FAILED
    (trial,) = platform.trials(run_id)
    assert trial.attempts == 1
    assert "model.max_history_mib" in trial.error
    with pytest.raises(schedlab.TrialError) as local:
        schedlab.run(content)
    assert str(local.value).endswith(trial.error)


def test_slow_checks_hold_up_nobody_else_and_end_with_their_callers(platform):
    slow = [platform.stub.SubmitRun.future(slow_request(platform, "slow")) for _ in range(3)]
    wait_until(lambda: len(checkers(platform.gateway)) > 1, "the checks to begin")
    assert platform.digests(platform.submit(SMALL, user="quick")) == local_digests(SMALL)
    # This is too much for the quick lane, so it needs the slow lane's other place.
    wide = with_column("user", 50_000, "{:01000}".format)
    platform.submit(*from_file(wide, tasks=10), user="other")
    assert platform.gateway.readiness()[0] == 200

    assert len(checkers(platform.gateway)) > 1
    assert all(call.cancel() for call in slow)
    wait_until(lambda: len(checkers(platform.gateway)) <= 1, "all but the spare to end", 20)
    assert not list(platform.gateway.folder.glob("schedlab-inputs-*"))
    assert not platform.stub.ListRuns(wire.ListRunsRequest(user="slow")).runs


def test_a_check_is_refused_when_it_takes_too_long_or_is_killed(platform):
    with platform.add("gateway", max_check_s=3) as gateway:
        stub = platform.connect(gateway)
        with refused("RESOURCE_EXHAUSTED", "limit of 3 s (--max-check-s)"):
            stub.SubmitRun(slow_request(platform, "slow"), wait_for_ready=True)

        call = stub.SubmitRun.future(slow_request(platform, "slow"))
        while not call.done():
            for checker in checkers(gateway):
                with suppress(psutil.NoSuchProcess):
                    checker.kill()  # as the kernel would
        with refused("RESOURCE_EXHAUSTED", "more than the 1.0 GiB"):
            call.result()
        assert stub.SubmitRun(request(SMALL, "slow")).run.run_id


@pytest.mark.skipif(not psutil.LINUX, reason="only there is a check's memory confined")
def test_a_check_cannot_take_more_memory_than_it_is_given(platform):
    """To size a fill of shards, the check makes the nodes before it has counted their names."""
    day, tres = "2024-01-01T00:00", "cpu=1,gres/shard=1"
    dump = lines(SACCT, [f"1|u|a|p|COMPLETED|{day}:00|{day}:00|{day}:10|10|{tres}|{tres}"])
    content, _ = from_file(dump, 1_000_000, {"name": LONG, "gpus": 1}, arrivals="fill", demand=0.01)
    hungry = request(content, "hungry", inputs={"input": platform.upload(dump)})
    with platform.add("gateway", max_trial_mib=100) as gateway:
        with refused("RESOURCE_EXHAUSTED", "more than the 100 MiB that this gateway has for it"):
            platform.connect(gateway).SubmitRun(hungry, wait_for_ready=True)
        assert gateway.readiness()[0] == 200
