"""promtool evaluates the alert rules over the model's series, a sample a simulated minute."""

import json
import subprocess
from collections import defaultdict

import numpy as np
import pytest
import yaml

from schedlab_core.telemetry.exposition import openmetrics_text
from schedlab_core.telemetry.replay import families
from tests.support.programs import ROOT, program
from tests.support.telemetry import fault, node, play, task

RULES = ROOT / "deploy/prometheus/alerts.yml"
MINUTES = 60
HOT = {"profile": "hot", "profiles": {"hot": {"phases": [{"seconds": 9, "power": 1, "sm": 1}]}}}

# Settings; then, for each alert that fires, on what and from which minute up to which.
CASES = {
    "healthy": ({}, {}),
    "healthy, serving": ({"telemetry": {"profile": "inference"}}, {}),
    "harmless XIDs": ({"events": [fault(f"xid_{x}", "c", 60 * x) for x in (13, 31, 43)]}, {}),
    "off the bus": (
        {"events": [fault("xid_79", "c", 1200, gpu=1)]},
        {("GpuFatalXid", "c", "1"): (20, 35), ("NodeDown", "c", ""): (20, 30)},
    ),
    "double-bit error": (
        {"events": [fault("xid_48", "c", 1200, gpu=1)]},
        {("GpuFatalXid", "c", "1"): (20, 35), ("GpuDoubleBitEcc", "c", "1"): (20, 35)},
    ),
    "contained error": (
        {"events": [fault("xid_94", "a", 1200)]},
        {("GpuDoubleBitEcc", "a", "0"): (20, 35)},
    ),
    "remap failure": (
        {"events": [fault("xid_64", "b", 300, gpu=3)]},
        {
            ("GpuFatalXid", "b", "3"): (5, 20),
            ("GpuDoubleBitEcc", "b", "3"): (5, 20),
            ("GpuRowRemapFailure", "b", "3"): (5, 15),
        },
    ),
    "an old error, and then a crash": (
        {"events": [fault("xid_48", "b", 60, gpu=3), fault("node_crash", "b", 1500)]},
        {
            ("GpuFatalXid", "b", "3"): (1, 16),
            ("GpuDoubleBitEcc", "b", "3"): (1, 16),
            ("NodeDown", "b", ""): (25, 35),
        },
    ),
    "link down": (
        {"events": [fault("link_down", "a", 1200)]},
        {("InfinibandLinkDown", "a", ""): (20, 30)},
    ),
    "allocated but idle": (
        {"telemetry": {"queues": {"serving": "idle"}}},
        {("GpuAllocatedButIdle", "t", "0"): (15, 60)},
    ),
}


def input_series(played):
    """As promtool takes them. A series that ends is stale at once, as after a real scrape."""
    rules, series = RULES.read_text(), defaultdict(dict)
    used = [family for family in families(played.record) if family.name in rules]
    for line in b"".join(openmetrics_text(used, 60.0 * np.arange(MINUTES), 0)).splitlines():
        if not line.startswith(b"#"):
            name, value, time_s = line.decode().rsplit(" ", 2)
            series[name][int(time_s) // 60] = value
    return [
        {"series": name, "values": " ".join(values.get(m, "stale") for m in range(MINUTES))}
        for name, values in series.items()
    ]


def check(folder, played, expected):
    def firing(minute):
        return [
            {"labels": f'{{alertname="{name}",instance="{host}"{gpu and f",gpu={gpu!r}"}}}'}
            | {"value": 1}
            for (name, host, gpu), (first, past) in expected.items()
            if first <= minute < past
        ]

    query = 'count by (alertname, instance, gpu) (ALERTS{alertstate="firing"})'
    checks = [
        {"expr": query, "eval_time": f"{minute}m", "exp_samples": firing(minute)}
        for minute in range(MINUTES)
    ]
    test = {"interval": "1m", "input_series": input_series(played), "promql_expr_test": checks}
    path = folder / "test.yml"
    path.write_text(json.dumps({"rule_files": [str(RULES)], "tests": [test]}))
    ended = subprocess.run([program("promtool"), "test", "rules", path], capture_output=True)
    assert ended.returncode == 0, (ended.stdout + ended.stderr).decode()


@pytest.mark.parametrize(("settings", "expected"), CASES.values(), ids=CASES)
def test_each_alert_fires_when_and_where_it_should_and_no_other(tmp_path, settings, expected):
    check(tmp_path, play(**settings), expected)


def test_busy_gpus_in_a_hot_room_are_too_hot(tmp_path):
    tasks = [task("cpu", "n", gpus=0), task("gpu", "n", submit_s=600, duration_s=1200)]
    played = play([node("n")], tasks, telemetry=HOT | {"inlet_c": 70})
    too_hot = played.gpu("n", 0, range(0, 3600, 60))["GPU_TEMP"] > 85
    first, *_, last = too_hot.nonzero()[0]
    assert 10 < first <= 12
    check(tmp_path, played, {("GpuTooHot", "n", "0"): (first + 1, last + 1)})


def test_every_rule_has_a_case():
    (group,) = yaml.safe_load(RULES.read_text())["groups"]
    fired = {name for _, expected in CASES.values() for name, _, _ in expected}
    assert {rule["alert"] for rule in group["rules"] if "alert" in rule} == fired | {"GpuTooHot"}
