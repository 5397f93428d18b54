"""What a search is asked, as columns of numbers and limits on them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from schedlab_core.records import Flags, Floats
from schedlab_core.search.evidence import Bound, Looks
from schedlab_core.search.goal import Goal, known_values
from schedlab_core.search.keys import Key
from schedlab_core.search.readings import Setting
from schedlab_core.search.survey import Objective, Problem
from schedlab_core.search.targets import Gauge, Row, Target, share_of_work

SLIGHT = 0.01
"""The share of tasks or work that may go undone: at every setting, and again by chance."""
_DONE = ("completed_share", "work_share", "completed")
_UNDONE = ("rejected", "failed", "pending")


class Undone(NamedTuple):
    """The share of the tasks, or of the work, that a trial left undone, overall or in a queue."""

    of_work: bool
    queue: str | None = None

    def read(self, summary: Row, queues: Sequence[Row]) -> float:
        row = Gauge("tasks", self.queue).row_in(summary, queues)
        if not row.get("tasks"):
            return 0
        if self.of_work:
            return round(1 - share_of_work(row), 9)
        return float(sum(row[fate] for fate in _UNDONE) / row["tasks"])


def guards_for(targets: Sequence[Target]) -> list[Undone]:
    """Waits cover completed tasks alone. A target that allows a loss takes the place of these."""
    stated = {
        queue
        for (key, queue), is_upper, limit, _ in targets
        if (key in _UNDONE and limit if is_upper else key in _DONE)
    }
    queues = dict.fromkeys([None, *(target.gauge.queue for target in targets)])
    guarded = [] if None in stated else [queue for queue in queues if queue not in stated]
    return [Undone(of_work, queue) for queue in guarded for of_work in (False, True)]


@dataclass(frozen=True)
class Question:
    keys: Sequence[Key]
    targets: Sequence[Target]
    goal: Goal
    sizes: Mapping[str, Floats]
    looks: Looks
    models: Sequence[str] = ("",)
    guards: Mapping[Undone, float] = field(default_factory=dict)
    """With the share that is forgiven, if no setting leaves less undone."""
    tolerance: float = 0
    """The further share that a setting may leave undone."""
    may_be_steady: bool = False
    """Whether seeds can matter only through a plugin."""
    has_exact_sizes: bool = True
    exhaustive: bool = False

    @cached_property
    def gauges(self) -> list[Gauge | Undone]:
        """A row of the readings has these for each model in turn."""
        goal = [self.goal.gauge] if self.goal.gauge else []
        return [*(target.gauge for target in self.targets), *self.guards, *goal]

    @cached_property
    def costs(self) -> Floats:
        return known_values(self.goal, self.keys, self.sizes)

    def values(self, setting: Setting) -> dict[str, float]:
        return {key.name: key.values[at] for key, at in zip(self.keys, setting, strict=True)}

    def setting(self, values: Mapping[str, float]) -> Setting:
        return tuple(key.values.index(values[key.name]) for key in self.keys)

    def column(self, gauge: int, model: int) -> int:
        return model * len(self.gauges) + gauge

    def bounds(self, models: Sequence[int], *, guards_alone: bool = False) -> list[Bound]:
        targets = [
            Bound(self.column(number, model), target.limit, target.is_upper)
            for model in models
            for number, target in enumerate(self.targets)
        ]
        guards = [
            Bound(self.column(number, model), self.tolerance, forgiven=forgiven)
            for model in models
            for number, forgiven in enumerate(self.guards.values(), start=len(self.targets))
        ]
        return guards if guards_alone else targets + guards

    def problem(self, models: Sequence[int]) -> Problem:
        """The problem of meeting the targets under all of these models."""
        goal, objective = self.goal, None
        if goal.gauge:
            column = self.column(len(self.gauges) - 1, models[0])
            objective = Objective(column, goal.rises, goal.is_most)
        costs = -self.costs if goal.is_most and not goal.gauge else self.costs
        bounds = self.bounds(models)
        return Problem(costs, self.allowed, bounds, self.looks, objective, self.exhaustive)

    @cached_property
    def allowed(self) -> Flags:
        """Those with nodes, and within any budget. If none is within it, the nearest."""
        over = np.where(self.sizes["nodes"] > 0, 0, math.inf)
        for (key, _), is_upper, limit, _ in self.targets if self.has_exact_sizes else ():
            if key in self.sizes:
                excess = (self.sizes[key] - limit) * (1 if is_upper else -1)
                over += np.maximum(excess, 0) / (limit or 1)
        allowed: Flags = over == over.min()
        return allowed
