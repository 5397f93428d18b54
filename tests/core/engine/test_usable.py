"""`cluster.usable`: capacity that no task gets, and the tasks that are cut to the rest."""

from dataclasses import replace

import pytest

from schedlab_core.experiment.inputs import InputBuilder
from schedlab_core.experiment.notes import notes_on
from schedlab_core.experiment.plan import read_plan
from schedlab_core.task_columns import RESOLVED
from schedlab_core.trial import Trial, run_trial
from tests.support.scenario import Scenario, inputs, node, task
from tests.support.slurm import job, site
from tests.support.trials import busy_cluster


class Usable(Scenario):
    def __init__(self, share, nodes, tasks, **settings):
        self._read(run_trial(replace(inputs(nodes, tasks, **settings), usable=share)))

    def held(self, name):
        """The cores, and the nodes that they were on."""
        rows = [row for row in self.placements if row["task"] == name]
        return sum(row["cpu"] for row in rows), {r["node"] for r in rows}


def seen(share, nodes, **settings):
    return Trial(replace(inputs(nodes, [task("a")], **settings), usable=share)).opening


def alike(count, prefix="n", **columns):
    return [node(f"{prefix}{number}", **columns) for number in range(count)]


def test_tasks_share_the_usable_cores_of_one_machine_and_the_rest_is_idle_capacity():
    tasks = [task("a", workers=60), task("b", workers=25), task("c", workers=1)]
    machine = [node("machine", cpu=100)]
    run, whole = Usable(0.85, machine, tasks), Usable(1, machine, tasks)
    assert run.by_task("start_s") == {"a": 0, "b": 0, "c": 10}
    assert run.summary["cpu_util"] == pytest.approx(860 / (100 * 20))
    assert run.tables["nodes"].equals(whole.tables["nodes"])


def test_each_kind_loses_its_last_nodes_and_a_part_of_one():
    nodes = [*alike(2), *alike(5, "g", cpu=10, memory_mib=1000, gpus=4), *alike(2, "m")]
    specs = seen(0.7, nodes).nodes
    assert (specs["cpu"] // 1000).tolist() == [8, 8, 10, 10, 10, 5, 0, 6, 0]
    assert specs["gpus"][2:7].tolist() == [4, 4, 4, 2, 0]
    assert specs["memory"][2:7].tolist() == [1000, 1000, 1000, 500, 0]


def test_the_least_share_leaves_each_kind_a_core_and_a_gpu_of_each_model():
    opening = seen(1e-6, alike(2, gpus=4, gpu_model="A100:2|T4:2"))
    assert opening.nodes[["cpu", "gpus"]].tolist() == [(1000, 3), (0, 0)]
    assert opening.gpu_layouts == [("A100", "A100", "T4")]


def test_background_load_is_a_share_of_the_usable_part():
    run = Usable(0.5, [node("n", cpu=100)], [task("a", workers=50)], reserved={"cpu": 0.2})
    assert (run.held("a")[0], run.summary["cpu_util"]) == (40, 0.5)


def test_a_gang_is_cut_to_the_workers_that_fit_and_counts_as_it_asked():
    tasks = [task("all", workers=100, runs=3600), task("too-large", workers=101, runs=0.001)]
    machine = [node("machine", cpu=100)]
    run, whole = Usable(0.85, machine, tasks), Usable(1, machine, tasks)
    assert run.by_task("state") == {"all": "completed", "too-large": "rejected"}
    assert run.held("all")[0] == 85
    assert run.tables["tasks"].equals(whole.tables["tasks"])
    for key in ("offered_core_hours", "completed_core_hours"):
        assert run.summary[key] == whole.summary[key]


def test_a_worker_is_cut_to_the_largest_usable_node_that_it_fitted():
    nodes = [*alike(4, cpu=56), node("fat", cpu=64, gpus=8)]
    run = Usable(0.75, nodes, [task("wide", cpu=60), task("gpus", at=20, cpu=2, gpus=8)])
    assert (run.held("wide")[0], run.held("gpus")) == (48, (2, {"fat"}))
    assert run.attempts("gpus", "gpu_indexes") == [([0, 1, 2, 3, 4, 5],)]
    assert (run.tasks["wide"]["cpu"], run.tasks["gpus"]["gpus"]) == (60, 8)
    assert (run.summary["gpus"], run.summary["nodes"]) == (8, 5)


def test_withheld_capacity_draws_idle_power():
    nodes, tasks = alike(4, gpus=2), [task("a", gpus=1, memory_mib=100)]
    half, whole = (Usable(share, nodes, tasks).summary for share in (0.5, 1))
    for key in ("energy_kwh", "gpu_energy_kwh", "gpu_util", "cpu_util", "memory_util"):
        assert half[key] == whole[key] > 0


def test_a_fault_on_a_withheld_gpu_hits_nothing():
    events = [{"time_s": 1, "node": "n0", "kind": "xid_79", "gpu": 3}]
    run = Usable(0.5, alike(1, gpus=4), [task("a", gpus=2)], faults={"events": events})
    assert (run.tasks["a"]["finish_s"], run.summary["faults"]) == (10, 0)


@pytest.mark.parametrize("policy", ["best-fit", "lrp", "rccs", "fgd"])
@pytest.mark.parametrize("share", [0.01, 0.4, 0.9])
def test_only_tasks_that_never_fitted_are_rejected(policy, share):
    given = busy_cluster(policy, gangs=True, scheduling={"backfill": "easy"})
    whole, part = (run_trial(replace(given, usable=s)).tables["tasks"] for s in (1, share))
    assert part["state"].equals(whole["state"])
    assert not part["start_s"].equals(whole["start_s"])


def test_under_slurm_a_job_is_cut_to_its_partition_and_a_lost_node_has_a_stand_in():
    nodes = alike(6)
    jobs = [job("wide", nodes=4, partition="a"), job("tied", partition="b")]
    given = inputs(nodes, jobs, "slurm", scheduler={"name": "slurm"})
    tasks = given.tasks.append_column(RESOLVED + "slurm_nodes", [["", "5"]])
    partitions = {"a": {"nodes": [(0, 4)]}, "b": {"nodes": [(4, 6)]}}
    given = replace(given, tasks=tasks, site=site(nodes, jobs, partitions=partitions), usable=0.5)
    placed = run_trial(given).tables["placements"].select(["task", "node"]).to_pylist()
    assert sorted(tuple(row.values()) for row in placed) == [
        ("tied", "n4"),
        ("wide", "n0"),
        ("wide", "n1"),
    ]


def test_a_note_counts_the_tasks_that_were_cut_and_a_new_share_draws_nothing_again():
    plan = read_plan(
        """
        cluster: {pools: [{count: 1, cpu: 10}]}
        workload: {arrivals: burst, tasks: 3, mix: [{cpu: 1, workers: 9, duration_s: 5}]}
        sweep: {cluster.usable: [0.9, 0.8]}
        """
    )
    builder = InputBuilder({})
    built = [builder.build(spec) for spec in plan]
    assert built[0].tasks is built[1].tasks
    summaries = {trial: run_trial(each).summary for trial, each in enumerate(built)}
    note = notes_on(plan, summaries, {}, lambda *_: None, builder)[0]
    assert note.startswith("In trial 1, 3 of the tasks asked for more than cluster.usable: 0.8 ")
