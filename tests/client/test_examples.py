"""Each built-in example runs, and answers the question that it asks."""

import pytest

import schedlab
from tests.support.command import invoke


def means(table, by, measure):
    return table.to_pandas().groupby(by, sort=False)[measure].mean()


def test_quickstart_shows_that_spreading_tasks_makes_large_ones_wait():
    results = schedlab.run("quickstart")
    waits = means(results.summary, "policy", "p95_wait_s")
    assert (waits.idxmin(), waits.idxmax()) == ("rccs", "lrp")
    assert waits["lrp"] > 5 * waits["rccs"] > 0
    assert results.notes == []


@pytest.mark.long
def test_capacity_finds_the_gpus_that_keep_waits_under_an_hour():
    summary = schedlab.run("capacity").summary
    waits = means(summary, "gpus", "p95_wait_s")
    assert waits.is_monotonic_decreasing
    assert waits[waits < 3600].index.min() == 136
    assert list(means(summary, "scenario", "gpus").items()) == [
        (f"{n} GPUs", n) for n in waits.index
    ]


def test_shared_cluster_shows_what_backfill_buys_and_who_pays_for_quotas():
    queues = schedlab.run("shared-cluster", overrides={"seeds": 3}).queues
    waits = means(queues, ["queue", "scenario"], "p95_wait_s")
    research, foundation = waits["research"], waits["foundation"]
    assert research["strict-fifo"] > 2 * research["backfill"] > 10 * research["backfill+quotas"]
    assert foundation["backfill"] <= foundation["strict-fifo"] < foundation["backfill+quotas"]


def test_checkpoints_has_its_optimum_at_the_interval_nearest_youngs():
    summary = schedlab.run("checkpoints", overrides={"seeds": 3}).summary
    times = means(summary, "checkpoints.interval_s", "mean_jct_s")
    assert times.idxmin() == 80 * 60
    assert times.loc[: 80 * 60].is_monotonic_decreasing
    assert times.loc[80 * 60 :].is_monotonic_increasing
    assert min(times.iloc[0], times.iloc[-1]) > 1.1 * times.min()


def test_training_shows_what_estimates_and_sizes_buy_and_that_its_speeds_are_made_up(tmp_path):
    out = tmp_path / "out"
    ran = invoke("run", "training", "--set", "seeds=1", "--jobs", 1, "--no-report", "--out", out)
    assert "illustrative" in ran.out
    results = schedlab.Results(out)
    trials = results.summary.to_pandas().set_index("scheduler")
    assert list(trials.completed) == list(trials.tasks)
    assert list(trials.index[trials.resizes > 0]) == ["optimus", "soonest"]
    assert trials.moves.idxmax() == "gavel"
    times = trials.mean_jct_s
    assert times["soonest"] < times["srtf"] < times["tiresias"]
    assert results.notes == []


@pytest.fixture
def beside_the_traces(test_data, monkeypatch):
    monkeypatch.chdir(test_data)


def test_edge_inference_has_schedulesimpys_run_times(beside_the_traces):
    summary = schedlab.run("edge-inference", overrides={"workload.tasks": 16000}).summary
    theirs = {"lrp": 3.00, "bra": 3.03, "dics": 3.02, "kcss": 3.05, "odcs": 2.64, "rccs": 2.27}
    # Theirs is one unseeded draw of nodes and tasks.
    assert means(summary, "policy", "mean_run_s").to_dict() == pytest.approx(theirs, rel=0.1)


def test_fgd_ranks_the_papers_policies_as_it_does(beside_the_traces):
    summary = schedlab.run("fgd", overrides={"seeds": 1}).summary
    allocated = means(summary, "policy", "final_gpu_allocation")
    assert allocated["random"] < allocated["dot-product"] < allocated["best-fit"] < allocated["fgd"]


def test_fgd_matrix_is_the_papers_whole_matrix(beside_the_traces):
    compared, line = invoke("validate", "fgd-matrix").out.splitlines()  # and so no note
    assert compared.startswith("It compares 6 policies (")
    assert "1,020 trials of up to 1,213 nodes" in line


def test_alibaba_load_has_waits_and_a_busy_cluster(beside_the_traces):
    changes = {"seeds": 1, "policies": "lrp,best-fit"}
    lrp, best_fit = schedlab.run("alibaba-load", overrides=changes).summary.to_pylist()
    assert lrp["mean_wait_s"] > best_fit["mean_wait_s"] > 60
    assert best_fit["gpu_util"] == pytest.approx(0.9, abs=0.1)


def test_kth_backfill_gives_the_published_slowdown(test_data, monkeypatch):
    monkeypatch.chdir(test_data / "swf")
    slowdowns = means(schedlab.run("kth-backfill").summary, "scenario", "mean_bounded_slowdown")
    assert list(slowdowns) == pytest.approx([6814.973310, 92.687654, 71.722385], abs=1e-6)
