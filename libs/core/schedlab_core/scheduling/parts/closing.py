"""Closing nodes to a task that would run into their downtime."""

import numpy as np

from schedlab_core.compiled import Struct, array, integer, kernel, nested
from schedlab_core.compiled.bits import bit_count
from schedlab_core.model.cluster import FORBID, Cluster
from schedlab_core.model.fit import accepted_devices, devices_taken
from schedlab_core.model.run_time import (
    fetch_time,
    finish_time,
    later,
    slowdown_factor,
    time_factor,
)
from schedlab_core.model.speed import has_rates, speed_range, top_speed_at
from schedlab_core.model.uneven import Uneven
from schedlab_core.records import NONE, Ints, Record
from schedlab_core.scheduling.parts.downtime import Downtime, is_carried, open_until, still_to_end
from schedlab_core.scheduling.parts.placement import estimated_end
from schedlab_core.units import NEVER


class Place(Struct):
    """A cluster that a job may be tried on. Its `closed` nodes count as down until `reopen`."""

    cluster: Cluster = nested(Cluster)
    uneven: Uneven = nested(Uneven)
    downtime: Downtime = nested(Downtime)
    closed: Ints = array()
    count: int = integer()

    def __init__(self, cluster: Cluster, downtime: Downtime) -> None:
        closed = np.empty(len(downtime.nodes), np.int64)
        super().__init__(cluster=cluster, uneven=Uneven(cluster), downtime=downtime, closed=closed)


@kernel
def list_closed(place: Place, number: int, time: int, least_end: int, as_it_is: bool) -> int:
    """List the nodes in service that a task starting then could not leave in time.

    It is taken to stay until `least_end` at least. Unless `as_it_is`, GPUs may yet be freed for it.
    """
    downtime, count = place.downtime, 0
    soonest = downtime.earliest[still_to_end(downtime, time)]
    if soonest >= NEVER or is_carried(downtime, number, time):
        return 0
    view = downtime.view
    task = view.tasks.rows[number]
    request = view.cluster.requests[task["request"]]
    begins = time + view.cluster.decision_delay + task["setup"]
    least, most = _factor_range(downtime, request, task["workers"])
    quickest = finish_time(begins, task["estimate"], least, 0.0)
    slowest = finish_time(later(begins, downtime.overhead), task["estimate"], most, 0.0)
    quickest, slowest = max(quickest, least_end), max(slowest, least_end)
    if soonest >= slowest:
        return 0
    for index in downtime.nodes:
        until = downtime.open_until[index]
        if until < slowest and time != view.now:
            until = open_until(downtime, index, time)
        if until >= slowest or not place.cluster.nodes[index]["up"] or place.uneven.barred[index]:
            continue
        if until < quickest or until < _end_on(place, number, index, time, as_it_is):
            place.closed[count] = index
            count += 1
    return count


@kernel
def _factor_range(downtime: Downtime, request: Record, workers: int) -> tuple[float, float]:
    if not has_rates(request):
        slowdown = 1.0 if downtime.view.cluster.shortfall == FORBID else downtime.slowest
        return time_factor(request, workers, 1.0), time_factor(request, workers, slowdown)
    lowest, highest = speed_range(downtime.view.cluster, request, workers, workers, NONE)
    return 1 / highest, 1 / lowest


@kernel
def _end_on(place: Place, number: int, index: int, time: int, as_it_is: bool) -> int:
    """The task's estimated end, if its slowest worker were on this node."""
    cluster, task = place.downtime.view.cluster, place.downtime.view.tasks.rows[number]
    request, node, slowdown = cluster.requests[task["request"]], cluster.nodes[index], 1.0
    if cluster.shortfall != FORBID and not request["total_gpus"]:
        held = bit_count(accepted_devices(cluster, index, request))
        held = devices_taken(cluster, node, request) if as_it_is else held
        slowdown = slowdown_factor(cluster, request, held)
    begins = time + cluster.decision_delay + task["setup"]
    begins = later(begins, fetch_time(cluster, index, request, time))
    factor = time_factor(request, task["workers"], slowdown)
    if has_rates(request):
        factor = 1 / top_speed_at(cluster, request, task["workers"], index)
    return finish_time(begins, task["estimate"], factor, 0.0)


@kernel
def close(place: Place, number: int, time: int) -> None:
    """Every test of fit then passes those nodes over. No policy or cache may see them so."""
    reopen(place)
    place.count = list_closed(place, number, time, 0, False)
    for at in range(place.count):
        place.cluster.nodes[place.closed[at]]["up"] = 0


@kernel
def reopen(place: Place) -> None:
    for at in range(place.count):
        place.cluster.nodes[place.closed[at]]["up"] = 1
    place.count = 0


@kernel
def is_clear(downtime: Downtime, number: int) -> bool:
    """Whether the task, started now as planned, would by its estimate meet no downtime."""
    if downtime.soonest >= NEVER or is_carried(downtime, number, downtime.view.now):
        return True
    tasks, end = downtime.view.tasks, estimated_end(downtime.view, number)
    task = tasks.rows[number]
    for row in range(task["first_row"], task["end_row"]):
        if downtime.open_until[tasks.workers[row]["node"]] < end:
            return False
    return True
