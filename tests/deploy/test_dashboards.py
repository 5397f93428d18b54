"""Every panel's query, against a real Prometheus that scrapes the real services.

No test draws a dashboard: that takes Grafana. The last one borrows the running platform.
"""

import itertools
import json
import math
import re

import pytest
import yaml

import schedlab
from tests.support.platform import Platform
from tests.support.programs import ROOT
from tests.support.servers import PrometheusServer, wait_until
from tests.support.telemetry import TASKS, fault, task, write_experiment

pytestmark = pytest.mark.long

DEPLOY = ROOT / "deploy"
DASHBOARDS = {
    path.stem: json.loads(path.read_text()) for path in DEPLOY.glob("grafana/dashboards/*.json")
}
QUERIES = {
    f"{name}: {panel['title']}: {target['refId']}": target
    for name, dashboard in sorted(DASHBOARDS.items())
    for panel in dashboard["panels"]
    for target in panel["targets"]
}
DAY = 86400
# Every task runs for a day from the start, and every fault is there from the first second on.
LONG_TASKS = [each | {"submit_s": 0, "duration_s": DAY} for each in TASKS]
LONG_TASKS.append(task("another", "c", duration_s=DAY))
EVENTS = [
    fault("xid_63", "a", 1),
    fault("xid_48", "b", 1, gpu=3, repair_s=DAY),
    fault("node_crash", "x", 1, repair_s=DAY),
    fault("link_down", "t", 1, repair_s=DAY),
]
PHASE = {"seconds": 10, "power": 0.5, "sm": 0.6, "cpu": 0.5, "infiniband_mib_s": 100}
STEADY = {"profiles": {"llm-training": {"phases": [PHASE], "spread": 0, "ripple": 0}}}


@pytest.fixture(scope="module")
def platform():
    with Platform() as started:
        yield started


@pytest.fixture(scope="module")
def prometheus(platform, tmp_path_factory):
    """With the Compose stack's own set-up, but quicker, and once a trial is being replayed."""
    text = (DEPLOY / "prometheus.yml").read_text()
    config = yaml.safe_load(text.replace("metrics:8231", platform.metrics.address))
    config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    config["rule_files"] = [str(DEPLOY / name) for name in config["rule_files"]]
    folder = tmp_path_factory.mktemp("dashboards")
    experiment = write_experiment(folder, tasks=LONG_TASKS, events=EVENTS, telemetry=STEADY)
    with PrometheusServer(config=config) as server, schedlab.Client(platform.gateway.address) as to:
        to.wait(to.submit(experiment))
        settled = "schedlab_telemetry_time_seconds offset 5s > 10"
        wait_until(lambda: server.query(settled), "some scrapes of the replay", 120, 0.5)
        yield server


def ask(prometheus, target, instance=".*", gpu=".*"):
    expression = target["expr"].replace("$__rate_interval", "4s")
    expression = expression.replace("$instance", instance).replace("$gpu", gpu)
    assert "$" not in expression
    return wait_until(lambda: prometheus.query(expression), f"data for {expression}", 10, 0.5)


@pytest.mark.parametrize("target", QUERIES.values(), ids=QUERIES)
def test_a_query_returns_numbers_with_the_labels_of_its_legend(prometheus, target):
    for series in ask(prometheus, target):
        assert math.isfinite(float(series["value"][1]))
        assert set(re.findall(r"{{(\w+)}}", target.get("legendFormat", ""))) <= {*series["metric"]}


@pytest.mark.parametrize(
    ("query", "choice", "expected"),
    [
        ("cluster: GPUs allocated: A", {}, 9 / 14),
        ("cluster: GPUs allocated: A", {"instance": "(a|b)", "gpu": "(0|3)"}, 0.5),
        ("cluster: Workers running: A", {}, 7),
        ("cluster: Nodes down: A", {}, 1),
        ("cluster: Links down: A", {}, 1),
        ("cluster: GPU power: A", {"instance": "a"}, 2 * 231 + 2 * 62),
        ("cluster: Node CPU and memory: A", {"instance": "a"}, 4 / 32),
        ("cluster: Traffic a simulated second: A", {}, 4 * 100 * 2**20),
        ("cluster: Last XID: A", {"instance": "b"}, 48),
        ("platform: Simulators: A", {}, 1),
    ],
)
def test_a_panel_shows_what_the_trial_holds(prometheus, query, choice, expected):
    (series,) = ask(prometheus, QUERIES[query], **choice)
    assert float(series["value"][1]) == pytest.approx(expected, rel=0.01)


def test_simulated_tasks_and_the_platforms_trials_stay_apart(prometheus):
    def queues(query):
        return {series["metric"]["queueName"] for series in ask(prometheus, QUERIES[query])}

    assert queues("platform: Simulation time by scheduler and policy, mean: A") == {"lrp"}
    simulated = queues("cluster: Mean wait of recent tasks, by queue: A")
    assert simulated == {"default", "research", "serving"}


def test_the_variables_offer_every_node_and_gpu(prometheus):
    offered = {}
    for variable in DASHBOARDS["cluster"]["templating"]["list"][1:]:
        metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", variable["query"]).groups()
        offered[variable["name"]] = {each["metric"][label] for each in prometheus.query(metric)}
    assert offered == {"instance": set("abctx"), "gpu": set("0123")}


@pytest.mark.parametrize("dashboard", DASHBOARDS.values(), ids=DASHBOARDS)
def test_panels_have_their_own_ids_and_places(dashboard):
    panels = dashboard["panels"]
    assert len({panel["id"] for panel in panels}) == len(panels)
    cells = [
        cell
        for box in (panel["gridPos"] for panel in panels)
        for cell in itertools.product(
            range(box["x"], box["x"] + box["w"]), range(box["y"], box["y"] + box["h"])
        )
    ]
    assert len(set(cells)) == len(cells)
    assert max(x for x, _ in cells) == 23


def test_faults_give_one_digest_and_one_fatal_table_on_both_transports(platform, tmp_path):
    experiment = write_experiment(
        tmp_path,
        faults={"preset": "llama3", "per_1000_node_days": 30_000, "repair_s": 200},
        checkpoints={"cost_s": 10, "restart_s": 30},
        seeds=3,
    )
    with schedlab.Client(platform.gateway.address) as client:
        remote = client.run(experiment)
    local = schedlab.run(experiment, overrides={"telemetry": {}}, jobs=1)
    assert remote.summary["digest"] == local.summary["digest"]
    assert remote.table("fatal") == local.table("fatal")
    assert local.table("fatal").num_rows >= 10
