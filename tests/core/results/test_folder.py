import csv
import hashlib
import json
import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from schedlab_core.errors import InputError
from schedlab_core.experiment.inputs import InputBuilder
from schedlab_core.experiment.plan import read_plan
from schedlab_core.results import schema
from schedlab_core.results.destination import Destination
from schedlab_core.results.folder import ResultsFolder
from schedlab_core.results.folder_writer import FolderWriter
from schedlab_core.results.measures.registry import QUEUES, SUMMARY
from schedlab_core.trial import run_trial
from tests.support.answers import answer_in_words

FIXTURES = Path(__file__).parent / "released"
HEADER = "task,submit_s,duration_s,cpu,memory_mib\n"
EXPERIMENT = """
cluster: {pools: [{count: 2, cpu: 4}]}
policies: [lrp]
sweep:
  workload.file: [a/tasks.csv, ../b/tasks.csv]
  faults: [null]
"""


@pytest.fixture
def write(tmp_path):
    """Runs EXPERIMENT into a folder; `before_publishing` may interfere."""
    files = {"a/tasks.csv": tmp_path / "first", "../b/tasks.csv": tmp_path / "second"}
    files["a/tasks.csv"].write_text(f"{HEADER}x,0,10,1,1\n")
    files["../b/tasks.csv"].write_text(f"{HEADER}y,0,20,1,1\n")
    plan, builder = read_plan(EXPERIMENT), InputBuilder(files)

    def write(out, before_publishing=lambda writer: None):
        with FolderWriter(Destination(out), plan, builder) as writer:
            for spec in reversed(list(plan)):
                result = run_trial(builder.build(spec), spec.number)
                writer.write_tables(spec.number, result.tables)
                writer.add(spec.number, result.summary, result.queues)
            before_publishing(writer)
            writer.seal()
            return writer.publish()

    return write


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_summary_leads_with_the_trials_columns_in_order(write, tmp_path):
    folder = write(tmp_path / "new/out")
    with (folder.path / "summary.csv").open() as file:
        rows = list(csv.DictReader(file))
    leading = ["trial", "policy", "scenario", "seed", "workload.file", "sweep.faults"]
    assert list(rows[0]) == folder.summary.column_names
    assert [(row["trial"], float(row["mean_jct_s"])) for row in rows] == [("0", 10), ("1", 20)]
    for name, measures in (("summary", SUMMARY), ("queues", QUEUES)):
        columns = getattr(folder, name).column_names
        assert [each for each in columns if each != "scheduler"] == leading + measures.names
        released = pq.read_schema(Path(__file__).parent / f"released/0.1.0/results/{name}.parquet")
        kept = [each for each in released.names if each in measures.names]
        assert columns[len(leading) :][: len(kept) + 1] == [*kept, "scheduler"]


def test_the_folder_alone_gives_each_trial_again(write, tmp_path):
    write(tmp_path / "out").path.rename(tmp_path / "moved")
    second = (tmp_path / "second").read_bytes()
    (tmp_path / "first").unlink()
    (tmp_path / "second").unlink()
    folder = ResultsFolder(tmp_path / "moved")
    digests = [run_trial(folder.inputs(trial)).summary["digest"] for trial in folder.trials]
    assert digests == folder.summary["digest"].to_pylist()
    assert len(set(digests)) == 2
    entry = folder.manifest["inputs"]["../b/tasks.csv"]
    assert entry["sha256"] == hashlib.sha256(second).hexdigest()
    assert {path.parent for path in folder.files.values()} == {folder.path / "inputs"}


def test_earlier_results_and_an_empty_folder_are_replaced(write, tmp_path):
    out = tmp_path / "out"
    out.mkdir()
    folder = write(out)
    (out / "report.html").write_text("ours")
    folder.record_files([out / "report.html"])
    assert write(out).trials == [0, 1]
    assert not (out / "report.html").exists()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["first", "out", "second"]


@pytest.mark.parametrize("name", ["notes.txt", "tasks/mine.parquet", "figures/mine.svg"])
def test_a_users_file_among_the_results_is_never_lost(write, tmp_path, name):
    out = write(tmp_path / "out").path
    (out / name).parent.mkdir(exist_ok=True)
    (out / name).write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(InputError, match=f"holds {name}"):
        write(out)
    assert contents(tmp_path) == before


def test_another_programs_folder_a_file_and_the_working_folder_are_refused(
    write, tmp_path, monkeypatch
):
    (tmp_path / "other").mkdir()
    (tmp_path / "other/manifest.json").write_text('{"files": []}')
    with pytest.raises(InputError, match=r"holds manifest\.json"):
        write(tmp_path / "other")
    with pytest.raises(InputError, match="is a file"):
        write(tmp_path / "first")
    with pytest.raises(InputError, match="cannot write there"):
        write(tmp_path / "first/out")
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    with pytest.raises(InputError, match="name a folder inside it"):
        write(Path())


def test_a_file_that_appears_during_the_run_is_kept_and_so_are_the_results(write, tmp_path):
    out = tmp_path / "out"
    out.mkdir()
    with pytest.raises(InputError, match="This run's results are in") as refusal:
        write(out, lambda writer: (out / "notes.txt").write_text("mine"))
    assert (out / "notes.txt").read_text() == "mine"
    assert ResultsFolder(str(refusal.value).rpartition(" in ")[2]).trials == [0, 1]


def test_an_interrupted_run_leaves_everything_as_it_was(write, tmp_path):
    def interrupt(writer):
        raise KeyboardInterrupt

    write(tmp_path / "out")
    before = contents(tmp_path)
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path / "out", interrupt)
    assert contents(tmp_path) == before


def test_the_reader_says_what_is_wrong(write, tmp_path):
    folder = write(tmp_path / "out")
    with pytest.raises(InputError, match="has no trial 2; its trials are 0 to 1"):
        folder.table("tasks", 2)
    folder.table_path("tasks", 1).write_text("torn")
    with pytest.raises(InputError, match=r"000001\.parquet: damaged"):
        folder.table("tasks", 1)
    with pytest.raises(InputError, match="not a results folder"):
        ResultsFolder(tmp_path)
    (folder.path / "manifest.json").write_text(json.dumps(folder.manifest | {"format_version": 99}))
    with pytest.raises(InputError, match="upgrade schedlab"):
        ResultsFolder(folder.path)


# What releases wrote. Add to them when a format changes; never write them again.
@pytest.mark.parametrize("release", ["0.1.0"])
def test_a_released_results_folder_and_experiment_still_open(release, tmp_path):
    folder = ResultsFolder(shutil.copytree(FIXTURES / release / "results", tmp_path / "results"))
    assert folder.summary["policy"].to_pylist() == ["lrp", "first-fit"]
    assert set(folder.queues["queue"].to_pylist()) == {"research", "product"}
    for trial, row in zip(folder.trials, folder.summary.to_pylist(), strict=True):
        rows = {name: folder.table(name, trial).num_rows for name in [*schema.TABLES, "fatal"]}
        assert all(rows.values())
        assert rows["tasks"] == row["tasks"] == 6
        assert run_trial(folder.inputs(trial)).summary["digest"] == row["digest"]
    assert "83.3%" in " ".join(answer_in_words(folder.path))  # five of six complete
    written = read_plan((FIXTURES / release / "experiment.yaml").read_bytes())
    assert written.experiment == folder.plan.experiment


def test_the_manual_names_every_column():
    manual = (Path(__file__).parents[3] / "docs/results.md").read_text()
    tables = [SUMMARY, QUEUES, *schema.TABLES.values()]
    assert [name for table in tables for name in table.names if f"`{name}`" not in manual] == []
