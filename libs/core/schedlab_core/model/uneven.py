"""Where an uneven task fits: a set of nodes whose free amounts add up to its totals.

That is a covering problem in three dimensions. The search tries the nodes that cover most first,
so it seldom has to go back, and never if the task has one total.
"""

import numpy as np
from numpy.typing import NDArray

from schedlab_core.compiled import Struct, array, inline_kernel, integer, kernel, nested
from schedlab_core.compiled.bits import bit_count
from schedlab_core.model.cluster import Cluster
from schedlab_core.model.fit import (
    FITS,
    fits,
    free_devices,
    node_lack,
    pick_devices,
    why_not,
    within_max,
)
from schedlab_core.protocol.opening import REQUEST
from schedlab_core.protocol.reasons import NO_CPU, NO_GPU, OVER_QUOTA, TOO_FEW_NODES
from schedlab_core.records import NONE, Floats, Ints, Record, Records, record
from schedlab_core.units import MILLI

TOTALS = ("total_cpu", "total_memory", "total_gpus")
PLANNED = record("node devices cpu memory")
_CPU, _MEMORY, _GPUS = range(3)
_MOST_STEPS = 100_000


class Uneven(Struct):
    """The room that the search works in, and its answer."""

    cluster: Cluster = nested(Cluster)
    barred: Ints = array()  # by node: whether the caller rules it out
    workers: Records = array(PLANNED)
    undecided: int = integer()  # whether the last search ran out of steps

    smallest: Records = array(REQUEST)  # one row: the least that a worker holds
    missing: Ints = array()  # by resource: what the chosen nodes leave of its total
    offers: Ints = array(ndim=2)  # [node, resource]: what is free, up to the total
    covers: Floats = array(np.float64)  # by node: its offers as shares of the totals, summed
    order: Ints = array()  # the nodes that can take a worker, by falling cover
    covered: Floats = array(np.float64)  # by place in that order: the sum of the covers before it
    largest: Ints = array(ndim=2)  # [place, resource]: the largest offer from there on
    chosen: Ints = array()  # places, rising

    def __init__(self, cluster: Cluster) -> None:
        nodes = len(cluster.nodes)
        super().__init__(
            cluster=cluster,
            barred=np.zeros(nodes, np.int64),
            workers=np.empty(nodes, PLANNED),
            smallest=np.zeros(1, REQUEST),
            missing=np.zeros(3, np.int64),
            offers=np.empty((nodes, 3), np.int64),
            covers=np.empty(nodes),
            order=np.empty(nodes, np.int64),
            covered=np.zeros(nodes + 1),
            largest=np.empty((nodes + 1, 3), np.int64),
            chosen=np.empty(nodes, np.int64),
        )


def are_uneven(requests: Records) -> NDArray[np.bool_]:
    uneven: NDArray[np.bool_] = np.any([requests[total] != 0 for total in TOTALS], axis=0)
    return uneven


@inline_kernel
def is_uneven(request: Record) -> bool:
    uneven: bool = (request["total_cpu"] | request["total_memory"] | request["total_gpus"]) != 0
    return uneven


@inline_kernel
def charged_workers(request: Record, workers: int) -> int:
    """An uneven task counts toward its queue as it asks, on however many nodes it runs."""
    asked: int = request["workers"]
    return asked if is_uneven(request) else workers


@kernel
def plan_uneven(uneven: Uneven, request: Record) -> int:
    """Fill in `workers` for a start now, and return how many there are, or 0 if it does not fit."""
    least = min(request["min_workers"] or request["workers"], request["workers"])
    most = max(request["max_workers"], request["workers"])
    size = uneven.undecided = 0
    if least == 1:  # alone, a worker needs no link
        size = _cover(uneven, request, 1, 1)
    if not size and most > 1:
        size = _cover(uneven, request, max(least, 2), most)
    if size:
        _share_out(uneven, request, size)
    return size


@kernel
def why_not_uneven(uneven: Uneven, request: Record) -> int:
    """The reason that a task, uneven or not, cannot start now, or FITS."""
    cluster = uneven.cluster
    if not is_uneven(request):
        return why_not(cluster, request)
    if not within_max(cluster, request):
        return OVER_QUOTA
    if plan_uneven(uneven, request) or uneven.undecided:
        return FITS
    reason, found, has_gpus = NO_CPU, False, False
    for index in range(len(cluster.nodes)):
        lack = node_lack(cluster, cluster.nodes[index], uneven.smallest[0])
        reason = max(reason, lack)
        if lack == FITS and not uneven.barred[index]:
            found, has_gpus = True, has_gpus or uneven.offers[index, _GPUS] > 0
    if not found:
        return reason
    return NO_GPU if request["total_gpus"] and not has_gpus else TOO_FEW_NODES


@kernel
def _cover(uneven: Uneven, request: Record, least: int, most: int) -> int:
    """Choose from `least` to `most` nodes that meet the totals, and return how many, or 0."""
    count = _list_offers(uneven, request, least)
    if count < least:
        return 0
    _rank(uneven, count)
    size = place = 0
    for _ in range(count + _MOST_STEPS):
        if max(uneven.missing[_CPU], uneven.missing[_MEMORY], uneven.missing[_GPUS]) <= 0:
            return _fill_up(uneven, size, least)
        if _could_cover(uneven, request, place, min(most - size, count - place)):
            uneven.chosen[size] = place
            _count(uneven, place, 1)
            size, place = size + 1, place + 1
        elif size:
            size -= 1
            dropped = place = uneven.chosen[size]
            _count(uneven, dropped, -1)
            while place < count and _offers_no_more(uneven, place, dropped):
                place += 1
        else:
            return 0
    uneven.undecided = 1
    return 0


@kernel
def _list_offers(uneven: Uneven, request: Record, size: int) -> int:
    cluster, missing = uneven.cluster, uneven.missing
    missing[_CPU], missing[_MEMORY] = request["total_cpu"], request["total_memory"]
    missing[_GPUS] = request["total_gpus"]
    uneven.smallest[0] = request
    smallest = uneven.smallest[0]
    smallest["workers"] = size
    if missing[_CPU]:
        smallest["cpu"] = max(min(request["cpu"], MILLI), 1)
    if missing[_MEMORY]:
        smallest["memory"] = 1
    if missing[_GPUS]:
        smallest["gpus"] = smallest["gpu_share"] = smallest["model_set"] = 0
    count = 0
    for index in range(len(cluster.nodes)):
        node, offer = cluster.nodes[index], uneven.offers[index]
        if fits(cluster, node, smallest) and not uneven.barred[index]:
            gpus = bit_count(free_devices(cluster, index, request)) if missing[_GPUS] else 0
            offer[_CPU] = min(node["free_cpu"], missing[_CPU])
            offer[_MEMORY] = min(node["free_memory"], missing[_MEMORY])
            offer[_GPUS] = min(gpus, missing[_GPUS])
            uneven.covers[index] = _shares(request, offer)
            uneven.order[count] = index
            count += 1
    return count


@inline_kernel
def _shares(request: Record, amounts: Ints) -> float:
    shares: float = (
        max(amounts[_CPU], 0) / max(request["total_cpu"], 1)
        + max(amounts[_MEMORY], 0) / max(request["total_memory"], 1)
        + max(amounts[_GPUS], 0) / max(request["total_gpus"], 1)
    )
    return shares


@kernel
def _rank(uneven: Uneven, count: int) -> None:
    """Sort `order` (by Shell's method), and fill in the bounds that `_could_cover` reads."""
    order, covers, gap = uneven.order, uneven.covers, count
    while gap > 1:
        gap = max(gap * 5 // 11, 1)
        for last in range(gap, count):
            index, place = order[last], last
            while place >= gap and _is_before(covers, index, order[place - gap]):
                order[place] = order[place - gap]
                place -= gap
            order[place] = index
    for place in range(count):
        uneven.covered[place + 1] = uneven.covered[place] + covers[order[place]]
    for resource in range(3):
        largest = 0
        for place in range(count - 1, -1, -1):
            largest = max(largest, uneven.offers[order[place], resource])
            uneven.largest[place, resource] = largest


@inline_kernel
def _is_before(covers: Floats, index: int, other: int) -> bool:
    return covers[index] > covers[other] or (covers[index] == covers[other] and index < other)


@inline_kernel
def _could_cover(uneven: Uneven, request: Record, place: int, more: int) -> bool:
    """Whether this many more nodes, from this place on, might hold what is missing."""
    if not more:
        return False
    for resource in range(3):
        if uneven.largest[place, resource] < -(-uneven.missing[resource] // more):
            return False
    best: float = uneven.covered[place + more] - uneven.covered[place]
    return best >= _shares(request, uneven.missing) - 1e-9


@inline_kernel
def _count(uneven: Uneven, place: int, sign: int) -> None:
    for resource in range(3):
        uneven.missing[resource] -= sign * uneven.offers[uneven.order[place], resource]


@inline_kernel
def _offers_no_more(uneven: Uneven, place: int, other: int) -> bool:
    ours, theirs = uneven.offers[uneven.order[place]], uneven.offers[uneven.order[other]]
    no_more: bool = (ours[_CPU] <= theirs[_CPU]) & (ours[_MEMORY] <= theirs[_MEMORY])
    return no_more and ours[_GPUS] <= theirs[_GPUS]


@kernel
def _fill_up(uneven: Uneven, size: int, least: int) -> int:
    """Add the first nodes that are not chosen, until there are `least`."""
    needed, passed, place = size, 0, 0
    while size < least:
        if passed < needed and uneven.chosen[passed] == place:
            passed += 1
        else:
            uneven.chosen[size] = place
            size += 1
        place += 1
    return size


@kernel
def _share_out(uneven: Uneven, request: Record, size: int) -> None:
    """Give each worker the least, and the rest of each total to the first that have room."""
    cluster, smallest = uneven.cluster, uneven.smallest[0]
    cpu = max(request["total_cpu"] - size * smallest["cpu"], 0)
    memory = max(request["total_memory"] - size * smallest["memory"], 0)
    gpus = request["total_gpus"]
    for at in range(size):
        index, worker = uneven.order[uneven.chosen[at]], uneven.workers[at]
        node = cluster.nodes[index]
        more_cpu = min(cpu, node["free_cpu"] - smallest["cpu"])
        more_memory = min(memory, node["free_memory"] - smallest["memory"])
        cpu, memory = cpu - more_cpu, memory - more_memory
        worker["node"], worker["devices"] = index, pick_devices(cluster, index, smallest, NONE)
        worker["cpu"] = smallest["cpu"] + more_cpu
        worker["memory"] = smallest["memory"] + more_memory
        free = free_devices(cluster, index, request)
        while gpus and free:
            worker["devices"] |= free & -free
            free, gpus = free & (free - 1), gpus - 1
