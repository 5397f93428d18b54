"""Whether a request fits, which GPUs it takes, and why it does not fit."""

from schedlab_core.compiled import inline_kernel, kernel
from schedlab_core.model.cluster import SLOW, Cluster
from schedlab_core.model.protocol import (
    NO_CPU,
    NO_DISK,
    NO_GPU,
    NO_LABELS,
    NO_MEMORY,
    NONE,
    OVER_QUOTA,
    TOO_FEW_NODES,
    Record,
)
from schedlab_core.units import MILLI

FITS = 0
"""In place of a reason."""

# These use & and | because a scan over nodes is quicker without branches.


@inline_kernel
def accepts(cluster: Cluster, node: Record, request: Record) -> bool:
    accepted: bool = cluster.accepts[request["model_set"], node["gpu_model"] + 1]
    return accepted


@inline_kernel
def _has_gpus(cluster: Cluster, node: Record, request: Record) -> bool:
    enough: bool = (node["widest_share"] >= request["gpu_share"]) & (
        (request["gpu_share"] < MILLI) | (node["empty_gpus"] >= request["gpus"])
    )
    model_fits = accepts(cluster, node, request) | (cluster.needs_model == 0)
    return (enough | (cluster.shortfall == SLOW)) & model_fits


@inline_kernel
def _in_service(node: Record, request: Record) -> bool:
    usable: bool = (node["up"] != 0) & ((node["link_up"] != 0) | (request["workers"] == 1))
    return usable


@inline_kernel
def fits(cluster: Cluster, node: Record, request: Record) -> bool:
    """Whether the node can take one more worker."""
    fit: bool = (
        (node["free_cpu"] >= request["cpu"])
        & (node["free_memory"] >= request["memory"])
        & (node["free_disk"] >= request["disk"])
        & cluster.carries[request["label_set"], node["label_set"]]
        & _has_gpus(cluster, node, request)
        & _in_service(node, request)
    )
    return fit


@kernel
def room(cluster: Cluster, index: int, request: Record) -> int:
    """How many of a task's workers the node can take.

    Workers are alike, so a gang fits exactly when the nodes' room adds up to it.
    """
    node = cluster.nodes[index]
    if not fits(cluster, node, request):
        return 0
    workers: int = request["workers"]
    if workers == 1 or request["spread"]:
        return 1
    if request["cpu"]:
        workers = min(workers, node["free_cpu"] // request["cpu"])
    if request["memory"]:
        workers = min(workers, node["free_memory"] // request["memory"])
    if request["disk"]:
        workers = min(workers, node["free_disk"] // request["disk"])
    if request["gpus"] and cluster.shortfall != SLOW and accepts(cluster, node, request):
        shares = 0
        for device in range(node["gpus"]):
            shares += cluster.shares[index, device] // request["gpu_share"]
        workers = min(workers, shares // request["gpus"])
    return workers


@kernel
def total_room(cluster: Cluster, request: Record, enough: int) -> int:
    """The room of all nodes, counted no further than `enough`."""
    total = 0
    for index in range(len(cluster.nodes)):
        total += room(cluster, index, request)
        if total >= enough:
            break
    return total


@kernel
def within_max(cluster: Cluster, request: Record) -> bool:
    """Whether the task's queue stays within its maximum with it."""
    usage, queue = cluster.usage[request["queue"]], cluster.queues[request["queue"]]
    workers = request["workers"]
    within: bool = (
        (usage["cpu"] + workers * request["cpu"] <= queue["max_cpu"])
        & (usage["memory"] + workers * request["memory"] <= queue["max_memory"])
        & (usage["disk"] + workers * request["disk"] <= queue["max_disk"])
        & (usage["gpu"] + workers * request["gpus"] * request["gpu_share"] <= queue["max_gpu"])
    )
    return within


@kernel
def default_devices(cluster: Cluster, index: int, request: Record) -> int:
    """A bit for each GPU taken: the lowest-numbered empty ones, or the fullest that fits a share."""
    node = cluster.nodes[index]
    if not accepts(cluster, node, request):
        return 0
    devices, wanted = 0, request["gpus"]
    fullest = NONE
    for device in range(node["gpus"]):
        free = cluster.shares[index, device]
        if wanted == 0 or free < request["gpu_share"]:
            continue
        if request["gpu_share"] == MILLI:
            devices |= 1 << device
            wanted -= 1
        elif fullest == NONE or free < cluster.shares[index, fullest]:
            devices, fullest = 1 << device, device
    return devices


@kernel
def device_count(devices: int) -> int:
    count = 0
    while devices:
        devices &= devices - 1
        count += 1
    return count


@inline_kernel
def node_lack(cluster: Cluster, node: Record, request: Record) -> int:
    """The first thing that a node lacks, as a reason; later checks have higher codes."""
    if node["free_cpu"] < request["cpu"] or not _in_service(node, request):
        return NO_CPU
    if node["free_memory"] < request["memory"]:
        return NO_MEMORY
    if not _has_gpus(cluster, node, request):
        return NO_GPU
    if node["free_disk"] < request["disk"]:
        return NO_DISK
    if not cluster.carries[request["label_set"], node["label_set"]]:
        return NO_LABELS
    return FITS


@kernel
def why_not(cluster: Cluster, request: Record) -> int:
    """The reason that a task cannot start now, or FITS."""
    if not within_max(cluster, request):
        return OVER_QUOTA
    reason, total = NO_CPU, 0
    for index in range(len(cluster.nodes)):
        lack = node_lack(cluster, cluster.nodes[index], request)
        reason = max(reason, lack)
        if lack == FITS:
            total += room(cluster, index, request)
            if total >= request["workers"]:
                return FITS
    return TOO_FEW_NODES if total else reason
