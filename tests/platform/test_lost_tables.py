"""NATS's store is deleted, cut short or damaged: what a run then says, and how it is mended."""

import json
import os
import shutil
from pathlib import Path

import pytest

import schedlab
from schedlab_common.wire import gateway_pb2 as wire
from tests.support.command import fetched_cache
from tests.support.platform import Platform, refused, samples, small_experiment
from tests.support.servers import wait_until
from tests.support.stores import block_files, damage, is_claimed, queued_reports, replace_store
from tests.support.up import schedlab as command

pytestmark = pytest.mark.long

NODES = "node,cpu,memory_mib,gpus\n" + "".join(f"n{n},32,65536,4\n" for n in range(4))
PLUGIN = Path(__file__).with_name("changing_policy.py")
THREE = small_experiment(seeds=3)


@pytest.fixture(scope="module")
def shared():
    with Platform(schedulers=[{"plugin": PLUGIN, "policy": ["lrp", "changing"]}]) as made:
        yield made


@pytest.fixture
def platform(shared, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SCHEDLAB_GATEWAY", shared.gateway.address)
    return shared


@pytest.fixture
def client(platform):
    with schedlab.Client() as client:
        yield client
        for run in client.runs():
            client.delete(run.id)


def finished(client, experiment, **options):
    run = client.wait(client.submit(experiment, **options))
    assert run.state == "succeeded", run
    return run


def until(client, run, **expected):
    """Return the run once it has these attributes."""

    def look():
        now = client.get(run.id)
        return all(getattr(now, name) == value for name, value in expected.items()) and now

    return wait_until(look, f"a run with {expected}")


def retried(client, run, **options):
    client.retry(run.id, **options)
    return client.wait(run.id)


def attempts(platform, run):
    return [trial.attempts for trial in platform.trials(run.id)]


def files_of(folder):
    return {
        path.relative_to(folder): path.read_bytes() for path in Path(folder).glob("*/*.parquet")
    }


def on_a_file(**sections):
    Path("nodes.csv").write_text(NODES)
    return small_experiment(seeds=3, cluster={"file": "nodes.csv"}, **sections)


def outcomes(platform):
    text = platform.scrape()
    return [samples(text, f"schedlab_{name}_total") for name in ("runs", "trials")]


def test_a_deleted_store_shows_in_every_answer_and_retry_makes_the_run_whole(platform, client):
    run = finished(client, THREE)
    whole = client.export(run.id, "whole", report=False)
    counted = outcomes(platform)
    replace_store(platform.nats)

    lost = until(client, run, state="failed", lost=3, succeeded=3, failed=0)
    assert lost.error == "NATS's store has lost tables of 3 of 3 trials; retry the run"
    assert client.wait(run.id) == lost
    assert samples(platform.scrape(), "schedlab_lost_trials") == [({}, 3)]
    assert (client.runs(state="failed"), client.runs(state="succeeded")) == ([lost], [])
    assert [trial.lost for trial in platform.trials(run.id)] == [True] * 3
    assert client.summary(run.id) == whole.summary
    assert "failed (tables lost)" in command("runs", "list").out
    shown = command("runs", "watch", status=1).out
    assert "Lost: tables of 3 trials (0-2)" in shown
    assert f"schedlab runs retry {run.id}" in shown
    as_json = json.loads(command("runs", "show", "--json").out)
    assert (as_json["lost"], as_json["results"][0]["lost"]) == (3, True)
    with pytest.raises(schedlab.SchedlabError, match=r"lost the tasks table of 3 trials \(0-2\)"):
        client.table(run.id, "tasks")
    with refused("DATA_LOSS", "retry the run"):
        platform.table(run.id, "tasks")

    # The new stream gives the lost tables' sequences to another run's.
    other = finished(client, small_experiment(tasks=20, seeds=3))
    assert client.get(run.id) == lost
    with refused("DATA_LOSS"):
        platform.table(run.id, "tasks", trials=[0])
    assert outcomes(platform) != counted
    counted = outcomes(platform)

    assert "Trials to run again: 3" in command("runs", "retry", run.id).out
    assert client.wait(run.id) == run
    again = client.export(run.id, "again", report=False)
    assert (again.summary, files_of("again")) == (whole.summary, files_of("whole"))
    assert outcomes(platform) == counted
    assert "Trials to run again: 0" in command("runs", "retry", run.id).out
    assert attempts(platform, other) == [1] * 3


def test_an_outage_is_no_loss_and_a_store_that_is_put_back_needs_no_rerun(
    platform, client, tmp_path
):
    old = finished(client, on_a_file())
    replace_store(platform.nats, keep_at=tmp_path / "older", by=tmp_path / "older")
    new = finished(client, THREE)
    platform.nats.kill()
    assert [client.get(run.id) for run in (old, new)] == [old, new]
    with refused("UNAVAILABLE"):
        platform.stub.RetryRun(wire.RetryRunRequest(run_id=old.id))
    assert [client.get(run.id) for run in (old, new)] == [old, new]

    replace_store(platform.nats, keep_at=tmp_path / "latest", by=tmp_path / "older")
    until(client, new, state="failed", lost=3)
    assert client.get(old.id) == old
    replace_store(platform.nats)
    until(client, old, state="failed", lost=3, lost_inputs=("nodes.csv",))
    replace_store(platform.nats, by=tmp_path / "latest")
    assert [until(client, run, state="succeeded") for run in (old, new)] == [old, new]
    assert attempts(platform, old) == attempts(platform, new) == [1] * 3


def test_of_a_store_cut_short_an_export_gives_the_rest_and_retry_reruns_only_what_is_lost(
    platform, client
):
    replace_store(platform.nats)
    wait_until(lambda: is_claimed(platform.nats), "the claim, which the cut must not hit")
    faults = {"events": [{"kind": "xid_79", "node": "n0", "time_s": 100, "repair_s": 60}]}
    run = finished(client, on_a_file(faults=faults))
    whole = client.export(run.id, "out", report=False)
    before = files_of("out")
    platform.nats.kill()
    (block,) = block_files(platform.nats)
    os.truncate(block, block.stat().st_size - 100)
    platform.nats.start()
    cut = until(client, run, state="failed", lost=1)
    (last,) = [trial.trial for trial in platform.trials(run.id) if trial.lost]

    ended = command("runs", "export", run.id, "--out", "out", status=3)
    assert "This export is partial, so out is as it was" in ended.err
    assert f"lost tables of 1 trial ({last})" in ended.out
    assert files_of("out") == before
    partial = schedlab.Results("out@partial")
    assert partial.missing == [f"fatal/{last:06}.parquet", f"faults/{last:06}.parquet"]
    assert files_of("out@partial") == {
        path: data for path, data in before.items() if path.as_posix() not in partial.missing
    }
    assert partial.summary == whole.summary
    assert "This export is partial" in Path("out@partial/report.html").read_text()
    with pytest.raises(schedlab.InputError, match=f"had lost this table.*retry {run.id}"):
        partial.table("faults")
    with pytest.raises(schedlab.SchedlabError, match="out@partial: the export lacks 2 files"):
        client.export(run.id, "out", report=False)
    assert sorted(os.listdir()) == ["nodes.csv", "out", "out@partial"]
    assert client.get(run.id) == cut

    assert retried(client, run) == run
    assert attempts(platform, run) == [1 + (trial == last) for trial in range(3)]
    assert client.export(run.id, "out@partial", report=False).missing == []
    assert files_of("out@partial") == before


def test_retry_finds_damage_that_only_a_hash_shows(platform, client):
    run = finished(client, on_a_file())
    tables = platform.table(run.id, "placements")
    damage(platform.nats, tables[1], NODES.encode())

    with pytest.raises(schedlab.InputError, match=r"has lost 'nodes\.csv'"):
        client.retry(run.id)
    assert retried(client, run, inputs="nodes.csv") == run
    assert attempts(platform, run) == [1, 2, 1]
    assert platform.table(run.id, "placements") == tables


def test_a_reader_that_meets_damage_records_it_until_the_store_is_put_back(
    platform, client, tmp_path
):
    run = finished(client, small_experiment(tasks=33))
    replace_store(platform.nats, keep_at=tmp_path / "good", by=tmp_path / "good")
    damage(platform.nats, platform.table(run.id, "tasks")[0])

    partial = client.export(run.id, "out", report=False, check=False)
    assert partial.missing == ["tasks/000000.parquet"]
    assert client.get(run.id).lost == 1
    replace_store(platform.nats, by=tmp_path / "good")
    assert until(client, run, state="succeeded") == run


def test_lost_inputs_are_named_and_found_by_their_content(platform, client):
    Path("study").mkdir()
    Path("study/nodes.csv").write_text(NODES)
    experiment = small_experiment(cluster={"file": "nodes.csv"})
    Path("study/e.yaml").write_text(json.dumps(experiment))
    run = finished(client, "study/e.yaml")
    client.export(run.id, "whole", report=False)
    replace_store(platform.nats)
    lost = until(client, run, state="failed", lost=1, lost_inputs=("nodes.csv",))

    Path("nodes.csv").write_text(NODES.replace("32", "64"))
    refusal = command("runs", "retry", run.id, "--input", "nodes.csv", status=2).err
    assert f"`schedlab runs retry {run.id} --input FILE`" in refusal
    assert "has lost 'nodes.csv'\nnodes.csv has the content of none of them" in refusal
    assert "typo: no such file" in command("runs", "retry", run.id, "--input", "typo", status=2).err
    assert client.get(run.id) == lost

    printed = json.loads(command("runs", "export", "--out", "part", "--json", status=3).out)
    assert (len(printed["missing"]), printed["missing"][1]) == (6, "inputs/nodes.csv")
    assert schedlab.Results("part").summary == schedlab.Results("whole").summary
    command("report", "part")
    assert "had lost this table" in command("explain", "part", "--task", "t", status=2).err
    assert "copy 'nodes.csv' there" in command("run", "part", "--out", "x", status=2).err

    shutil.copy("study/nodes.csv", "renamed.txt")
    for place in ("renamed.txt", "study/e.yaml", "study", "whole"):
        mended = json.loads(command("runs", "retry", run.id, "--input", place, "--json").out)
        assert (mended["uploaded"], mended["retried"]) == (["nodes.csv"], 1)
        assert client.wait(run.id) == run
        replace_store(platform.nats)
        until(client, run, lost=1, lost_inputs=("nodes.csv",))

    finished(client, "study/e.yaml")
    assert client.get(run.id).lost_inputs == ()
    assert retried(client, run) == run


def test_a_lost_input_alone_fails_a_run_and_a_table_in_memory_brings_it_back(platform, client):
    nodes = [{"node": "a", "cpu": 64, "memory_mib": 65536, "gpus": 16}]
    options = {"nodes": nodes, "overrides": {"cluster.pools": []}}
    run = finished(client, small_experiment(), **options)
    damage(platform.nats, _input(platform, run, "nodes.parquet"))

    partial = client.export(run.id, "out", report=False, check=False)
    assert partial.missing == ["inputs/nodes.parquet"]
    task = partial.table("tasks")["task"][0].as_py()
    assert "had lost this input" in command("explain", "out", "--task", task, status=2).err
    lost = client.get(run.id)
    assert (lost.state, lost.lost, lost.lost_inputs) == ("failed", 0, ("nodes.parquet",))
    assert client.retry(run.id, nodes=nodes) == run
    assert attempts(platform, run) == [1]


def _input(platform, run, name):
    parts = platform.stub.ReadInput(wire.ReadInputRequest(run_id=run.id, name=name))
    return b"".join(part.data for part in parts)


def test_a_rerun_that_differs_fails_or_is_cancelled_keeps_the_stored_summary(
    platform, client, tmp_path
):
    choice = tmp_path / "choice"
    choice.write_text("first")
    run = finished(
        client, small_experiment([{"name": "changing", "params": {"file": str(choice)}}])
    )
    summary, tables = client.summary(run.id), platform.table(run.id, "placements")
    counted = outcomes(platform)
    replace_store(platform.nats)
    until(client, run, lost=1)

    def assert_still_lost(cause):
        now = client.wait(run.id)
        assert (now.state, now.lost, now.succeeded, now.ended) == ("failed", 1, 1, run.ended)
        assert cause in now.error
        assert client.summary(run.id) == summary

    choice.write_text("last")
    client.retry(run.id)
    assert_still_lost("its rerun gave another digest")
    assert "was not made again: its rerun gave another digest" in command("runs", "show").out
    assert len(client.export(run.id, "out", report=False, check=False).missing) == 5

    choice.write_text("nonsense")
    client.retry(run.id)
    assert_still_lost("KeyError")

    choice.write_text("")
    client.retry(run.id)
    until(client, run, running=1, lost=1)
    assert client.summary(run.id) == summary
    assert 'finishedStatus="running"' not in platform.scrape()
    client.cancel(run.id)
    assert_still_lost("retry the run")

    choice.write_text("first")
    assert retried(client, run) == run
    assert platform.table(run.id, "placements") == tables
    assert outcomes(platform) == counted


def test_a_report_whose_tables_are_lost_starts_its_trial_over(platform, client):
    replace_store(platform.nats)
    finished(client, small_experiment())
    platform.metrics.stop()
    run_id = client.submit(small_experiment())
    wait_until(lambda: queued_reports(platform.nats), "the report")
    platform.nats.stop()
    shutil.rmtree(block_files(platform.nats)[0].parents[1])
    platform.nats.start()
    platform.metrics.start()

    run = client.wait(run_id)
    assert (run.state, run.lost, attempts(platform, run)) == ("succeeded", 0, [2])
    assert client.table(run_id, "tasks").num_rows == 50


def test_damage_comes_to_light_with_no_reader(platform, client):
    run = finished(client, small_experiment(tasks=44))
    damage(platform.nats, platform.table(run.id, "timeline")[0])
    until(client, run, state="failed", lost=1)


def test_a_fetched_public_trace_is_uploaded_again_unasked(
    platform, client, tmp_path, test_data, monkeypatch
):
    monkeypatch.setenv("SCHEDLAB_CACHE_DIR", str(fetched_cache(tmp_path / "cache", test_data)))
    few = {"policies": ["lrp"], "workload.tasks": 50}
    run = finished(client, "edge-inference", overrides=few)
    replace_store(platform.nats)
    with monkeypatch.context() as elsewhere:
        elsewhere.setenv("SCHEDLAB_CACHE_DIR", str(tmp_path / "empty"))
        assert "run `schedlab fetch openb`" in command("runs", "retry", run.id, status=2).err
    assert command("runs", "retry", run.id).out.count("Uploaded again: openb/") == 2
    assert client.wait(run.id) == run


def test_telemetry_says_that_the_latest_trial_is_lost_until_it_is_made_again(platform, client):
    run = finished(client, small_experiment(telemetry={}))
    replace_store(platform.nats)
    until(client, run, lost=1)
    wait_until(lambda: "has lost the latest trial" in platform.scrape("/telemetry"), "the notice")
    retried(client, run)
    assert "DCGM_FI_DEV_GPU_UTIL" in platform.scrape("/telemetry")
