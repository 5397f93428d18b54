"""Discretised least attained service: Tiresias-L of Gu et al., "Tiresias", NSDI 2019.

There is one list more than there are thresholds, and arrivals join the first. A task whose service
reaches its list's threshold goes to the end of the next. Tasks run in order, list by list; then, in
each list, those that wait move behind those that run.
"""

from itertools import pairwise
from typing import Literal

import numpy as np
from pydantic import Field, field_validator

from schedlab_core.protocol.features import SUSPENSION, TIMERS
from schedlab_core.protocol.opening import Opening
from schedlab_core.scheduling.python.cluster import Cluster
from schedlab_core.scheduling.python.scheduler import PythonScheduler
from schedlab_core.scheduling.training.rounds import Rounds
from schedlab_core.settings.section import Section
from schedlab_core.units import MICROS, PositiveSeconds, to_micros


class Params(Section):
    by: Literal["gpu_time", "time"] = "gpu_time"
    thresholds: tuple[PositiveSeconds, ...] = (3250, 7200)  # those of the authors' simulator
    promote_after: float | None = Field(None, gt=0)
    round_s: PositiveSeconds | None = None

    @field_validator("thresholds")
    @classmethod
    def _rise(cls, thresholds: tuple[float, ...]) -> tuple[float, ...]:
        if any(low >= high for low, high in pairwise(thresholds)):
            raise ValueError("each must be greater than the one before")
        return thresholds


class Tiresias(PythonScheduler):
    """The tasks that have had the least service, in a few steps, run first; needs no estimates."""

    params = Params
    features = frozenset({TIMERS, SUSPENSION})

    def __init__(self, opening: Opening) -> None:
        super().__init__(opening)
        self._params = params = Params.model_validate(opening.scheduler_params)
        self._limits = np.array([*map(to_micros, params.thresholds), np.inf])
        self._rounds = params.round_s and Rounds(params.round_s)
        count = opening.task_count
        self._places, self._lists = np.full(count, count), np.zeros(count, np.int64)
        self._ran, self._waited = np.zeros((2, count))

    def schedule(self, cluster: Cluster) -> None:
        if self._rounds and not self._rounds.is_due(cluster):
            return
        tasks, knob = cluster.tasks, self._params.promote_after
        numbers, lists = tasks.number, self._lists[tasks.number]
        ran = np.rint(tasks.attained_s * MICROS) - self._ran[numbers]
        rate = tasks.gpus * tasks.workers if self._params.by == "gpu_time" else np.ones(len(tasks))
        due = self._limits.searchsorted(ran * rate, "right")
        if knob:
            waited = np.rint(tasks.waited_s * MICROS)
            self._waited[numbers[lists == 0]] = waited[lists == 0]
            patience = np.ceil(knob * ran) - (waited - self._waited[numbers])
            promoted = tasks.waiting & (lists > 0) & (patience <= 0)
            self._ran[numbers[promoted]] += ran[promoted]
            due[promoted] = ran[promoted] = 0
        places = np.where(due == lists, self._places[numbers], len(self._places) + 1)
        order = np.lexsort((places, due))
        cluster.run_in_order(order)
        runs = tasks.running
        order = order[np.argsort(~runs[order], kind="stable")]
        self._places[numbers[order]], self._lists[numbers] = np.arange(len(order)), due
        if not self._rounds:
            rises = runs & (rate > 0)
            delay = np.min(
                np.ceil(self._limits[due[rises]] / rate[rises]) - ran[rises], initial=np.inf
            )
            if knob:
                delay = np.min(patience[~runs & (due > 0)], initial=delay)
            cluster.wake_in(max(delay, 1) / MICROS)
