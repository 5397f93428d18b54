"""What Tiresias's own simulator gives on two slices of the Philly trace, task by task."""

import csv

import pytest

from benchmarks.trials import results

CASES = {"philly-ee9e8c-500": 128, "philly-11cb48-600": 16}
THRESHOLDS = [3250, 7200]
OURS = {
    "fit-first": {"name": "basic", "params": {"backfill": "greedy"}},
    "srtf": {"name": "srtf"},
    "srsf": {"name": "srtf", "params": {"by": "gpu_time"}},
    "las-time": {"name": "tiresias", "params": {"by": "time", "thresholds": THRESHOLDS}},
    "tiresias-l": {"name": "tiresias", "params": {"thresholds": THRESHOLDS}},
}


def run(test_data, case, scheduler, policy):
    experiment = {
        "cluster": {"pools": [{"count": CASES[case] // 8, "cpu": 64, "gpus": 8}]},
        "workload": {"file": f"training/tiresias/{case}.tasks.csv"},
        "schedulers": [OURS[scheduler]],
        "policies": [policy],
    }
    (result,) = results(experiment, test_data)
    return result


def expected(test_data, name, scheduler):
    with (test_data / "training/tiresias" / name).open() as file:
        return [row for row in csv.DictReader(file) if row["scheduler"] == scheduler]


@pytest.mark.parametrize("policy", ["best-fit", "compact"])
@pytest.mark.parametrize("scheduler", ["fit-first", "srtf", "srsf", "las-time"])
@pytest.mark.parametrize("case", CASES)
def test_every_task_starts_finishes_and_is_preempted_alike(test_data, case, scheduler, policy):
    tasks = run(test_data, case, scheduler, policy).tables["tasks"].to_pylist()
    ours = {row["task"]: (row["start_s"], row["finish_s"], row["suspensions"]) for row in tasks}
    assert ours == {
        row["task"]: (float(row["start_s"]), float(row["finish_s"]), int(row["preemptions"]))
        for row in expected(test_data, f"{case}.expected.csv", scheduler)
    }


@pytest.mark.parametrize("case", CASES)
def test_the_mean_jct_by_gpu_time_is_near_though_the_simulator_demotes_gangs_late(test_data, case):
    (row,) = (r for r in expected(test_data, "expected.csv", "tiresias-l") if r["case"] == case)
    ours = run(test_data, case, "tiresias-l", "best-fit").summary["mean_jct_s"]
    assert ours == pytest.approx(float(row["mean_jct_s"]), rel=0.035)
