"""One run, while the stack is scaled, cut apart, taken down and brought back."""

import json
import time

import pytest

from tests.compose.experiments import SMALL, digests_in_process
from tests.compose.stack import eventually, output_of

pytestmark = [pytest.mark.compose, pytest.mark.timeout(1800)]

# Every task arrives before the first ends, so a trial takes a few windows. With one instant a
# window it takes 600, and the run lasts through every disturbance.
EXPERIMENT = SMALL | {
    "workload": {
        "mix": [{"cpu": 1, "memory_mib": 1024, "gpus": 0.1, "duration_s": {"uniform": [900, 999]}}],
        "arrivals": "poisson",
        "rate_per_s": 1,
        "tasks": 300,
    },
    "policies": ["rccs"],
    "seeds": 600,
}
ONE_INSTANT = {"services": {"simulator": {"environment": {"SCHEDLAB_MAX_INSTANTS": "1"}}}}


def test_a_run_survives_scaling_a_cut_off_scheduler_and_down_then_up(stack, tmp_path):
    stack.wait_for_client()
    slow = tmp_path / "slow.yml"
    slow.write_text(json.dumps(ONE_INSTANT))
    stack.files.append(slow)
    stack.compose("up", "--detach", "--no-deps", "simulator")
    run = stack.submit(EXPERIMENT)

    def finished_by(role):
        return {getattr(trial, role) for trial in stack.trials(run) if trial.summary.digest}

    def goes_on(after):
        done = stack.run(run).trials.succeeded
        eventually(lambda: stack.run(run).trials.succeeded > done + 4, f"progress after {after}")

    def attempts_again():
        return sum(max(trial.attempts - 1, 0) for trial in stack.trials(run))

    goes_on("submitting")
    stack.scale("scheduler-rccs", 3)
    eventually(lambda: len(finished_by("scheduler")) == 3, "three schedulers to finish trials")
    stack.scale("scheduler-rccs", 1)
    assert stack.replicas("rccs") == 1
    goes_on("scaling down")

    stack.scale("simulator", 2)
    eventually(lambda: len(finished_by("simulator")) == 2, "two simulators to finish trials")

    (scheduler,) = stack.containers("scheduler-rccs")
    before = attempts_again()
    output_of("docker", "network", "disconnect", stack.network, scheduler["Id"])
    eventually(lambda: attempts_again() > before, "the lost scheduler's trials to start over")
    assert stack.replicas("rccs") == 0
    output_of("docker", "network", "connect", stack.network, scheduler["Id"])
    goes_on("the scheduler's return")

    stack.down()
    down_us = time.time() * 1e6
    stack.files.remove(slow)
    stack.compose("up", "--detach")

    digests = stack.digests(run)
    assert stack.run(run).times.last_trial_us > down_us, "the run was to be under way at `down`"
    assert len(set(digests)) == EXPERIMENT["seeds"]
    assert digests == digests_in_process(EXPERIMENT)
