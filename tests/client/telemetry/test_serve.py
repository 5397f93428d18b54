"""`schedlab telemetry serve`, scraped by a real Prometheus that has our alert rules."""

import contextlib
import http.client
import socket

import pytest
from typer.testing import CliRunner

import schedlab
from schedlab._cli.main import app
from tests.support.platform import http_get
from tests.support.programs import ROOT
from tests.support.servers import PrometheusServer, wait_until
from tests.support.telemetry import NODES, TASKS, fault, held_at, serving, task, write_results

pytestmark = pytest.mark.long

END_S = 3000
NVIDIAS_DASHBOARD = {
    "DCGM_FI_DEV_GPU_TEMP": (20, 85),
    "DCGM_FI_DEV_POWER_USAGE": (10, 450),
    "DCGM_FI_DEV_SM_CLOCK": (210, 1590),
    "DCGM_FI_DEV_GPU_UTIL": (0, 100),
    "DCGM_FI_DEV_FB_USED": (0, 81920),
    "DCGM_FI_PROF_PIPE_TENSOR_ACTIVE": (0, 1),
}
ODD_NAME = '=<script>a"b\\n\n}'


def watching(address):
    job = {"job_name": "replay", "honor_labels": True, "static_configs": [{"targets": [address]}]}
    every = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    rules = [str(ROOT / "deploy/prometheus/alerts.yml")]
    return PrometheusServer(config={"global": every, "rule_files": rules, "scrape_configs": [job]})


@pytest.fixture(scope="module")
def replays(tmp_path_factory):
    """A healthy and a faulty trial, each with a Prometheus that has seen it played to its end."""
    tasks = [*TASKS, task(ODD_NAME, "b"), task("on-a", "a", submit_s=5)]
    # Out of service to the end, so that no scrape can come too late to see it.
    events = [fault("xid_79", "c", 2000, 1, "1d"), fault("link_down", "a", 2500, repair_s="1d")]
    found = {}
    with contextlib.ExitStack() as stack:
        for name, faults in ("healthy", []), ("faulty", events):
            folder = tmp_path_factory.mktemp(name)
            results = write_results(folder, NODES, tasks, faults, model={"max_time_s": END_S})
            address = stack.enter_context(serving(results, "--speed", 300, "--no-loop"))
            found[name] = results, stack.enter_context(watching(address)), address
        for _, prometheus, _ in found.values():
            at_end = f"schedlab_telemetry_time_seconds offset 2s == {END_S}"
            wait_until(lambda p=prometheus, q=at_end: p.query(q), "the replay's end", 120, 0.5)
        yield found


def test_the_metrics_of_nvidias_dashboard_come_by_instance_and_gpu(replays):
    _, prometheus, _ = replays["healthy"]
    assert prometheus.query("min_over_time(up[1h]) == 1")
    for metric, (least, most) in NVIDIAS_DASHBOARD.items():
        found = prometheus.query(f'{metric}{{instance=~"(a|t)", gpu=~"(0|1)"}}')
        devices = sorted((each["metric"]["instance"], each["metric"]["gpu"]) for each in found)
        assert devices == [("a", "0"), ("a", "1"), ("t", "0"), ("t", "1")], metric
        values = [float(each["value"][1]) for each in found]
        assert least <= min(values) < max(values) <= most, metric


@pytest.mark.parametrize("which", ["healthy", "faulty"])
def test_every_scrape_names_the_gpus_that_the_placements_name(replays, which):
    results, prometheus, _ = replays[which]
    placements = schedlab.Results(results).table("placements")
    (clock,) = prometheus.query("schedlab_telemetry_time_seconds[1h]")
    assert len(clock["values"]) >= 3
    joined = "kube_pod_annotations * on (uid) group_left (label_task) kube_pod_labels"
    joined += " * on (uid) group_left (node) kube_pod_info"
    for moment, time_s in clock["values"]:
        held = {
            (row["task"], row["node"], str(index))
            for row in held_at(placements, float(time_s))
            for index in row["gpu_indexes"]
        }
        assert (ODD_NAME, "b", "2") in held
        pods = [each["metric"] for each in prometheus.query(joined, time=moment)]
        assert held == {
            (pod["label_task"], pod["node"], index)
            for pod in pods
            if "annotation_baidu_com_gpu_idx" in pod
            for index in pod["annotation_baidu_com_gpu_idx"].split(",")
        }
        jobs = [each["metric"] for each in prometheus.query("pf_metric_job_gpu_info", time=moment)]
        assert {(job["jobID"], job["id"]) for job in jobs} == {(t, gpu) for t, _, gpu in held}


def test_xid_79_and_a_link_down_fire_their_alerts(replays):
    _, prometheus, _ = replays["faulty"]

    def firing():
        found = [each["metric"] for each in prometheus.query('ALERTS{alertstate="firing"}')]
        return {(alert["alertname"], alert["instance"], alert.get("gpu")) for alert in found}

    wait_until(lambda: len(firing()) >= 3, "three alerts", 30, 0.5)
    expected = {("GpuFatalXid", "c", "1"), ("NodeDown", "c", None)}
    assert firing() == expected | {("InfinibandLinkDown", "a", None)}


def test_a_healthy_trial_fires_no_alert(replays):
    _, prometheus, _ = replays["healthy"]
    _, alerts = http_get(prometheus.port, "/api/v1/rules?type=alert")
    assert alerts.count('"health":"ok"') == 7
    assert prometheus.query("ALERTS[1h]") == []


def test_another_path_says_where_the_series_are(replays):
    status, text = http_get(replays["healthy"][2].rpartition(":")[2], "/series")
    assert (status, "/metrics" in text) == (404, True)


def test_with_a_tokens_file_it_needs_a_token(replays, tmp_path):
    (tokens := tmp_path / "tokens").write_text("ann secret-of-ann-0123456789\n")
    with serving(replays["healthy"][0], "--tokens-file", tokens) as address:
        for token, status in ("", 401), ("wrong", 401), ("secret-of-ann-0123456789", 200):
            with contextlib.closing(http.client.HTTPConnection(address, timeout=60)) as connection:
                connection.request("GET", "/metrics", headers={"Authorization": f"Bearer {token}"})
                response = connection.getresponse()
                assert (response.status, b"DCGM" in response.read()) == (status, status == 200)


def test_a_port_in_use_and_a_start_past_the_end_are_refused(replays):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        command = ["telemetry", "serve", str(replays["healthy"][0]), "--port", port]
        for flags, message in ([], f"listen on 127.0.0.1:{port}"), (["--from", "1d"], "ends at"):
            ended = CliRunner().invoke(app, command + flags)
            assert (ended.exit_code, message in ended.stderr) == (2, True), ended.output
