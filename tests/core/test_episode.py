"""An agent's trial, beside `basic` and beside the trial's own tables."""

import random
from dataclasses import replace

import pytest

from schedlab_core.episode import Episode
from schedlab_core.model.fit import FITS
from schedlab_core.model.verdicts import reasons_against
from schedlab_core.settings.trial import Measure
from schedlab_core.trial import run_trial
from tests.reference.engine import trial_inputs
from tests.reference.generate import for_generated_cases

SLOTS = 3
FIFO = {"order": ["fifo"], "backfill": ["none"], "preemption": ["none"]}


def play(episode, agent):
    """The sum of the rewards."""
    total = episode.step(agent(episode))
    while episode.summary is None:
        total += episode.step(agent(episode))
    return total


def at_random():
    pick = random.Random(0)
    return lambda episode: pick.randrange(len(episode.mask))


@pytest.mark.parametrize("always", [(), ("faults", "gangs"), ("maximums", "faults", "gangs")])
def test_always_taking_the_first_task_is_fifo_with_no_backfill(always):
    def check(case):
        inputs = trial_inputs(case)
        expected = run_trial(inputs).summary
        for slots, agent in ((1, lambda _: 0), (SLOTS, lambda now: 0 if now.mask[0] else SLOTS)):
            episode = Episode(inputs, slots, "wait")
            play(episode, agent)
            assert episode.summary["digest"] == expected["digest"]
        return bool(expected["max_wait_s"])

    assert sum(for_generated_cases(check, hypothesis=0, plain=20, always=always, **FIFO)) > 5


@pytest.mark.long
def test_so_it_is_over_many_cases_and_rewards_add_up():
    def check(case):
        episode = Episode(trial_inputs(case), SLOTS, "wait")
        play(episode, lambda _: 0)
        assert episode.summary["digest"] == run_trial(trial_inputs(case)).summary["digest"]
        return check_rewards(case)

    assert sum(for_generated_cases(check, hypothesis=0, plain=100, seed=1, **FIFO)) > 50


def check_rewards(case):
    inputs = trial_inputs(case)
    settings = inputs.settings.model_copy(update={"measure": Measure(from_s=1, to_s=8)})
    inputs, totals = replace(inputs, settings=settings), {}
    for cost in ("wait", "jct"):
        episode = Episode(inputs, SLOTS, cost)
        totals[cost] = -play(episode, at_random())
    tables = episode._trial.result().tables
    tasks = tables["tasks"].filter(tables["tasks"]["measured"]).to_pandas()
    held = tables["placements"].to_pandas().query("worker == 0 and task in @tasks.task")
    assert totals["wait"] * 3600 == pytest.approx(tasks["wait_s"].sum())
    assert (totals["jct"] - totals["wait"]) * 3600 == pytest.approx(
        (held.end_s - held.start_s).sum()
    )
    return totals["wait"] > 0


def test_rewards_add_up_to_the_measured_tasks_times():
    assert sum(for_generated_cases(check_rewards, hypothesis=0, plain=20, when_full=["wait"])) > 10


def test_the_mask_is_what_a_scan_of_the_cluster_finds():
    agent, seen = at_random(), set()

    def checking(episode):
        view, slots = episode._state.view, episode._state.slots
        requests = view.tasks.rows["request"][slots.tasks[: slots.count]]
        fitting = reasons_against(view.cluster, requests) == FITS
        if episode.summary is None:
            assert episode.mask[:-1].tolist() == [*fitting, *[0] * (8 - slots.count)]
            seen.update(fitting)
        assert 0 <= episode.observation.min() <= episode.observation.max() <= 1
        return agent(episode)

    def check(case):
        play(Episode(trial_inputs(case), 8, "wait"), checking)

    always = ("gangs", "faults", "size")
    for_generated_cases(check, hypothesis=0, plain=15, always=always, policy=["lrp"])
    assert seen == {True, False}
