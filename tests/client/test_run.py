import json
import os
import pstats
import signal
import subprocess
import sys
import time

import psutil
import pytest

import schedlab
from schedlab._report.tables import ranking
from schedlab_core.analysis.study import Study
from schedlab_core.results.folder import ResultsFolder
from tests.support.command import SCHEDLAB, call, invoke, read_rows
from tests.support.servers import has_ended

SWEEP = ["shared-cluster", "--set", "workload.tasks=300", "--set", "measure=null"]
SWEEP += ["--set", "seeds=2", "--set", "policies=random,fgd", "--set", "faults.preset=rsc-1"]


def run(*arguments):
    """What it printed, on one line."""
    ended = invoke("run", *arguments, "--no-report")
    assert ended.status == 0, ended.err
    return " ".join(ended.out.split())


def digests(folder):
    return [row["digest"] for row in read_rows(f"{folder}/summary.csv")]


def test_every_placement_of_schedulesimpy_is_matched(test_data, tmp_path):
    source = test_data / "reference-placements"
    run(source / "experiment.yaml", "--out", tmp_path / "out")
    results = schedlab.Results(tmp_path / "out")
    policies = results.summary["policy"].to_pylist()
    ours = {
        (policies[row["trial"]], row["task"]): row for row in results.table("tasks").to_pylist()
    }
    expected = read_rows(source / "expected.csv")
    assert len(expected) == len(ours) == 9000
    for row in expected:
        task = ours[row["policy"], row["task"]]
        if row["node"]:
            assert task["node"] == row["node"], row
            assert task["finish_s"] - task["start_s"] == pytest.approx(
                float(row["run_s"]), abs=1e-6
            )
        else:
            assert task["state"] == "rejected", row


def test_digests_are_the_same_for_any_jobs(project):
    run(*SWEEP, "--jobs", 1, "--out", "1")
    assert len(set(digests("1"))) > 6
    for jobs in (2, 5):
        ended = call(*SCHEDLAB, "run", *SWEEP, "--no-report", "--jobs", jobs, "--out", jobs)
        assert ended.status == 0, ended.err
        assert digests(jobs) == digests("1")
        assert schedlab.Results(str(jobs)).table("tasks") == schedlab.Results("1").table("tasks")


def test_a_results_folder_runs_again_without_its_inputs(project):
    printed = run("small.yaml")
    assert "small: 2 trials" in printed
    assert "Results: results/small" in printed
    (project / "tasks.csv").unlink()
    run("results/small", "--out", "again")
    assert digests("again") == digests("results/small")


def test_out_replaces_results_but_never_a_users_file(project):
    run("small.yaml", "--out", "out")
    run("small.yaml", "--out", "out", "--set", "policies=bra")
    assert [path.name for path in (project / "out/tasks").iterdir()] == ["000000.parquet"]
    (project / "out/notes.txt").write_text("mine")
    ended = invoke("run", "small.yaml", "--out", "out")
    assert (ended.status, "holds notes.txt" in ended.err) == (2, True)
    assert (project / "out/notes.txt").read_text() == "mine"
    assert len(digests("out")) == 1


def test_notes_appear_when_they_apply_and_only_then(project):
    assert "Note:" not in run("small.yaml")
    assert "No task waited" in run("small.yaml", "--set", "workload.load=0.01")
    assert "no task was submitted between" in run("small.yaml", "--set", "measure.from_s=1d")
    twins = "policies=[lrp, best-fit, {name: lrp, label: twin}]"
    assert "Note: lrp and twin placed every task alike" in run("small.yaml", "--set", twins)
    assert {row["reproducible"] for row in read_rows("results/small/summary.csv")} == {"true"}
    assert "not reproducible" in run("small.yaml", "--set", "model.decision_time_scale=100")
    assert {row["reproducible"] for row in read_rows("results/small/summary.csv")} == {"false"}
    assert "not reproducible" in schedlab.Results("results/small").notes[-1]


def test_a_run_and_validate_both_note_a_setting_with_no_effect(project):
    arguments = ["small.yaml", "--set", "scheduling.order=priority"]
    note = "Note: scheduling.order: priority has no effect: every task has the same priority."
    assert note in run(*arguments)
    ended = invoke("validate", *arguments)
    assert (ended.status, note in ended.out) == (0, True)


@pytest.mark.parametrize("name", ["=1+1", "<script>", 'a"b\n', "[bold]x", "\x1b[2J"])
def test_users_text_stays_text(project, name):
    cell = '"' + name.replace('"', '""') + 'z"'
    text = f"{name}z"
    tasks = f"task,submit_s,duration_s,cpu,memory_mib,queue\n{cell},0,5,1,1,{cell}\nb,0,5,1,1,b\n"
    (project / "tasks.csv").write_text(tasks)
    experiment = {
        "name": text,
        "cluster": {"file": "nodes.csv"},
        "workload": {"file": "tasks.csv"},
        "policies": [{"name": "lrp", "label": text}, "lrp"],
        "scenarios": {text: {}},
        "sweep": {"cluster.pools": [[{"name": text, "count": 1, "cpu": 1}]]},
    }
    (project / "text.json").write_text(json.dumps(experiment))
    printed = run("text.json", "--out", "out")
    assert repr(text)[1:-1] in printed
    assert "\x1b" not in printed
    in_csv = f"'{text}" if text.startswith("=") else text
    summary, queues = read_rows("out/summary.csv"), read_rows("out/queues.csv")
    assert (len(summary), summary[0]["policy"], summary[0]["scenario"]) == (2, in_csv, in_csv)
    assert {row["queue"] for row in queues} == {in_csv, "b"}
    assert schedlab.Results("out").table("tasks", 0)["task"].to_pylist() == [text, "b"]


def test_profile_records_each_trial_and_changes_none(project):
    run("small.yaml", "--out", "plain")
    assert "profile.csv" in run("small.yaml", "--out", "out", "--profile")
    assert digests("out") == digests("plain")
    rows = read_rows("out/profile.csv")
    assert [(row["policy"], row["decisions"]) for row in rows] == [("lrp", "5"), ("best-fit", "5")]
    assert all(float(row["cpu_s"]) > 0 < float(row["peak_memory_mib"]) for row in rows)
    assert "simulate" in pstats.Stats("out/profiles/000001.prof").get_stats_profile().func_profiles
    run("small.yaml", "--out", "out")  # profiles are schedlab's to replace


@pytest.fixture
def long_run(project):
    """A command that is part of the way through, and its child processes."""
    arguments = ["run", "quickstart", "--set", "seeds=5000", "--jobs", "2", "--out", "new/out"]
    with subprocess.Popen([*SCHEDLAB, *arguments], stderr=subprocess.PIPE, text=True) as command:
        try:
            while not any(project.glob("new/.out*/tasks/*")):
                assert command.poll() is None, command.stderr.read()
                time.sleep(0.1)
            yield command, psutil.Process(command.pid).children()
        finally:
            command.kill()


def test_a_stopped_run_leaves_no_file_and_no_process(project, long_run):
    command, children = long_run
    assert len(children) == 2
    command.send_signal(signal.SIGTERM)
    assert "Traceback" not in command.stderr.read()
    assert command.wait() != 0
    assert not (project / "new").exists()
    assert all(map(has_ended, children))


def test_processes_do_not_outlive_a_killed_run(long_run):
    command, children = long_run
    os.kill(command.pid, signal.SIGKILL)
    deadline = time.monotonic() + 60
    while not all(map(has_ended, children)):
        assert time.monotonic() < deadline
        time.sleep(0.1)


def test_help_imports_no_heavy_library():
    ended = call(sys.executable, "-X", "importtime", "-m", "schedlab", "--help")
    imported = {line.rpartition("|")[2].strip().split(".")[0] for line in ended.err.splitlines()}
    assert (ended.status, "validate" in ended.out, "typer" in imported) == (0, True, True)
    heavy = "numpy numba pyarrow scipy matplotlib pandas pydantic grpc nats sqlalchemy"
    assert imported & set(heavy.split()) == set()


def test_a_plain_run_imports_no_library_that_it_can_do_without(project):
    policies = "policies=[{name: rccs, params: {groups: 1}}]"
    arguments = ["run", "small.yaml", "--no-report", "--set", policies]
    assert invoke(*arguments).status == 0  # compiles
    ended = call(sys.executable, "-X", "importtime", "-m", "schedlab", *arguments)
    imported = {line.rpartition("|")[2].strip() for line in ended.err.splitlines()}
    assert (ended.status, "pyarrow.parquet" in imported) == (0, True)
    slow = "numba scipy matplotlib pyarrow.acero grpc nats"
    assert imported & set(slow.split()) == set()


@pytest.mark.long
def test_kernels_compile_once_with_a_line_that_says_so(project):
    def lines_of_a_run():
        arguments = ["run", "small.yaml", "--no-report", "--jobs", 2]
        ended = call(*SCHEDLAB, *arguments, SCHEDLAB_CACHE_DIR=project / "cache")
        assert ended.status == 0, ended.err
        return ended.err.splitlines()

    def kernels():
        files = (path for path in (project / "cache").rglob("*") if path.is_file())
        return {path: path.stat().st_mtime_ns for path in files}

    (line,) = lines_of_a_run()
    assert line.startswith("Compiling")
    compiled = kernels()
    assert lines_of_a_run() == []
    assert kernels() == compiled != {}


def test_a_sweep_of_priced_nodes_is_weighed_by_its_total_cost(project):
    changes = ["cluster.hourly_cost=36", "policies=lrp", "sweep={cluster.first: [1, 2]}"]
    ended = invoke("run", "small.yaml", "--no-report", *(f"--set={each}" for each in changes))
    assert "total cost" in ended.out
    study = Study(ResultsFolder("results/small"))
    assert [row["total_cost"] for row in study.rows] == [
        pytest.approx(row["nodes"] * row["makespan_s"] / 100) for row in study.rows
    ]
    assert "Total cost" in [entry.text for entry in ranking(study, study.measure, 2).head]
