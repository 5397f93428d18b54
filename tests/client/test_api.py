import gc

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import schedlab
from schedlab._local import job
from schedlab_core.results.folder import TRIAL_TABLES

AS_TABLE = {
    "file": lambda name: name,
    "pandas": pd.read_csv,
    "pandas with an index": lambda name: pd.read_csv(name).rename(lambda row: 9 - row * row),
    "pandas with categories": lambda name: pd.read_csv(
        name, dtype={"queue": "category", "gpu_model": "category"}
    ),
    "Polars": pl.read_csv,
    "Arrow": lambda name: pa.table(pl.read_csv(name)),
    "columns": lambda name: pd.read_csv(name).to_dict("list"),
    "rows": lambda name: pd.read_csv(name).to_dict("records"),
}


@pytest.mark.parametrize("read", AS_TABLE.values(), ids=AS_TABLE)
def test_a_dict_and_tables_give_the_digests_of_the_files(project, read):
    from_files = schedlab.run(project / "small.yaml")
    from_tables = schedlab.run(
        {"policies": ["lrp", "best-fit"]}, nodes=read("nodes.csv"), tasks=read("tasks.csv")
    )
    assert from_tables.summary["digest"] == from_files.summary["digest"]


def test_a_key_that_only_later_rows_have_is_not_lost():
    common = {"submit_s": 0, "duration_s": 1, "cpu": 1, "memory_mib": 1}
    results = schedlab.run(
        {"cluster": {"pools": [{"count": 1, "cpu": 8, "gpus": 2}]}, "policies": "lrp"},
        tasks=[{"task": "a", **common}, {"task": "b", "gpus": 2, **common}],
    )
    assert results.table("tasks")["gpus"].to_pylist() == [0, 2]


def test_tables_take_the_place_of_an_examples_own_nodes_and_tasks(project):
    from_files = schedlab.run("small.yaml")
    changes = {"policies": "lrp,best-fit", "seeds": 1, "workload": {}, "cluster": {}}
    results = schedlab.run("quickstart", overrides=changes, nodes="nodes.csv", tasks="tasks.csv")
    assert results.summary["digest"] == from_files.summary["digest"]


def test_pandas_and_polars_accept_every_table(project):
    fault = {"time_s": 5, "kind": "xid_79", "node": "n0"}
    results = schedlab.run("small.yaml", overrides={"faults.events": [fault]})
    for table in (results.summary, results.queues, *map(results.table, TRIAL_TABLES)):
        assert table.to_pandas().shape == pl.from_arrow(table).shape == table.shape
        assert set(table["trial"].to_pylist()) == {0, 1}
    assert results.table("tasks", trial=1)["task"].to_pylist() == list("abcde")


def test_temporary_results_last_as_long_as_their_object(project):
    results = schedlab.run("small.yaml")
    path = results.path
    assert (path / "summary.csv").exists()
    assert not (path / "report.html").exists()
    del results
    gc.collect()
    assert not path.exists()
    assert not (project / "results").exists()


def test_the_folder_keeps_an_input_as_it_was_when_the_run_began(project, monkeypatch):
    original, run_trial = (project / "tasks.csv").read_text(), job.run_trial

    def meddle(*arguments, **options):
        (project / "tasks.csv").unlink(missing_ok=True)
        return run_trial(*arguments, **options)

    monkeypatch.setattr(job, "run_trial", meddle)
    results = schedlab.run("small.yaml", jobs=1)
    assert (results.path / "inputs/tasks.csv").read_text() == original


def test_out_keeps_them(project):
    summary = schedlab.run("small.yaml", out="kept", report=False).summary
    gc.collect()
    assert schedlab.Results("kept").summary == summary


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"overrides": {"workload.lod": 2}}, "overrides: workload.lod: .*did you mean 'load'"),
        ({"tasks": 7}, "tasks: cannot be read as a table"),
        ({"tasks": "absent.csv"}, "absent.csv"),
        ({"nodes": {"node": ["a"], "cpu": [-1], "memory_mib": [1]}}, "nodes.*cpu"),
        ({"jobs": 0}, "at least 1"),
    ],
)
def test_bad_input_raises_input_error(project, arguments, message):
    with pytest.raises(schedlab.InputError, match=message):
        schedlab.run("small.yaml", **arguments)


def test_every_public_name_exists():
    assert all(getattr(schedlab, name) for name in schedlab.__all__)
    with pytest.raises(AttributeError):
        schedlab.rnu  # noqa: B018
