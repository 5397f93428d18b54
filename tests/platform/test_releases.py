"""What each release stored or queued, opened by this one."""

import csv
import io
import json
import sqlite3
from contextlib import closing
from importlib.metadata import version

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import schedlab
from schedlab_common.wire import gateway_pb2 as wire
from tests.platform.releases.snapshot import FOLDER, NODES, answers, restore
from tests.support.platform import Platform, local_digests

SNAPSHOTS = sorted(str(path.parent.relative_to(FOLDER)) for path in FOLDER.glob("*/*/runs.json"))


def without_additions(now, then):
    """An answer, less the fields that the release did not have."""
    if isinstance(now, dict):
        return {key: without_additions(now[key], then[key]) for key in now if key in then}
    if isinstance(now, list):
        return [without_additions(*pair) for pair in zip(now, then, strict=True)]
    return now


def test_this_release_has_its_snapshots():
    assert {f"{version('schedlab')}/{kind}" for kind in ("sqlite", "postgresql")} <= {*SNAPSHOTS}


@pytest.mark.parametrize("name", SNAPSHOTS)
def test_its_results_are_read_and_its_queued_work_is_finished(name, request, tmp_path):
    url = request.getfixturevalue("postgres_url") if name.endswith("postgresql") else None
    runs = json.loads((FOLDER / name / "runs.json").read_text())
    platform = Platform(database_url=url, schedulers=[{"policy": "lrp"}])
    request.addfinalizer(platform.close)
    restore(FOLDER / name, platform)
    platform.start()

    assert without_additions(answers(platform, runs["ended"]), runs["answers"]) == runs["answers"]
    described, stored = runs["answers"]
    assert platform.digests(runs["reported"]) == [stored["summary"]["digest"]]
    (tmp_path / "nodes.csv").write_bytes(NODES)
    expected = local_digests(described["experimentYaml"], {"nodes.csv": tmp_path / "nodes.csv"})
    assert platform.digests(runs["ordered"]) == expected
    stored_trials = (platform.trials(runs[key]) for key in ("ended", "reported", "ordered"))
    assert [trial.scheduler_label for (trial,) in stored_trials] == ["basic"] * 3
    # None had to start over.
    assert platform.sql("SELECT attempt FROM trials") == [(1,)] * 3
    for run_id in (runs["ended"], runs["reported"]):
        (table,) = platform.table(run_id, "tasks").values()
        assert pq.read_table(pa.BufferReader(table)).num_rows == int(stored["summary"]["tasks"])
    parts = platform.stub.ReadInput(wire.ReadInputRequest(run_id=runs["ended"], name="nodes.csv"))
    assert b"".join(part.data for part in parts) == NODES


def test_its_runs_have_todays_columns_through_the_gateway_and_in_an_export(request, tmp_path):
    runs = json.loads((FOLDER / "0.1.0/sqlite/runs.json").read_text())
    platform = Platform(schedulers=[{"policy": "lrp"}])
    request.addfinalizer(platform.close)
    restore(FOLDER / "0.1.0/sqlite", platform)
    platform.start()
    platform.finish(runs["reported"])
    platform.finish(runs["ordered"])

    with schedlab.Client(platform.gateway.address) as client:
        today = client.export(runs["ordered"], tmp_path / "today", report=False)
        (expected,) = today.summary.drop_columns("decision_us").to_pylist()
        for run_id in runs["ended"], runs["reported"]:
            assert client.summary(run_id)["mean_first_wait_s"].to_pylist() == [0]
            assert client.table(run_id, "tasks") == today.table("tasks")
            (text,) = platform.table(run_id, "tasks", format=wire.TABLE_FORMAT_CSV).values()
            assert [row["wait_s"] for row in csv.DictReader(io.StringIO(text.decode()))] == [
                "0.0"
            ] * 5
            exported = client.export(run_id, tmp_path / run_id)
            (row,) = exported.summary.drop_columns("decision_us").to_pylist()
            assert row == expected
            assert exported.notes == today.notes

    # Had it stopped a task, the wait that it stored would be only the first.
    with closing(sqlite3.connect(platform.database_url.removeprefix("sqlite:///"))) as db, db:
        changed = "json_set(summary, '$.preemptions', 1, '$.mean_wait_s', 7)"
        db.execute(f"UPDATE trials SET summary = {changed} WHERE run_id = ?", [runs["ended"]])
    (trial,) = platform.trials(runs["ended"])
    assert (trial.summary.HasField("mean_wait_s"), trial.summary.mean_first_wait_s) == (False, 7)
