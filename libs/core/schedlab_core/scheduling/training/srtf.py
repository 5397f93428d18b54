"""Shortest remaining time first: a baseline of Gu et al., "Tiresias", NSDI 2019.

At each decision the previous list, with the arrivals at its end, is sorted by the estimate of what
is left. The sort is stable. By `gpu_time` this is their shortest remaining service first.
"""

from typing import Literal

import numpy as np

from schedlab_core.protocol.features import SUSPENSION, TIMERS
from schedlab_core.protocol.opening import Opening
from schedlab_core.scheduling.python.cluster import Cluster
from schedlab_core.scheduling.python.scheduler import PythonScheduler
from schedlab_core.scheduling.training.rounds import Rounds
from schedlab_core.settings.section import Section
from schedlab_core.units import MICROS, PositiveSeconds


class Params(Section):
    by: Literal["time", "gpu_time"] = "time"
    round_s: PositiveSeconds | None = None


class Srtf(PythonScheduler):
    """The tasks with the least time left, by their estimates, run first and suspend the others."""

    params = Params
    features = frozenset({TIMERS, SUSPENSION})

    def __init__(self, opening: Opening) -> None:
        super().__init__(opening)
        params = Params.model_validate(opening.scheduler_params)
        self._by_gpus = params.by == "gpu_time"
        self._rounds = params.round_s and Rounds(params.round_s)
        self._places = np.full(opening.task_count, opening.task_count)

    def schedule(self, cluster: Cluster) -> None:
        if self._rounds and not self._rounds.is_due(cluster):
            return
        tasks = cluster.tasks
        left = np.rint(tasks.remaining_s * MICROS)
        if self._by_gpus:
            np.multiply(left, tasks.gpus * tasks.workers, out=left, where=left < np.inf)
        order = np.lexsort((self._places[tasks.number], left))
        self._places[tasks.number[order]] = np.arange(len(order))
        cluster.run_in_order(order)
