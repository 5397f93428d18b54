"""What a plugin sees: the nodes that fit, the task and the workload profile, in users' units."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from schedlab_core.model.cluster import device_models, gpu_model_names
from schedlab_core.model.speed_queries import SpeedQueries
from schedlab_core.plugins.task import Task, TaskSource
from schedlab_core.policies.base import Choice
from schedlab_core.protocol.opening import Opening
from schedlab_core.records import NONE, UNLIMITED, Floats, Ints
from schedlab_core.units import MICROS, MILLI, NEVER

Texts = NDArray[np.str_]


@dataclass(frozen=True)
class Profile:
    """The classes of task in the source trace: an entry a class in each field."""

    count: Ints
    cpu: Floats
    memory_mib: Ints
    gpus: Floats
    gpu_models: list[tuple[str, ...]]


class Viewer:
    """Makes the views of one trial."""

    def __init__(self, opening: Opening, choice: Choice) -> None:
        self.opening, self.choice = opening, choice
        self.names = np.array(opening.node_names)
        self.gpu_models = np.array(gpu_model_names(opening))
        self.zones = np.array(opening.zones)
        self._requests: dict[int, tuple[Any, ...]] = {}
        self._source = self.task_source()

    @cached_property
    def device_models(self) -> Ints:
        return device_models(self.opening)

    @cached_property
    def speeds(self) -> SpeedQueries:
        return SpeedQueries(self.opening)

    def task(self) -> Task:
        """The one that the policy is asked about."""
        choice = self.choice
        return self.make_task(
            choice.task,
            choice.request,
            choice.submit,
            choice.estimate,
            choice.waited,
            choice.now,
            self._source,
        )

    def make_task(
        self,
        number: int,
        request: int,
        submit: int,
        estimate: int,
        waited: int,
        now: int,
        source: TaskSource,
    ) -> Task:
        if (asks := self._requests.get(request)) is None:
            asks = self._requests[request] = self._request(request)
        cpu, memory, disk, gpus, models, workers, queue, priority = asks
        estimate_s = estimate / MICROS if estimate < NEVER else np.inf
        return Task(
            number, submit / MICROS, now / MICROS, estimate_s, cpu, memory, disk, gpus, models,
            workers, queue, priority, waited / MICROS, source,
        )  # fmt: skip

    def task_source(self) -> TaskSource:
        return TaskSource({name: each.item for name, each in self.opening.task_columns.items()})

    def profile(self) -> Profile:
        classes = self.opening.profile
        return Profile(
            count=classes["count"].copy(),
            cpu=classes["cpu"] / MILLI,
            memory_mib=classes["memory"].copy(),
            gpus=classes["gpus"] * classes["gpu_share"] / MILLI,
            gpu_models=[self.opening.model_sets[number] for number in classes["model_set"]],
        )

    def _request(self, number: int) -> tuple[Any, ...]:
        request = self.opening.requests[number]
        return (
            int(request["cpu"]) / MILLI,
            int(request["memory"]),
            int(request["disk"]),
            int(request["gpus"] * request["gpu_share"]) / MILLI,
            self.opening.model_sets[request["model_set"]],
            int(request["workers"]),
            self.opening.queue_names[request["queue"]],
            int(request["priority"]),
        )


class _Column:
    """A field of the nodes that fit, gathered when it is read. It is a copy, so safe to change."""

    def __init__(self, field: str, convert: Callable[["Nodes", Any], Any] | None = None) -> None:
        self._field, self._convert = field, convert

    def __get__(self, nodes: "Nodes", owner: type) -> NDArray[Any]:
        if nodes is None:
            return self
        values: NDArray[Any] = nodes._cluster.nodes[self._field][nodes._rows]
        return self._convert(nodes, values) if self._convert else values


def _whole_units(nodes: "Nodes", values: Ints) -> Floats:
    return values / MILLI


def _maybe_unlimited(nodes: "Nodes", values: Ints) -> Floats:
    return np.where(values > UNLIMITED // 2, np.inf, values)


class Nodes:
    """Nodes, in the cluster's order. Each attribute is an array, an entry a node.

    CPU is in cores, and utilisation runs from 0 to 1. A capacity that the cluster does not state
    is infinite, and its utilisation 0. A node with several GPU models has a `gpu_model` such as
    `A100:2|T4:4`.
    """

    _viewer: Viewer

    cpu = _Column("cpu", _whole_units)
    free_cpu = _Column("free_cpu", _whole_units)
    memory_mib = _Column("memory", _maybe_unlimited)
    free_memory_mib = _Column("free_memory", _maybe_unlimited)
    disk_mib = _Column("disk", _maybe_unlimited)
    free_disk_mib = _Column("free_disk", _maybe_unlimited)
    gpus = _Column("gpus")
    free_gpus = _Column("free_gpu", _whole_units)
    gpu_model = _Column("gpu_model", lambda nodes, values: nodes._viewer.gpu_models[values])
    cpu_util = _Column("cpu_util")
    memory_util = _Column("memory_util")
    disk_util = _Column("disk_util")
    gpu_util = _Column("gpu_util")
    up = _Column("up", lambda nodes, values: values != 0)
    containers = _Column("containers")
    zone = _Column("zone", lambda nodes, values: nodes._viewer.zones[values])
    price = _Column("price")
    bandwidth_mbps = _Column("bandwidth_mbps")

    def __init__(self, viewer: Viewer, rows: Ints) -> None:
        self._viewer, self._cluster, self._rows = viewer, viewer.choice.cluster, rows

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def index(self) -> Ints:
        """Each node's place in the cluster."""
        return self._rows.copy()

    @property
    def name(self) -> Texts:
        return self._viewer.names[self._rows]

    @property
    def free_shares(self) -> Floats:
        """[node, device]: what is free, from 0 to 1; 0 on a device that is absent or failed."""
        return self._cluster.shares[self._rows] / MILLI

    @property
    def device_models(self) -> Texts:
        """[node, device]: its model; empty for a device that is absent."""
        return self._viewer.gpu_models[self._viewer.device_models[self._rows]]


class Candidates(Nodes):
    """The nodes that fit the task which a policy is asked about."""

    @property
    def speed(self) -> Floats:
        """The task's on the node's quickest model, on the fewest nodes; 1 where it has no GPU."""
        choice, speeds = self._viewer.choice, self._viewer.speeds
        by_model = speeds.speed(choice.request, choice.workers, np.arange(len(speeds.gpus)), NONE)
        models = speeds.device_models[self._rows]
        quickest: Floats = np.append(by_model, 0)[models].max(axis=1)
        return np.where(models[:, 0] == NONE, 1, quickest)
