"""The engine against the SimPy model: the same nodes, devices and times, in the same order."""

from collections import Counter

import pytest

from tests.reference.engine import run_engine
from tests.reference.generate import for_generated_cases
from tests.reference.simpy_model.case import SECOND
from tests.reference.simpy_model.policies import POLICIES
from tests.reference.simpy_model.simulation import Simulation
from tests.reference.tables import micros, starts_in_model, starts_in_tables

# Name: what the cases are made of, and the rules that they must bring into play.
FAMILIES = {
    "anything": ({}, {"could never fit", "waited"}),
    "rejection": ({"when_full": ["reject"]}, {"rejected"}),
    "shares": ({"always": ["gpus"]}, {"shared a device"}),
    "shortfall": ({"always": ["gpus", "shortfall"]}, {"slowed"}),
    "images and data": ({"always": ["network"]}, {"set-up time"}),
    "easy": (
        {"always": ["gangs"], "backfill": ["easy"], "preemption": ["none"]},
        {"backfill that ends in time", "backfill beside the first", "backfill refused"},
    ),
    "easy with quotas": (
        {"always": ["maximums", "estimates"], "backfill": ["easy"]},
        {"over its maximum", "held back", "backfill refused for quota"},
    ),
    "priority": (
        {"always": ["checkpoints"], "preemption": ["priority"]},
        {"preempted", "victim spared", "resumed from a checkpoint"},
    ),
    "reclaim": ({"always": ["queues"], "preemption": ["reclaim"]}, {"preempted", "guaranteed"}),
    "priority at a maximum": (
        {"always": ["maximums", "gpus"], "preemption": ["priority"]},
        {"evicted for its maximum", "evicted for its maximum and room", "victim spared"},
    ),
    "minimums of several resources": (
        {"always": ["queues", "minimums", "gpus"], "preemption": ["reclaim"]},
        {
            "claim that also borrows",
            "no claim: it borrows what is short",
            "victim that holds nothing named",
            "put off: it holds something guaranteed",
            "taken as a last resort",
            "kept: it borrows nothing contested",
            "safe from a claim that borrows",
            "a victim's minimum names nothing that is short",
        },
    ),
    "a minimum spread over nodes": (
        {"always": ["wide claims"], "never": ["gpus"], "preemption": ["reclaim"]},
        {"victims found node by node"},
    ),
    "claims that are held back": (
        {
            "always": ["maximums", "minimums", "gpus"],
            "preemption": ["reclaim"],
            "backfill": ["none", "easy"],
        },
        {
            *(f"claim {how} behind a head" for how in ("fitted", "evicted")),
            *(f"claim {how} behind a maximum" for how in ("fitted", "evicted")),
            "behind a failed claim",
            "no claim: it borrows what an earlier task waits for",
            "no claim: the queue keeps its own order",
        },
    ),
    "a price for each start": (
        {"always": ["estimates"], "resume": [SECOND], "backfill": ["easy"]},
        {"backfill that ends in time", "preempted"},
    ),
    "downtime": (
        {"always": ["downtime", "estimates"]},
        {"drained", "preempted", "reserved for the end of a downtime", "backfill refused"},
    ),
    "fair": ({"always": ["queues", "gpus"], "order": ["fair"]}, {"waited"}),
    "faults": (
        {"always": ["faults", "gpus", "gangs"]},
        {"node_crash", "link_down", "failed", "no reservation"},
    ),
    "faults with checkpoints": (
        {"always": ["faults", "gpus", "checkpoints"], "preemption": ["none"]},
        {"interrupted", "resumed from a checkpoint"},
    ),
}
LARGER = {"hypothesis": 0, "always": ["size", "gpus"]}


def compare(case):
    model = Simulation(case).run(max_segments=2000)
    assert_same(model, run_engine(case))
    return model


def assert_same(model, result):
    assert starts_in_tables(result) == starts_in_model(model)
    states = [(row["task"], row["state"]) for row in result.tables["tasks"].to_pylist()]
    assert states == [(progress.task.name, progress.state) for progress in model.tasks]
    faults = [
        (micros(row["time_s"]), row["kind"], row["node"], sorted(row["tasks_hit"]))
        for row in result.tables["faults"].to_pylist()
    ]
    assert faults == [(f.time, f.kind, f.node, sorted(hit)) for f, hit in model.faults]


def rules_in_play(model):
    seen = model.seen | {progress.state for progress in model.tasks}
    for segment in model.segments:
        signs = {
            "waited": segment.start > segment.task.submit,
            "slowed": segment.slowdown > 1,
            "set-up time": segment.setup > segment.task.transmit + model.case.decision_delay,
            "resumed from a checkpoint": segment.progress.saved > 0,
        }
        seen |= {segment.outcome, segment.cause} | {name for name, sign in signs.items() if sign}
    return seen


QUICK = ("anything", "easy", "priority", "reclaim", "downtime", "faults with checkpoints")


@pytest.mark.parametrize(
    "family", [f if f in QUICK else pytest.param(f, marks=pytest.mark.long) for f in FAMILIES]
)
def test_the_engine_does_what_the_model_does(family):
    options, rules = FAMILIES[family]
    reached = Counter()

    def check(case):
        reached.update(rules_in_play(compare(case)))

    for_generated_cases(check, hypothesis=40, plain=120, **options)
    assert not {rule for rule in rules if not reached[rule]}, "no generated case reached these"


@pytest.mark.parametrize("policy", POLICIES)
def test_each_policy_chooses_as_its_formula_does(policy):
    for_generated_cases(compare, hypothesis=0, plain=40, always=["gpus"], policy=[policy])


@pytest.mark.parametrize(
    "policy",
    [p if p in ("lrp", "fgd") else pytest.param(p, marks=pytest.mark.long) for p in POLICIES],
)
def test_larger_cases_which_put_the_engines_caches_to_work(policy):
    for_generated_cases(compare, plain=3, policy=[policy], **LARGER)


@pytest.mark.long
@pytest.mark.parametrize("family", FAMILIES)
def test_many_more_cases(family):
    for_generated_cases(compare, hypothesis=0, plain=300, seed=1, **FAMILIES[family][0])
