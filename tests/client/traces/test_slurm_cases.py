"""Jobs as Slurm runs them, each through the commands, under `basic` and under `slurm`."""

import shutil
from pathlib import Path

import pytest

import schedlab
from tests.support.command import invoke

CASES = Path(__file__).parent / "cases"
both = pytest.mark.parametrize("scheduler", ["basic", "slurm"])
PROMPTLY = 61
"""Slurm's passes are up to a minute apart."""


@pytest.fixture
def enter(tmp_path, monkeypatch):
    return lambda case: monkeypatch.chdir(shutil.copytree(CASES / case, tmp_path / case))


def run(scheduler, experiment="e.yaml", **overrides):
    return schedlab.run(experiment, overrides={"schedulers": [scheduler], **overrides}, jobs=1)


def tasks_of(results):
    return {row["task"]: row for row in results.table("tasks").to_pylist()}


def init():
    ended = invoke("init", "--nodes", "slurm.conf", "--tasks", "jobs.txt")
    assert ended.status == 0, ended.err


@both
@pytest.mark.parametrize("case", ["mixed-gpu-node", "unlike-nodes"])
def test_jobs_that_ran_at_once_do_so(enter, case, scheduler):
    enter(case)
    for task in tasks_of(run(scheduler)).values():
        assert task["state"] == "completed"
        assert task["start_s"] < PROMPTLY


@both
def test_components_start_together(enter, scheduler):
    enter("heterogeneous")
    tasks = tasks_of(run(scheduler))
    assert tasks["62+0"]["start_s"] == tasks["62+1"]["start_s"]
    assert 3600 <= tasks["62+0"]["start_s"] < 3600 + PROMPTLY


@both
@pytest.mark.long
def test_every_odd_job_completes_from_either_node_list_and_from_a_copy(enter, scheduler):
    enter("real-odd-jobs")
    assert invoke("inspect", "jobs.txt", "--out", "copy.csv").status == 0
    results = run(scheduler)
    assert results.table("tasks")["state"].to_pylist() == ["completed"] * 27
    for change in ({"cluster.file": "slurm.conf"}, {"workload.file": "copy.csv"}):
        assert run(scheduler, **change).summary["digest"] == results.summary["digest"]


def test_a_blocked_partition_delays_no_other(enter):
    enter("disjoint-partitions")
    init()
    wait = tasks_of(run("slurm", "experiment.yaml", seeds=[1]))["4"]["wait_s"]
    assert wait == pytest.approx(3590, abs=PROMPTLY)


def test_the_settings_of_a_slurm_conf_are_followed(enter):
    enter("settings-ignored")
    init()
    results = schedlab.run("experiment.yaml", overrides={"seeds": [1]}, jobs=1)
    assert results.summary["scheduler"].to_pylist() == ["slurm"]
    # Each asks for four cores, in a partition that gives whole nodes.
    assert results.table("placements")["cpu"].to_pylist() == [8, 8]
