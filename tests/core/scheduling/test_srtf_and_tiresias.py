"""Cases worked out by hand."""

from math import inf

import pytest

from schedlab_core.errors import InputError
from schedlab_core.explain import explain_task
from schedlab_core.scheduling.registry import check_scheduler, make_scheduler
from schedlab_core.settings.trial import SchedulerChoice
from schedlab_core.trial import Trial, simulate
from tests.support.scenario import Scenario, inputs, node, task


def srtf(**params):
    return {"name": "srtf", "params": params}


def tiresias(**params):
    return {"name": "tiresias", "params": params}


def turns(scheduler, tasks, gpus=1, **settings):
    """By task: when each of its segments began and ended."""
    run = Scenario([node("n", gpus=gpus)], tasks, scheduler=scheduler, **settings)
    return {name: run.attempts(name, "start_s", "end_s") for name in run.tasks}


def job(name, at, runs, gpus=1, **columns):
    return task(name, at, runs, gpus=gpus, **columns)


def test_srtf_goes_by_estimates_and_a_tie_leaves_the_list_as_it_was():
    tasks = [job("long", 0, 20), job("short", 2, 5), job("tie", 3, 1, estimate=4)]
    assert turns(srtf(), tasks) == {"long": [(0, 2), (8, 26)], "short": [(2, 7)], "tie": [(7, 8)]}


def test_a_tie_goes_by_the_previous_list_and_not_by_submission():
    # `wide` is passed over while `first` runs, and `narrow` catches up from behind at 6 s.
    tasks = [job("first", 0, 6), job("narrow", 0, 16), job("wide", 0, 10, gpus=2)]
    assert turns(srtf(), tasks, gpus=2)["wide"] == [(6, 16)]


def test_srtf_by_gpu_time_weighs_what_is_left_by_the_gpus():
    tasks = [job("wide", 0, 4, gpus=2), job("narrow", 0, 7), job("endless", 0, inf, gpus=0, cpu=8)]
    assert turns(srtf(), tasks, gpus=2)["wide"] == [(0, 4)]
    assert turns(srtf(by="gpu_time"), tasks, gpus=2)["wide"] == [(7, 11)]


@pytest.mark.parametrize("scheduler", [srtf(round_s=10), tiresias(round_s=10, thresholds=4)])
def test_between_rounds_nothing_starts_or_stops(scheduler):
    tasks = [job("long", 1, 30), job("short", 12, 3)]
    assert turns(scheduler, tasks) == {"long": [(10, 20), (30, 50)], "short": [(20, 23)]}


def test_a_task_that_passes_two_thresholds_in_a_round_goes_two_lists_down():
    tasks = [job("wide", 0, 20, gpus=2), job("narrow", 0, 30)]
    scheduler = tiresias(round_s=10, thresholds=[5, 15])
    assert turns(scheduler, tasks, gpus=2) == {
        "wide": [(0, 10), (30, 40)],
        "narrow": [(10, 30), (40, 50)],
    }


@pytest.mark.parametrize("name", ["srtf", "tiresias", "gavel", "optimus", "soonest"])
def test_with_rounds_a_full_cluster_rejects_only_at_a_round(name):
    tasks, full = [job("a", 1, 5), job("b", 2, 6)], {"when_full": "reject"}
    scheduler = {"name": name, "params": {"round_s": 10}}
    assert turns(scheduler, tasks, scheduling=full) == {"a": [(10, 15)], "b": []}


def test_a_gang_is_demoted_at_the_microsecond_and_with_one_wake_up():
    tasks = [job("a", 0, 10, gpus=3), job("b", 0, 0.25, gpus=3)]
    scheduler = tiresias(thresholds=[1])
    assert turns(scheduler, tasks, gpus=3)["b"] == [(0.333334, 0.583334)]
    trial = Trial(inputs([node("n", gpus=3)], tasks, scheduler=scheduler), max_instants=1)
    ours, times = make_scheduler(trial.opening), []

    class Listener:
        def decide(self, window):
            times.append(window["time"][0])
            return ours.decide(window)

    simulate(trial, Listener())
    assert times == [0, 333_334, 583_334, 10_250_000]


@pytest.mark.parametrize(("gpus", "start"), [(0, 5), (0.5, 10)])
def test_a_share_of_a_gpu_counts_as_that_and_none_counts_as_one(gpus, start):
    tasks = [job("endless", 0, inf, gpus=gpus, cpu=8), job("later", 1, 2)]
    assert turns(tiresias(thresholds=[5]), tasks)["later"] == [(start, start + 2)]


def test_a_demotion_an_arrival_and_a_finish_in_one_instant_are_one_decision():
    tasks = [job("ends", 0, 10), job("demoted", 0, 30), job("new", 10, 5, gpus=2)]
    assert turns(tiresias(by="time", thresholds=[10]), tasks, gpus=2) == {
        "ends": [(0, 10)],
        "demoted": [(0, 10), (15, 35)],
        "new": [(10, 15)],
    }


def test_a_task_returns_to_the_first_list_after_waiting_so_many_times_as_long_as_it_ran():
    stream = [job(f"s{at}", at, 4) for at in range(5, 50, 4)]
    tasks = [job("long", 0, 12), *stream]
    assert turns(tiresias(thresholds=[5]), tasks)["long"] == [(0, 5), (53, 60)]
    # Promoted at 15 s, behind the task of 13 s. Then at 32 s, behind those up to 29 s.
    promoted = turns(tiresias(thresholds=[5], promote_after=2), tasks)
    assert promoted["long"] == [(0, 5), (17, 22), (38, 40)]


def test_promoted_tasks_get_work_done_though_their_start_up_outlasts_the_first_list():
    tasks, scheduler = [job("a", 0, 4), job("b", 0, 4)], tiresias(thresholds=[2], promote_after=1)
    assert turns(scheduler, tasks, model={"resume_s": 3}) == {
        "a": [(0, 2), (4, 9), (14, 19)],
        "b": [(2, 4), (9, 14), (19, 24)],
    }


def test_a_task_that_a_fault_stops_at_its_threshold_is_demoted_all_the_same():
    fault = {"time_s": 5, "kind": "node_crash", "node": "n", "repair_s": 1}
    tasks = [job("hit", 0, 8), job("later", 5.5, 2)]
    found = turns(tiresias(thresholds=[5]), tasks, faults={"events": [fault]})
    assert found == {"hit": [(0, 5), (8, 16)], "later": [(6, 8)]}


@pytest.mark.parametrize(("round_s", "start"), [(None, 25), (10, 30)])
def test_tasks_start_when_a_downtime_ends(round_s, start):
    for scheduler in (srtf(round_s=round_s), tiresias(round_s=round_s)):
        found = turns(scheduler, [job("a", 0, 10)], downtime=[(0, 5, 25)])
        assert found == {"a": [(start, start + 10)]}


@pytest.mark.parametrize(
    ("scheduler", "behind"),
    [
        (srtf(round_s=10), "behind tasks with no more time left"),
        (tiresias(round_s=10), "in list 1 of 3, behind tasks that run"),
    ],
)
def test_a_wait_is_explained(scheduler, behind):
    trial = inputs([node("n", gpus=1)], [job("a", 0, 17), job("b", 6, 50)], scheduler=scheduler)
    waited = explain_task(trial, 1, end=0).waited
    assert {obstacle.words: time / 1e6 for obstacle, time in waited.items()} == {
        "it joins the list when the next round begins": 4,
        f"{behind}: no node with the CPU and memory has the GPUs": 7,
        "it fits, but the next round has not begun": 3,
    }


def test_thresholds_take_units():
    tasks = [job("a", 0, 9000), job("b", 1, 10)]
    assert turns(tiresias(thresholds=["1h", "2h"]), tasks)["b"] == [(3600, 3610)]


@pytest.mark.parametrize(
    ("scheduler", "message"),
    [
        (tiresias(thresholds=["2h", 3600]), "thresholds of tiresias: they must rise, but 3600 s"),
        (tiresias(thresholds=[5, 5]), "must rise"),
        (tiresias(thresholds=[0, 5]), "thresholds.0 of tiresias: .*greater than"),
        (tiresias(thresholds=["1 fortnight"]), "thresholds.0 of tiresias: cannot read"),
        (tiresias(promote_after=0), "promote_after of tiresias: .*greater than 0"),
        (tiresias(promote_after=True), "promote_after of tiresias: .*number"),
        (srtf(round_s=0), "round_s of srtf"),
        (srtf(by="gpus"), "by of srtf: .*'time' or 'gpu_time'"),
    ],
)
def test_a_bad_parameter_is_named(scheduler, message):
    with pytest.raises(InputError, match=message):
        check_scheduler(SchedulerChoice(**scheduler))
