"""The tasks that wait or run, as the columns that a Python scheduler reads."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from schedlab_core.errors import suggest
from schedlab_core.model.cluster import cluster_models, model_of_each_device
from schedlab_core.protocol.opening import Opening
from schedlab_core.records import NONE, Floats, Ints
from schedlab_core.scheduling.parts.service import Service
from schedlab_core.scheduling.parts.tasks import RUNNING, WAITING
from schedlab_core.tables import column_key
from schedlab_core.units import MICROS, MILLI, NEVER

Column = NDArray[Any]
_CHANGED_BY_DECISIONS = (
    *("running", "waiting", "suspended", "held_workers", "nodes"),
    *("gpu_model", "gpu_model_index", "speed", "starting"),
)


class Names:
    """The opening's names as arrays, to be read by index."""

    def __init__(self, opening: Opening) -> None:
        self.queues = np.array(opening.queue_names, object)
        self.gpu_models = np.array([*cluster_models(opening), ""], object)
        self.device_models = model_of_each_device(opening)
        self.model_sets = np.fromiter(opening.model_sets, object)
        self.columns = opening.task_columns


def _asked(field: str, convert: Callable[["Tasks", Ints], Column] | None = None) -> Any:
    def column(tasks: "Tasks") -> Column:
        values: Ints = tasks._view.cluster.requests[field][tasks._request]
        return convert(tasks, values) if convert else values

    return cached_property(column)


class Tasks:
    """The tasks that wait or run, in order of submission. Each attribute is an array of them.

    Requests are per worker, and `gpus` under 1 is a share of one device. A task's row is what
    the cluster's methods take, and holds for this call alone; its `number` lasts.
    """

    _names: Names

    cpu: Floats = _asked("cpu", lambda _, values: values / MILLI)
    memory_mib: Ints = _asked("memory")
    disk_mib: Ints = _asked("disk")
    gpus: Floats = _asked("gpus", lambda tasks, values: values * tasks._gpu_share / MILLI)
    gpu_models: Column = _asked("model_set", lambda tasks, values: tasks._names.model_sets[values])
    workers: Ints = _asked("workers")
    min_workers: Ints = _asked("min_workers", lambda tasks, values: tasks._or_asked(values))
    max_workers: Ints = _asked("max_workers", lambda tasks, values: tasks._or_asked(values))
    queue: Column = _asked("queue", lambda tasks, values: tasks._names.queues[values])
    priority: Ints = _asked("priority")
    _gpu_share: Ints = _asked("gpu_share")

    def __init__(self, service: Service, names: Names, numbers: Ints) -> None:
        self._service, self._view, self._names = service, service.view, names
        self._active, self._now = numbers, service.view.now

    def __len__(self) -> int:
        return len(self._active)

    def __getattr__(self, name: str) -> Column:
        if name.startswith("_"):
            raise AttributeError(name)
        if name not in self._names.columns:
            raise AttributeError(self._no_column(name))
        column = vars(self)[name] = self._names.columns[name][self._numbers]
        return column

    def __getitem__(self, name: str) -> Column:
        """A column by name. One of the user's file goes before a built-in one of that name."""
        if not isinstance(name, str):
            raise TypeError("tasks has columns, not rows; write tasks.COLUMN[row]")
        if (key := column_key(name)) in self._names.columns:
            return self._names.columns[key][self._numbers]
        if name not in dir(self):
            raise KeyError(self._no_column(name))
        column: Column = getattr(self, name)
        return column

    def __dir__(self) -> list[str]:
        return [name for name in (*vars(Tasks), *self._names.columns) if not name.startswith("_")]

    @cached_property
    def number(self) -> Ints:
        """Its place in the order of submission, from 0."""
        return self._numbers.copy()

    @cached_property
    def running(self) -> NDArray[np.bool_]:
        return np.equal(self._known("state"), RUNNING)

    @cached_property
    def waiting(self) -> NDArray[np.bool_]:
        """Suspended tasks wait too."""
        return np.equal(self._known("state"), WAITING)

    @cached_property
    def suspended(self) -> NDArray[np.bool_]:
        return np.equal(self._known("state") * self._attained("suspended"), WAITING)

    @cached_property
    def starting(self) -> NDArray[np.bool_]:
        """It holds nodes, but has done no work on them yet."""
        return self.running & np.equal(self._since("work_start"), 0)

    @cached_property
    def held_workers(self) -> Ints:
        return np.where(self._known("state") == RUNNING, self._known("workers"), 0)

    @cached_property
    def nodes(self) -> Column:
        """A tuple for each task: the index of each worker's node."""
        nodes, counts = (self._view.tasks.workers[name] for name in ("node", "count"))
        first = self._known("first_row")
        ends = np.where(self._known("state") == RUNNING, self._known("end_row"), first)
        spans = map(slice, first.tolist(), ends.tolist())
        return np.fromiter((tuple(nodes[at].repeat(counts[at]).tolist()) for at in spans), object)

    @cached_property
    def gpu_model(self) -> Column:
        """The name of `gpu_model_index`, or an empty one."""
        return self._names.gpu_models[self.gpu_model_index]

    @cached_property
    def gpu_model_index(self) -> Ints:
        """In `cluster.gpu_models`: that of the first GPU of its first worker; -1 if it has none."""
        workers, first = self._view.tasks.workers, self._known("first_row")
        devices = workers["devices"][first] * (self._known("state") == RUNNING)
        holds = np.flatnonzero(devices)
        lowest = np.bitwise_count((devices & -devices)[holds] - 1)
        models = np.full(len(first), NONE)
        models[holds] = self._names.device_models[workers["node"][first[holds]], lowest]
        return models

    @cached_property
    def speed(self) -> Floats:
        """As it is placed, in the terms of `cluster.speed`; 0 unless it runs."""
        runs = self._known("state") == RUNNING
        return np.divide(1, self._attained("factor"), np.zeros(len(runs)), where=runs)

    @cached_property
    def submit_s(self) -> Floats:
        return self._known("submit") / MICROS

    @cached_property
    def waited_s(self) -> Floats:
        """All its time in the queue."""
        return (self._now - self._known("submit") - self._time_held) / MICROS

    @cached_property
    def attained_s(self) -> Floats:
        """All the time for which it has held resources."""
        return self._time_held / MICROS

    @cached_property
    def attained_gpu_s(self) -> Floats:
        under_way = self._since("since") * self._attained("gpus")
        return (self._attained("gpu_time") + under_way) / (MICROS * MILLI)

    @cached_property
    def remaining_s(self) -> Floats:
        """The estimate of the work left, as a time at the speed 1; 0 if it has outlived it."""
        estimate, working = self._known("estimate"), self._since("work_start")
        done = (working / np.where(working, self._attained("factor"), 1)).astype(np.int64)
        left = estimate - done  # a suspension leaves 1 µs at least
        return np.where(estimate < NEVER, left * (left > 1) / MICROS, np.inf)

    @cached_property
    def estimate_s(self) -> Floats:
        """The estimate that it last joined the queue with, before any suspension."""
        estimate = self._attained("estimate")
        return np.where(estimate < NEVER, estimate / MICROS, np.inf)

    @cached_property
    def _request(self) -> Ints:
        return self._known("request")

    @property
    def _numbers(self) -> Ints:
        """The next call reuses this array."""
        if self._view.now != self._now:
            raise RuntimeError("these tasks are of an earlier call; read cluster.tasks again")
        return self._active

    @property
    def _time_held(self) -> Ints:
        return self._known("time_held") + np.where(self._known("state") == RUNNING, self._now, 0)

    def _since(self, moment: str) -> Ints:
        """The time since that moment of the segment under way, if there is one."""
        passed = np.maximum(self._now - self._attained(moment), 0)
        return np.where(self._known("state") == RUNNING, passed, 0)

    def _known(self, field: str) -> Ints:
        return self._view.tasks.rows[field][self._numbers]

    def _attained(self, field: str) -> Column:
        return self._service.rows[field][self._numbers]

    def _or_asked(self, workers: Ints) -> Ints:
        return np.where(workers, workers, self._view.cluster.requests["workers"][self._request])

    def _no_column(self, name: str) -> str:
        if "duration" in name:
            return "a scheduler does not see durations; it has estimate_s and remaining_s"
        return f"tasks has no column {name!r}; {suggest(name, dir(self))}"

    def _note_decision(self) -> None:
        for name in _CHANGED_BY_DECISIONS:
            vars(self).pop(name, None)
