"""The engine trusts no scheduler."""

import numpy as np
import pytest

from schedlab_core.errors import TrialError
from schedlab_core.protocol.decisions import DECISION, PREEMPT, REJECT, START, Reply
from schedlab_core.trial import Trial
from tests.support.scenario import inputs, node, task

ONE, GANG, QUOTA, LATER = range(4)


def answer(consumed, *rows):
    tasks = [task("one", gpus=1), task("gang", workers=2, spread=True)]
    tasks += [task("quota", cpu=8), task("later", at=20)]
    nodes = [node("gpu", gpus=2), node("plain")]
    windows = Trial(inputs(nodes, tasks, queues={"default": {"max": {"cpu": 8}}})).windows()
    next(windows)
    windows.send(Reply(consumed, np.array([(*row, *[0] * 6) for row in rows], DECISION), 0))


def start(number, node=0, devices=0, time=0):
    return (time, START, number, node, devices, 0)


@pytest.mark.parametrize(
    ("consumed", "rows", "message"),
    [
        (0, [], "consumed 0 instants of a window of 2"),
        (3, [], "consumed 3 instants"),
        (2, [start(ONE, devices=1)], "had to stop before 10.0 s"),
        (1, [start(ONE, node=1, devices=1)], "task 'one' on node 'plain': the worker does not fit"),
        (1, [start(ONE, node=7)], "node number 7: there is no such node"),
        (1, [start(ONE, devices=3)], "not as many as the worker takes"),
        (1, [start(ONE, devices=4)], "those GPUs are not free"),
        (1, [start(99)], "no such task"),
        (1, [start(LATER)], "not waiting"),
        (1, [start(QUOTA), start(QUOTA)], "not waiting"),
        (1, [start(QUOTA, time=5)], "no consumed instant's"),
        (1, [start(GANG)], "a row for each of its workers"),
        (1, [start(GANG), start(GANG)], "is spread"),
        (1, [start(ONE, devices=1), start(QUOTA, node=1)], "exceed its maximum"),
        (1, [(0, REJECT, ONE, 0, 0, 42)], "its reason is not one of"),
        (1, [start(QUOTA), (0, PREEMPT, QUOTA, 0, 0, 0)], "allows no preemption"),
        (1, [(0, 9, ONE, 0, 0, 0)], "no such kind"),
    ],
)
def test_a_bad_decision_fails_the_trial_and_is_named(consumed, rows, message):
    with pytest.raises(TrialError, match=message):
        answer(consumed, *rows)
