"""A scheduler that speaks the protocol by hand, one instant at a time."""

import numpy as np

from schedlab_core.protocol.decisions import (
    DECISION,
    PREEMPT,
    REJECT,
    START,
    SUSPEND,
    TICK,
    WAKE,
    Reply,
)
from schedlab_core.protocol.events import TIMER
from schedlab_core.protocol.reasons import BLOCKED
from schedlab_core.trial import Trial, simulate
from schedlab_core.units import MICROS
from tests.support.scenario import Scenario, inputs


def start(task, *nodes, resized=False, devices=0):
    """A row for each of the nodes, by default the first."""
    size = len(nodes) * resized
    return [(START, task, node, devices, 0, size, 0, 0, 0, 0, 0) for node in nodes or [0]]


def start_holding(task, *workers, delay_s=0, resized=False):
    """Each worker is a node, and then its cores, MiB and devices, or as many of them as matter."""
    size, delay = len(workers) * resized, round(delay_s * MICROS)
    filled = ((*worker, 0, 0, 0)[:4] for worker in workers or [(0,)])
    return [
        (START, task, node, devices, 0, size, delay, cores * 1000, memory, 0, 0)
        for node, cores, memory, devices in filled
    ]


def suspend(task):
    return [(SUSPEND, task, 0, 0, 0, 0, 0, 0, 0, 0, 0)]


def evict(task):
    return [(PREEMPT, task, 0, 0, 0, 0, 0, 0, 0, 0, 0)]


def reject(task):
    return [(REJECT, task, 0, 0, BLOCKED, 0, 0, 0, 0, 0, 0)]


def wake(delay_s):
    return [(WAKE, 0, 0, 0, 0, 0, round(delay_s * MICROS), 0, 0, 0, 0)]


def tick(period_s):
    return [(TICK, 0, 0, 0, 0, 0, round(period_s * MICROS), 0, 0, 0, 0)]


class Scripted(Scenario):
    """`script` gives the decisions at each time in seconds, as a dict or a function.

    It consumes a window up to the first instant at which it decides anything.
    """

    def __init__(self, script, nodes, tasks, max_instants=None, **settings):
        self._script = script.get if isinstance(script, dict) else script
        self.timers, self.events, self.windows = [], [], 0
        settings.setdefault("scheduler", {"name": "scripted"})
        self.inputs = inputs(nodes, tasks, **settings)
        trial = Trial(self.inputs, max_instants=max_instants)
        simulate(trial, self, run_ahead=False)
        self._read(trial.result())

    def decide(self, window):
        self.windows += 1
        instants = np.split(window, np.flatnonzero(np.diff(window["time"])) + 1)
        for consumed, events in enumerate(instants, 1):
            now = int(events["time"][0])
            self.events += list(events.copy())
            self.timers += [now / MICROS] * events["kind"].tolist().count(TIMER)
            if (rows := self._script(now / MICROS)) or consumed == len(instants):
                break
        return Reply(consumed, np.array([(now, *row) for row in rows or []], DECISION), 0)
