"""The services give what one process gives."""

import csv
import io
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from schedlab_common.measures import row_of
from schedlab_core.experiment.inputs import InputBuilder
from schedlab_core.experiment.plan import read_plan
from schedlab_core.policies.registry import BUILT_IN
from schedlab_core.trial import run_trial
from tests.support.platform import BASELINES, Platform, local_digests, small_experiment
from tests.support.programs import ROOT
from tests.support.traces import xlsx, zstd
from tests.support.up import schedlab

WORKER = {"cpu": 4, "memory_mib": 4096, "gpus": 2, "duration_s": {"exponential": 100}}
TEAMS = small_experiment(
    ["lrp", "fgd"],
    workload={
        "arrivals": "poisson",
        "offered_load": 1.1,
        "tasks": 120,
        "mix": [
            WORKER | {"queue": "a", "workers": 3, "priority": 2},
            WORKER | {"queue": "b", "weight": 3},
            WORKER | {"queue": "b", "weight": 3, "gpus": 0.5, "priority": 1},
        ],
    },
    queues={"a": {"min": {"gpus": 8}}, "b": {"max": {"gpus": 14}}},
    checkpoints={"interval_s": 30, "cost_s": 1, "restart_s": 2},
    scenarios={
        "priority": {"scheduling": {"order": "priority", "preemption": "priority"}},
        "reclaim": {"scheduling": {"order": "fair", "preemption": "reclaim"}},
        "reclaim behind a blocked task": {
            "scheduling": {"backfill": "none", "preemption": "reclaim"},
            "queues.a.min.cpu": 8,
        },
        "priority at a maximum": {"scheduling.preemption": "priority", "queues.b.max.gpus": 4},
        "faults": {
            "scheduling.backfill": "easy",
            "faults": {"per_1000_node_days": 200_000, "repair_s": 20},
        },
    },
)
EVERY_POLICY = small_experiment(BUILT_IN, tasks=80)


@pytest.fixture(scope="module")
def platform():
    with Platform() as platform:
        yield platform


def read(data):
    return pq.read_table(pa.BufferReader(data))


def test_all_9000_reference_placements_match(platform, test_data):
    folder = test_data / "reference-placements"
    files = {name: folder / name for name in ("nodes.csv", "tasks.csv")}
    run_id = platform.submit((folder / "experiment.yaml").read_text(), files)
    platform.digests(run_id)
    policies = [trial.policy for trial in platform.trials(run_id)]
    tasks = {
        (policies[trial], row["task"]): row
        for trial, data in platform.table(run_id, "tasks").items()
        for row in read(data).to_pylist()
    }
    expected = list(csv.DictReader(io.StringIO((folder / "expected.csv").read_text())))
    assert len(expected) == len(tasks) == 9000
    for row in expected:
        task = tasks[row["policy"], row["task"]]
        assert (task["node"] or "") == row["node"], row
        if row["node"]:
            run_s = task["finish_s"] - task["start_s"]
            assert run_s == pytest.approx(float(row["run_s"]), abs=1e-6), row


def test_every_built_in_policy_gives_its_digest(platform):
    assert platform.digests(platform.submit(EVERY_POLICY)) == local_digests(EVERY_POLICY)


def test_a_packed_dump_with_shards_and_a_workbook_of_nodes_give_their_digest(platform, tmp_path):
    dump = (ROOT / "tests/client/traces/cases/early-submission/jobs.txt").read_text()
    files = {name: tmp_path / name for name in ("jobs.txt.zst", "nodes.xlsx")}
    files["jobs.txt.zst"].write_bytes(zstd(dump.replace("gpu=4", "shard=4").encode()))
    nodes = [["node", "cpu", "memory_mib", "gpus", "gres_shard"], ["n", 8, 65536, 1, 8]]
    files["nodes.xlsx"].write_bytes(xlsx(nodes=nodes))
    text = "cluster: {file: nodes.xlsx}\nworkload: {file: jobs.txt.zst}\npolicies: [lrp]\n"
    (spec,) = read_plan(text)
    local = run_trial(InputBuilder(files).build(spec), spec.number).summary
    run_id = platform.submit(text, files)
    platform.digests(run_id)
    assert [trial.summary.digest for trial in platform.trials(run_id)] == [local["digest"]]
    assert local["gpu_util"] == pytest.approx(0.45, abs=0.005)


@pytest.mark.parametrize(
    "case", ["heterogeneous", "mixed-gpu-node", "unlike-nodes", "real-odd-jobs"]
)
def test_jobs_as_slurm_runs_them_give_their_digests(platform, case):
    folder = ROOT / "tests/client/traces/cases" / case
    files = {name: folder / name for name in ("jobs.txt", "nodes.txt")}
    text = (folder / "e.yaml").read_text() + "schedulers: [basic, slurm]\n"
    run_id = platform.submit(text, files)
    assert platform.digests(run_id) == local_digests(text, files)
    assert all(each.summary.completed == each.summary.tasks for each in platform.trials(run_id))


def test_a_calibrations_models_give_their_digests_and_their_names(platform):
    folder = ROOT / "tests/client/traces/cases/mixed-gpu-node"
    files = {name: folder / name for name in ("jobs.txt", "nodes.txt")}
    text = (folder / "e.yaml").read_text() + "schedulers: [basic, slurm]\n"
    text += "calibration: {models: {best: {}, half: {cluster.usable: 0.5}}}\n"
    run_id = platform.submit(text, files)
    assert platform.digests(run_id) == local_digests(text, files)
    trials = platform.trials(run_id)
    assert [each.sweep["model"] for each in trials] == ['"best"'] * 2 + ['"half"'] * 2
    assert all(each.summary.completed == each.summary.tasks for each in trials)


@pytest.mark.long
def test_a_slurm_site_gives_its_digests_and_its_folder_holds_its_settings(
    platform, test_data, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    exports = shutil.copytree(test_data / "slurm-lab/site-preempt", "exports")
    schedlab("init", exports)
    flags = "--set", "seeds=2", "--no-report", "--out"
    schedlab("run", "experiment.yaml", "--gateway", platform.gateway.address, *flags, "remote")
    shutil.rmtree(exports)
    schedlab("run", "remote", "--jobs", "1", *flags, "local")
    remote, local = (pq.read_table(f"{name}/summary.parquet") for name in ("remote", "local"))
    assert remote["digest"] == local["digest"] and all(remote["preemptions"].to_pylist())
    assert len(list(tmp_path.glob("remote/inputs/*"))) == 7


def test_gangs_queues_preemption_and_faults_give_the_same_measures_and_tables(platform):
    run_id = platform.submit(TEAMS)
    platform.digests(run_id)
    builder = InputBuilder({})
    local = [run_trial(builder.build(spec), spec.number) for spec in read_plan(TEAMS)]
    assert all(each.summary["preemptions"] for each in local[:8])
    assert all(each.summary["interruptions"] for each in local[8:])

    wall_clock = {"decision_us": None}
    for trial, result in zip(platform.trials(run_id), local, strict=True):
        assert row_of(trial.summary) | wall_clock == result.summary | wall_clock
        assert [row_of(queue) for queue in trial.queues] == result.queues
    for name in local[0].tables:
        remote = [read(data).to_pylist() for data in platform.table(run_id, name).values()]
        assert remote == [result.tables[name].to_pylist() for result in local]


def test_three_replicas_share_the_work_and_change_no_digest(platform):
    experiment = small_experiment(BASELINES, seeds=4)
    with platform.add("scheduler") as second, platform.add("scheduler") as third:
        run_id = platform.submit(experiment)
        assert platform.digests(run_id) == local_digests(experiment)
        assert second.running and third.running
    assert len({trial.scheduler for trial in platform.trials(run_id)}) > 1


def test_one_instant_a_window_changes_no_digest(platform):
    (simulator,) = platform.simulators
    simulator.stop()
    with platform.add("simulator", max_instants=1):
        for experiment in (EVERY_POLICY, TEAMS):
            assert platform.digests(platform.submit(experiment)) == local_digests(experiment)
    simulator.start(wait=False)
