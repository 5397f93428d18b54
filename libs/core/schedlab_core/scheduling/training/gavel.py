"""Gavel's max-min fairness: Narayanan et al., "Heterogeneity-Aware Cluster Scheduling", OSDI 2020.

After an arrival, a finish, a fault or a repair, the next round solves for the share of time x that
each task has on each GPU model. That maximises the least of GPUs × Σ rate × x, over the task's
rate at an equal share of every model. With `heterogeneity: false` all rates above 0 count as equal.

Each round adds x to what a task is owed on each model. Those owed a whole round go first, the most
owed first. Then each model is filled by those most owed on it, the quickest model first. A task
pays 1 where it runs, down to −1. It keeps the size that it asks for.
"""

import numpy as np

from schedlab_core.protocol.features import SUSPENSION, TIMERS
from schedlab_core.protocol.opening import Opening
from schedlab_core.records import NONE
from schedlab_core.scheduling.python.cluster import Cluster
from schedlab_core.scheduling.python.scheduler import PythonScheduler
from schedlab_core.scheduling.training.gavel_shares import fair_shares, solve
from schedlab_core.settings.section import Section
from schedlab_core.units import PositiveSeconds

MOST_OWED = 10
"""Where more than GPUs is short, debts cannot be paid, and those that grow fastest would starve the
rest. So they stop here, and of equal debts the task that has waited longest goes first."""


class Params(Section):
    round_s: PositiveSeconds = 360
    heterogeneity: bool = True


class Gavel(PythonScheduler):
    """Tasks take turns on the GPU models, in shares that are best for the one that fares worst."""

    params = Params
    features = frozenset({TIMERS, SUSPENSION})
    entries = (*PythonScheduler.entries, solve)

    def __init__(self, opening: Opening) -> None:
        super().__init__(opening)
        params = Params.model_validate(opening.scheduler_params)
        self._round_s, self._heterogeneity = params.round_s, params.heterogeneity
        self._round = 0
        none = np.empty(0, np.int64)
        self._numbers = self._last_ran = none  # by task
        self._capacity = self._ranks = none  # by model
        self._rows = self._models = none  # of the shares above 0
        self._listed = none  # the rows, in this round's order
        # By task and model. A last column, NONE, is for the tasks that no one model serves.
        self._owed = self._shares = np.empty((0, len(self._cluster.gpu_models) + 1))

    def schedule(self, cluster: Cluster) -> None:
        if not cluster.round_begins(self._round_s):
            return
        tasks = cluster.tasks
        same_tasks = np.array_equal(tasks.number, self._numbers)
        if not (same_tasks and np.array_equal(cluster.gpus, self._capacity)):
            self._follow_tasks(cluster)
            self._share_out(cluster)
        self._round += 1
        if not self._heterogeneity:  # no model is the quickest, so each is first in turn
            self._ranks = (np.arange(len(self._ranks)) + self._round) % max(len(self._capacity), 1)

        self._owed = np.minimum(self._owed + self._shares, MOST_OWED)
        rows, models = self._rows, self._models
        owed = self._owed[rows, models]
        order = np.lexsort((self._last_ran[rows], -owed, (owed < 1) * (1 + self._ranks[models])))
        # A task whose start-up outlasts a round stays, or else it might never get to work.
        stay = np.flatnonzero(tasks.starting)
        self._listed = np.concatenate((stay, rows[order]))
        models = np.concatenate((np.full(len(stay), NONE), models[order]))
        cluster.run_in_order(self._listed, gpu_model=models)

        ran = np.flatnonzero(tasks.running)
        paid = ran, np.where(self._shares[ran, NONE], NONE, tasks.gpu_model_index[ran])
        self._owed[paid] = np.maximum(self._owed[paid] - 1, -1)
        self._last_ran[ran] = self._round

    def explain(self, cluster: Cluster, task: int) -> str:
        places = np.flatnonzero(self._numbers[self._listed] == cluster.tasks.number[task])
        if not len(places):
            return "it gets its share of time when the next round begins"
        if (self._last_ran[self._listed[: places[0]]] == self._round).any():
            return "others have their turn in this round"
        return ""

    def _follow_tasks(self, cluster: Cluster) -> None:
        """Arrivals are owed nothing, and those that have left are forgotten."""
        numbers = cluster.tasks.number
        _, old, new = np.intersect1d(self._numbers, numbers, True, return_indices=True)
        owed = np.zeros((len(numbers), self._owed.shape[1]))
        last_ran = np.full(len(numbers), self._round)
        owed[new], last_ran[new] = self._owed[old], self._last_ran[old]
        self._numbers, self._owed, self._last_ran = numbers, owed, last_ran

    def _share_out(self, cluster: Cluster) -> None:
        tasks, capacity = cluster.tasks, cluster.gpus
        gpus = tasks.gpus * tasks.workers
        rates = cluster.speed(np.arange(len(tasks))[:, None], gpu_model=np.arange(len(capacity)))
        rates *= (gpus[:, None] > 0) & (gpus[:, None] <= capacity)
        if not self._heterogeneity:
            rates = np.sign(rates)
        served = rates.any(axis=1)
        rates, shares = rates[served], np.zeros_like(self._owed)
        shares[served, :NONE] = fair_shares(rates, gpus[served], capacity)
        # The others have no GPU or span models. They get an equal share, where the policy likes.
        equal = max(capacity.sum(), 1) / len(tasks)
        shares[~served, NONE] = equal / np.maximum(gpus[~served], equal)

        quickness = (rates / rates.max(axis=1, keepdims=True, initial=0)).sum(axis=0)
        self._ranks = np.append(np.argsort(-quickness, kind="stable").argsort(), len(capacity))
        self._rows, columns = np.nonzero(shares)
        self._models = np.where(columns < len(capacity), columns, NONE)
        self._shares, self._capacity = shares, capacity
