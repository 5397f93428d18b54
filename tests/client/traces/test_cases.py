"""Ordinary files that are easy to read wrongly, each through the commands, with its right value."""

import json
import shutil
from pathlib import Path

import pytest

import schedlab
from tests.support.command import invoke

CASES = Path(__file__).parent / "cases"


@pytest.fixture
def enter(tmp_path, monkeypatch):
    return lambda case: monkeypatch.chdir(shutil.copytree(CASES / case, tmp_path / case))


def inspected(arguments):
    ended = invoke("inspect", *arguments.split(), "--json")
    assert ended.status == 0, ended.err
    return json.loads(ended.out)


def refusal(arguments):
    ended = invoke("inspect", *arguments.split())
    assert ended.status == 2
    return ended.err


def mapped(pairs):
    return " ".join(f"--column {pair}" for pair in pairs.split())


def run(experiment="e.yaml", **overrides):
    return schedlab.run(experiment, overrides=overrides, jobs=1)


def column(results, name):
    return results.table("tasks")[name].to_pylist()


@pytest.mark.parametrize(
    "case", ["not-consumable", "realmemory-unset", "real-no-memory", "units-g"]
)
def test_memory_makes_no_queue_that_slurm_did_not_have(enter, case):
    enter(case)
    results = run()
    assert set(column(results, "state")) == {"completed"}
    assert column(results, "start_s") == column(results, "submit_s")


@pytest.mark.parametrize(("held", "offered"), [("shard=4", "shard:a100:8"), ("mps=100", "mps:200")])
def test_shards_and_mps_are_shares_of_a_gpu(enter, held, offered):
    enter("sacct-shard")
    for name, old, new in (("jobs.txt", "shard=4", held), ("nodes.txt", "shard:a100:8", offered)):
        Path(name).write_text(Path(name).read_text().replace(old, new))
    results = run()
    assert column(results, "start_s") == [0, 0, 3600, 3600, 7200, 7200]
    assert inspected("jobs.txt --cluster nodes.txt --out jobs.csv")["demand"]["gpu_hours"] == 3
    assert any("No node says how much" in note for note in inspected("jobs.txt")["notes"])
    inspected("nodes.txt --out nodes.csv")
    copies = run(**{"cluster.file": "nodes.csv", "workload.file": "jobs.csv"})
    assert copies.summary["digest"] == results.summary["digest"]


def test_shares_count_toward_the_demand_that_fills_a_cluster(enter):
    enter("sacct-shard")
    assert column(run(**{"workload.arrivals": "fill", "workload.demand": 2}), "gpus") == [0.5] * 4


def test_the_guess_at_a_gpu_s_shards_that_is_noted_is_the_one_that_is_run(enter):
    enter("sacct-shard")
    waiting = (
        "7|ann|lab|gpu|PENDING|2025-03-01T10:00:00||Unknown|Unknown|0|120|10|cpu=1,gres/shard=9|"
    )
    Path("jobs.txt").write_text(f"{Path('jobs.txt').read_text()}{waiting}\n")
    results = run(cluster={"pools": [{"count": 1, "cpu": 32, "gpus": 2}]})
    assert column(results, "gpus") == [1] * 6
    assert any("so that is taken to be 4 " in note for note in results.notes)


def test_a_pool_can_state_its_shards(enter):
    enter("sacct-shard")
    results = run(cluster={"pools": [{"count": 1, "cpu": 32, "gpus": 2, "gres_shard": 32}]})
    assert column(results, "gpus") == [0.25] * 6


def test_resized_jobs(enter):
    enter("resized")
    assert inspected("two-hours.txt")["demand"]["core_hours"] == pytest.approx(
        (4 * 7210 + 2 * 20) / 3600
    )
    core_seconds = 2 * 3 + (4 + 4 + 3) * 9 + 3 * 2 * 13
    assert inspected("jobs.txt")["demand"]["core_hours"] == pytest.approx(core_seconds / 3600)


def test_array_range(enter):
    enter("array-range")
    assert inspected("jobs.txt")["never_ran"]["never started"]["rows"] == 999


def test_specialised_cores(enter):
    enter("corespeccount")
    assert inspected("slurm.conf")["cpu"] == 112


def test_a_replay_starts_where_the_dump_is_complete(enter):
    enter("early-submission")
    assert invoke("init", "--nodes", "nodes.csv", "--tasks", "jobs.txt").status == 0
    results = run("experiment.yaml", seeds=1)
    assert results.summary["gpu_util"][0].as_py() == pytest.approx(0.9, abs=0.005)
    assert results.summary["completed"].to_pylist() == [169]
    assert any("(2025-03-01 00:00), so a replay starts there" in note for note in results.notes)
    found = inspected("jobs.txt --cluster nodes.csv --out jobs.csv")
    assert found["cluster"]["offered_load"]["gpus"] == pytest.approx(0.9, abs=0.01)
    copy = run("experiment.yaml", seeds=1, **{"workload.file": "jobs.csv"})
    assert copy.summary["digest"] == results.summary["digest"]


@pytest.mark.parametrize(("window", "days"), [({"from_s": 0}, 28), ({"to_s": "23d"}, 2)])
def test_only_a_window_s_own_start_outranks_that(enter, window, days):
    enter("early-submission")
    workload = {"file": "jobs.txt", "window": window}
    results = run({"cluster": {"file": "nodes.csv"}, "workload": workload, "policies": ["lrp"]})
    assert results.summary["makespan_s"][0].as_py() == pytest.approx(days * 86400, abs=3600)


def test_a_converted_copy_gives_the_digests_of_its_original(enter):
    enter("converted-copy")
    inspected("jobs.txt --out jobs.csv")
    one, its_copy, eight, copy_of_eight = run().summary.to_pylist()
    assert (one["digest"], eight["digest"]) == (its_copy["digest"], copy_of_eight["digest"])
    assert one["p95_wait_s"] > copy_of_eight["p95_wait_s"] == 0


@pytest.mark.parametrize(
    ("case", "nodes", "words"),
    [
        (
            "impossible-record",
            "slurm.conf",
            "holds 16 cores at once on a cluster of 8. So the node list",
        ),
        ("no-gpu-accounting", "nodes.txt", "AccountingStorageTRES in slurm.conf lacks gres/gpu"),
    ],
)
def test_what_the_input_cannot_tell_is_noted(enter, case, nodes, words):
    enter(case)
    assert words in invoke("inspect", "jobs.txt", "--cluster", nodes).out
    experiment = {"cluster": {"file": nodes}, "workload": {"file": "jobs.txt"}, "policies": ["lrp"]}
    assert any(words in note for note in run(experiment).notes)


def test_sinfo_s_cut_gres(enter):
    enter("sinfo-cut-gres")
    assert "line 2, column Gres: 'gpu:nvidia_a100-sxm4' is cut short" in refusal("nodes.txt")


def test_sinfo_s_repeated_row(enter):
    enter("sinfo-repeated-row")
    found = inspected("nodes.txt")
    assert (found["nodes"], found["gpus"]) == (1, 8)


def test_a_bar_in_a_submit_line(enter):
    enter("sacct-pipe-in-submitline")
    inspected("jobs.txt --out jobs.csv")
    header, row = (line.split(",") for line in Path("jobs.csv").read_text().splitlines())
    assert dict(zip(header, row, strict=True)).items() >= {("estimate_s", "3600"), ("user", "ann")}


def test_slurm_s_json(enter):
    enter("sacct-json")
    assert "is Slurm's JSON" in refusal("jobs.json")
    assert "sacct --allusers" in refusal("jobs.json --format sacct")


@pytest.mark.parametrize(
    ("case", "file"), [("totals-row", "tasks.csv"), ("swf-extra-fields", "log.swf")]
)
def test_two_tasks_among_other_things(enter, case, file):
    enter(case)
    assert inspected(file)["tasks"] == 2


@pytest.mark.parametrize(
    ("case", "pairs", "gpu_hours", "core_hours"),
    [
        (
            "job-totals",
            "submit_s=submit duration_s=run cpu=:1 gpus=total_gpus:total workers=nodes",
            48,
            6,
        ),
        (
            "percent-units",
            "submit_s=start end_s=end cpu=plan_cpu:percent gpus=plan_gpu:percent",
            1.5,
            10,
        ),
        ("percent-units", "submit_s=start end_s=end cpu=plan_cpu:0.01 gpus=plan_gpu:0.01", 1.5, 10),
        (
            "open-ended",
            "submit_s=created start_s=started end_s=deleted gpus=gpu",
            17,
            3 + 200 / 3600,
        ),
    ],
)
def test_mapped_tables(enter, case, pairs, gpu_hours, core_hours):
    enter(case)
    demand = inspected(f"t.csv {mapped(pairs)} --column memory_mib=:0")["demand"]
    assert (demand["gpu_hours"], demand["core_hours"]) == pytest.approx((gpu_hours, core_hours))


@pytest.mark.parametrize(
    ("file", "ours", "unit", "span_hours", "core_hours"),
    [
        ("durations.csv", "duration_s", "hh:mm", 0, 14.25),
        ("clock.csv", "submit_s", "hh:mm", 2, 12),
        ("stamps.csv", "submit_s", "%Y%m%d%H", 26, 12),
        ("days.csv", "submit_s", "d", 57, 32),
    ],
)
def test_times_that_could_be_read_two_ways(enter, file, ours, unit, span_hours, core_hours):
    enter("ambiguous-times")
    message = refusal(file)
    assert f"line 2, column {ours}:" in message
    assert f"(--column '{ours}={ours}:{unit}')" in message
    found = inspected(f"{file} --column {ours}={ours}:{unit}")
    assert found["span"]["last_submit_s"] - found["span"]["first_submit_s"] == span_hours * 3600
    assert found["demand"]["core_hours"] == core_hours


def test_flags_for_a_table_with_no_header_and_an_open_end(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("t.csv").write_text("0,3600,400,2\n1800,0,800,4\n")
    pairs = mapped("submit_s=from end_s=to:s:open=0 cpu=cores:percent:total memory_mib=:0")
    demand = inspected(f"t.csv --fields from,to,cores,workers {pairs}")["demand"]
    assert demand["core_hours"] == 4 + 8 / 2
