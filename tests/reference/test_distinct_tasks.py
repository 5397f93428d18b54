"""Backlogs of tasks that all differ, which a pass skips by groups, against the SimPy model."""

import random
from dataclasses import replace

import pytest

from tests.reference.generate import for_generated_cases
from tests.reference.test_same_as_model import compare, rules_in_play

# Name: what the cases are made of, and the rules that they must bring into play.
FAMILIES = {
    "anything": ({}, {"waited", "preempted", "rejected"}),
    "easy": (
        {"always": ["gangs", "gpus"], "backfill": ["easy"], "preemption": ["none"]},
        {"backfill that ends in time", "backfill beside the first", "backfill refused"},
    ),
    "priority at a maximum": (
        {"always": ["maximums"], "backfill": ["greedy", "easy"], "preemption": ["priority"]},
        {"evicted for its maximum", "held back"},
    ),
    "reclaim": (
        {"always": ["queues", "minimums", "gpus"], "preemption": ["reclaim"]},
        {"claim that also borrows", "taken as a last resort", "claim evicted behind a head"},
    ),
}


def all_distinct(case):
    """Amounts stay whole numbers over powers of two, so that ties on paper are still ties."""
    rng, count = random.Random(repr(case.tasks)), len(case.tasks)
    memories, priorities = rng.sample(range(3072), count), rng.sample(range(-99, 99), count)
    tasks = (
        replace(task, memory=memory, priority=priority)
        for task, memory, priority in zip(case.tasks, memories, priorities, strict=True)
    )
    return replace(case, tasks=tuple(tasks))


@pytest.mark.parametrize("cases", [40, pytest.param(200, marks=pytest.mark.long)])
@pytest.mark.parametrize("family", FAMILIES)
def test_the_engine_does_what_the_model_does(family, cases):
    options, rules = FAMILIES[family]
    reached = for_generated_cases(
        lambda case: rules_in_play(compare(all_distinct(case))),
        hypothesis=0,
        plain=cases,
        seed=cases,
        **options,
    )
    assert not rules - set().union(*reached), "no generated case reached these"
