"""The two schedulers that choose sizes."""

import itertools
import math
import random

import numpy as np
import pytest

from schedlab_core.explain import explain_task
from schedlab_core.scheduling.registry import make_scheduler
from schedlab_core.scheduling.training.soonest_auction import auction
from schedlab_core.trial import Trial, simulate
from tests.support.scenario import Scenario, inputs, node, task

BOTH = pytest.mark.parametrize("name", ["optimus", "soonest"])
TWO_MODELS = [node("v", gpus=1, gpu_model="V100"), node("k", gpus=1, gpu_model="K80")]
BY_MODEL = [("picky", "V100", 1, None, 8), ("picky", "K80", 1, None, 1)]
BY_MODEL += [("easy", "V100", 1, None, 5), ("easy", "K80", 1, None, 4)]
BY_SIZE = [("net", "", 1, 1, 1), ("net", "", 4, 1, 4), ("net", "", 4, 2, 2), ("net", "", 8, 2, 3)]


def under(name, nodes, tasks, params=None, policy="compact", **settings):
    scheduler = {"name": name, "params": params or {}}
    return Scenario(nodes, tasks, policy, scheduler=scheduler, **settings)


def job(name, most=None, **columns):
    sizes = {"min_workers": 1, "max_workers": most} if most else {}
    return task(name, **{"cpu": 0, "gpus": 1} | sizes | columns)


def held(trial, time):
    """Each running task's workers."""
    workers = {}
    for row in trial.placements:
        if row["start_s"] <= time < (row["end_s"] or math.inf):
            workers[row["task"]] = workers.get(row["task"], 0) + row["worker_count"]
    return workers


def stops(trial):
    return sum(row["suspensions"] + row["moves"] + row["resizes"] for row in trial.tasks.values())


def test_optimus_gives_least_sizes_by_arrival_and_only_at_a_round():
    tasks = [job("a", at=1, workers=3), job("b", at=2, workers=2), job("c", 4, at=3)]
    trial = under("optimus", [node("n", gpus=4)], tasks, {"round_s": 30})
    assert trial.by_task("start_s") == {"a": 30, "b": 60, "c": 30}


@pytest.mark.parametrize("seed", range(5))
def test_optimus_shares_out_as_one_worker_at_a_time_would(seed):
    draw = random.Random(seed)
    curves = [np.cumsum([1 + draw.uniform(-1.02, 1) for _ in range(200)]) + 1 for _ in range(3)]
    lengths, each, most = [draw.uniform(1e3, 1e5) for _ in curves], [1, 1, 2], [200, 20, 100]
    tasks = [
        job(str(at), most[at], runs=lengths[at], gpus=each[at], kind=str(at)) for at in range(3)
    ]
    speeds = [
        (str(at), "", each[at] * (size + 1), None, rate)
        for at, curve in enumerate(curves)
        for size, rate in enumerate(curve)
    ]

    def gain(at):
        if sizes[at] == most[at] or each[at] > 160 - np.dot(sizes, each):
            return 0
        now, then = lengths[at] * curves[at][0] / curves[at][sizes[at] - 1 : sizes[at] + 1]
        return (now - then) / each[at]

    sizes = [1, 1, 1]
    while gain(best := max(range(3), key=gain)) > 0:
        sizes[best] += 1
    nodes = [node(f"n{at}", gpus=40) for at in range(4)]
    nodes[0]["gpus"], nodes[1]["gpus"] = 60, 20
    trial = under("optimus", nodes, tasks, speeds=speeds, model={"max_time_s": 1})
    assert held(trial, 0) == dict(zip("012", sizes, strict=True))


def test_optimus_takes_the_quickest_model_with_room_and_keeps_it():
    tasks = [job("a", kind="easy", runs=60), job("b", kind="picky", runs=100)]
    trial = under("optimus", TWO_MODELS, tasks, speeds=BY_MODEL)
    assert trial.by_task("finish_s") == {"a": 60, "b": 800}


def test_soonest_gives_the_quick_model_to_the_task_that_gains_most_and_then_moves_the_other():
    tasks = [job("a", kind="easy", runs=180), job("b", kind="picky", runs=100)]
    trial = under("soonest", TWO_MODELS, tasks, speeds=BY_MODEL)
    assert trial.attempts("a", "node", "end_s") == [("k", 100), ("v", 200)]


def test_soonest_runs_tasks_that_scale_one_after_another_and_shares_among_those_that_do_not():
    tasks = [job("long", 8, runs=800, kind="net"), job("short", 8, runs=400, kind="net")]
    nodes = [node("a", gpus=4), node("b", gpus=4)]
    assert held(under("soonest", nodes, tasks), 0) == {"short": 8}
    assert held(under("soonest", nodes, tasks, speeds=BY_SIZE), 0) == {"short": 4, "long": 4}


@pytest.mark.parametrize(("resume_s", "resizes"), [(10, 1), (300, 0)])
def test_soonest_resizes_only_if_that_earns_its_cost(resume_s, resizes):
    tasks = [job("brief", runs=100), job("elastic", 2, runs=500)]
    trial = under("soonest", [node("n", gpus=2)], tasks, model={"resume_s": resume_s})
    assert trial.tasks["elastic"]["resizes"] == resizes


def test_a_stream_of_short_tasks_starves_a_long_one_under_srtf_and_not_under_soonest():
    def finish(name, count):
        stream = [job(f"s{at}", at=50 * at, runs=50) for at in range(count)]
        trial = under(name, [node("n", gpus=1)], [job("long", runs=200), *stream])
        return trial.tasks["long"]["finish_s"]

    assert (finish("srtf", 100), finish("srtf", 200)) == (5200, 10200)
    assert finish("soonest", 100) == finish("soonest", 200) < 100 * 50  # before either stream ends


def test_under_soonest_a_task_is_not_late_just_because_a_crowd_has_left():
    crowd = [job(f"t{at}", runs=100) for at in range(20)]
    tasks = [*crowd, job("last", runs=500), job("brief", at=2010, runs=10)]
    assert under("soonest", [node("n", gpus=1)], tasks).tasks["brief"]["start_s"] == 2010


@pytest.mark.parametrize("gpus", [0, 1])
def test_under_soonest_a_task_that_never_ends_yields_whatever_its_estimate(gpus):
    stuck = job("stuck", runs=math.inf, estimate=10, cpu=8, gpus=gpus)
    tasks = [stuck, job("long", at=1, runs=5000, cpu=8, gpus=gpus)]
    trial = under("soonest", [node("n", gpus=1)], tasks, model={"max_time_s": 1e6})
    assert trial.tasks["long"]["finish_s"] < 20_000


@pytest.mark.parametrize("short_of", ["gpus", "cpu"])
def test_soonest_does_not_take_turns_among_equal_tasks(short_of):
    tasks = [job(f"t{at}", runs=1000, **{"gpus": 0} | {short_of: 1}) for at in range(40)]
    trial = under("soonest", [node("n", cpu=4, gpus=4)], tasks)
    assert stops(trial) == 0
    assert trial.summary["mean_jct_s"] == 5500


def test_soonest_seldom_swaps_tasks_that_have_outlived_their_estimates():
    tasks = [job(f"t{at}", runs=2000, estimate=1) for at in range(4)]
    trial = under("soonest", [node("n", gpus=1)], tasks, {"round_s": 30}, model={"resume_s": 200})
    assert stops(trial) <= 4 * 6  # once for each doubling


def test_soonest_displaces_nobody_while_an_equal_model_is_idle():
    for models in itertools.permutations(["A100", "T4"]):
        tasks = [job("long", runs=900, gpu_models=""), job("short", at=5)]
        nodes = [node(model, gpus=1, gpu_model=model) for model in models]
        assert stops(under("soonest", nodes, tasks)) == 0


def test_soonest_moves_a_spread_task_once_there_is_room():
    nodes = [node("a", gpus=4, labels="a"), node("b", gpus=4, labels="b")]
    tasks = [job(label, workers=2, runs=100, labels=label) for label in "ab"]
    tasks.append(job("gang", at=1, workers=4, runs=1000, kind="net"))
    trial = under("soonest", nodes, tasks, speeds=BY_SIZE, model={"resume_s": 1})
    assert trial.tasks["gang"]["moves"] == 1
    assert trial.tasks["gang"]["finish_s"] == 102 + 1000 - 99 / 2


def test_soonest_gives_up_moving_under_a_policy_that_spreads():
    nodes = [node(name, gpus=4) for name in "ab"]
    tasks = [job("gang", workers=4, runs=1000, cpu=1, kind="net")]
    tasks += [task(f"t{at}", at=10 * at, runs=5) for at in range(1, 20)]
    trial = under("soonest", nodes, tasks, policy="lrp", speeds=BY_SIZE)
    assert (trial.tasks["gang"]["moves"], trial.tasks["gang"]["finish_s"]) in [(0, 2000), (1, 2000)]


def test_soonest_waits_for_a_round_if_it_is_given_one():
    trial = under("soonest", [node("n", gpus=1)], [job("a", at=1)], {"round_s": "1m"})
    assert trial.tasks["a"]["start_s"] == 60


def test_the_auction_comes_near_the_best_allocation():
    draw, shares = np.random.default_rng(1), []
    bidder, model, gpus = np.array([*itertools.product(range(5), range(2), (1, 2))]).T
    every = np.array([*itertools.product(*([*range(4 * at, 4 * at + 4), 20] for at in range(5)))])
    used = [np.append(gpus * (model == each), 0)[every].sum(axis=1) for each in range(2)]
    for _ in range(40):
        supply, value = draw.integers(1, 5, 2), draw.uniform(1, 3, 20) * np.sqrt(gpus)
        won = auction(bidder, model, gpus, value, np.zeros(20, bool), supply)
        assert len(set(bidder[won])) == len(won)
        assert (np.bincount(model[won], gpus[won], 2) <= supply).all()
        totals = np.append(value, 0)[every].sum(axis=1)
        shares.append(value[won].sum() / totals[(used <= supply[:, None]).all(axis=0)].max())
    assert np.mean(shares) > 0.97


@BOTH
def test_a_task_that_outlives_its_estimate_keeps_idle_gpus(name):
    trial = under(name, [node("n", gpus=4)], [job("a", 4, runs=4000, estimate=10)])
    assert trial.tasks["a"]["finish_s"] == 1000


@BOTH
def test_a_queue_at_its_maximum_does_not_hold_up_another(name):
    tasks = [job(f"t{at}", runs=100, queue="small") for at in range(8)]
    tasks.append(job("other", runs=1000, workers=2))
    queues = {"small": {"max": {"gpus": 1}}, "default": {}}
    trial = under(name, [node("n", gpus=4)], tasks, queues=queues)
    assert held(trial, 0) == {"t0": 1, "other": 2}


@BOTH
def test_the_components_of_a_job_start_together(name):
    parts = [job(f"job+{at}", at=1, runs=500, gpus=2, slurm_het_job="job") for at in range(2)]
    trial = under(name, [node("n", gpus=4)], [job("before", runs=100), *parts])
    starts = trial.by_task("start_s")
    assert starts["job+0"] == starts["job+1"]
    assert set(trial.by_task("state").values()) == {"completed"}


@BOTH
def test_it_says_why_a_task_waits(name):
    tasks = [job("a"), job("b", runs=20)]
    trial = inputs([node("n", gpus=1)], tasks, scheduler={"name": name})
    (obstacle, _), *_ = explain_task(trial, 1, end=0).waited.most_common()
    assert {"optimus": "least size", "soonest": "worth more"}[name] in obstacle.words


def test_soonest_forgets_finished_tasks():
    tasks = [job(f"t{at}", 2, at=5 * at) for at in range(100)]
    trial = Trial(inputs([node("n", gpus=2)], tasks, scheduler={"name": "soonest"}))
    simulate(trial, scheduler := make_scheduler(trial.opening))
    assert len(scheduler._options._tables) <= 4


def odd_trial(seed):
    draw = random.Random(seed)
    models = draw.choice([["A100"], ["A100", "T4"], ["A100", "T4", "A100:2|T4:2"], [""]])
    nodes = [node(f"n{at}", gpus=4, gpu_model=draw.choice(models)) for at in range(3)]
    nodes = [node("c", labels="ssd"), *nodes[: draw.choice([0, 1, 3, 3, 3])]]
    tasks = []
    for at in range(30):
        workers, runs = draw.choice([1, 1, 2, 3]), draw.choice([0, 20, 100, 500])
        columns = {
            "at": draw.randrange(600),
            "runs": runs,
            "estimate": draw.choice([None, runs / 5, runs * 5, 0]),
            "cpu": draw.choice([0, 1, 3]),
            "gpus": draw.choice([0, 0.5, 1, 1, 1, 2]),
            "workers": workers,
            "kind": draw.choice(["", "net", "fussy"]),
            "gpu_models": draw.choice(["", "", "", "A100"]),
            "labels": draw.choice([""] * 9 + ["ssd"]),
            "queue": draw.choice(["default", "small"]),
        }
        if columns["gpus"] == 0.5:
            columns |= {"workers": 1, "kind": ""}
        tasks.append(job(f"t{at}", draw.choice([0, 12]), **columns))
    settings = {
        "speeds": [*BY_SIZE, ("fussy", "A100", 2, None, 1), ("fussy", "A100", 6, None, 2)],
        "queues": {"small": {"max": {"gpus": 4}}, "default": {}},
        "model": {
            "resume_s": draw.choice([0, 5, 200]),
            "gpu_shortfall": draw.choice(["forbid"] * 4 + ["slow", "slow_on_mismatch"]),
        },
        "policy": draw.choice(["compact", "best-fit", "random"]),
        "downtime": draw.choice([[], [(len(nodes) - 1, 200, 400)]]),
    }
    if settings["model"]["gpu_shortfall"] != "forbid":
        del settings["speeds"]
    if seed % 2:
        settings["faults"] = {"per_1000_node_days": 2e4, "repair_s": 100, "max_retries": 1000}
    return nodes, tasks, settings


@BOTH
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(12))
def test_every_task_that_can_run_finishes(name, seed):
    nodes, tasks, settings = odd_trial(seed)
    trial = under(name, nodes, tasks, {} if seed % 3 else {"round_s": 30}, **settings)
    states = trial.by_task("state")
    assert stops(trial) < 5 * len(tasks)
    assert "completed" in states.values()
    assert states == under("basic", nodes, tasks, **settings).by_task("state")
