"""What the engine and a scheduler say to each other, in process and on the wire alike.

Quantities are integers: microseconds, millicores, MiB, thousandths of a GPU. Tasks are numbered
in order of submission; nodes, requests, queues and names by their place in the `Opening`.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:  # so that a change of settings recompiles no kernel
    from schedlab_core.model.settings import GpuShortfall, Scheduling

Records: TypeAlias = NDArray[Any]
Record: TypeAlias = Any
Ints: TypeAlias = NDArray[np.int64]
Floats: TypeAlias = NDArray[np.float64]

NONE = -1
"""In place of an index."""
UNLIMITED = 1 << 60
"""A capacity or a queue's maximum that the input does not give."""


def record(ints: str, floats: str = "") -> np.dtype[np.void]:
    """A record type of int64 and float64 fields, from their names."""
    fields = [(name, "<i8") for name in ints.split()] + [(name, "<f8") for name in floats.split()]
    return np.dtype(fields, align=True)


NODE_SPEC = record(
    "cpu memory disk"  # capacities, or UNLIMITED
    " reserved_cpu reserved_memory reserved_disk reserved_containers"
    " gpus gpu_model"  # devices, and an index into gpu_models or NONE
    " label_set zone",  # indexes into node_label_sets and zones
    "bandwidth_mbps price"
    " idle_w core_w gpu_w",  # the draw when empty; what a core and a busy GPU add to it
)
REQUEST = record(
    "cpu memory disk gpus gpu_share"  # per worker: devices, and the share of each
    " model_set label_set"  # indexes into model_sets and task_label_sets
    " workers spread queue priority"
    " image image_mib data_zone data_mib"  # indexes into images and zones, or NONE
)
QUEUE = record(
    "min_cpu min_memory min_disk min_gpu"  # NONE where not given; GPUs in thousandths
    " max_cpu max_memory max_disk max_gpu",  # UNLIMITED where not given
    "weight",
)
ROUTE = record("source target latency", "bandwidth_mbps")
"""The least-latency path from a zone that holds data to another that has nodes."""
PROFILE = record("cpu memory gpus gpu_share model_set count")
"""A class of task in the source trace, and how many of its rows are of that class."""


@dataclass(frozen=True)
class Opening:
    """All that a scheduler learns before the first event."""

    policy: str
    params: dict[str, Any]
    seed: int
    scheduling: "Scheduling"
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


# Kinds of event. Within an instant: finishes, node changes and their interruptions, submissions.
TASK_SUBMITTED = 1  # also a task's return to the queue
TASK_FINISHED = 2
TASK_INTERRUPTED = 3  # a fault stopped it, and its resources are free
NODE_FAILED = 4
NODE_REPAIRED = 5
GPU_FAILED = 6
GPU_REPAIRED = 7
LINK_FAILED = 8
LINK_REPAIRED = 9

EVENT = record(
    "time kind task"
    " node gpu"  # node changes
    " request setup estimate bound"  # submissions
)
"""`setup` passes before work starts; `estimate` is the expected work, before any slowdown;
`bound` is at most the run time, wherever the task is placed. Fields that a kind lacks are 0."""

# Kinds of decision.
START = 1  # a row a worker, one after another
REJECT = 2
PREEMPT = 3

DECISION = record(
    "time kind task"
    " node devices"  # START: the node, and a bit for each GPU taken
    " reason"  # REJECT
)


class Reply(NamedTuple):
    """A scheduler's answer to a window, which is an array of EVENT that holds whole instants."""

    consumed: int
    """Instants worked through: at least one."""
    decisions: Records
    """DECISION rows, in the order made."""
    elapsed_ns: int
    """The wall time that the scheduler spent on the window."""


# Why a task was rejected, failed or never placed.
NO_CPU = 300
NO_MEMORY = 301
NO_GPU = 302
NO_DISK = 303
NO_LABELS = 304
OVER_QUOTA = 305
REFUSED = 306
TOO_FEW_NODES = 307
BLOCKED = 308
TOO_MANY_RETRIES = 309
NOT_YET_SUBMITTED = 310

REASONS = {
    NO_CPU: "no node has the CPU",
    NO_MEMORY: "no node has the CPU and the memory",
    NO_GPU: "no node with the CPU and memory has the GPUs",
    NO_DISK: "no node with the CPU, memory and GPUs has the disk",
    NO_LABELS: "no node with the resources has the labels",
    OVER_QUOTA: "over its queue's maximum",
    REFUSED: "the policy refused every node that fits",
    TOO_FEW_NODES: "there is room for some of its workers, but not for all",
    BLOCKED: "it fits, but was held back by the policy or an earlier task",
    TOO_MANY_RETRIES: "interrupted more than max_retries times",
    NOT_YET_SUBMITTED: "time ran out before its submission",
}
