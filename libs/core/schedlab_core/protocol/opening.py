"""All that a scheduler learns of a trial before its first event."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from schedlab_core.records import Ints, Records, record

if TYPE_CHECKING:  # so that a change of settings recompiles no kernel
    from schedlab_core.settings.slurm import Site
    from schedlab_core.settings.trial import GpuShortfall, Scheduling

NODE_SPEC = record(
    "cpu memory disk"  # capacities, or UNLIMITED
    " reserved_cpu reserved_memory reserved_disk reserved_containers"
    " gpus gpu_model"  # devices, and an index into gpu_models or NONE
    " label_set zone",  # indexes into node_label_sets and zones
    "bandwidth_mbps price"
    " idle_w core_w gpu_w"  # the draw when empty; what a core and a busy GPU add to it
    " weight",  # Slurm's: the policy `slurm` takes the lowest first
    "gpu_layout",  # if its GPUs are of several models, an index into gpu_layouts; else NONE
)
REQUEST = record(
    "cpu memory disk gpus gpu_share"  # per worker: devices, and the share of each
    " model_set label_set"  # indexes into model_sets and task_label_sets
    " workers spread queue priority"
    " image image_mib data_zone data_mib"  # indexes into images and zones, or NONE
    " min_workers max_workers"  # the sizes that it may be given, or 0 for `workers`
    # Where one of these is not 0, the task is uneven: its workers may hold unlike amounts of that
    # resource, which add up to this, and their number does not change its run time.
    " total_cpu total_memory total_gpus"
    " speed"  # a row of `speeds`, counted from 1; or 0 if no rates apply to it
)
SPEED = record("kind", "reference")
"""Whose rates a task has, and the rate at which it takes its duration, or 0 if it cannot run."""
RATE = record("kind gpu_model gpus nodes", "rate")
"""Sorted by these in turn, with the model NONE last. `gpus` are thousandths, of all workers."""
QUEUE = record(
    "min_cpu min_memory min_disk min_gpu"  # NONE where not given; GPUs in thousandths
    " max_cpu max_memory max_disk max_gpu",  # UNLIMITED where not given
    "weight",
)
ROUTE = record("source target latency", "bandwidth_mbps")
"""The least-latency path from a zone that holds data to another that has nodes."""
DOWNTIME = record("node start end")
"""Nothing starts that would, by its estimate, be on the node in this time."""
PROFILE = record("cpu memory gpus gpu_share model_set count")
"""A class of task in the source trace, and how many of its rows are of that class."""


@dataclass(frozen=True)
class Opening:
    """All that a scheduler learns before the first event."""

    policy: str
    params: dict[str, Any]
    seed: int
    scheduling: "Scheduling"  # its order is a name, whose parameters are `order_params`
    gpu_shortfall: "GpuShortfall"
    slowdown: float
    decision_delay: int
    nodes: Records  # NODE_SPEC
    requests: Records  # REQUEST, distinct and sorted by value
    queues: Records  # QUEUE
    routes: Records  # ROUTE
    profile: Records  # PROFILE
    node_names: list[str]
    queue_names: list[str]
    gpu_models: list[str]
    zones: list[str]
    images: list[str]
    model_sets: list[tuple[str, ...]]  # an empty set accepts any model
    node_label_sets: list[tuple[str, ...]]
    task_label_sets: list[tuple[str, ...]]
    task_count: int  # every task's number is below this
    worker_count: int  # the workers of all tasks that will be submitted, at most
    row_count: int = 0  # their rows, if they fill a node before the next (model/rows.py); or 0
    scheduler: str = "basic"
    scheduler_params: dict[str, Any] = field(default_factory=dict)
    order_params: dict[str, Any] = field(default_factory=dict)
    features: frozenset[str] = frozenset()  # those that the trial needs, and so may use
    resume_cost: int = 0  # part of every `setup`, and paid again at each later segment
    task_columns: dict[str, NDArray[Any]] = field(default_factory=dict)
    """By task: `user`, `kind` and its file's further columns, each as float64 or as `str` objects.
    Empty unless a plugin may read them."""
    gpu_layouts: list[tuple[str, ...]] = field(default_factory=list)  # the model of each device
    downtime: Records = field(default_factory=lambda: np.zeros(0, DOWNTIME))
    leaders: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    """By task: the first of the tasks that start together with it, as the components of a
    heterogeneous job do, or NONE. They are consecutive. Empty if there are no such tasks."""
    speeds: Records = field(default_factory=lambda: np.zeros(0, SPEED))
    rates: Records = field(default_factory=lambda: np.zeros(0, RATE))
    site: "Site | None" = None  # for the scheduler `slurm`
