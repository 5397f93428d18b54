"""Nodes with GPUs of several models: the engine against the SimPy model."""

from collections import Counter

import pytest

from tests.reference.generate import for_generated_cases
from tests.reference.simpy_model.policies import POLICIES
from tests.reference.test_distinct_tasks import all_distinct
from tests.reference.test_same_as_model import compare, rules_in_play

# Name: what else the cases have, their settings, and the rules that they must bring into play.
FAMILIES = {
    "shortfall": (["shortfall"], {}, {"slowed"}),
    "easy": (
        ["gangs"],
        {"backfill": ["easy"], "preemption": ["none"]},
        {"backfill beside the first", "backfill refused"},
    ),
    "priority": ([], {"preemption": ["priority"]}, {"preempted"}),
    "reclaim": (["queues", "minimums"], {"preemption": ["reclaim"]}, {"preempted"}),
    "faults": (["faults"], {}, {"interrupted"}),
}


@pytest.mark.parametrize("cases", [8, pytest.param(30, marks=pytest.mark.long)])
@pytest.mark.parametrize("family", FAMILIES)
def test_the_engine_does_what_the_model_does(family, cases):
    """Where all tasks differ, a pass skips them by groups."""
    features, choices, rules = FAMILIES[family]
    reached = Counter()

    def check(case):
        for variant in (case, all_distinct(case)):
            reached.update(rules_in_play(compare(variant)))

    always = ["gpus", "mixed", *features]
    for_generated_cases(check, hypothesis=0, plain=cases, seed=cases, always=always, **choices)
    assert not rules - set(reached), "no generated case reached these"


@pytest.mark.parametrize("policy", POLICIES)
def test_each_policy_chooses_as_its_formula_does(policy):
    for_generated_cases(compare, hypothesis=0, plain=4, always=["gpus", "mixed"], policy=[policy])


@pytest.mark.long
@pytest.mark.parametrize("policy", ["best-fit", "fgd"])
def test_larger_cases_which_put_cached_scores_to_work(policy):
    always = ["size", "gpus", "mixed"]
    for_generated_cases(compare, hypothesis=0, plain=2, always=always, policy=[policy])
