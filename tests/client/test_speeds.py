"""Speed tables through the commands and the Python API."""

import json
from pathlib import Path

import gymnasium
import pandas as pd
import pytest
import yaml

import schedlab
from schedlab_core.errors import InputError
from tests.support.command import invoke
from tests.support.programs import ROOT
from tests.support.training import FILES, write_training


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(write_training(tmp_path / "training"))


def ends(results):
    return results.table("tasks")["finish_s"].to_pylist()


def test_a_folder_keeps_the_table_for_explain_and_for_a_second_run():
    ran = invoke("run", "training.yaml", "--out", "first", "--no-report", "--jobs", 1)
    assert "no rate on this cluster for 1 task, first 'huge'" in " ".join(ran.out.split())
    first = schedlab.Results("first")
    assert first.table("tasks")["state"].to_pylist() == ["completed", "completed", "rejected"]
    assert ends(first)[:2] == [50, 110]
    manifest = json.loads(Path("first/manifest.json").read_text())
    assert manifest["inputs"]["speeds.csv"]["rows_kept"] == 4
    for name in FILES:
        Path(name).unlink()
    assert schedlab.run("first", jobs=1).summary["digest"] == first.summary["digest"]
    assert "rejected" in invoke("explain", "first", "--task", "huge").out


def test_a_table_in_memory_gives_what_its_file_does():
    digest = schedlab.run("training.yaml", jobs=1).summary["digest"]
    frames = {name: pd.read_csv(f"{name}.csv") for name in ("nodes", "tasks", "speeds")}
    for speeds in (frames["speeds"], frames["speeds"].to_dict("records"), "speeds.csv"):
        assert schedlab.run({}, **frames | {"speeds": speeds}, jobs=1).summary["digest"] == digest
    listed = {"workload.speeds": frames["speeds"].to_dict("records")}
    assert schedlab.run("training.yaml", overrides=listed, jobs=1).summary["digest"] == digest
    frames["speeds"].loc[2, "rate"] = -1
    with pytest.raises(InputError, match=r"speeds\.parquet, row 3, column rate: '-1' is negative"):
        schedlab.run({}, **frames)


def test_search_and_the_environment_take_a_table():
    workload = {"arrivals": "poisson", "tasks": 20, "offered_load": 0.5}
    workload["mix"] = [{"kind": "bert", "gpus": 1, "work": 100}]
    pool = {"count": 1, "cpu": 8, "gpus": 1, "gpu_model": "T4"}
    experiment = {"cluster": {"pools": [pool]}, "workload": workload}
    speeds = pd.read_csv("speeds.csv")
    vary = {"cluster.pools.0.count": (1, 2)}
    found = schedlab.search(experiment, vary, "mean_wait_s<=1h", speeds=speeds, jobs=1)
    tasks = schedlab.run(found.path, jobs=1).table("tasks", 0).to_pandas()
    assert (tasks.finish_s - tasks.start_s).tolist() == pytest.approx([50] * 20)

    environment = gymnasium.make("schedlab:Scheduling-v0", experiment=experiment, speeds=speeds)
    environment.reset(seed=1)
    assert any(environment.step(0)[2] for _ in range(100))


def test_validate_names_the_line():
    Path("tasks.csv").write_text(FILES["tasks.csv"].replace("bert,700", "brt,700"))
    ended = invoke("validate", "training.yaml")
    assert ended.status == 2
    assert "tasks.csv, line 3, column kind: 'brt' has no row" in ended.err


def test_inspect_times_work_by_a_table_and_shows_one():
    assert "add --speeds FILE" in invoke("inspect", "tasks.csv").out
    arguments = ("tasks.csv", "--speeds", "speeds.csv", "--cluster", "nodes.csv", "--json")
    found = json.loads(invoke("inspect", *arguments).out)
    assert found["demand"]["gpu_hours"] == pytest.approx((10 + 2 * 700 / 18 + 3 * 10) / 3600)
    assert [each["first_task"] for each in found["cluster"]["never_fit"]] == ["huge"]
    shown = invoke("inspect", "speeds.csv").out
    assert ["bert", "T4", "2", "1", "2", "2", "7"] in map(str.split, shown.splitlines())


def test_init_finds_the_table_in_a_folder():
    assert "needs a speed table" in invoke("init", "--tasks", "tasks.csv").err
    for _ in ("with the nodes", "with a guess"):
        assert invoke("init", ".").status == 0
        results = schedlab.run("experiment.yaml", overrides={"seeds": 1}, jobs=1)
        assert min(results.summary["completed"].to_pylist()) >= 2
        Path("experiment.yaml").unlink()
        Path("nodes.csv").unlink(missing_ok=True)


def test_init_compares_the_training_schedulers_on_nodes_that_suit_the_table():
    Path("nodes.csv").unlink()
    header, *rows = FILES["speeds.csv"].splitlines()
    Path("speeds.csv").write_text("\n".join([header, *rows[::-1]]))
    assert invoke("init", ".").status == 0
    written = yaml.safe_load(Path("experiment.yaml").read_text())
    (pool,) = written["cluster"]["pools"]
    assert (pool["gpus"], pool["cpu"], pool["gpu_model"]) == (4, 4, "A100")
    assert ("soonest" in written["schedulers"], written["policies"]) == (True, ["compact"])


def test_init_gives_philly_s_gangs_nodes_of_eight():
    assert invoke("init", "--tasks", ROOT / "tests/core/traces/samples/philly-jobs").status == 0
    written = yaml.safe_load(Path("experiment.yaml").read_text())
    assert written["cluster"]["pools"][0]["gpus"] == 8
    results = schedlab.run("experiment.yaml", overrides={"seeds": 1}, jobs=1)
    assert results.summary["scheduler"].to_pylist() == ["basic", "srtf", "tiresias"]
    assert results.summary["rejected"].to_pylist() == [0] * 3
