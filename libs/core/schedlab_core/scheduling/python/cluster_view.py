"""What a Python scheduler sees of its trial."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from schedlab_core.model.cluster import cluster_models
from schedlab_core.plugins.views import Nodes, Viewer
from schedlab_core.protocol.opening import Opening
from schedlab_core.records import NONE, Floats, Ints
from schedlab_core.scheduling.parts.tasks import AWAY, RUNNING, WAITING
from schedlab_core.scheduling.python.arguments import (
    BadDecision,
    counts,
    models,
    shown,
    whole,
)
from schedlab_core.scheduling.python.state import Commands
from schedlab_core.scheduling.python.tasks import Names, Tasks
from schedlab_core.units import MICROS, NEVER

_STATES = {WAITING: "waiting", RUNNING: "running", AWAY: "already evicted or rejected"}
NOT_ROWS = "{} takes a list of rows, as np.argsort or np.flatnonzero gives, not {} of the shape {}"


class ClusterView:
    tasks: Tasks

    def __init__(self, opening: Opening, commands: Commands, viewer: Callable[[], Viewer]) -> None:
        self._opening, self._commands, self._viewer = opening, commands, viewer
        self._view, self._names = commands.view, Names(opening)
        self._gpus, self._gpus_counted_at = np.zeros(0, np.int64), NONE

    @property
    def now_s(self) -> float:
        return self._view.now / MICROS

    @property
    def nodes(self) -> Nodes:
        """Every node, with the attributes that a policy sees."""
        return Nodes(self._viewer(), np.arange(len(self._opening.nodes)))

    @property
    def next_downtime_s(self) -> Floats:
        """By node: when its next downtime begins, which is past while it lasts; or infinity."""
        starts = self._commands.planner.downtime.open_until
        if not len(starts):
            return np.full(len(self._opening.nodes), np.inf)
        return np.where(starts < NEVER, starts / MICROS, np.inf)

    @property
    def resume_s(self) -> float:
        """What each start, resumption, move and resize costs."""
        return self._opening.resume_cost / MICROS

    @cached_property
    def gpu_models(self) -> tuple[str, ...]:
        """The names of the cluster's GPU models. That of GPUs with none is empty."""
        return tuple(cluster_models(self._opening))

    @property
    def gpus(self) -> Ints:
        """By model: how many GPUs are in service."""
        if self._gpus_counted_at != self._commands.node_changes:
            view, of_devices = self._view, self._names.device_models
            has_failed = view.failed_gpus[:, None] >> np.arange(of_devices.shape[1]) & 1 != 0
            serves = (of_devices != NONE) & ~has_failed & (view.cluster.nodes["up"] != 0)[:, None]
            self._gpus = np.bincount(of_devices[serves], minlength=len(self.gpu_models))
            self._gpus_counted_at = self._commands.node_changes
        return self._gpus.copy()

    def speed(
        self,
        tasks: ArrayLike,
        workers: ArrayLike | None = None,
        gpu_model: ArrayLike | None = None,
        nodes: ArrayLike | None = None,
    ) -> Floats:
        """How fast these tasks would run: `remaining_s` over this is the time left.

        The arguments broadcast. By default a task has the workers that it asks for, on the fewest
        nodes of its quickest model. It is 0 where that could not run even on the idle cluster.
        """
        requests = self._view.tasks.rows["request"][self._numbers(tasks, "speed")]
        sizes, spans = counts(workers, "workers"), counts(nodes, "nodes")
        return self._viewer().speeds.speed(
            requests, sizes, models(gpu_model, self.gpu_models), spans
        )

    def _number(self, task: Any, state: int | None = None) -> int:
        count = self._commands.active_count
        row = whole(task)
        if row is None or not 0 <= row < count:
            rows = f"from 0 to {count - 1}" if count else "and it has none now"
            raise BadDecision(f"a task is a row of cluster.tasks, {rows}; not {shown(task)}")
        number = int(self._commands.active[row])
        if state is not None and (actual := self._view.tasks.rows["state"][number]) != state:
            raise BadDecision(
                f"task number {number} is not {_STATES[state]} at {self.now_s:.12g} s, "
                f"but {_STATES[actual]}"
            )
        return number

    def _numbers(self, tasks: ArrayLike, method: str) -> Ints:
        rows = np.asarray(tasks)
        if rows.size:
            if rows.dtype.kind not in "iu":
                raise BadDecision(NOT_ROWS.format(method, rows.dtype, rows.shape))
            self._number(rows.min())
            self._number(rows.max())
        return np.asarray(self._commands.active[rows.astype(np.int64, copy=False)])
