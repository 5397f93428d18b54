"""How a task stands to its queue's minimum and maximum.

A set of resources is an integer with a bit for each.
"""

from schedlab_core.compiled import inline_kernel, kernel
from schedlab_core.model.cluster import Cluster
from schedlab_core.records import NONE, Record

RESOURCE_NAMES = ("cpu", "memory", "disk", "gpu")
RESOURCES = len(RESOURCE_NAMES)
CPU, MEMORY, DISK, GPU = (1 << place for place in range(RESOURCES))


@inline_kernel
def _set_of(cpu: bool, memory: bool, disk: bool, gpu: bool) -> int:
    return cpu * CPU | memory * MEMORY | disk * DISK | gpu * GPU


@kernel
def asked(request: Record, resource: int) -> int:
    """How much of the resource one worker asks for."""
    amount: int = request["gpus"] * request["gpu_share"]
    if resource == CPU:
        amount = request["cpu"]
    elif resource == MEMORY:
        amount = request["memory"]
    elif resource == DISK:
        amount = request["disk"]
    return amount


@kernel
def below_min(cluster: Cluster, number: int) -> int:
    """The resources in which a queue has some of its minimum left."""
    queue, usage = cluster.queues[number], cluster.usage[number]
    return _set_of(
        usage["cpu"] < queue["min_cpu"],
        usage["memory"] < queue["min_memory"],
        usage["disk"] < queue["min_disk"],
        usage["gpu"] < queue["min_gpu"],
    )


@kernel
def named_by(queue: Record) -> int:
    """The resources that a queue's minimum names."""
    return _set_of(
        queue["min_cpu"] != NONE,
        queue["min_memory"] != NONE,
        queue["min_disk"] != NONE,
        queue["min_gpu"] != NONE,
    )


@kernel
def named(cluster: Cluster, request: Record) -> int:
    """The resources that the task asks for and its queue's minimum names."""
    return named_by(cluster.queues[request["queue"]]) & _set_of(
        request["cpu"] > 0, request["memory"] > 0, request["disk"] > 0, request["gpus"] > 0
    )


@kernel
def borrowed(cluster: Cluster, request: Record, waiting: bool) -> int:
    """Those of `named` in which the queue, with the task, is beyond its minimum."""
    usage, queue = cluster.usage[request["queue"]], cluster.queues[request["queue"]]
    workers = request["workers"] * waiting
    return named(cluster, request) & _set_of(
        usage["cpu"] + workers * request["cpu"] > queue["min_cpu"],
        usage["memory"] + workers * request["memory"] > queue["min_memory"],
        usage["disk"] + workers * request["disk"] > queue["min_disk"],
        usage["gpu"] + workers * request["gpus"] * request["gpu_share"] > queue["min_gpu"],
    )


@kernel
def over_max(cluster: Cluster, request: Record) -> int:
    """The resources in which a waiting task would take its queue over its maximum."""
    usage, queue = cluster.usage[request["queue"]], cluster.queues[request["queue"]]
    workers = request["workers"]
    return _set_of(
        usage["cpu"] + workers * request["cpu"] > queue["max_cpu"],
        usage["memory"] + workers * request["memory"] > queue["max_memory"],
        usage["disk"] + workers * request["disk"] > queue["max_disk"],
        usage["gpu"] + workers * request["gpus"] * request["gpu_share"] > queue["max_gpu"],
    )
