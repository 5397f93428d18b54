"""No run loses another's results."""

import json
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import schedlab
from tests.support.command import SCHEDLAB, call, invoke
from tests.support.programs import ROOT
from tests.support.servers import wait_until

TYPO = """\
import schedlab
@schedlab.policy
def mistyped(nodes, task):
    return nodes.free_gpu
"""
WAITING = """\
import pathlib, time, schedlab
@schedlab.policy
def waiting(nodes, task, gate=""):
    pathlib.Path(f"{gate}.reached").touch()
    while not pathlib.Path(gate).exists():
        time.sleep(0.01)
    return nodes.free_gpus
"""


def run(*arguments, status=0):
    ended = invoke("run", "small.yaml", "--no-report", "--jobs", 1, *arguments)
    assert ended.status == status, ended.err
    return ended.err


def policies(folder):
    return schedlab.Results(folder).summary["policy"].to_pylist()


def folders(parent="results"):
    return sorted(path.name for path in Path(parent).iterdir())


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder): path.read_bytes() for path in files}


@pytest.mark.parametrize(
    "change",
    [
        "policies=lrp",  # fewer trials
        "workload.load=2",  # other digests
        "measure.from_s=15",  # the same digests, and other measures
        "policies=[{name: lrp, label: other}, best-fit]",
    ],
)
def test_results_that_a_run_does_not_reproduce_are_moved_aside(project, change):
    run()
    before = contents("results/small")
    moved = Path(run("--set", change).split()[-1])
    assert contents(moved) == before != contents("results/small")
    assert folders() == ["small", moved.name]


@pytest.mark.parametrize("change", ["name=small", "policies=[bra, best-fit, lrp]"])
def test_results_that_a_run_reproduces_are_replaced(project, change):
    run()
    assert "earlier" not in run("--set", change)
    assert folders() == ["small"]


def test_a_profile_is_a_result_too(project):
    run("--profile")
    assert Path(run().split()[-1], "profile.csv").exists()


def test_each_of_many_earlier_runs_is_kept(project):
    names = ["lrp", "bra", "best-fit", "random"]
    for name in names:
        run("--set", f"policies={name}")
    assert sorted(policies(f"results/{each}")[0] for each in folders()) == sorted(names)


@pytest.mark.parametrize(
    ("table", "edit", "is_kept"),
    [
        ("summary", lambda t: t.drop_columns("cost"), False),  # a measure that came later
        ("summary", lambda t: t.drop_columns("cost").append_column("cost", [[1.0, 2.0]]), True),
        ("summary", lambda t: t.append_column("withdrawn", [[1, 2]]), True),
        ("queues", lambda t: pa.concat_tables([t, t]), True),
    ],
)
def test_another_releases_folder_is_kept_if_its_figures_differ(project, table, edit, is_kept):
    run()
    path = f"results/small/{table}.parquet"
    pq.write_table(edit(pq.read_table(path)), path)
    run()
    assert len(folders()) == 1 + is_kept


def test_a_released_folder_and_a_damaged_one_are_kept(project):
    (released,) = (ROOT / "tests").glob("**/0.1.0/results")
    shutil.copytree(released, "results/small")
    assert contents(run().split()[-1]) == contents(released)
    Path("results/small/summary.parquet").write_text("torn")
    assert Path(run().split()[-1], "summary.parquet").read_text() == "torn"


@pytest.mark.parametrize("out", [[], ["--out", "results/small"]])
def test_a_run_in_which_no_trial_succeeds_replaces_nothing(project, out):
    run()
    before = contents("results/small")
    (project / "typo.py").write_text(TYPO)
    arguments = ["run", "small.yaml", "--plugin", "typo.py", "--set", "policies=mistyped", *out]
    for _ in range(2):
        ended = call(*SCHEDLAB, *arguments, "--no-report")
        assert ended.status == 1
        assert "free_gpu" in ended.err
        assert "No trial succeeded, so results/small is as it was." in ended.err
        assert "Results: results/small@failed" in ended.out
    assert contents("results/small") == before
    assert folders() == ["small", "small@failed"]


def test_a_failed_run_in_python_gives_its_failures_and_replaces_nothing(project):
    @schedlab.policy
    def always_raises(nodes, task):
        raise ValueError("no node suits me")

    schedlab.run("small.yaml", out="out", jobs=1, report=False)
    before = contents("out")
    (project / "out@failed").mkdir()
    (project / "out@failed/notes.txt").write_text("mine")
    failing = {"overrides": {"policies": ["always_raises"]}, "out": "out", "report": False}
    assert "no node suits me" in schedlab.run("small.yaml", check=False, **failing).failures[0]
    with pytest.raises(schedlab.TrialError, match="no node suits me"):
        schedlab.run("small.yaml", **failing)
    assert contents("out") == before
    assert folders("out@failed") == ["notes.txt"]


@pytest.fixture
def start(project):
    """Starts a run with this label, and returns once its trial waits for a file at `gate`."""
    (project / "waiting.py").write_text(WAITING)

    def start(label, gate, *arguments):
        policy = json.dumps([{"name": "waiting", "label": label, "params": {"gate": gate}}])
        command = [*SCHEDLAB, "run", "small.yaml", "--no-report", "--plugin", "waiting.py"]
        command += ["--set", f"policies={policy}", *arguments]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        process = stack.enter_context(subprocess.Popen(command, **pipes))
        stack.callback(process.kill)
        reached = project / f"{gate}.reached"
        wait_until(reached.exists, "the trial to start")
        reached.unlink()
        return process

    with ExitStack() as stack:
        yield start


@pytest.mark.parametrize(("out", "status"), [([], 0), (["--out", "results/small"], 1)])
def test_a_run_that_ends_during_another_keeps_its_folder(project, start, out, status):
    run()
    slow = start("slow", "gate", *out)
    run("--set", "policies=bra", *out)
    (project / "gate").touch()
    printed = slow.communicate()[0]
    assert slow.returncode == status
    assert policies("results/small") == ["bra"]
    assert policies(printed.partition("This run's results are in ")[2].split()[0]) == ["slow"]


@pytest.mark.parametrize("out", [[], ["--out", "results/small"]])
def test_runs_that_end_together_are_all_kept(project, start, out):
    runs = {label: start(label, f"gate-{label}", *out) for label in "abcd"}
    for label in runs:
        (project / f"gate-{label}").touch()
    printed = {label: process.communicate()[0] for label, process in runs.items()}
    places = {policies(f"results/{name}")[0]: f"results/{name}" for name in folders()}
    assert places.keys() == runs.keys()
    for label, place in places.items():
        assert place in printed[label].split()
        assert runs[label].returncode == (1 if out and place != "results/small" else 0)


def test_python_raises_if_another_run_took_the_folder(project):
    @schedlab.policy
    def overtaken(nodes, task):
        if not (project / "out").exists():
            assert call(*SCHEDLAB, "run", "small.yaml", "--no-report", "--out", "out").status == 0
        return nodes.free_gpus

    with pytest.raises(schedlab.SchedlabError, match="another run wrote") as raised:
        schedlab.run("small.yaml", overrides={"policies": ["overtaken"]}, out="out", report=False)
    assert policies("out") == ["lrp", "best-fit"]
    assert policies(str(raised.value).split()[-1]) == ["overtaken"]
