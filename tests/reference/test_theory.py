"""Trials against closed forms. Each allows four standard errors, and needs those to be small."""

import math
import statistics
from collections import Counter

import pytest

from benchmarks import erlang
from benchmarks.trials import results

pytestmark = pytest.mark.long

SEEDS = 20


def assert_agrees(values, expected, precision):
    error = statistics.stdev(values) / math.sqrt(len(values))
    print(f"{statistics.fmean(values):.6g} ± {error:.2g}, expected {expected:.6g}")
    assert error < precision * expected
    assert statistics.fmean(values) == pytest.approx(expected, abs=4 * error)


@pytest.mark.parametrize(("nodes", "cores"), [(1, 8), (8, 1)])
def test_an_m_m_8_queue_waits_as_erlang_c_says(nodes, cores):
    rate = 0.8 * 8 / 60
    experiment = {
        "cluster": {"pools": [{"count": nodes, "cpu": cores, "memory_mib": 1024}]},
        "workload": {
            "mix": [{"cpu": 1, "memory_mib": 1, "duration_s": {"exponential": 60}}],
            "arrivals": "poisson",
            "rate_per_s": rate,
            "tasks": 50_000,
        },
        "policies": ["lrp"],
        "seeds": SEEDS,
    }
    summaries = [result.summary for result in results(experiment)]
    assert_agrees([s["mean_wait_s"] for s in summaries], erlang.mean_wait(8, rate, 60), 0.025)
    assert_agrees([s["cpu_util"] for s in summaries], 0.8, 0.005)


WORK_S, BETWEEN_FAULTS_S, COST_S, RESTART_S = 2_000_000, 10_000, 50, 100
YOUNG_S = math.sqrt(2 * COST_S * BETWEEN_FAULTS_S)


def wall_times(interval_s, nodes=1):
    """Of one long task over all the nodes, which together fail every BETWEEN_FAULTS_S."""
    task = {"cpu": 1, "memory_mib": 1, "gpus": 8, "workers": nodes, "duration_s": WORK_S}
    experiment = {
        "cluster": {"pools": [{"count": nodes, "cpu": 8, "memory_mib": 1024, "gpus": 8}]},
        "workload": {"mix": [task], "arrivals": "poisson", "rate_per_s": 1, "tasks": 1},
        "faults": {
            "per_1000_node_days": 1000 * 86400 / BETWEEN_FAULTS_S / nodes,
            "mix": {"node_crash": 1},
            "repair_s": 0,
            "max_retries": 100_000,
        },
        "checkpoints": {"interval_s": interval_s, "cost_s": COST_S, "restart_s": RESTART_S},
        "policies": ["lrp"],
        "seeds": SEEDS,
    }
    return [result.summary["mean_jct_s"] for result in results(experiment)]


def expected_wall_time(interval_s):
    per_interval = math.expm1((interval_s + COST_S) / BETWEEN_FAULTS_S) * BETWEEN_FAULTS_S
    return math.exp(RESTART_S / BETWEEN_FAULTS_S) * per_interval * WORK_S / interval_s


@pytest.mark.parametrize("nodes", [1, 4])
@pytest.mark.parametrize("interval_s", [250, 1000, 4000])
def test_a_long_task_under_faults_takes_what_the_closed_form_says(interval_s, nodes):
    # The overhead, not the wall time: most of that is the work itself, which is easy to get right.
    overheads = [wall - WORK_S for wall in wall_times(interval_s, nodes)]
    assert_agrees(overheads, expected_wall_time(interval_s) - WORK_S, 0.025)


def test_a_long_task_is_quickest_at_youngs_interval():
    means = {f: statistics.fmean(wall_times(f * YOUNG_S)) for f in (0.25, 0.5, 1, 2, 4)}
    print(means)
    assert min(means, key=means.get) == 1


@pytest.mark.parametrize("nodes", [1, 4])
def test_auto_is_youngs_interval(nodes):
    assert wall_times("auto", nodes) == pytest.approx(wall_times(YOUNG_S, nodes))


NODES, DAYS, RATE = 50, 40, 500
MIX = {"xid_79": 1, "xid_48": 2, "xid_13": 3, "node_crash": 1, "link_down": 1}
FAULTY_CLUSTER = {
    "cluster": {"pools": [{"count": NODES, "cpu": 64, "memory_mib": 65536, "gpus": 8}]},
    "workload": {
        "mix": [
            {"cpu": 8, "memory_mib": 1024, "gpus": gpus, "duration_s": {"exponential": 86400}}
            for gpus in (1, 4)
        ],
        "arrivals": "poisson",
        "rate_per_s": 100 / 86400,
        "tasks": 120 * DAYS,
    },
    "faults": {"per_1000_node_days": RATE, "mix": MIX, "repair_s": 600},
    "model": {"max_time_s": DAYS * 86400},
}


def test_fault_counts_match_their_rate_and_mix():
    trials = results(FAULTY_CLUSTER | {"policies": ["lrp"], "seeds": SEEDS})
    faults = [result.tables["faults"].to_pydict() for result in trials]
    expected = RATE / 1000 * NODES * DAYS
    assert_agrees([len(table["kind"]) for table in faults], expected, 0.01)
    for kind, weight in MIX.items():
        counts = [table["kind"].count(kind) for table in faults]
        assert_agrees(counts, expected * weight / sum(MIX.values()), 0.03)
    for column, places in (("node_row", NODES), ("gpu", 8)):
        counts = Counter(place for table in faults for place in table[column] if place is not None)
        even = counts.total() / places
        assert all(abs(counts[place] - even) < 4 * math.sqrt(even) for place in range(places))


def test_every_policy_meets_the_same_faults():
    policies = ["lrp", "kcss", "random", "best-fit"]
    first, *others = results(FAULTY_CLUSTER | {"policies": policies, "seeds": [1]})
    columns = ["time_s", "kind", "node", "gpu", "repaired_s"]
    assert first.tables["faults"].num_rows > 500
    for other in others:
        assert other.tables["faults"].select(columns) == first.tables["faults"].select(columns)
        assert other.tables["faults"]["tasks_hit"] != first.tables["faults"]["tasks_hit"]
