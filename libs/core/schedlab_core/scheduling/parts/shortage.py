"""Which resources are short for a task, on one node or on all."""

from schedlab_core.compiled import kernel
from schedlab_core.compiled.bits import bit_count
from schedlab_core.model.cluster import SLOW, Cluster
from schedlab_core.model.fit import (
    ALL_DEVICES,
    accepted_devices,
    accepts,
    gpu_room,
    has_gpus,
    in_service,
    room,
)
from schedlab_core.records import Record
from schedlab_core.scheduling.parts.quotas import CPU, DISK, GPU, MEMORY, RESOURCES


@kernel
def _suits(cluster: Cluster, node: Record, request: Record) -> bool:
    """Whether the node is of a kind and a size to take a worker, whatever runs on it."""
    gpus = bit_count(accepted_devices(cluster, node["index"], request)) or node["gpus"]
    suits: bool = (
        (node["cpu"] >= request["cpu"])
        & (node["memory"] >= request["memory"])
        & (node["disk"] >= request["disk"])
        & ((gpus >= request["gpus"]) | (cluster.shortfall == SLOW))
        & (accepts(cluster, node, request) | (cluster.needs_model == 0))
        & cluster.carries[request["label_set"], node["label_set"]]
        & in_service(node, request)
    )
    return suits


@kernel
def room_in(cluster: Cluster, index: int, request: Record, resources: int) -> int:
    """How many of a task's workers the node could take if only these resources counted."""
    node = cluster.nodes[index]
    if not _suits(cluster, node, request):
        return 0
    workers: int = 1 if request["spread"] else request["workers"]
    if resources & CPU and request["cpu"]:
        workers = min(workers, node["free_cpu"] // request["cpu"])
    if resources & MEMORY and request["memory"]:
        workers = min(workers, node["free_memory"] // request["memory"])
    if resources & DISK and request["disk"]:
        workers = min(workers, node["free_disk"] // request["disk"])
    if resources & GPU and request["gpus"] and cluster.shortfall != SLOW:
        if accepts(cluster, node, request):
            return min(workers, gpu_room(cluster, index, request, ALL_DEVICES))
        # On another model workers hold no GPU, so room for one is room for all.
        if not has_gpus(cluster, node, request):
            return 0
    return workers


@kernel
def enough_free(cluster: Cluster, request: Record, resources: int) -> bool:
    """Whether the task would fit if only these resources counted."""
    total = 0
    for index in range(len(cluster.nodes)):
        total += room_in(cluster, index, request, resources)
        if total >= request["workers"]:
            return True
    return False


@kernel
def short_on_node(cluster: Cluster, index: int, request: Record) -> int:
    """The resources that keep the node from taking one more of the task's workers."""
    workers, short = room(cluster, index, request), 0
    if workers < room_in(cluster, index, request, 0):
        for place in range(RESOURCES):
            if room_in(cluster, index, request, 1 << place) == workers:
                short |= 1 << place
    return short
