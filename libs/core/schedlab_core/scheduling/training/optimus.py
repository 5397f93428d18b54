"""Sizes by marginal gain: Peng et al., "Optimus", EuroSys 2018.

Each round, every task gets its least size, by arrival. The other GPUs go a worker at a time to the
task whose time left falls most for each GPU, as if on full nodes, while any falls. Optimus knows of
one GPU model. Here a task keeps its model while that has room, or else takes the quickest that has.
"""

import numpy as np

from schedlab_core.protocol.opening import Opening
from schedlab_core.records import NONE, Floats, Ints
from schedlab_core.scheduling.python.cluster import Cluster
from schedlab_core.scheduling.python.scheduler import PythonScheduler
from schedlab_core.settings.section import Section
from schedlab_core.units import MAX_SECONDS, MILLI, PositiveSeconds


class Params(Section):
    round_s: PositiveSeconds = 60


class Optimus(PythonScheduler):
    """Each task gets its least size, and the other GPUs go where they save the most time."""

    params = Params

    def __init__(self, opening: Opening) -> None:
        super().__init__(opening)
        self._round_s = Params.model_validate(opening.scheduler_params).round_s
        self._models = np.full(opening.task_count, NONE)  # as last planned

    def schedule(self, cluster: Cluster) -> None:
        if not cluster.round_begins(self._round_s):
            return
        tasks = cluster.tasks
        rows, milli = np.arange(len(tasks)), np.rint(tasks.gpus * MILLI).astype(np.int64)
        least = np.where(cluster.speed(rows, tasks.min_workers), tasks.min_workers, tasks.workers)
        free = (cluster.gpus * MILLI).tolist()
        models = _admit(cluster, least, least * milli, self._models[tasks.number], free)
        self._models[tasks.number] = models
        sizes = np.where(milli, least, tasks.workers)
        for model, spare in enumerate(free):
            own = np.flatnonzero((models == model) & (least < tasks.max_workers))
            if spare and len(own):
                sizes[own] += _share_out(cluster, own, least[own], milli[own], model, spare)
        # Something other than GPUs may be short, so each task may fall back on its least size.
        order = np.argsort((models == NONE) & (milli > 0), kind="stable")
        cluster.run_in_order(
            order.repeat(2),
            np.column_stack([sizes, least])[order].ravel(),
            np.column_stack([models, np.full(len(rows), NONE)])[order].ravel(),
        )

    def explain(self, cluster: Cluster, task: int) -> str:
        if self._models[cluster.tasks.number[task]] != NONE or not cluster.tasks.gpus[task]:
            return ""
        return "it waits for a round in which the tasks before it leave GPUs for its least size"


def _admit(cluster: Cluster, least: Ints, needs: Ints, before: Ints, free: list[int]) -> Ints:
    """Each task's model, or NONE. Takes what they need out of `free`."""
    rows, each = np.flatnonzero(needs), np.arange(len(free))
    speeds: Floats = cluster.speed(rows[:, None], least[rows, None], each)
    liking = np.lexsort((-speeds, before[rows, None] != each))
    liking[np.take_along_axis(speeds, liking, axis=1) == 0] = NONE
    models = np.full(len(needs), NONE)
    for row, need, liked in zip(rows.tolist(), needs[rows].tolist(), liking.tolist(), strict=True):
        for model in liked:
            if model != NONE and need <= free[model]:
                models[row] = model
                free[model] -= need
                break
        if not any(free):
            break
    return models


def _share_out(
    cluster: Cluster, rows: Ints, least: Ints, milli: Ints, model: int, spare: int, most: int = 64
) -> Ints:
    """How many more workers each gets. It looks `most` ahead, and further if one gets them all."""
    # A task that has outlived its estimate still takes what nobody else has a use for.
    left = cluster.tasks.remaining_s[rows, None].clip(1, MAX_SECONDS)
    speeds = cluster.speed(rows[:, None], least[:, None] + np.arange(most + 1), model)
    times = np.divide(left, speeds, out=np.zeros_like(speeds), where=speeds > 0)
    gains = np.where(speeds[:, 1:] > 0, -np.diff(times), 0) / milli[:, None]
    # A worker comes after the task's earlier ones, so its turn is that of the least gain so far.
    turns = np.minimum.accumulate(gains, axis=1)
    takers = np.nonzero(turns > 0)[0][np.argsort(-turns[turns > 0], kind="stable")]
    more = np.zeros(len(rows), np.int64)
    while len(takers := takers[milli[takers] <= spare - (more * milli).sum()]):
        count = np.searchsorted(milli[takers].cumsum(), spare - (more * milli).sum(), "right")
        more += np.bincount(takers[:count], minlength=len(rows))
        takers = takers[count:]
    if more.max() == most:
        return _share_out(cluster, rows, least, milli, model, spare, 4 * most)
    return more
