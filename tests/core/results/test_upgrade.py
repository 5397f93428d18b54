"""Folders that release 0.1.0 wrote, whose waits ended at the first start."""

import json
import shutil
from pathlib import Path

import pyarrow as pa
import pytest

import schedlab
from schedlab_core.analysis.measures import MEASURES, Measure
from schedlab_core.experiment.notes import NOBODY_WAITED
from schedlab_core.results import folder as folder_module
from schedlab_core.results import schema
from schedlab_core.results.measures.registry import QUEUES, SUMMARY
from tests.support.answers import answer_in_words
from tests.support.command import invoke
from tests.support.scenario import by_worker

RELEASED = Path(__file__).parent / "released/0.1.0"


@pytest.fixture
def copy(tmp_path):
    return lambda name: Path(shutil.copytree(RELEASED / name, tmp_path / name))


def rows(table):
    return [row | {"decision_us": None} for row in table.to_pylist()]


@pytest.mark.parametrize("name", ["results", "stopped"])
def test_it_reads_as_the_same_run_does_today(name, copy, tmp_path):
    path = copy(name)
    assert invoke("run", path, "--out", tmp_path / "new", "--no-report").status == 0
    old, new = schedlab.Results(path), schedlab.Results(tmp_path / "new")
    for ours, theirs in (old.summary, new.summary), (old.queues, new.queues):
        assert ours.schema == theirs.schema
        assert rows(ours) == rows(theirs)
    for table in schema.TABLES.keys() - {"placements"}:
        assert old.table(table) == new.table(table)
    assert old.table("placements").schema == new.table("placements").schema
    assert old.table("placements").to_pylist() == by_worker(new.table("placements"))


def test_waits_after_a_preemption_are_worked_out_and_said_to_be(copy):
    path = copy("stopped")
    results = schedlab.Results(path)
    whole = results.summary.to_pylist()[0]
    assert (whole["mean_wait_s"], whole["mean_first_wait_s"]) == (pytest.approx(10_000 / 3), 0)
    assert results.table("tasks", 0)["wait_s"].to_pylist() == [10_000, 0, None, 0]
    assert results.table("tasks", 1)["wait_s"].to_pylist() == [4999, 0, None, None]
    assert "summary.csv and queues.csv end at the first start" in results.notes[0]


def test_its_false_note_that_nothing_waited_is_dropped(copy):
    results = schedlab.Results(path := copy("results"))
    assert NOBODY_WAITED in json.loads((path / "manifest.json").read_text())["notes"]
    assert min(results.summary["max_wait_s"].to_pylist()) > 0
    assert NOBODY_WAITED not in results.notes


def test_without_its_tables_a_wait_is_blank_and_not_wrong(copy):
    shutil.rmtree((path := copy("stopped")) / "placements")
    whole = schedlab.Results(path).summary.to_pylist()[0]
    assert (whole["mean_wait_s"], whole["max_wait_s"], whole["mean_first_wait_s"]) == (
        None,
        None,
        0,
    )
    assert "percentile wait" not in " ".join(answer_in_words(path))


def test_every_command_opens_it_after_a_later_release_adds_columns(copy, tmp_path, monkeypatch):
    later = pa.field("later_s", pa.float64())
    monkeypatch.setattr(folder_module, "SUMMARY", SUMMARY.append(later))
    monkeypatch.setattr(folder_module, "QUEUES", QUEUES.append(later))
    monkeypatch.setitem(MEASURES, "later_s", Measure("later_s", "later", "time", "lower"))
    for name, layout in schema.TABLES.items():
        monkeypatch.setitem(schema.TABLES, name, layout.append(later))
    results = schedlab.Results(path := copy("results"))
    for table in results.summary, results.queues, *map(results.table, schema.TABLES):
        assert table["later_s"].null_count == len(table) > 0
    task = results.table("placements", 0)["task"][0].as_py()
    for command in (
        ["report", path, "--measure", "mean_first_wait_s"],
        ["explain", path, "--task", task],
        ["telemetry", "export", path, "--format", "openmetrics", "--out", tmp_path / "series"],
    ):
        assert invoke(*command).status == 0
    ended = invoke("report", path, "--measure", "later_s")
    assert (ended.status, "this run has no 'later_s'" in ended.err) == (2, True)
