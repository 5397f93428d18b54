"""Tasks that go at the rates of a speed table."""

from dataclasses import replace

import numpy as np
import pytest

from schedlab_core.errors import InputError, TrialError
from schedlab_core.explain import explain_task
from schedlab_core.plugins.plugin import POLICIES, Plugin
from schedlab_core.protocol.decisions import DECISION, START, Reply
from schedlab_core.protocol.reasons import NO_GPU, NO_RATE, TOO_FEW_NODES
from schedlab_core.trial import Trial, run_trial
from tests.support.scenario import Scenario, inputs, node, speed_table, task

TWO_MODELS = [
    *[("net", "V100", gpus, None, 4 * gpus) for gpus in (1, 4)],
    *[("net", "K80", gpus, None, gpus) for gpus in (1, 4)],
]
BY_NODES = [("net", "", 1, 1, 1), ("net", "", 4, 1, 4), ("net", "", 4, 3, 2), ("net", "", 8, 2, 6)]
OWN_AMID_ANY = [("net", "V100", 8, nodes, rate) for nodes, rate in ((1, 8), (2, 6), (4, 4))]
OWN_AMID_ANY += [("net", "", gpus, None, 10 * gpus) for gpus in (1, 16)]


def training(name, workers=1, **columns):
    return task(name, **{"cpu": 0, "gpus": 1, "kind": "net", "workers": workers} | columns)


def nodes_of(*sizes, gpu_model="V100"):
    return [node(f"{gpu_model}-{at}", gpus=n, gpu_model=gpu_model) for at, n in enumerate(sizes)]


@pytest.mark.parametrize(
    ("rows", "sizes", "workers", "rate"),
    [
        (TWO_MODELS, [4], 1, 4),
        (TWO_MODELS, [1, 1, 1], 3, 12),
        (BY_NODES, [4], 4, 4),
        (BY_NODES, [2, 2], 4, 3),
        (BY_NODES, [1, 1, 1, 1], 4, 2),  # beyond the listed nodes, the nearest holds
        (BY_NODES, [3, 3], 6, 4.5),
        ([("net", "", 2, None, 5), ("net", "", 2, 1, 7)], [2], 2, 7),
        ([("net", "", 2, None, 5), ("net", "", 2, 1, 7)], [1, 1], 2, 5),
        ([("net", "", 1, None, 1), ("net", "V100", 2, None, 9)], [2], 1, 1),
        ([("net", "", 2, None, 1), ("net", "V100", 2, None, 9)], [2], 2, 9),
        ([("net", "", 2, 2, 1), ("net", "", 4, 1, 9), ("net", "", 6, 2, 3)], [2, 2], 4, 2),
        (OWN_AMID_ANY, [3, 3, 2], 8, 5),
        (OWN_AMID_ANY, [1] * 8, 8, 4),
        (OWN_AMID_ANY, [4] * 3, 12, (5 + 160) / 2),
        ([("net", "TESLA-V100-SXM2", 1, None, 3)], [1], 1, 3),
    ],
)
def test_work_takes_its_time_at_the_rate_of_its_placement(rows, sizes, workers, rate):
    tasks = [training("a", workers, work=720.0)]
    trial = Scenario(nodes_of(*sizes), tasks, "compact", speeds=rows, model={"resume_s": 5})
    assert trial.tasks["a"]["finish_s"] == pytest.approx(5 + 720 / rate, abs=1e-5)
    assert trial.summary["slowed"] == 0


def test_a_duration_holds_on_the_tables_quickest_model_that_the_task_accepts():
    tasks = [training("any", runs=10), training("tied", runs=10, gpu_models="K80")]
    tasks += [task("no kind", gpus=1), task("no GPU", kind="net")]
    trial = Scenario(nodes_of(4, gpu_model="K80"), tasks, speeds=TWO_MODELS)
    assert trial.by_task("finish_s") == {"any": 40, "tied": 10, "no kind": 10, "no GPU": 10}


def test_rates_hold_for_gpus_with_no_model_and_for_shares():
    rows = [("net", "", 0.5, None, 1), ("net", "", 1, None, 1.5), ("net", "V100", 0.5, None, 7)]
    tasks = [training("a", gpus=0.5, work=30.0), training("b", gpus=0.75, work=30.0)]
    trial = Scenario([node("n", gpus=2, gpu_model="")], tasks, speeds=rows)
    assert trial.by_task("finish_s") == pytest.approx({"a": 30, "b": 24})


def test_a_task_that_no_gpu_can_run_is_rejected_with_the_reason():
    rows = [*TWO_MODELS, ("big", "V100", 1, None, 0), ("big", "V100", 4, None, 1)]
    rows += [("new", "H100", 1, None, 1)]
    tasks = [
        training("rate of 0", kind="big", work=1.0),
        training("beside a 0", 2, kind="big", work=1.0),
        training("no row", kind="new"),
        training("too large", 5, work=1.0),
        training("two models", 4, work=1.0),
        training("absent model", gpu_models="H100"),
        training("runs", 3, work=12.0),
    ]
    trial = Scenario(nodes_of(3) + nodes_of(3, gpu_model="K80"), tasks, speeds=rows)
    assert list(trial.by_task("reason_code").values()) == [
        *[NO_RATE] * 4,
        *(TOO_FEW_NODES, NO_GPU, None),
    ]
    assert "speed table" in trial.tasks["no row"]["reason"]


@pytest.mark.parametrize("policy", ["lrp", "best-fit", "fgd", "slurm", "compact"])
@pytest.mark.parametrize("backfill", ["greedy", "easy"])
def test_a_gang_waits_for_room_on_one_model(policy, backfill):
    nodes = nodes_of(2, 1) + nodes_of(2, gpu_model="K80")
    tasks = [training("first", gpu_models="V100", runs=10), training("gang", 3, work=120.0)]
    trial = Scenario(nodes, tasks, policy, speeds=TWO_MODELS, scheduling={"backfill": backfill})
    assert trial.attempts("gang", "start_s", "end_s") == [(10, 20)] * 3


def test_a_worker_on_a_mixed_node_takes_gpus_of_one_model():
    mixed = [node("m", gpus=3, gpu_model="K80:1|V100:2")]
    trial = Scenario(mixed, [training("a", gpus=2, work=80.0)], speeds=TWO_MODELS)
    assert trial.attempts("a", "gpu_indexes", "end_s") == [([1, 2], 10)]


def test_easy_counts_on_the_rate_also_where_more_nodes_are_quicker():
    rows = [("net", "", 2, 1, 1), ("net", "", 2, 2, 2)]
    tasks = [task("held", gpus=2, runs=10), task("first", gpus=1, workers=4)]
    tasks += [training("long", 2, runs=22), training("short", 2, runs=18)]
    trial = Scenario(nodes_of(2, 1, 1), tasks, speeds=rows, scheduling={"backfill": "easy"})
    assert trial.by_task("start_s") == {"held": 0, "first": 10, "long": 20, "short": 0}


def test_a_task_keeps_off_a_model_on_which_it_would_run_into_a_downtime():
    nodes = nodes_of(2, gpu_model="K80") + nodes_of(2)
    tasks = [training("a", 2, runs=10), training("b", 2, runs=10)]
    trial = Scenario(nodes, tasks, speeds=TWO_MODELS, downtime=[(0, 30, 50), (1, 30, 50)])
    assert trial.by_task("finish_s") == {"a": 10, "b": 20}


def test_priority_evicts_on_one_model():
    nodes = nodes_of(2) + nodes_of(2, gpu_model="K80")
    models = ["V100", "V100", "K80", "K80"]
    tasks = [task(f"t{at}", at % 2, 99, gpus=1, gpu_models=each) for at, each in enumerate(models)]
    tasks.append(training("urgent", 2, at=5, priority=1))
    trial = Scenario(nodes, tasks, speeds=TWO_MODELS, scheduling={"preemption": "priority"})
    assert (trial.tasks["urgent"]["start_s"], trial.summary["preemptions"]) == (5, 2)


@pytest.mark.parametrize(("free_cpu", "start"), [(4, 1), (0, 99)])
def test_a_gang_reclaims_gpus_if_the_cpu_that_it_borrows_is_free(free_cpu, start):
    nodes = nodes_of(2) + nodes_of(2, gpu_model="K80")
    tasks = [task(f"t{at}", 0, 99, 4 - free_cpu / 2, gpus=1, queue="guest") for at in range(4)]
    tasks.append(training("gang", 2, at=1, cpu=2, queue="owner"))
    queues = {"owner": {"min": {"gpus": 2, "cpu": 1}}, "guest": {}}
    scheduling = {"preemption": "reclaim"}
    trial = Scenario(nodes, tasks, speeds=TWO_MODELS, queues=queues, scheduling=scheduling)
    assert trial.tasks["gang"]["start_s"] == start


RECLAIM = {"scheduling": {"preemption": "reclaim"}}


@pytest.mark.parametrize(("idle_model", "idle_gpus"), [("T4", 2), ("K80", 1)])
def test_it_evicts_for_no_gpus_that_it_borrows_unless_one_model_has_them(idle_model, idle_gpus):
    nodes = nodes_of(2) + nodes_of(idle_gpus, gpu_model=idle_model)
    tasks = [task("guest", 0, 99, gpus=1, gpu_models="V100", queue="guest")]
    tasks.append(training("gang", 2, at=1, cpu=1, queue="owner"))
    queues = {"owner": {"min": {"gpus": 1, "cpu": 4}}, "guest": {}}
    trial = Scenario(nodes, tasks, speeds=TWO_MODELS, queues=queues, **RECLAIM)
    assert trial.tasks["gang"]["start_s"] == 99


def test_nor_for_cpu_that_it_borrows_if_that_is_free_only_before_a_downtime():
    nodes = nodes_of(1, 1) + nodes_of(1, gpu_model="T4")
    tasks = [task("guest", 0, 99, 8, gpus=1, gpu_models="V100", queue="guest")]
    tasks.append(training("claim", at=1, cpu=2, queue="owner"))
    queues = {"owner": {"min": {"gpus": 1, "cpu": 1}}, "guest": {}}
    settings = {"queues": queues, "downtime": [(1, 5, 200)]} | RECLAIM
    assert Scenario(nodes, tasks, speeds=TWO_MODELS, **settings).tasks["claim"]["start_s"] == 99


def test_a_claim_spends_nothing_of_what_a_queue_borrows_on_a_model_with_no_rate():
    nodes = nodes_of(1, gpu_model="T4") + nodes_of(1)
    tasks = [task("pin", 0, 1, gpus=1, gpu_models="T4", queue="guest")]
    tasks += [task(name, at, 99, gpus=1, queue="guest") for name, at in (("a", 0), ("b", 1))]
    tasks.append(training("claim", 1, at=2, queue="owner"))
    queues = {"owner": {"min": {"gpus": 1}}, "guest": {"min": {"gpus": 1}}}
    trial = Scenario(nodes, tasks, speeds=TWO_MODELS, queues=queues, **RECLAIM)
    assert trial.tasks["claim"]["start_s"] == 2


@pytest.mark.parametrize(("least", "usable", "workers"), [(12, 13, 13), (1, 15, 14)])
def test_a_gang_is_cut_to_the_most_usable_workers_that_have_a_rate(least, usable, workers):
    rows = [("net", "", gpus, None, 0 if gpus == 15 else gpus) for gpus in (least, 14, 15, 16)]
    trial = inputs(nodes_of(*[1] * 16), [training("a", 16)], speeds=rows)
    assert len(run_trial(replace(trial, usable=usable / 16)).tables["placements"]) == workers


def test_a_component_whose_work_has_no_rate_is_rejected_with_its_job():
    tasks = [training(name, n, work=8.0, slurm_het_job="job") for name, n in (("a", 5), ("b", 1))]
    trial = Scenario(nodes_of(8), tasks, speeds=TWO_MODELS)
    assert trial.by_task("reason_code") == {"a": NO_RATE, "b": TOO_FEW_NODES}


@pytest.mark.parametrize(
    ("places", "message"),
    [([(0, 1), (1, 1)], "all be of one model"), ([(2, 1), (2, 2)], "no rate on that GPU model")],
)
def test_the_engine_holds_a_scheduler_to_the_rates(places, message):
    nodes = nodes_of(2) + nodes_of(2, gpu_model="K80") + nodes_of(2, gpu_model="T4")
    windows = Trial(inputs(nodes, [training("a", 2)], speeds=TWO_MODELS)).windows()
    next(windows)
    rows = np.array([(0, START, 0, *place, *[0] * 7) for place in places], DECISION)
    with pytest.raises(TrialError, match=message):
        windows.send(Reply(1, rows, 0))


def test_policies_see_the_speed_on_each_node(monkeypatch):
    seen = []

    def quickest(nodes, task):
        seen.append(nodes.speed.tolist())
        return nodes.speed

    monkeypatch.setitem(POLICIES, "quickest", Plugin("quickest", quickest))
    nodes = nodes_of(2, gpu_model="K80") + nodes_of(2)
    for policy in ("quickest", "odcs"):
        trial = Scenario(nodes, [training("a", 2)], policy, speeds=TWO_MODELS)
        assert trial.attempts("a", "node", "end_s") == [("V100-0", 10)] * 2
    assert seen[0] == [0.25, 1]


def test_explain_counts_the_nodes_with_no_rate():
    nodes = nodes_of(1, 1, gpu_model="T4") + nodes_of(1)
    trial = inputs(nodes, [training("a"), training("b")], speeds=TWO_MODELS)
    found = explain_task(trial, 1, 20_000_000)
    assert found.on_arrival == {"no rate on its GPU model": 2, "too few GPUs": 1}
    assert {obstacle.reason for obstacle in found.waited} == {NO_GPU}


def test_a_model_that_may_be_either_of_two_is_refused():
    table = speed_table([("net", f"A100-{size}GB", 1, None, size) for size in (40, 80)])
    with pytest.raises(InputError, match="A100-40GB or A100-80GB"):
        table.grid("net", "A100")


@pytest.mark.parametrize(
    ("sizes", "workers", "taken"),
    [
        ([8, 3, 4], 3, [1] * 3),
        ([2, 8, 3, 5], 11, [1] * 8 + [2] * 3),
        ([2, 4, 2, 4], 9, [1] * 4 + [3] * 4 + [0]),
        ([4, 1], 1, [1]),
    ],
)
def test_compact_takes_the_fewest_nodes_and_the_tightest_last(sizes, workers, taken):
    trial = Scenario(nodes_of(*sizes), [task("a", cpu=0, gpus=1, workers=workers)], "compact")
    assert [row["node_row"] for row in trial.placements] == taken


def test_compact_takes_the_model_that_needs_the_fewest_nodes():
    nodes = nodes_of(3, 1, 1, 1) + nodes_of(2, 3, gpu_model="K80")
    rows = [("net", "", 5, None, 1)]
    trial = Scenario(nodes, [training("a", 5)], "compact", speeds=rows)
    assert {row["node"] for row in trial.placements} == {"K80-0", "K80-1"}
