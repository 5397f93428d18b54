"""`schedlab run --gateway`, `schedlab runs` and `schedlab.Client`, against `schedlab up`."""

import contextlib
import json
import signal
import subprocess

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import schedlab as api
from schedlab._remote.gateway import Gateway
from schedlab._remote.runner import GatewayRunner
from schedlab._run.source import open_experiment
from schedlab_core.results.destination import Destination
from schedlab_core.results.schema import TABLES
from tests.support.command import call, invoke
from tests.support.platform import (
    GATED_PLUGIN,
    ServiceProcess,
    gated,
    local_digests,
    small_experiment,
)
from tests.support.programs import ROOT
from tests.support.servers import free_port, wait_until
from tests.support.standalone import EXAMPLE, standalone_scheduler
from tests.support.training import FILES as TRAINING
from tests.support.training import write_training
from tests.support.up import SCHEDLAB, Up, schedlab

NODES = "node,cpu,memory_mib,gpus\na,32,65536,8\nb,16,65536,4\n"
ON_FILE = small_experiment(
    ["lrp", "bra"],
    cluster={"file": "nodes.csv"},
    faults={"per_1000_node_days": 200_000, "repair_s": 20},
    seeds=2,
)


@pytest.fixture(scope="module")
def up():
    with Up("--plugin", GATED_PLUGIN) as up:
        yield up


@pytest.fixture(scope="module")
def client(up):
    with api.Client(up.address, user="ann") as client:
        yield client


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    """A folder with ON_FILE in it, and what running it there in process printed."""
    folder = tmp_path_factory.mktemp("local")
    (folder / "nodes.csv").write_text(NODES)
    (folder / "small.json").write_text(json.dumps(ON_FILE))
    with contextlib.chdir(folder):
        return folder, schedlab("run", "small.json", "--no-report", "--jobs", 1).out


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def assert_same_results(ours, theirs):
    def names(folder):
        return sorted(path.relative_to(folder) for path in folder.rglob("*"))

    assert names(ours) == names(theirs)
    assert (ours / "inputs/nodes.csv").read_text() == NODES
    ours, theirs = api.Results(ours), api.Results(theirs)
    assert ours.summary.drop("decision_us") == theirs.summary.drop("decision_us")
    assert ours.queues == theirs.queues
    assert ours.notes == theirs.notes
    for name in (*TABLES, "fatal"):
        assert ours.table(name).num_rows
        assert ours.table(name) == theirs.table(name), name


def test_run_prints_and_writes_what_it_does_in_process(up, local, tmp_path):
    folder, printed = local
    assert up.command("run", folder / "small.json", "--no-report").out == printed
    assert_same_results(tmp_path / "results/small", folder / "results/small")


def test_a_detached_run_is_watched_listed_shown_exported_and_deleted(up, local, tmp_path):
    folder, printed = local
    (run_id,) = up.command("run", folder / "small.json", "--detach").out.splitlines()

    watched = up.command("runs", "watch", run_id).out
    assert f"Run {run_id} (small): succeeded. Trials: 4 succeeded." in watched
    assert watched.endswith(printed.partition("Note:")[0].partition("Results:")[0])
    assert up.command("runs", "list").out.splitlines()[1].split()[:2] == [run_id, "small"]
    shown = up.runs("show")
    assert (shown["id"], list(shown["inputs"])) == (run_id, ["nodes.csv"])
    digests = api.Results(folder / "results/small").summary["digest"].to_pylist()
    assert [trial["summary"]["digest"] for trial in shown["results"]] == digests
    assert {trial["scheduler_label"] for trial in shown["results"]} == {"basic"}

    assert up.runs("export", run_id, "--out", "out", "--no-report")["path"] == "out"
    assert_same_results(tmp_path / "out", folder / "results/small")

    assert up.command("runs", "delete", run_id).out == f"Deleted run {run_id}\n"
    assert run_id in up.command("runs", "show", run_id, status=2).err


def test_the_verdict_is_the_same_as_in_process_and_is_shown_without_a_folder(up, tmp_path):
    rows = "".join(f"t{n},{n * 7000},600,{1 + n % 2},1,900\n" for n in range(6))
    (tmp_path / "log.csv").write_text(
        f"task,submit_s,duration_s,cpu,memory_mib,recorded_wait_s\n{rows}"
    )
    (tmp_path / "log.json").write_text(json.dumps(small_experiment(workload={"file": "log.csv"})))
    printed = up.command("run", "log.json", "--no-report").out
    assert "By hour, the mean is off in 6 of 6 hours" in printed
    assert invoke("run", "log.json", "--no-report", "--jobs", 1).out == printed
    assert "The model is off: its mean wait is 100% below" in up.command("runs", "show").out


def test_a_speed_table_is_checked_and_used_as_in_process(up, client, tmp_path):
    write_training(tmp_path)
    listed = [{"kind": "bert", "gpus": gpus, "rate": gpus} for gpus in (1, 4)]
    overrides = {"schedulers": "basic,srtf", "sweep.workload.speeds": ["speeds.csv", listed]}
    here = api.run("training.yaml", overrides=overrides, jobs=1)
    there = client.run("training.yaml", overrides=overrides)
    assert there.summary["digest"] == here.summary["digest"]
    assert there.table("tasks", 0)["finish_s"].to_pylist()[:2] == [50, 110]
    assert there.notes == here.notes
    assert (there.path / "inputs/speeds.csv").read_text() == TRAINING["speeds.csv"]

    before = client.runs()
    for old, new, words in (
        ("1,,2", "1,,-2", "speeds.csv, line 4, column rate"),
        ("bert", "gpt", "tasks.csv, line 2, column kind"),
    ):
        (tmp_path / "speeds.csv").write_text(TRAINING["speeds.csv"].replace(old, new))
        with pytest.raises(api.InputError, match=words):
            client.submit("training.yaml")
    assert len(client.runs()) == len(before)


def test_a_refusal_names_the_line_of_the_user_s_file(up, client, tmp_path):
    write_training(tmp_path)
    (path := tmp_path / "mix.yaml").write_text(
        "cluster: {file: nodes.csv}\n"
        "workload: {arrivals: burst, tasks: 2, speeds: speeds.csv, mix: [\n"
        "  {kind: gpt, gpus: 1, work: 1}]}\n"
    )
    words = "mix.yaml, line 3: workload.mix.0.kind: 'gpt' has no row"
    for start in api.run, client.run, client.submit:
        with pytest.raises(api.InputError, match=words):
            start(path)
    assert words in up.command("run", path, "--detach", status=2).err


def test_a_run_is_cancelled_and_retried(up, client, tmp_path):
    run_id = client.submit(small_experiment([gated(tmp_path / "gate"), "lrp"]))
    next(run for run in client.watch(run_id) if run.succeeded and run.running)
    early = up.command("runs", "export", run_id, "--out", tmp_path / "out", status=2)
    assert "is still running" in early.err
    assert not (tmp_path / "out").exists()

    assert "cancelled. Trials: 1 succeeded, 1 cancelled" in up.command("runs", "cancel", run_id).out
    assert up.runs("watch", run_id, status=1)["state"] == "cancelled"
    assert [run["id"] for run in up.runs("list", "--state", "cancelled", "--limit", 1)] == [run_id]

    (tmp_path / "gate").touch()
    assert up.runs("retry", run_id)["retried"] == 1
    assert client.wait(run_id).succeeded == 2


def test_the_folder_keeps_the_input_that_ran_though_the_file_changes(up, tmp_path):
    (tmp_path / "nodes.csv").write_text(NODES)
    experiment = small_experiment([gated(tmp_path / "gate")], cluster={"file": "nodes.csv"})

    def edit(done):
        (tmp_path / "nodes.csv").write_text("half edited")
        (tmp_path / "gate").touch()

    with Gateway(up.address, None, False, None) as gateway:
        source = open_experiment(experiment)
        runner = GatewayRunner(gateway, lambda trials: contextlib.nullcontext(edit))
        folder = runner.run(source, Destination(tmp_path / "out"), report=False)
    assert folder.files["nodes.csv"].read_text() == NODES


def test_tables_are_downloaded_while_other_trials_run(up, tmp_path):
    gate = tmp_path / "gate"
    experiment = small_experiment(["lrp", gated(gate)])
    (tmp_path / "gated.json").write_text(json.dumps(experiment))
    command = [SCHEDLAB, "run", "gated.json", "--no-report", "--out", "out"]
    with subprocess.Popen([*command, "--gateway", up.address]) as process:
        try:
            wait_until(lambda: list(tmp_path.glob(".*/tasks/*.parquet")), "the first table")
        finally:
            gate.touch()
    assert process.returncode == 0
    results = api.Results(tmp_path / "out")
    for name in ("tasks", "placements", "timeline", "nodes"):
        assert set(results.table(name)["trial"].to_pylist()) == set(
            results.summary["trial"].to_pylist()
        )


def test_ctrl_c_cancels_the_run_and_writes_nothing(up, client, tmp_path):
    experiment = small_experiment([gated(tmp_path / "gate")], name="interrupted")
    (tmp_path / "gated.json").write_text(json.dumps(experiment))
    command = [SCHEDLAB, "run", "gated.json", "--out", "out", "--gateway", up.address]

    def running():
        return [run for run in client.runs(state="running") if run.name == "interrupted"]

    with subprocess.Popen(command, cwd=tmp_path) as process:
        (run,) = wait_until(running, "the run to start")
        process.send_signal(signal.SIGINT)
    assert process.returncode == 130
    assert client.get(run.id).state == "cancelled"
    assert [path.name for path in tmp_path.iterdir()] == ["gated.json"]


def test_a_failed_trial_is_shown_and_the_others_are_written(up, tmp_path):
    broken = {"name": "gated", "params": {"gate": None}}
    (tmp_path / "small.json").write_text(json.dumps(small_experiment([broken, "lrp"])))
    error = up.command("run", "small.json", "--no-report", status=1).err
    assert "while not os.path.exists(gate):" in error
    assert api.Results(tmp_path / "results/small").summary["policy"].to_pylist() == ["lrp"]
    assert "Trial 0 (gated) failed: " in up.command("runs", "show").out


def test_a_run_on_the_platform_loses_no_earlier_results(up, client, tmp_path):
    broken = {"name": "gated", "params": {"gate": None}}
    for name, policy in ("first", "lrp"), ("second", "bra"), ("broken", broken):
        (tmp_path / name).write_text(json.dumps(small_experiment([policy], name="small")))
    up.command("run", "first", "--no-report")
    moved = up.command("run", "second", "--no-report").err.split()[-1]
    assert "while not os.path.exists" in up.command("run", "broken", "--no-report", status=1).err
    assert client.run(tmp_path / "broken", out="results/small", check=False).failures
    assert client.export(client.runs(limit=1)[0].id, "results/small", report=False).failures
    assert api.Results(moved).summary["policy"].to_pylist() == ["lrp"]
    assert api.Results("results/small").summary["policy"].to_pylist() == ["bra"]


def test_an_export_moves_aside_only_results_that_it_lacks(up, client, tmp_path):
    run_id = client.wait(client.submit(small_experiment(["lrp"]))).id
    api.run(small_experiment(["bra"]), out=f"results/{run_id}", report=False)
    moved = up.command("runs", "export", run_id, "--no-report").err.split()[-1]
    assert up.command("runs", "export", run_id, "--no-report").err == ""
    assert api.Results(moved).summary["policy"].to_pylist() == ["bra"]
    assert len(list((tmp_path / "results").iterdir())) == 2


def test_a_misspelt_policy_is_refused_and_leaves_nothing(up, tmp_path):
    done = up.command("run", "quickstart", "--set", "policies=[lpr]", status=2)
    assert "did you mean 'lrp'?" in done.err
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("command", ["run quickstart", "runs list"])
def test_an_unreachable_gateway_gets_one_message_and_leaves_nothing(command, tmp_path):
    address = f"127.0.0.1:{free_port()}"
    done = call(SCHEDLAB, *command.split(), "--gateway", address)
    (line,) = done.err.splitlines()
    assert line.startswith(f"error: cannot reach the gateway at {address}: nothing listens")
    assert (done.status, done.out, list(tmp_path.iterdir())) == (1, "", [])


def test_a_server_that_is_no_gateway_gets_a_message(up):
    for port in (up.metrics_port, up.nats_port):
        refused = pytest.raises(api.SchedlabError, match="cannot reach the gateway")
        with api.Client(f"127.0.0.1:{port}") as client, refused:
            client.runs()


@pytest.mark.parametrize("address", ["http://127.0.0.1:1", "127.0.0.1:70000", "127.0.0.1:"])
def test_a_bad_address_says_how_to_write_one(address):
    with pytest.raises(api.InputError, match="write HOST:PORT"):
        api.Client(address)


def test_the_client_takes_tables_and_returns_arrow_tables(client):
    nodes = pd.DataFrame({"node": ["a"], "cpu": [8], "memory_mib": [16384]})
    tasks = pl.DataFrame(
        {"task": ["x", "y"], "submit_s": [0, 10], "duration_s": 60, "cpu": 8, "memory_mib": 1}
    )
    results = client.run({"policies": ["lrp", "bra"]}, nodes=nodes, tasks=tasks)
    assert results.table("tasks", 1)["start_s"].to_pylist() == [0, 60]

    (run,) = client.runs(user="ann", limit=1)
    summary = client.summary(run.id)
    assert isinstance(summary, pa.Table)
    assert summary == results.summary
    assert summary.to_pandas()["mean_wait_s"].tolist() == [25, 25]
    assert client.queues(run.id) == results.queues
    assert pl.from_arrow(client.table(run.id, "tasks"))["trial"].to_list() == [0, 0, 1, 1]
    assert client.table(run.id, "placements", 1) == results.table("placements", 1)
    with pytest.raises(api.InputError, match="did you mean 'tasks'"):
        client.table(run.id, "task")
    with pytest.raises(api.InputError, match="trial 7"):
        client.table(run.id, "tasks", 7)


def test_the_manuals_example_runs_whatever_proxy_is_set(up, monkeypatch, capsys):
    monkeypatch.setenv("grpc_proxy", f"http://127.0.0.1:{free_port()}")
    for name in ("no_proxy", "no_grpc_proxy"):
        monkeypatch.delenv(name, raising=False)
    section = (ROOT / "docs/python.md").read_text().partition("## On the platform")[2]
    code = section.split("```")[1].removeprefix("python")
    exec(code.replace("127.0.0.1:50051", up.address), {"schedlab": api})
    state, heading, *rows = capsys.readouterr().out.splitlines()
    assert (state, heading.split()) == ("succeeded", ["policy", "seed", "p95_wait_s"])
    assert len(rows) == 12


def test_one_request_id_makes_one_run(client):
    first, second = (client.submit(small_experiment(), request_id="once") for _ in range(2))
    assert first == second
    assert client.wait(first).state == "succeeded"
    assert client.summary(first)["digest"].to_pylist() == local_digests(small_experiment())


def test_the_standalone_scheduler_joins_and_gives_the_digest_of_lrp(up, client, tmp_path):
    with standalone_scheduler(tmp_path, up.nats_url):
        wait_until(lambda: "standalone" in client.policies(), "it to join")
        summary = client.run(EXAMPLE / "experiment.yaml").summary
    in_process = local_digests(
        (EXAMPLE / "experiment.yaml").read_text().replace(", standalone", "")
    )
    assert summary["policy"].to_pylist() == ["lrp", "standalone"]
    assert summary["digest"].to_pylist() == 2 * in_process


def test_a_plugin_joins_as_a_service_of_its_own(up, client):
    experiment = small_experiment(["my_lrp"])
    with pytest.raises(api.InputError, match="must be served by a scheduler replica"):
        client.submit(experiment)
    plugins = ROOT / "tests/services/scheduler/plugins.py"
    with ServiceProcess("scheduler", nats_url=up.nats_url, plugin=plugins):
        digests = client.run(experiment).summary["digest"].to_pylist()
    assert digests == local_digests(small_experiment(["lrp"]))
