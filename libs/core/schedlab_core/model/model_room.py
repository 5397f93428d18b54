"""Room for a task at any size, and on the GPUs of one model."""

from schedlab_core.compiled import inline_kernel, kernel
from schedlab_core.model.cluster import SLOW, Cluster
from schedlab_core.model.fit import ALL_DEVICES, accepts, gpu_room, is_mixed, room
from schedlab_core.model.gpu_models import devices_of
from schedlab_core.model.speed import can_run, has_rates
from schedlab_core.records import NONE, Record


@inline_kernel
def at_size(cluster: Cluster, request: Record, workers: int) -> Record:
    """A copy of the request with so many workers, which lasts until the next call."""
    cluster.resized[0] = request
    resized = cluster.resized[0]
    resized["workers"] = workers
    return resized


@kernel
def room_on(cluster: Cluster, index: int, request: Record, model: int) -> int:
    """How many of a task's workers the node can take on that model, or on any for NONE."""
    node = cluster.nodes[index]
    devices = ALL_DEVICES if model == NONE else devices_of(cluster, index, model)
    workers = room(cluster, index, request) if devices else 0
    needs_gpus = request["gpus"] and cluster.shortfall != SLOW and accepts(cluster, node, request)
    if workers and needs_gpus and is_mixed(cluster, node):
        return min(workers, gpu_room(cluster, index, request, devices))
    return workers


@kernel
def usable_room(cluster: Cluster, request: Record, model: int) -> int:
    """For how many of its workers all nodes have room, on a model or on any, at the most for all.

    A task with rates has it on one model that can run it.
    """
    workers: int = request["workers"]
    if not has_rates(request):
        return _total(cluster, request, model)
    most = 0
    for each in range(cluster.models):
        if most < workers and model in (NONE, each) and can_run(cluster, request, workers, each):
            most = max(most, _total(cluster, request, each))
    return most


@kernel
def _total(cluster: Cluster, request: Record, model: int) -> int:
    total = 0
    for index in range(len(cluster.nodes)):
        total += room_on(cluster, index, request, model)
        if total >= request["workers"]:
            return int(request["workers"])
    return total


@inline_kernel
def has_room_on(cluster: Cluster, request: Record, workers: int, model: int) -> bool:
    return usable_room(cluster, at_size(cluster, request, workers), model) == workers
