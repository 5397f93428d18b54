"""The running stack, used as docs/compose.md says."""

import csv
import io
import json
import os
import re
import shutil
import urllib.request
import zipfile

import pytest
import yaml

from schedlab_core.policies.registry import BUILT_IN
from tests.compose.experiments import SMALL, digests_in_process
from tests.compose.stack import IMAGE, eventually, output_of
from tests.support.platform import BASELINES
from tests.support.programs import ROOT
from tests.support.servers import query_prometheus
from tests.support.web import Pages

# The first test also waits for the images to be built.
pytestmark = [pytest.mark.compose, pytest.mark.timeout(1800)]

# A kernel that is compiled is written down. Docker writes /etc/hostname as a container starts.
NEW_KERNELS = "find $SCHEDLAB_CACHE_DIR -type f -newer /etc/hostname"
AS_GRAFANA = """
import json, os, pathlib, urllib.request, yaml
def provisioned(kind, key):
    (file,) = pathlib.Path(os.environ["GF_PATHS_PROVISIONING"], kind).iterdir()
    return yaml.safe_load(file.read_text())[key][0]
urllib.request.urlopen(provisioned("datasources", "datasources")["url"] + "/-/ready")
dashboards = pathlib.Path(provisioned("dashboards", "providers")["options"]["path"])
for file in sorted(dashboards.iterdir()):
    print(file.name, len(json.loads(file.read_text())["panels"]) > 0)
"""
PLUGIN = """
import schedlab

@schedlab.policy
def emptiest(nodes, task):
    return nodes.free_cpu

@schedlab.scheduler
def least_attained(cluster):
    cluster.run_in_order(cluster.tasks.attained_gpu_s.argsort(kind="stable"))
    cluster.wake_in(300)
"""


@pytest.fixture
def quickstart(stack):
    """The run that the one-shot client made."""
    stack.wait_for_client()
    return next(run.run_id for run in stack.ask("ListRuns").runs if run.name == "quickstart")


@pytest.fixture
def as_user(tmp_path):
    """Docker's options for working in tmp_path, as a user whom the image does not know."""
    tmp_path.chmod(0o777)
    return [f"--volume={tmp_path}:/work", "--workdir=/work", f"--user={os.getuid() or 4242}"]


def digests_in(folder):
    with (folder / "summary.csv").open(newline="") as file:
        return [row["digest"] for row in csv.DictReader(file)]


def newly_compiled(container):
    return output_of("docker", "exec", container["Id"], "sh", "-c", NEW_KERNELS).split()


def test_client_prints_the_table_of_the_default_example(stack, quickstart):
    assert stack.digests(quickstart) == digests_in_process("quickstart")
    printed = stack.wait_for_client()
    assert [policy for policy in BASELINES if policy not in printed] == []


def test_the_pages_are_at_the_printed_address_and_give_a_runs_results(stack, quickstart, tmp_path):
    pages = Pages(stack.ports["WEB"])
    assert f"In a browser: {pages.url}" in stack.wait_for_client()
    assert pages.url in stack.compose("logs", "--no-color", "web")
    assert quickstart in pages.get("/").text
    eventually(lambda: "rccs leads" in pages.get(f"/runs/{quickstart}").text, "the comparison")
    assert "simulate" in pages.get("/platform").text
    assert pages.get("/", host="other.test").status == 400

    run_id = pages.start_run(SMALL)
    stack.digests(run_id)
    zipfile.ZipFile(io.BytesIO(pages.get(f"/runs/{run_id}/results.zip").body)).extractall(tmp_path)
    assert digests_in(tmp_path / run_id) == digests_in_process(SMALL)
    assert (tmp_path / run_id / "report.html").is_file()
    (container,) = stack.containers("web")
    assert [
        each for each in container["Config"]["Env"] if re.match("SCHEDLAB_(NATS|DATA)", each)
    ] == []


def test_every_service_is_healthy_and_none_had_to_restart(stack):
    stack.wait_for_client()

    def health():
        states = [container["State"] for container in stack.containers()]
        return [state["Health"]["Status"] for state in states if state["Running"]]

    eventually(lambda: set(health()) == {"healthy"}, "every service to be healthy")
    others = ["nats", "postgres", "gateway", "web", "simulator", "metrics", "prometheus"]
    assert len(health()) == len(BUILT_IN) + len(others)
    assert {container["RestartCount"] for container in stack.containers()} == {0}


def test_the_containers_were_given_the_proxy(stack):
    for service in ("nats", "client", "prometheus"):
        (container,) = stack.containers(service)
        assert any(entry.startswith("http_proxy=") for entry in container["Config"]["Env"])


def test_grafanas_user_reads_its_files_and_reaches_prometheus(stack, tmp_path):
    # No stand-in has Grafana, so a script takes its place in its container.
    service = {"image": IMAGE, "user": "472", "command": ["python", "-c", AS_GRAFANA]}
    (override := tmp_path / "grafana.yml").write_text(
        json.dumps({"services": {"grafana": service}})
    )
    stack.wait_for_client()
    printed = stack.compose(f"--file={override}", "run", "--rm", "--no-deps", "grafana")
    assert printed.split() == ["cluster.json", "True", "platform.json", "True"]


def test_image_does_not_run_as_root(stack):
    assert output_of("docker", "run", "--rm", IMAGE, "id", "-un").strip() == "schedlab"


def test_every_policy_gives_its_local_digest_and_compiles_nothing(stack):
    experiment = SMALL | {"policies": list(BUILT_IN)}
    assert stack.digests(stack.submit(experiment)) == digests_in_process(experiment)
    for service in "simulator", *(f"scheduler-{policy}" for policy in BUILT_IN):
        (container,) = stack.containers(service)
        assert newly_compiled(container) == [], service


def test_any_user_can_run_in_the_image_with_its_kernels(stack, as_user, tmp_path):
    # In a cache that cannot be written, compiling would leave no trace.
    unwritable = "find $SCHEDLAB_CACHE_DIR -type d -not -writable"
    script = f"schedlab run quickstart --no-report >&2 && {NEW_KERNELS} && {unwritable}"
    assert output_of("docker", "run", "--rm", *as_user, IMAGE, "sh", "-c", script) == ""
    assert digests_in(tmp_path / "results/quickstart") == digests_in_process("quickstart")


def test_prometheus_sees_the_platform_and_a_simulated_cluster(stack, quickstart):
    url = f"http://127.0.0.1:{stack.ports['PROMETHEUS']}"

    def values(expression, label):
        rows = eventually(lambda: query_prometheus(url, expression), expression)
        return {row["metric"][label]: float(row["value"][1]) for row in rows}

    stages = values(
        f'pf_metric_run_duration_millisecond{{runID="{quickstart}", runStage="execution"}}',
        "runStage",
    )
    times = stack.run(quickstart).times
    assert stages["execution"] == pytest.approx((times.ended_us - times.started_us) / 1000, abs=1)

    # The example has twelve nodes of eight GPUs, and eight of four.
    gpus = values("count by (instance) (DCGM_FI_DEV_GPU_UTIL)", "instance")
    assert sorted(gpus.values()) == [4] * 8 + [8] * 12
    eventually(lambda: query_prometheus(url, "DCGM_FI_DEV_GPU_UTIL > 0"), "a GPU to be at work")
    eventually(lambda: values("up", "job") == {"schedlab": 1, "telemetry": 1}, "both targets")

    written = yaml.safe_load((ROOT / "deploy/prometheus/alerts.yml").read_text())
    with urllib.request.urlopen(f"{url}/api/v1/rules", timeout=30) as response:
        loaded = json.load(response)["data"]
    assert {rule["name"]: rule["health"] for g in loaded["groups"] for rule in g["rules"]} == {
        rule.get("alert") or rule["record"]: "ok"
        for group in written["groups"]
        for rule in group["rules"]
    }


def test_edge_inference_on_alibabas_files_with_three_replicas_of_rccs(
    stack, test_data, as_user, tmp_path, monkeypatch
):
    stack.compose("up", "--detach", "--scale", "scheduler-rccs=3")
    stack.wait_for_client()
    assert stack.replicas("rccs") == 3

    shutil.copytree(test_data / "openb", tmp_path / "openb")
    command = ["schedlab", "run", "edge-inference", "--gateway", "gateway:50051"]
    printed = stack.compose("run", "--rm", "--no-deps", *as_user, "client", *command)

    monkeypatch.chdir(tmp_path)
    digests = digests_in(tmp_path / "results/edge-inference")
    assert len(set(digests)) == 30
    assert digests == digests_in_process("edge-inference")
    assert [policy for policy in BASELINES if policy not in printed] == []
    assert (tmp_path / "results/edge-inference/report.html").is_file()

    listed = stack.compose("run", "--rm", "--no-deps", "client", "schedlab", "runs", "list")
    assert "edge-inference" in listed
    stack.scale("scheduler-rccs", 1)


def test_a_plugin_joins_the_running_stack(stack, tmp_path):
    plugin = tmp_path / "my_policy.py"
    plugin.write_text(PLUGIN)
    plugin.chmod(0o600)
    stack.variables["PLUGIN"] = str(plugin)
    stack.compose("up", "--detach", "scheduler-plugin")
    eventually(lambda: stack.replicas("emptiest") == 1, "the plugin to join")

    experiment = SMALL | {
        "schedulers": ["basic", "least_attained"],
        "policies": ["emptiest", "lrp"],
    }
    local = digests_in_process(experiment, plugins=[plugin])
    assert stack.digests(stack.submit(experiment)) == local
    (container,) = stack.containers("scheduler-plugin")
    assert newly_compiled(container) == []
    _, *processes = output_of("docker", "top", container["Id"], "-o", "uid,pid,comm").splitlines()
    assert {line.split()[0] for line in processes if "schedlab" in line} == {"10001"}
    stack.compose("--profile=plugin", "rm", "--stop", "--force", "scheduler-plugin")
