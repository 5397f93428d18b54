"""Whether a request fits, which GPUs it takes, and why it does not fit.

To a task, a node with GPUs of several models has only those that the task accepts. If it accepts
none of them, the node is like any other of another model.
"""

from schedlab_core.compiled import inline_kernel, kernel, small_kernel
from schedlab_core.compiled.bits import bit_count
from schedlab_core.model.cluster import SLOW, Cluster
from schedlab_core.protocol.reasons import (
    NO_CPU,
    NO_DISK,
    NO_GPU,
    NO_LABELS,
    NO_MEMORY,
    OVER_QUOTA,
    TOO_FEW_NODES,
)
from schedlab_core.records import NONE, Record
from schedlab_core.units import MILLI

FITS = 0
"""In place of a reason."""
ALL_DEVICES = -1

# These use & and | because a scan over nodes is quicker without branches.


@inline_kernel
def accepts(cluster: Cluster, node: Record, request: Record) -> bool:
    """Whether the task accepts the model of any of the node's GPUs."""
    accepted: bool = cluster.accepts[request["model_set"], node["gpu_model"] + 1]
    return accepted


@inline_kernel
def is_mixed(cluster: Cluster, node: Record) -> bool:
    """Whether the node's GPUs are of several models."""
    mixed: bool = node["gpu_model"] >= cluster.first_layout
    return mixed


@inline_kernel
def accepted_devices(cluster: Cluster, index: int, request: Record) -> int:
    """A bit for each of the node's GPUs whose model the task accepts."""
    node = cluster.nodes[index]
    devices: int = ~(-1 << node["gpus"]) if accepts(cluster, node, request) else 0
    if is_mixed(cluster, node):
        devices &= cluster.accepted[request["model_set"], node["gpu_model"] - cluster.first_layout]
    return devices


@small_kernel
def free_devices(cluster: Cluster, index: int, request: Record) -> int:
    """A bit for each accepted GPU on which the task's share is free."""
    free = 0
    for device in range(cluster.nodes[index]["gpus"]):
        free |= int(cluster.shares[index, device] >= request["gpu_share"]) << device
    return free & accepted_devices(cluster, index, request)


@small_kernel
def gpu_room(cluster: Cluster, index: int, request: Record, devices: int) -> int:
    """How many workers the accepted ones of these GPUs can take, of a task that asks for some."""
    accepted, shares = accepted_devices(cluster, index, request) & devices, 0
    for device in range(cluster.nodes[index]["gpus"]):
        if accepted >> device & 1:
            shares += cluster.shares[index, device] // request["gpu_share"]
    workers: int = shares // request["gpus"]
    return workers


@small_kernel
def _lacks_accepted_gpus(cluster: Cluster, node: Record, request: Record) -> bool:
    """For a node that passes `has_gpus`: whether too many of those are of other models."""
    if not (is_mixed(cluster, node) and request["gpus"]) or cluster.shortfall == SLOW:
        return False
    free = bit_count(free_devices(cluster, node["index"], request))
    lacks: bool = free < request["gpus"] and accepts(cluster, node, request)
    return lacks


@inline_kernel
def has_gpus(cluster: Cluster, node: Record, request: Record) -> bool:
    enough: bool = (node["widest_share"] >= request["gpu_share"]) & (
        (request["gpu_share"] < MILLI) | (node["empty_gpus"] >= request["gpus"])
    )
    model_fits = accepts(cluster, node, request) | (cluster.needs_model == 0)
    return (enough | (cluster.shortfall == SLOW)) & model_fits


@inline_kernel
def in_service(node: Record, request: Record) -> bool:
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
        & has_gpus(cluster, node, request)
        & in_service(node, request)
    )
    if cluster.layouts and fit:
        return not _lacks_accepted_gpus(cluster, node, request)
    return fit


@inline_kernel
def amounts_room(node: Record, request: Record, workers: int) -> int:
    """For how many of these workers the node has the CPU, the memory and the disk."""
    if request["cpu"]:
        workers = min(workers, node["free_cpu"] // request["cpu"])
    if request["memory"]:
        workers = min(workers, node["free_memory"] // request["memory"])
    if request["disk"]:
        workers = min(workers, node["free_disk"] // request["disk"])
    return workers


@small_kernel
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
    workers = amounts_room(node, request, workers)
    if request["gpus"] and cluster.shortfall != SLOW and accepts(cluster, node, request):
        workers = min(workers, gpu_room(cluster, index, request, ALL_DEVICES))
    return workers


@kernel
def total_room(cluster: Cluster, request: Record, enough: int) -> int:
    """How many of a task's workers all nodes can take, counted no further than `enough`."""
    total = 0
    for index in range(len(cluster.nodes)):
        total += room(cluster, index, request)
        if total >= enough:
            break
    return total


@small_kernel
def within_max(cluster: Cluster, request: Record) -> bool:
    """Whether starting the task would leave its queue within its maximum."""
    return within_max_at(cluster, request, request["workers"])


@inline_kernel
def within_max_at(cluster: Cluster, request: Record, workers: int) -> bool:
    usage, queue = cluster.usage[request["queue"]], cluster.queues[request["queue"]]
    within: bool = (
        (usage["cpu"] + workers * request["cpu"] <= queue["max_cpu"])
        & (usage["memory"] + workers * request["memory"] <= queue["max_memory"])
        & (usage["disk"] + workers * request["disk"] <= queue["max_disk"])
        & (usage["gpu"] + workers * request["gpus"] * request["gpu_share"] <= queue["max_gpu"])
    )
    return within


@inline_kernel
def devices_taken(cluster: Cluster, node: Record, request: Record) -> int:
    """How many GPUs a worker holds on a node that it fits."""
    free: int = node["empty_gpus"]
    if request["gpu_share"] < MILLI:
        free = 1 if node["widest_share"] >= request["gpu_share"] else 0
    if is_mixed(cluster, node):
        free = bit_count(free_devices(cluster, node["index"], request))
    wanted: int = request["gpus"]
    return min(wanted, free) if accepts(cluster, node, request) else 0


@small_kernel
def fullest_device(cluster: Cluster, index: int, request: Record) -> int:
    """The first of the accepted devices with the least free that still fit the request's share."""
    fullest, least, accepted = NONE, MILLI + 1, accepted_devices(cluster, index, request)
    for device in range(cluster.nodes[index]["gpus"]):
        free = cluster.shares[index, device]
        if request["gpu_share"] <= free < least and accepted >> device & 1:
            fullest, least = device, free
    return fullest


@small_kernel
def pick_devices(cluster: Cluster, index: int, request: Record, wish: int) -> int:
    """A bit for each GPU taken, of those accepted: the lowest-numbered empty ones, or for a share
    the device that the policy wishes, or else the fullest that fits."""
    wanted = devices_taken(cluster, cluster.nodes[index], request)
    accepted = accepted_devices(cluster, index, request)
    if wanted and request["gpu_share"] < MILLI:
        is_granted = wish != NONE and accepted >> wish & 1 != 0
        return 1 << (wish if is_granted else fullest_device(cluster, index, request))
    devices = device = 0
    while wanted:
        if cluster.shares[index, device] == MILLI and accepted >> device & 1:
            devices |= 1 << device
            wanted -= 1
        device += 1
    return devices


@kernel
def may_take(cluster: Cluster, index: int, request: Record, devices: int) -> bool:
    """Whether these devices are free and accepted, and as many as a worker takes on that node."""
    if devices and devices & ~free_devices(cluster, index, request):
        return False
    return bit_count(devices) == devices_taken(cluster, cluster.nodes[index], request)


@inline_kernel
def node_lack(cluster: Cluster, node: Record, request: Record) -> int:
    """The first thing that a node lacks, as a reason; later checks have higher codes."""
    if node["free_cpu"] < request["cpu"] or not in_service(node, request):
        return NO_CPU
    if node["free_memory"] < request["memory"]:
        return NO_MEMORY
    if not has_gpus(cluster, node, request) or _lacks_accepted_gpus(cluster, node, request):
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
