"""One run, while the stack is scaled, cut apart, taken down and brought back."""

import json

import pytest

from tests.compose.experiments import SMALL, digests_in_process
from tests.compose.stack import eventually, output_of

pytestmark = [pytest.mark.compose, pytest.mark.timeout(1800)]

ONE_INSTANT = {"services": {"simulator": {"environment": {"SCHEDLAB_MAX_INSTANTS": "1"}}}}


def test_a_run_survives_scaling_a_cut_off_scheduler_and_down_then_up(stack, tmp_path):
    stack.wait_for_client()
    # With one instant a window the run lasts through every disturbance. The stack comes up again
    # without that, and finishes it quickly.
    slow = tmp_path / "slow.yml"
    slow.write_text(json.dumps(ONE_INSTANT))
    stack.files.append(slow)
    stack.compose("up", "--detach", "--no-deps", "simulator")
    workload = SMALL["workload"] | {"tasks": 2000}
    experiment = SMALL | {"workload": workload, "policies": ["rccs"], "seeds": 400}
    run = stack.submit(experiment)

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

    assert stack.run(run).trials.queued > 50, "the run was to be under way at `down`"
    stack.compose("down")
    assert stack.containers() == []
    stack.files.remove(slow)
    stack.compose("up", "--detach")

    assert stack.digests(run) == digests_in_process(experiment)
