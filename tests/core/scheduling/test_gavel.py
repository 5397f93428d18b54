"""Cases that can be worked out by hand, in rounds of 10 s, and random ones."""

import random
from collections import Counter
from math import inf

import pytest

from schedlab_core.errors import InputError
from schedlab_core.explain import explain_task
from schedlab_core.scheduling.registry import check_scheduler
from schedlab_core.settings.trial import SchedulerChoice
from tests.core.scheduling.test_sizes_and_models import assert_all_work_is_done, random_case
from tests.support.scenario import Scenario, inputs, node, task

ONE_GPU = [node("n", gpus=1)]
ONE_OF_EACH = [node("k80", gpus=1, gpu_model="K80"), node("v100", gpus=1, gpu_model="V100")]
RATES = {"x": (10, 40), "y": (4, 12), "z": (50, 100), "fussy": (0, 1)}
SPEEDS = [
    (kind, model, 1, None, rate)
    for kind, rates in RATES.items()
    for model, rate in zip(("K80", "V100"), rates, strict=True)
]


def gavel(**params):
    return {"name": "gavel", "params": {"round_s": 10} | params}


def turns(nodes, tasks, **settings):
    run = Scenario(nodes, tasks, scheduler=gavel(), **settings)
    return {name: run.attempts(name, "start_s", "end_s") for name in run.tasks}


def endless(name, gpus=1, **columns):
    return task(name, runs=inf, gpus=gpus, **columns)


def shares(nodes, tasks, heterogeneity=True, **settings):
    """By task and node: its workers' time there over 300 rounds, as a share of those."""
    scheduler = gavel(heterogeneity=heterogeneity)
    run = Scenario(nodes, tasks, scheduler=scheduler, model={"max_time_s": 3000}, **settings)
    found = Counter()
    for row in run.placements:
        found[row["task"], row["node"]] += ((row["end_s"] or 3000) - row["start_s"]) / 3000
    return found


def assert_near(found, expected):
    keys = {*found, *expected}
    assert {key: found[key] for key in keys} == pytest.approx(
        {key: expected.get(key, 0) for key in keys}, abs=0.015
    )


def test_tasks_take_turns_and_nothing_starts_between_rounds():
    tasks = [task("a", 1, 25, gpus=1), task("b", 2, 13, gpus=1)]
    assert turns(ONE_GPU, tasks) == {"a": [(10, 20), (30, 40), (50, 55)], "b": [(20, 30), (40, 43)]}


def test_the_quick_model_goes_to_those_that_gain_most_from_it():
    found = shares(ONE_OF_EACH, [endless(kind, kind=kind) for kind in "xyz"], speeds=SPEEDS)
    elevenths = {("x", "v100"): 5, ("y", "v100"): 5, ("y", "k80"): 1, ("z", "v100"): 1}
    assert_near(found, {key: n / 11 for key, n in (elevenths | {("z", "k80"): 10}).items()})


def test_without_heterogeneity_all_have_the_same_time_on_each_model():
    found = shares(ONE_OF_EACH, [endless(kind, kind=kind) for kind in "xyz"], False, speeds=SPEEDS)
    assert_near(found, {(kind, name): 1 / 3 for kind in "xyz" for name in ("k80", "v100")})


def test_without_heterogeneity_a_model_that_cannot_run_a_task_still_cannot():
    tasks = [endless("fussy", kind="fussy"), endless("x", kind="x")]
    found = shares(ONE_OF_EACH, tasks, False, speeds=SPEEDS)
    assert_near(found, {("fussy", "v100"): 1, ("x", "k80"): 1})


def test_a_gang_has_as_much_gpu_time_as_a_single_task():
    tasks = [endless("gang", workers=2), endless("a"), endless("b")]
    assert_near(shares([node("n", gpus=2)], tasks), {(t["task"], "n"): 2 / 3 for t in tasks})


def test_it_solves_again_after_a_fault_and_after_its_repair():
    """While the V100 is away, for the first half, the three share the K80 equally."""
    fault = {"time_s": 1, "kind": "node_crash", "node": "v100", "repair_s": 1498}
    tasks = [endless(kind, kind=kind) for kind in "xyz"]
    found = shares(ONE_OF_EACH, tasks, speeds=SPEEDS, faults={"events": [fault]})
    on_k80 = Counter({name: share for (name, where), share in found.items() if where == "k80"})
    assert_near(on_k80, {"x": 1 / 6, "y": 1 / 6 + 1 / 22, "z": 1 / 6 + 10 / 22})


@pytest.mark.parametrize("nodes", [[node("n")], ONE_GPU])
def test_tasks_with_no_gpu_take_turns_too(nodes):
    tasks = [task("a", 0, 15, cpu=8), task("b", 0, 10, cpu=8)]
    assert turns(nodes, tasks) == {"a": [(0, 10), (20, 25)], "b": [(10, 20)]}


def test_shares_of_a_gpu_run_together():
    tasks = [task(name, 0, 25, gpus=0.5) for name in "ab"]
    assert turns(ONE_GPU, tasks) == {"a": [(0, 25)], "b": [(0, 25)]}


def test_a_gang_with_no_kind_that_no_one_model_holds_spans_them():
    assert turns(ONE_OF_EACH, [task("gang", 0, 25, gpus=1, workers=2)]) == {"gang": [(0, 25)] * 2}


def test_a_job_whose_components_need_different_models_starts():
    tasks = [
        task(f"job+{at}", 0, 5, gpus=1, slurm_het_job="job", gpu_models=model)
        for at, model in enumerate(("V100", "K80"))
    ]
    assert turns(ONE_OF_EACH, tasks) == {"job+0": [(0, 5)], "job+1": [(0, 5)]}


@pytest.mark.parametrize(
    ("cpu", "queues"), [(8, {}), (1, {"default": {}, "capped": {"max": {"gpus": 1}}})]
)
def test_debts_that_cannot_be_paid_starve_nobody(cpu, queues):
    """The small tasks are each due all of the time, but only one of them can run."""
    small = [endless(f"small{at}", cpu=cpu, queue="capped") for at in range(4)]
    tasks = [*small, task("whole", 1000, 100, gpus=8)]
    settings = {"queues": queues, "model": {"max_time_s": 3000}}
    run = Scenario([node("n", gpus=8)], tasks, scheduler=gavel(), **settings)
    assert run.tasks["whole"]["state"] == "completed"


def test_a_start_up_that_outlasts_a_round_is_not_cut_short():
    tasks = [task(name, 0, 5, gpus=1) for name in "ab"]
    assert turns(ONE_GPU, tasks, model={"resume_s": 20}) == {"a": [(0, 25)], "b": [(30, 55)]}


def test_a_task_starts_in_the_round_after_a_downtime():
    assert turns(ONE_GPU, [task("a", 0, 10, gpus=1)], downtime=[(0, 5, 25)]) == {"a": [(30, 40)]}


def test_a_wait_is_explained():
    trial = inputs(ONE_GPU, [task(name, 6, 10, gpus=1) for name in "ab"], scheduler=gavel())
    waited = explain_task(trial, 1, end=0).waited
    assert {obstacle.words: time / 1e6 for obstacle, time in waited.items()} == {
        "it gets its share of time when the next round begins": 4,
        "others have their turn in this round": 10,
    }


@pytest.mark.parametrize("params", [{"round_s": 0}, {"heterogeneity": "some"}])
def test_a_bad_parameter_is_named(params):
    with pytest.raises(InputError, match=f"{next(iter(params))} of gavel"):
        check_scheduler(SchedulerChoice(**gavel(**params)))


@pytest.mark.parametrize("seed", range(20))
def test_each_task_does_its_work_among_queues_downtime_and_faults(seed):
    draw = random.Random(seed)
    trial, terms = random_case(
        draw,
        scheduler=gavel(round_s=4, heterogeneity=bool(seed % 2)),
        policy=draw.choice(["lrp", "compact", "fgd", "random"]),
        queues={"p": {}, "q": {"max": {"gpus": 8}}},
        downtime=draw.choice([[], [(0, 40, 60), (1, 50, 90)]]),
        faults=draw.choice([None, {"per_1000_node_days": 3e5, "repair_s": 9, "max_retries": 999}]),
    )
    assert_all_work_is_done(trial, terms)
