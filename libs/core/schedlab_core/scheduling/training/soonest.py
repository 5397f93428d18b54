"""Ours: sizes and GPU models together, for the least mean JCT.

1. Tasks are ranked by their time left on an equal share of the cluster.
2. A second on g GPUs costs the task a second, and those behind it in rank `crowding` × their number
   × g / the cluster's GPUs. Its speed is worth what its work costs at the cheapest size. Weighing
   by rank is the idea of heSRPT (Berg, Vesilo and Harchol-Balter, 2020).
3. A task is late once it has been there `patience` times as long as it would take on an equal
   share. Its worth then grows with the fourth power of its age, so none starves.
4. A change costs `resume_s`, and must earn that back within `horizon_s`.
5. An auction gives each task a size and a model, or nothing, for about the most worth in all.
6. A task that lies on more nodes than it needs moves when there is room, if that pays.
"""

import math

import numpy as np
from pydantic import Field

from schedlab_core.protocol.opening import Opening
from schedlab_core.records import NONE, Floats, Ints
from schedlab_core.scheduling.python.cluster import Cluster
from schedlab_core.scheduling.python.scheduler import PythonScheduler
from schedlab_core.scheduling.python.tasks import Tasks
from schedlab_core.scheduling.training.soonest_auction import auction, sell
from schedlab_core.scheduling.training.soonest_moves import Mover
from schedlab_core.scheduling.training.soonest_options import Options, mean_speed
from schedlab_core.settings.section import Section
from schedlab_core.units import MAX_SECONDS, MILLI, PositiveSeconds

_LEAST_GAIN = 1.02  # of any change, even a free one
_DISPLACING = 0.99  # of two equal models, this picks the one with idle GPUs
_LEAST_TIMER_S = 60


class Params(Section):
    # The defaults are those that benchmarks/tune_soonest.py finds.
    crowding: float = Field(3, ge=0, le=1000)
    patience: float = Field(1, ge=0.01, le=1e6)
    horizon_s: PositiveSeconds = 700
    round_s: PositiveSeconds | None = None


class Soonest(PythonScheduler):
    """Chooses each task's size and GPU model to finish tasks soonest, and lets none starve."""

    params = Params
    entries = (*PythonScheduler.entries, sell)

    def __init__(self, opening: Opening) -> None:
        super().__init__(opening)
        self._params = params = Params.model_validate(opening.scheduler_params)
        self._options = Options(opening.task_count, self._cluster.nodes)
        self._mover = Mover(opening.task_count)
        self._stay = _LEAST_GAIN + self._cluster.resume_s / params.horizon_s
        self._crowd, self._outbid = _Crowd(opening.task_count), np.zeros(0, np.int64)

    def schedule(self, cluster: Cluster) -> None:
        tasks, params = cluster.tasks, self._params
        self._options.update(cluster)
        sharers = self._crowd.update(cluster)
        if (params.round_s and not cluster.round_begins(params.round_s)) or not len(tasks):
            return
        gpus, age = max(cluster.gpus.sum(), 1), cluster.now_s - tasks.submit_s
        whole, left = _work(tasks, cluster.resume_s)
        time_left = left / self._options.on_a_share(tasks.number, len(tasks))
        time_left += cluster.resume_s * tasks.waiting
        behind = np.empty(len(tasks))
        behind[np.argsort(time_left, kind="stable")] = np.arange(len(tasks))[::-1]
        fair_time = whole / self._options.on_a_share(tasks.number, sharers) + cluster.resume_s
        lateness = np.maximum(age / (params.patience * fair_time), 1)
        lateness = np.square(np.square(lateness))  # `**` differs among machines
        weight = (behind + 1) * lateness * np.where(tasks.running, self._stay, 1)
        order = np.argsort(-weight, kind="stable")
        # Of a long queue, only the head has a chance.
        needs = (tasks.gpus * tasks.min_workers)[order]
        rows = order[tasks.running[order] | (needs.cumsum() - needs <= 2 * gpus)]
        delay = params.crowding * behind[rows] / gpus
        sizes, models = self._allocate(cluster, rows, left[rows], delay, lateness[rows])
        self._outbid = tasks.number[(sizes == 0) & (tasks.gpus > 0)]
        stays = (sizes == tasks.held_workers) & (models == tasks.gpu_model_index)
        self._mover.gather(cluster, order[stays[order]], left)
        _run(cluster, order, sizes, models)
        if not params.round_s:  # a task that waits grows late between events too
            soon = np.min((age + time_left)[tasks.waiting], initial=math.inf) / 4
            cluster.wake_in(max(soon, _LEAST_TIMER_S))

    def explain(self, cluster: Cluster, task: int) -> str:
        if cluster.tasks.number[task] in self._outbid:
            return "the GPUs are worth more to tasks that are shorter, later or quicker on them"
        return ""

    def _allocate(
        self, cluster: Cluster, rows: Ints, left: Floats, delay: Floats, lateness: Floats
    ) -> tuple[Ints, Ints]:
        """Every task's size, which is 0 if it wins nothing, and its model."""
        tasks, supply = cluster.tasks, np.append(cluster.gpus, 0)
        bidder, size, speeds = self._options.of(tasks.number[rows])
        row, work = rows[bidder], left[bidder, None]
        gpus, held = size * tasks.gpus[row], np.flatnonzero(size == tasks.held_workers[row])
        own = held, np.where(speeds[held, NONE], NONE, tasks.gpu_model_index[row[held]])
        net = speeds * work / (work + speeds * cluster.resume_s)
        cost = (1 + delay[bidder] * gpus) / mean_speed(net, np.maximum(supply, 1))
        worth = np.minimum.reduceat(cost, bidder.searchsorted(np.arange(len(rows)))) * lateness
        busy = np.bincount(
            tasks.gpu_model_index % len(supply), tasks.gpus * tasks.held_workers, len(supply)
        )
        net[gpus[:, None] > supply - busy] *= _DISPLACING
        net[own] = speeds[own] * self._stay
        at, model = np.nonzero(net)
        milli = np.rint(gpus[at] * MILLI).astype(np.int64) * (model < len(cluster.gpu_models))
        is_held = np.zeros(net.shape, bool)
        is_held[own] = True
        value = net[at, model] * worth[bidder[at]]
        won = auction(bidder[at], model, milli, value, is_held[at, model], supply * MILLI)
        sizes, models = np.zeros(len(tasks), np.int64), np.full(len(tasks), NONE)
        sizes[row[at[won]]] = size[at[won]]
        models[row[at[won]]] = np.where(milli[won], model[won], NONE)
        return sizes, models


class _Crowd:
    def __init__(self, task_count: int) -> None:
        self._time, self._count, self._task_seconds = 0.0, 0, 0.0
        self._at_arrival = np.full(task_count, np.inf)

    def update(self, cluster: Cluster) -> Floats:
        """By task: the mean number of tasks that were there since its submission."""
        numbers, age = cluster.tasks.number, cluster.now_s - cluster.tasks.submit_s
        self._task_seconds += self._count * (cluster.now_s - self._time)
        self._time, self._count = cluster.now_s, len(numbers)
        self._at_arrival[numbers] = first = self._at_arrival[numbers].clip(max=self._task_seconds)
        mean: Floats = (self._task_seconds - first) / np.maximum(age, 1)
        return mean.clip(min=1)


def _work(tasks: Tasks, resume_s: float) -> tuple[Floats, Floats]:
    """Each task's estimate, and what is left of it.

    One that is outlived doubles until it covers the time run, and half of it counts as left. If it
    grew steadily, such tasks would take turns at every call.
    """
    has_outlived = tasks.remaining_s == 0
    whole = tasks.estimate_s.clip(1, MAX_SECONDS)
    doublings = np.frexp(tasks.attained_s / (whole + resume_s))[1].clip(min=1)
    whole = np.where(has_outlived, np.ldexp(whole + resume_s, doublings), whole)
    return whole, np.where(has_outlived, whole / 2, np.minimum(tasks.remaining_s, whole))


def _run(cluster: Cluster, order: Ints, sizes: Ints, models: Ints) -> None:
    """If something other than GPUs is short, a task tries what it holds, asks for, or needs.

    The outbid go after the winners, and their least sizes last, where they are quick to refuse.
    """
    tasks, anywhere = cluster.tasks, np.full(len(order), NONE)
    least = tasks.min_workers * (tasks.min_workers < tasks.workers)
    turns = (sizes[order, None] == 0) * [1, 1, 1, 2]
    sizes = np.column_stack([sizes, tasks.held_workers, tasks.workers, least])[order]
    models = np.column_stack([models, tasks.gpu_model_index, anywhere, anywhere])[order]
    entries = np.flatnonzero(sizes)[np.argsort(turns[sizes > 0], kind="stable")]
    cluster.run_in_order(order[entries // 4], sizes.flat[entries], models.flat[entries])
