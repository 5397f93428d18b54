"""`schedlab init --nodes --tasks`, and what-if questions from the file that it writes."""

import re
import shutil
from pathlib import Path

import pytest
import yaml

import schedlab
from tests.support import made_up_dump
from tests.support.command import invoke, read_rows
from tests.support.manual import follow
from tests.support.programs import ROOT
from tests.support.traces import SAMPLES

UNTIMED = "name,cpu_milli,memory_mib,num_gpu,gpu_milli\np,1000,100,{0},{0}000\n"
EASY = {"order": "fifo", "backfill": "easy"}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    shutil.copytree(SAMPLES, tmp_path, dirs_exist_ok=True)
    (tmp_path / "shapes.csv").write_text(UNTIMED.format(1))
    (tmp_path / "cpu-shapes.csv").write_text(UNTIMED.format(0))
    monkeypatch.chdir(tmp_path)


def init(nodes, tasks, out="experiment.yaml"):
    ended = invoke("init", "--tasks", tasks, "--out", out, *(["--nodes", nodes] if nodes else []))
    assert ended.status == 0, ended.err
    return yaml.safe_load(Path(out).read_text(encoding="utf-8"))


def run(*overrides, experiment="experiment.yaml"):
    settings = [part for override in overrides for part in ("--set", override)]
    ended = invoke("run", experiment, "--out", "out", "--no-report", "--jobs", 1, *settings)
    assert ended.status == 0, ended.err
    return read_rows("out/summary.csv")


@pytest.mark.parametrize(
    ("nodes", "tasks", "arrivals", "scheduling"),
    [
        ("scontrol.txt", "sacct.txt", "replay", None),
        ("kubernetes.json", "own-tasks.csv", "replay", EASY | {"backfill": "greedy"}),
        (
            "spot-nodes.csv",
            "spot-tasks.csv",
            "replay",
            dict.fromkeys(("order", "preemption"), "priority"),
        ),
        ("openb-nodes.csv", "shapes.csv", "fill", {"when_full": "reject"}),
        ("slurm.conf", "cpu-shapes.csv", "burst", EASY | {"backfill": "greedy"}),
        (None, "log.swf", "replay", EASY),
        (None, "acme.csv", "replay", EASY),
        (None, "sacct.txt", "replay", None),
    ],
)
def test_it_suits_the_source_and_runs_as_it_stands(nodes, tasks, arrivals, scheduling):
    written = init(nodes, tasks)
    assert (written["workload"]["arrivals"], written.get("scheduling")) == (arrivals, scheduling)
    assert written.get("schedulers") == (None if scheduling else ["slurm"])
    assert (written["workload"].get("jitter_s", 0) > 0) == (arrivals == "replay")
    trials = run()
    assert len({trial["seed"] for trial in trials}) == 5
    assert len(trials) > 5 if scheduling else len(trials) == 5
    if not nodes:  # the cluster that it makes holds every task
        assert all(trial["completed"] == trial["tasks"] for trial in trials)


@pytest.mark.parametrize(("nodes", "tasks"), [("sinfo.txt", "sacct.txt"), (None, "own-tasks.csv")])
def test_what_is_commented_out_works_too(nodes, tasks):
    Path(tasks).write_text(Path(tasks).read_text().replace("A100|", ""))
    init(nodes, tasks)
    text = Path("experiment.yaml").read_text()
    Path("experiment.yaml").write_text(re.sub(r"(?m)^( *)# (?= *[a-z_-]+:)", r"\1", text))
    assert {"load", "window"} < yaml.safe_load(Path("experiment.yaml").read_text())[
        "workload"
    ].keys()
    assert len({trial["scenario"] for trial in run("seeds=1", "policies=lrp")}) > 1


def test_the_pool_is_the_commonest_gpu_node_with_its_partitions():
    assert init("slurm.conf", "sacct.txt")["cluster"]["pools"] == [
        {"name": "more", "count": 0, "cpu": 64, "memory_mib": 512000}
        | {"gpus": 2, "gpu_model": "A100", "labels": ["all", "cpu", "gpu"]}
    ]


@pytest.mark.parametrize("name", ["no", "1.5", "a: b #c.txt", "é 'x\".csv", "~x"])
def test_paths_start_from_the_experiment_whatever_their_names(name):
    shutil.copy("log.swf", name)
    init(None, name, out="study/e.yaml")
    assert invoke("validate", "study/e.yaml").status == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--nodes sacct.txt --tasks scontrol.txt", "are the two files swapped?"),
        ("--tasks spot-tasks.csv", "give the node list with --nodes"),
        ("--tasks bad.csv", "The flag is one of `schedlab inspect`"),
    ],
)
def test_bad_input_writes_nothing(arguments, message):
    Path("bad.csv").write_text("task,submit_s,duration_s,cpu,memory_mib\na,0,1,many,1\n")
    ended = invoke("init", *arguments.split())
    assert ended.status == 2
    assert message in ended.err
    assert not Path("experiment.yaml").exists()


def test_a_pool_a_window_and_new_names_all_reach_the_trial():
    init("scontrol.txt", "sacct.txt")
    plain = ("seeds=1", "schedulers=basic", "policies=lrp", "workload.jitter_s=0")
    assert run(*plain)[0]["rejected"] == "2"  # one needs two nodes, and one a V100
    what_if = (
        "cluster.pools.more.count=1",
        "workload.gpu_model_names={v100: nvidia-a100}",
        "workload.window={from_date: 2025-03-14T09:10:00}",
    )
    run(*plain, *what_if)
    tasks = schedlab.Results("out").table("tasks", 0).select(["task", "start_s", "finish_s"])
    assert [tuple(task.values()) for task in tasks.to_pylist()] == [
        ("501", 0, 7200),
        ("502_4", 7200, 18000),
    ]


def test_with_the_cluster_s_own_rules_every_simulated_wait_is_the_recorded_one():
    """The dump comes from a scheduler that shares no code with ours."""
    made_up_dump.main()
    init("nodes.txt", "jobs.txt")
    first_fit = "policies=[{name: rccs, params: {rank: false, groups: 1}}]"
    run("seeds=1", "workload.jitter_s=0", "schedulers=basic", "scheduling.backfill=none", first_fit)
    tasks = schedlab.Results("out").table("tasks", 0).to_pylist()
    assert sum(task["recorded_wait_s"] > 0 for task in tasks) > len(tasks) / 5
    assert all(task["start_s"] - task["submit_s"] == task["recorded_wait_s"] for task in tasks)
    for queue in read_rows("out/queues.csv"):
        assert float(queue["p95_wait_s"]) == pytest.approx(float(queue["recorded_p95_wait_s"]))


@pytest.mark.parametrize("page", ["traces.md", "slurm-tutorial.md"])
def test_the_manual_s_commands_print_what_it_shows(page, tmp_path):
    (tmp_path / "reader").mkdir()
    follow(ROOT / "docs" / page, tmp_path / "reader", SCHEDLAB_SOURCE=ROOT)
