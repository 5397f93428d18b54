"""A Python scheduler that chooses sizes and GPU models."""

import random
from collections import Counter, defaultdict

import numpy as np
import pytest

from schedlab_core.errors import TrialError
from schedlab_core.trial import run_trial
from tests.support.scenario import Scenario, inputs, node, task

NODES = [node(f"v{at}", gpus=2, gpu_model="V100") for at in (0, 1)]
NODES += [node("k", gpus=4, gpu_model="K80")]
RATES = [("net", "V100", 1, 1, 4), ("net", "V100", 2, 1, 8), ("net", "V100", 2, 2, 6)]
RATES += [("net", "V100", 8, 2, 18), ("net", "K80", 1, None, 1), ("net", "K80", 3, None, 3)]
ELASTIC = {"cpu": 0, "gpus": 1, "kind": "net", "workers": 2, "min_workers": 1, "max_workers": 8}


def test_it_sees_the_speed_at_each_size_on_each_model(in_python):
    seen = {}

    def look(cluster):
        if not seen:
            seen["models"], seen["gpus"] = cluster.gpu_models, cluster.gpus.tolist()
            seen["grid"] = cluster.speed(0, np.arange(6), np.arange(2)[:, None]).tolist()
            seen["default"] = cluster.speed([0, 1, 2]).tolist()
            seen["spread"] = float(cluster.speed(0, gpu_model="v100", nodes=2))
            seen["others"] = cluster.speed([[1], [2]], 1, ["K80", "V100"]).tolist()
            cluster.start(0, nodes=["v0", "v1"])
            seen["placed"] = cluster.tasks.speed.tolist(), cluster.tasks.gpu_model_index.tolist()

    tasks = [task("a", **ELASTIC), task("b", **ELASTIC | {"kind": "", "gpu_models": "K80"})]
    Scenario(NODES, [*tasks, task("c")], scheduler=in_python(look), speeds=RATES)
    assert seen == {
        "models": ("K80", "V100"),
        "gpus": [4, 4],
        "grid": [[0, 1 / 8, 2 / 8, 3 / 8, 0, 0], [0, 0.5, 1, 1, 1.25, 0]],
        "default": [1, 1, 1],
        "spread": 0.75,
        "others": [[0.5, 0], [1, 1]],
        "placed": ([0.75, 0, 0], [1, -1, -1]),
    }


def test_rounds_count_from_time_0_and_rest_while_no_task_is_there(in_python):
    calls = []

    def in_rounds(cluster):
        if cluster.round_begins(60):
            cluster.run_in_order(np.arange(len(cluster.tasks)))
            calls.append((cluster.now_s, cluster.tasks.starting.tolist()))

    tasks = [task("a", at=10, runs=60), task("b", at=1000)]
    Scenario(NODES, tasks, scheduler=in_python(in_rounds), model={"resume_s": 5})
    assert calls == [(60, [True]), (120, [False]), (1020, [True])]


def test_a_trial_just_ends_once_tasks_that_never_end_have_settled_in_all_the_room():
    endless = {"cpu": 0, "gpus": 1, "runs": np.inf}
    tasks = [task("a", max_workers=2, **endless), task("b", 5, **endless)]
    tasks += [task("c", 5, **endless), task("d", 100, cpu=0, gpus=1)]
    trial = Scenario([node("n", gpus=2)], tasks, scheduler={"name": "optimus"})
    assert list(trial.by_task("state").values()) == ["running", "running", "pending", "pending"]


def test_it_just_ends_too_if_a_fault_stops_such_a_task_late_in_the_wait():
    tasks = [task("endless", gpus=1, runs=np.inf), task("waits", gpus=1)]
    faults = {"events": [{"kind": "node_crash", "node": "n", "time_s": 500_000, "repair_s": 0}]}
    trial = Scenario([node("n", gpus=1)], tasks, scheduler={"name": "optimus"}, faults=faults)
    assert trial.by_task("state") == {"endless": "running", "waits": "pending"}
    assert trial.tasks["endless"]["attempts"] == 2


def test_a_task_with_no_rate_at_its_least_size_still_waits_for_a_repair(in_python):
    def eager(cluster):
        for row in np.flatnonzero(cluster.tasks.waiting):
            cluster.start(row)

    faults = {"events": [{"kind": "node_crash", "node": "k", "time_s": 5, "repair_s": 100}]}
    settings = {"speeds": [("net", "", 2, None, 1)], "faults": faults}
    trial = Scenario(NODES[2:], [task("a", **ELASTIC)], scheduler=in_python(eager), **settings)
    assert trial.tasks["a"]["finish_s"] == 115


def test_nothing_is_left_of_an_outlived_estimate_after_a_suspension(in_python):
    left = []

    def pause(cluster):
        if cluster.now_s == 5:
            cluster.suspend(0)
            cluster.wake_in(1)
        elif len(cluster.tasks):
            left.append(cluster.tasks.remaining_s[0])
            cluster.start(0)
            cluster.wake_in(5)

    Scenario(NODES, [task("a", runs=7, estimate=2)], scheduler=in_python(pause))
    assert left == [2, 0]


def test_a_start_on_two_models_or_with_no_rate_does_not_fit(in_python):
    answers = []

    def choose(cluster):
        if len(cluster.tasks):
            answers.append(cluster.start(0, nodes=["v0", "k"]))
            answers.append(cluster.start(0, 4, gpu_model="K80"))
            answers.append(cluster.start(0, 4, nodes="k"))
            answers.append(cluster.start(0, 4))

    trial = Scenario(NODES, [task("a", **ELASTIC)], scheduler=in_python(choose), speeds=RATES)
    assert answers == [False, False, False, True]
    assert trial.tasks["a"]["finish_s"] == 8


@pytest.mark.parametrize("nodes", [None, "m"])
def test_a_worker_kept_to_a_model_is_not_left_short_beside_free_gpus(in_python, nodes):
    answers = []

    def choose(cluster):
        if cluster.now_s == 0:
            answers.extend(cluster.start(0, None, nodes, model) for model in ("T4", "A100"))

    mixed, slow = [node("m", gpus=3, gpu_model="A100:2|T4:1")], {"gpu_shortfall": "slow"}
    Scenario(mixed, [task("a", gpus=2)], scheduler=in_python(choose), model=slow)
    assert answers == [False, True]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"workers": [9]}, "takes 1 to 8 workers"),
        ({"workers": [1.5]}, "workers takes whole numbers"),
        ({"workers": [1, 2]}, "one for each of its 1 tasks"),
        ({"gpu_model": "V10"}, "no node has the GPU model 'V10'"),
        ({"gpu_model": [2]}, "no node has the GPU model 2"),
    ],
)
def test_a_bad_entry_is_named(in_python, arguments, message):
    scheduler = in_python(lambda cluster: cluster.run_in_order([0], **arguments))
    with pytest.raises(TrialError, match=message):
        Scenario(NODES, [task("a", **ELASTIC)], scheduler=scheduler, speeds=RATES)


def random_case(draw, **settings):
    """Every rate is a × GPUs + b × nodes + c, which interpolation must give back."""
    models, terms, rows = ["K80", "T4", "V100"], {}, []
    for kind in "xyz":
        for model in draw.sample(models, draw.randint(1, 3)):
            a, b, c = terms[kind, model] = draw.uniform(0.5, 3), draw.uniform(-0.4, 0.4), 4
            sizes = (draw.choice([1, 1, 2]), draw.choice([4, 8]))
            rows += [(kind, model, g, n, a * g + b * n + c) for g in sizes for n in (1, 8)]
    layouts = [*models, *models, "K80:2|V100:2"]
    nodes = [node(f"n{at}", gpus=4, gpu_model=draw.choice(layouts)) for at in range(5)]
    tasks = [
        task(f"t{at}", at * 3, cpu=0, gpus=1, kind=draw.choice("xyz"), work=draw.uniform(20, 400))
        | {"workers": draw.randint(1, 6), "min_workers": 1, "max_workers": 8}
        | {"priority": draw.randint(0, 2), "queue": draw.choice("pq")}
        for at in range(25)
    ]
    trial = inputs(nodes, tasks, speeds=rows, model={"resume_s": draw.choice([0, 1])}, **settings)
    return trial, terms


def work_by_task(trial, terms, result):
    """Of last attempts, from the placements alone."""
    tasks = {row["task"]: row for row in trial.tasks.to_pylist()}
    layouts = [text.replace("K80:2|V100:2", "K80 K80 V100 V100") for text in layouts_of(trial)]
    segments, work = defaultdict(list), Counter()
    for row in result.tables["placements"].to_pylist():
        segments[row["task"], row["attempt"], row["segment"]].append(row)
    for (name, _, segment), rows in segments.items():
        (model,) = {(layouts[r["node_row"]].split() * 4)[r["gpu_indexes"][0]] for r in rows}
        a, b, c = terms[tasks[name]["kind"], model]
        rate = a * len(rows) + b * len({row["node"] for row in rows}) + c
        time = max(rows[0]["end_s"] - rows[0]["start_s"] - rows[0]["startup_s"], 0)
        work[name] = work[name] * bool(segment) + rate * time
    return work


def layouts_of(trial):
    return trial.nodes["gpu_model"].to_pylist()


def assert_all_work_is_done(trial, terms):
    result = run_trial(trial)
    states = dict(
        zip(*result.tables["tasks"].select(["task", "state"]).to_pydict().values(), strict=True)
    )
    assert set(states.values()) <= {"completed", "rejected"}
    asked = dict(zip(trial.tasks["task"].to_pylist(), trial.tasks["work"].to_pylist(), strict=True))
    done = {name: work for name, work in asked.items() if states[name] == "completed"}
    assert work_by_task(trial, terms, result) == pytest.approx(done, abs=1e-3)
    assert run_trial(trial, max_instants=1).summary["digest"] == result.summary["digest"]


@pytest.mark.parametrize("seed", range(30))
def test_under_basic_each_task_does_its_work_on_one_model(seed):
    draw = random.Random(seed)
    scheduling = {
        "backfill": draw.choice(["greedy", "none", "easy"]),
        "preemption": draw.choice(["none", "priority", "reclaim"]),
    }
    trial, terms = random_case(
        draw,
        policy=draw.choice(["lrp", "compact", "fgd", "random"]),
        scheduling=scheduling,
        queues={"p": {"min": {"gpus": 8}}, "q": {"max": {"gpus": 12}}},
        downtime=draw.choice([[], [(0, 40, 60), (1, 50, 90)]]),
        faults=draw.choice([None, {"per_1000_node_days": 3e5, "repair_s": 9, "max_retries": 999}]),
    )
    assert_all_work_is_done(trial, terms)


@pytest.mark.parametrize("seed", range(30))
def test_the_first_entry_that_fits_counts_and_an_unchanged_task_stays(in_python, seed):
    def fickle(cluster):
        tasks, draw = cluster.tasks, np.random.default_rng([seed, round(cluster.now_s * 1e6)])
        rows = np.append(draw.permutation(2 * len(tasks)) // 2, np.arange(len(tasks)))
        sizes, models = (
            draw.integers(1, 9, len(rows)),
            draw.integers(0, len(cluster.gpus), len(rows)),
        )
        sizes[2 * len(tasks) :] = tasks.workers  # so that some task always runs
        models[2 * len(tasks) :] = cluster.speed(
            np.arange(len(tasks))[:, None], gpu_model=np.arange(len(cluster.gpus))
        ).argmax(axis=1)
        stays = tasks.running[rows] & (draw.random(len(rows)) < 0.4)
        sizes[stays] = tasks.held_workers[rows[stays]]
        models[stays] = tasks.gpu_model_index[rows[stays]]
        free, expected = cluster.gpus, {}
        speeds = cluster.speed(rows, sizes, models)
        for row, size, model, speed in zip(rows, sizes, models, speeds, strict=True):
            if row not in expected and speed and size <= free[model]:
                expected[row], free[model] = (size, model), free[model] - size
        before = list(zip(tasks.held_workers, tasks.gpu_model_index, tasks.nodes, strict=True))
        cluster.run_in_order(rows, sizes, models)
        after = list(zip(tasks.held_workers, tasks.gpu_model_index, tasks.nodes, strict=True))
        assert {row: after[row][:2] for row in np.flatnonzero(tasks.running)} == expected
        assert all(old == new for old, new in zip(before, after, strict=True) if old[:2] == new[:2])

    draw = random.Random(seed)
    policy = draw.choice(["lrp", "compact", "best-fit"])
    assert_all_work_is_done(*random_case(draw, policy=policy, scheduler=in_python(fickle)))
