"""Finding room for a job with no policy, so that the answer depends on the cluster alone.

To pack unlike components is NP-hard. They go in turn, each first on the nodes that the later ones
have no use for. One that finds no room goes to the front, and all begin again.
"""

from schedlab_core.compiled import kernel
from schedlab_core.model.cluster import Cluster, charge_workers
from schedlab_core.model.fit import (
    amounts_room,
    fits,
    pick_devices,
    room,
    within_max,
    within_max_at,
)
from schedlab_core.model.model_room import has_room_on
from schedlab_core.model.uneven import charged_workers, is_uneven, plan_uneven
from schedlab_core.records import NONE, Records
from schedlab_core.scheduling.parts.closing import Place, close, reopen
from schedlab_core.scheduling.parts.tasks import WAITING, Tasks, add_row, hold_workers, share_a_row

MOST_ORDERS = 8


@kernel
def has_room_alone(place: Place, number: int, time: int) -> bool:
    """For a task that is not joint. An uneven one is planned as well."""
    cluster, task = place.cluster, place.downtime.view.tasks.rows[number]
    request = cluster.requests[task["request"]]
    if not within_max_at(cluster, request, charged_workers(request, task["workers"])):
        return False
    close(place, number, time)
    if is_uneven(request):
        found = spread_unevenly(place, number)
    else:
        found = has_room_on(cluster, request, task["workers"], task["model"])
    reopen(place)
    return found


@kernel
def spread_unevenly(place: Place, number: int) -> bool:
    tasks = place.downtime.view.tasks
    task = tasks.rows[number]
    request = place.cluster.requests[task["request"]]
    size = plan_uneven(place.uneven, request)
    if size:
        task["workers"], task["end_row"] = size, task["first_row"]
    for at in range(size):
        planned = place.uneven.workers[at]
        worker = add_row(tasks, task, planned["node"], planned["devices"], 1)
        worker["cpu"], worker["memory"] = planned["cpu"], planned["memory"]
    return size > 0


@kernel
def pack(place: Place, components: Records, first: int, end: int, time: int) -> bool:
    """Plan the components that these rows give their turn to. The cluster is left as it was."""
    tasks = place.downtime.view.tasks
    for at in range(first, end):
        if tasks.rows[components[at]["turn"]]["state"] != WAITING:
            return False
    for _ in range(min(end - first, MOST_ORDERS)):
        at = first
        while at < end and _pack_one(place, components, at, end, time):
            shift_on(place.cluster, tasks, components[at]["turn"], 1)
            at += 1
        for placed in range(first, at):
            shift_on(place.cluster, tasks, components[placed]["turn"], -1)
        if at in (first, end):
            return at == end
        to_front(components, first, at)
    return False


@kernel
def to_front(components: Records, first: int, at: int) -> None:
    turn = components[at]["turn"]
    for row in range(at, first, -1):
        components[row]["turn"] = components[row - 1]["turn"]
    components[first]["turn"] = turn


@kernel
def shift_on(cluster: Cluster, tasks: Tasks, number: int, sign: int) -> None:
    """Put a task on a cluster as planned (sign 1), or take it off (sign -1)."""
    task = tasks.rows[number]
    request = cluster.requests[task["request"]]
    for row in range(task["first_row"], task["end_row"]):
        hold_workers(cluster, request, tasks.workers[row], sign)
    charge_workers(cluster, request, sign * charged_workers(request, task["workers"]))


@kernel
def _pack_one(place: Place, components: Records, at: int, end: int, time: int) -> bool:
    cluster, tasks, number = place.cluster, place.downtime.view.tasks, components[at]["turn"]
    task = tasks.rows[number]
    request = cluster.requests[task["request"]]
    task["workers"] = request["workers"]
    if is_uneven(request):
        return has_room_alone(place, number, time)
    if not within_max(cluster, request):
        return False
    close(place, number, time)
    task["end_row"], left = task["first_row"], task["workers"]
    taken = place.uneven.barred
    for sweep in range(2):
        for index in range(len(cluster.nodes)):
            if not left:
                break
            if not sweep and _is_wanted(place, components, at + 1, end, index):
                continue
            while not taken[index] and fits(cluster, cluster.nodes[index], request):
                node, devices = cluster.nodes[index], pick_devices(cluster, index, request, NONE)
                count = amounts_room(node, request, left) if share_a_row(request) else 1
                hold_workers(cluster, request, add_row(tasks, task, index, devices, count), 1)
                left -= count
                taken[index] = request["spread"] or not left
    for held in range(task["first_row"], task["end_row"]):
        hold_workers(cluster, request, tasks.workers[held], -1)
        taken[tasks.workers[held]["node"]] = 0
    reopen(place)
    return not left


@kernel
def _is_wanted(place: Place, components: Records, first: int, end: int, index: int) -> bool:
    cluster, rows = place.cluster, place.downtime.view.tasks.rows
    for at in range(first, end):
        if room(cluster, index, cluster.requests[rows[components[at]["turn"]]["request"]]):
            return True
    return False
