"""Queues' minimums and fair shares."""

from schedlab_core.compiled import kernel
from schedlab_core.model.cluster import Cluster
from schedlab_core.model.protocol import NONE, Record


@kernel
def within_min(cluster: Cluster, number: int) -> bool:
    """Whether the queue has a minimum, and uses no more of any resource than that names."""
    queue, usage = cluster.queues[number], cluster.usage[number]
    given = False
    for least, used in (
        (queue["min_cpu"], usage["cpu"]),
        (queue["min_memory"], usage["memory"]),
        (queue["min_disk"], usage["disk"]),
        (queue["min_gpu"], usage["gpu"]),
    ):
        if least != NONE:
            if used > least:
                return False
            given = True
    return given


@kernel
def weighted_share(cluster: Cluster, capacity: Record, number: int) -> float:
    """The queue's dominant share (Ghodsi et al., NSDI 2011) over its weight."""
    usage = cluster.usage[number]
    dominant: float = max(
        usage["cpu"] / capacity["cpu"],
        usage["memory"] / capacity["memory"],
        usage["disk"] / capacity["disk"],
        usage["gpu"] / capacity["gpu"],
    )
    weight: float = cluster.queues[number]["weight"]
    return dominant / weight
