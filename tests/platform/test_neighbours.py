"""What one run computes, or waits for, holds up no other. The benchmark has the times."""

import psutil
import pytest

from schedlab_common.wire import gateway_pb2 as wire
from tests.support.neighbours import (
    SLEEPY_PLUGIN,
    huge_gangs,
    many_requests,
    one_long_pass,
    wait_until_at_rest,
    wait_until_computing,
)
from tests.support.platform import (
    GATED_PLUGIN,
    Platform,
    gated,
    local_digests,
    samples,
    small_experiment,
)
from tests.support.servers import wait_until

pytestmark = pytest.mark.long

TINY = small_experiment(tasks=20)


@pytest.fixture(scope="module")
def platform():
    policies = {
        "policy": ["lrp", "kcss", "sleepy", "gated"],
        "plugin": [SLEEPY_PLUGIN, GATED_PLUGIN],
    }
    with Platform(schedulers=[policies], simulator={"stop_grace_s": 0.1}) as platform:
        yield platform


def losses(platform):
    found = samples(platform.scrape(), "schedlab_retries_total")
    return sum(value for labels, value in found if labels["cause"].endswith("r_lost"))


def assert_a_tiny_run_passes(platform, busy, **fields):
    """While no trial of the busy run ends."""
    before = platform.run(busy).trials
    tiny = platform.submit(TINY, **fields)
    assert platform.digests(tiny) == local_digests(TINY)
    assert platform.trials(tiny)[0].attempts == 1
    assert platform.run(busy).trials == before


def cancel(platform, run_id):
    platform.stub.CancelRun(wire.CancelRunRequest(run_id=run_id))


def delete(platform, run_id):
    platform.stub.DeleteRun(wire.DeleteRunRequest(run_id=run_id))


def test_one_long_pass_costs_no_trial_an_attempt(platform, tmp_path):
    experiment, tasks = one_long_pass()
    (path := tmp_path / "tasks.csv").write_text(tasks)
    before = losses(platform)
    run_id = platform.submit(experiment, {"tasks.csv": path})
    wait_until_computing(platform.schedulers[0].pid)
    assert_a_tiny_run_passes(platform, run_id)
    assert platform.digests(run_id) == local_digests(experiment, {"tasks.csv": path})
    assert (platform.trials(run_id)[0].attempts, losses(platform)) == (1, before)


@pytest.mark.parametrize("stop", [cancel, delete])
def test_huge_gangs_let_others_pass_and_stop_with_their_run(platform, stop):
    (scheduler,) = platform.schedulers
    run_id = platform.submit(huge_gangs())
    wait_until_computing(scheduler.pid)
    assert_a_tiny_run_passes(platform, run_id)
    stop(platform, run_id)
    wait_until_at_rest(scheduler.pid)


def test_huge_gangs_stop_at_a_deadline_and_with_their_simulator(platform):
    (scheduler,), (simulator,) = platform.schedulers, platform.simulators
    run_id = platform.submit(huge_gangs(seeds=1))
    wait_until_computing(scheduler.pid)
    children = psutil.Process(simulator.pid).children(recursive=True)
    simulator.process.terminate()
    assert simulator.process.wait(30) == 0
    wait_until_at_rest(scheduler.pid)
    wait_until(lambda: not any(map(is_alive, children)), "its processes to end")

    with platform.add("simulator", trial_timeout_s=3):
        assert "it ran for 3 s" in platform.finish(run_id).error
        wait_until_at_rest(scheduler.pid)
        # Each takes a second, and the last waits three for its turn at the plugin.
        assert platform.digests(platform.submit(small_experiment(["sleepy"], 20, seeds=4)))
    simulator.start()


def is_alive(process):
    return process.is_running() and process.status() != psutil.STATUS_ZOMBIE


def test_what_a_simulator_computes_lets_others_pass_and_stops_with_its_run(platform):
    (simulator,), (experiment, tasks) = platform.simulators, many_requests()
    run_id = platform.submit(experiment, {"tasks.csv": tasks.encode()})
    wait_until_computing(simulator.pid)
    assert_a_tiny_run_passes(platform, run_id)
    cancel(platform, run_id)
    wait_until_at_rest(simulator.pid)


def test_trials_that_wait_for_a_slow_plugin_hold_no_slot(platform):
    slow = platform.submit(small_experiment(["sleepy"], tasks=5000, seeds=20))
    platform.wait_for(slow, lambda run: run.trials.running == 4)
    assert_a_tiny_run_passes(platform, slow)
    delete(platform, slow)


def test_they_hold_up_no_other_policy_of_their_own_run(platform, tmp_path):
    run_id = platform.submit(small_experiment([gated(tmp_path / "never"), "lrp"], seeds=12))
    platform.wait_for(run_id, lambda run: run.trials.succeeded == 12)
    delete(platform, run_id)


def test_a_user_whose_runs_all_wait_leaves_room_for_others(platform, tmp_path):
    stuck = small_experiment([gated(tmp_path / "never")], seeds=5)
    run_ids = [platform.submit(stuck, user="ann") for _ in range(20)]
    running = "SELECT count(*) FROM trials WHERE state = 'running'"
    wait_until(lambda: platform.sql(running) == [(16,)], "half of the simulator to fill")
    assert_a_tiny_run_passes(platform, run_ids[0], user="bo")
    assert platform.sql(running) == [(16,)]
    for run_id in reversed(run_ids):
        delete(platform, run_id)


def test_a_process_that_dies_costs_no_other_run_an_attempt(platform, tmp_path):
    (simulator,) = platform.simulators
    simulator.restart()
    experiment = small_experiment([gated(tmp_path / "gate")])
    run_ids = [platform.submit(experiment, user=user) for user in ("ann", "bo")]
    for run_id in run_ids:
        platform.wait_for(run_id, lambda run: run.trials.running)

    def forked():
        found = [
            each for child in psutil.Process(simulator.pid).children() for each in child.children()
        ]
        return len(found) == 3 and min(found, key=lambda each: (each.create_time(), each.pid))

    wait_until(forked, "a process for each run, and a spare").kill()
    wait_until(lambda: platform.trials(run_ids[0])[0].attempts == 2, "it to start over")
    (tmp_path / "gate").touch()
    assert platform.digests(run_ids[0]) == platform.digests(run_ids[1])
    assert platform.trials(run_ids[1])[0].attempts == 1
