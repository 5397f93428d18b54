"""Steps in process: the values of a run, from inputs that are read once."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from schedlab._local.runner import LocalRunner
from schedlab._remote.halves import halves
from schedlab._run.source import open_experiment
from schedlab_core.errors import InputError, TooLarge, TrialError
from schedlab_core.experiment import slurm_site
from schedlab_core.experiment.inputs import InputBuilder
from schedlab_core.memory import VARIABLE
from tests.support.command import call
from tests.support.programs import ROOT
from tests.support.slurm_exports import Exported, dump, job
from tests.support.steps import WANTED, assert_as_in_a_run


@pytest.fixture
def runner():
    with LocalRunner(jobs=1) as runner:
        yield runner


def test_a_step_gives_what_a_run_does_and_writes_nothing(project, runner, tmp_path):
    source = open_experiment("small.yaml", ["cluster.hourly_cost=2", "workload.jitter_s=5"])
    before, calls = set(project.iterdir()), []
    for nodes in (1, 2):
        varied = source.varied({"cluster.first": nodes, "sweep": {"workload.load": [1, 4]}})
        measured = runner.step(varied, WANTED, lambda: calls.append(1))
        assert {each.summary["hourly_cost"] for each in measured} == {2 * nodes}
        assert_as_in_a_run(measured, varied, tmp_path / f"run{nodes}")
    assert (len(calls), set(project.iterdir())) == (8, before)


def test_later_steps_open_no_file(project, runner, tmp_path):
    def digests(source):
        return [each.summary["digest"] for each in runner.step(source, {})]

    source = open_experiment("small.yaml")
    change = {"workload.window.to_s": 15, "cluster.first": 1}
    digests(source)
    moved = shutil.copytree(project, tmp_path / "moved")
    for file in project.iterdir():
        file.unlink()
    later = digests(source.varied(change))
    assert later == digests(open_experiment(moved / "small.yaml", change)) != digests(source)


def test_a_slurm_export_is_read_once_too(tmp_path, runner, monkeypatch):
    site = shutil.copytree(ROOT / "examples/slurm/site", tmp_path / "site")
    source = open_experiment(
        {
            "cluster": {"file": site / "nodes.txt"},
            "workload": {"file": site / "jobs.txt", "tasks": 20},
            "slurm": {"config": site / "config.txt", "qos": site / "qos.txt"},
        }
    )
    (first,) = runner.step(source, {})
    monkeypatch.setattr(slurm_site, "read_export", lambda *_, **__: pytest.fail("read again"))
    (again,) = runner.step(open_experiment(source.plan.document), {})
    shutil.rmtree(site)
    (later,) = runner.step(source.varied({"workload.tasks": 10}), {})
    assert [each.summary["tasks"] for each in (first, again, later)] == [20, 20, 10]


@pytest.mark.parametrize("what_ifs", ["", "  set: {partition: {batch: {Nodes: more-0}}}\n"])
def test_a_twin_that_is_used_again_gives_the_site_of_a_new_one(tmp_path, what_ifs):
    pools = [{"count": 1}, {"count": 3}, {"count": 3, "labels": "big"}, {"gpu_model": "H100:2"}]
    swept = [[{"name": "more", "count": 1, "cpu": 8, "labels": "batch"} | each] for each in pools]
    more = f"{what_ifs}sweep: {json.dumps({'cluster.pools': swept})}\n"
    jobs = dump([job(), job(partition="big", gpu=1)])
    exported = Exported(tmp_path, more=more, jobs=jobs)
    sites = [exported.builder.build(spec).site for spec in exported.plan]
    files = exported.builder.files
    assert sites == [InputBuilder(files).build(spec).site for spec in exported.plan]
    assert what_ifs or sites[0] != sites[1] != sites[2]


def test_a_mistake_is_refused_with_its_place(project, runner, monkeypatch):
    source = open_experiment("small.yaml")
    with pytest.raises(InputError, match=r"^--vary: cluster\.first: must be at least 1"):
        source.varied({"cluster.first": 0}, "--vary")
    fault = {"faults.events": [{"time_s": 1, "kind": "node_crash", "node": "n7"}]}
    with pytest.raises(InputError, match=r"^--vary: faults\.events.*n7"):
        runner.step(source.varied(fault, "--vary"), {})
    monkeypatch.setenv(VARIABLE, "100")
    many = {"workload.arrivals": "burst", "workload.tasks": 10**7}
    with pytest.raises(TooLarge, match=r"^--vary: workload\.tasks: a trial would take"):
        runner.step(source.varied(many, "--vary"), {})


PLUGIN = """
import os, schedlab
with open("loads", "a") as loads:
    print(os.getpid(), file=loads)

@schedlab.policy
def mine(nodes, task, fails=False):
    assert not fails, "as asked"
    return nodes.cpu_util
"""


def test_a_failed_trial_is_named_and_ends_the_step(project):
    Path("mine.py").write_text(PLUGIN)
    policies = [{"name": "mine", "params": {"fails": True}}, "lrp"]
    source, calls = open_experiment("small.yaml", {"policies": policies, "seeds": [7]}), []
    with (
        LocalRunner(jobs=1, plugins=[Path("mine.py")]) as runner,
        pytest.raises(TrialError, match=r"a trial \(mine, seed 7\) failed: .*as asked"),
    ):
        runner.step(source, {}, lambda: calls.append(1))
    assert not calls


# With a plugin's file the processes are new interpreters, which inherit nothing.
IN_PROCESSES = """
import dataclasses, os, pathlib
from schedlab._local.runner import LocalRunner
from schedlab._run.source import open_experiment

def steps(runner):
    for load in (1, 3, 9):
        measured = runner.step(source.varied({"workload.load": load}), {"tasks": ["start_s"]})
        yield [each.tables["tasks"].to_pydict() for each in measured]

source = open_experiment("small.yaml", {"policies": "mine,lrp", "seeds": 2})
with LocalRunner(jobs=2, plugins=[pathlib.Path("mine.py")]) as runner:
    runner.inputs(source).size(source.plan[0])
    os.remove("nodes.csv"), os.remove("tasks.csv")
    shared = list(steps(runner))
    loads = pathlib.Path("loads").read_text().split()
    assert len(set(loads)) == len(loads) > 1, loads
    assert shared == list(steps(dataclasses.replace(runner, jobs=1))) and shared[0] != shared[1]
"""


def test_processes_get_the_parsed_files_and_load_a_plugin_once(project):
    Path("mine.py").write_text(PLUGIN)
    Path("script.py").write_text(IN_PROCESSES)
    assert call(sys.executable, "script.py") == (0, "", "")


def test_halves_of_a_plan_have_its_trials_in_order(project):
    def trials(plan):
        if len(plan) > 1:
            return [trial for half in halves(plan) for trial in trials(half)]
        return [facts(plan[0])]

    def facts(spec):
        experiment = spec.experiment
        return experiment.cluster, experiment.workload, spec.scheduler, spec.policy, spec.seed

    variations = {
        "scenarios": {"a": {}, "b": {"seeds": [4, 5, 6], "policies.0": "bra"}},
        "sweep": {"workload.load": [1, 2], "cluster.first": [1, 2]},
        "calibration.models": {"best": {}, "tight": {"cluster.usable": 0.5}},
        "schedulers": ["basic", {"name": "basic", "label": "sjf", "params": {"order": "sjf"}}],
    }
    plan = open_experiment("small.yaml", variations).plan
    assert trials(plan) == list(map(facts, plan))
