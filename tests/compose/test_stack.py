"""The running stack. The tests share it, and the last one takes it apart and puts it back."""

import json

import pytest
from schedlab_core.policies.registry import BUILT_IN

import schedlab
from tests.compose.stack import IMAGE, eventually, output_of
from tests.support.servers import query_prometheus

# The first test also waits for the images to be built.
pytestmark = [pytest.mark.compose, pytest.mark.timeout(1800)]

SMALL = {
    "name": "compose",
    "cluster": {"pools": [{"count": 12, "cpu": 32, "memory_mib": 131072, "gpus": 4}]},
    "workload": {
        "mix": [
            {"weight": 3, "cpu": 2, "memory_mib": 4096, "gpus": 0.5, "duration_s": 40},
            {"cpu": 8, "memory_mib": 16384, "gpus": 2, "duration_s": {"exponential": 60}},
        ],
        "arrivals": "poisson",
        "offered_load": 0.9,
        "tasks": 400,
    },
}
PLUGIN = """
import schedlab

@schedlab.policy
def emptiest(nodes, task):
    return nodes.free_cpu
"""


def digests_in_process(experiment, folder):
    results = schedlab.run(experiment, out=folder / "results", jobs=1, report=False)
    return results.summary["digest"].to_pylist()


def test_client_prints_the_table_of_the_default_example(stack, tmp_path):
    (client,) = stack.containers("client")
    status = output_of("docker", "wait", client["Id"], timeout=600).strip()
    printed = stack.compose("logs", "--no-color", "client")
    assert status == "0", printed

    (run,) = stack.ask("ListRuns").runs
    assert stack.digests(run.run_id) == digests_in_process("quickstart", tmp_path)
    for trial in stack.trials(run.run_id):
        assert trial.policy in printed


def test_every_service_is_healthy_and_none_had_to_restart(stack):
    def health():
        states = [container["State"] for container in stack.containers()]
        return {state["Health"]["Status"] for state in states if state["Running"]}

    eventually(lambda: health() == {"healthy"}, "every service to be healthy")
    assert {container["RestartCount"] for container in stack.containers()} == {0}


def test_image_does_not_run_as_root(stack):
    assert output_of("docker", "run", "--rm", IMAGE, "id", "-un").strip() == "schedlab"


def test_every_policy_gives_its_local_digest_and_compiles_nothing(stack, tmp_path):
    experiment = SMALL | {"policies": list(BUILT_IN)}
    assert stack.digests(stack.submit(experiment)) == digests_in_process(experiment, tmp_path)

    # Numba writes down whatever it compiles, so no new file means that the image's were used.
    for container in stack.containers():
        changes = output_of("docker", "diff", container["Id"])
        assert "/var/cache/schedlab" not in changes, container["Name"]


def test_prometheus_scrapes_timings_and_telemetry(stack):
    url = f"http://127.0.0.1:{stack.ports['PROMETHEUS']}"
    for series in "pf_metric_run_duration_millisecond", "DCGM_FI_DEV_GPU_UTIL":
        eventually(lambda series=series: query_prometheus(url, series), series)
    up = {row["metric"]["job"]: row["value"][1] for row in query_prometheus(url, "up")}
    assert up == {"schedlab": "1", "telemetry": "1"}


def test_a_plugin_joins_the_running_stack(stack, tmp_path):
    plugin = tmp_path / "my_policy.py"
    plugin.write_text(PLUGIN)
    stack.variables["PLUGIN"] = str(plugin)
    stack.compose("up", "--detach", "scheduler-plugin")
    eventually(lambda: stack.replicas("emptiest") == 1, "the plugin to join")

    experiment = SMALL | {"policies": ["emptiest"]}
    local = schedlab.run(experiment, out=tmp_path / "out", jobs=1, report=False, plugins=[plugin])
    assert stack.digests(stack.submit(experiment)) == local.summary["digest"].to_pylist()
    stack.compose("--profile=plugin", "rm", "--stop", "--force", "scheduler-plugin")


def test_a_run_survives_scaling_a_cut_off_scheduler_and_down_then_up(stack, tmp_path):
    # With one instant a window the run lasts through every disturbance, on however fast a machine.
    # The stack comes up again without that, and finishes it quickly.
    slow = tmp_path / "slow.yml"
    slow.write_text(
        json.dumps({"services": {"simulator": {"environment": {"SCHEDLAB_MAX_INSTANTS": "1"}}}})
    )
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

    assert stack.digests(run) == digests_in_process(experiment, tmp_path)
