"""A reservation: the cluster as it will be, by estimates, when one waiting task first fits.

It is kept from pass to pass, and moved forward or back by as few tasks as it takes.

Invariants:
- Each running task is in the tree ENDED if its estimated end is by `time`, or else in STILL_THERE.
- `cluster` holds exactly the tasks in STILL_THERE, and any that a caller has put on trial.
- Unless `request` is NONE, `room` is the room that `cluster` has for its workers.
"""

from schedlab_core.compiled import Struct, inline_kernel, integer, kernel, nested, small_kernel
from schedlab_core.compiled.forest import Forest, first, insert, last, remove
from schedlab_core.model.cluster import Cluster, change_node, hold
from schedlab_core.model.fit import room, total_room
from schedlab_core.records import NONE, UNLIMITED, Record
from schedlab_core.scheduling.parts.tasks import Tasks

ENDED, STILL_THERE = range(2)


class Reservation(Struct):
    tasks: Tasks = nested(Tasks)
    cluster: Cluster = nested(Cluster)
    ends: Forest = nested(Forest)  # running tasks, by estimated end
    time: int = integer()
    request: int = integer()  # of the task that it is for
    room: int = integer()

    def __init__(self, tasks: Tasks, empty: Cluster, most: int) -> None:
        super().__init__(tasks=tasks, cluster=empty, ends=Forest(2, most), request=NONE)


@kernel
def add_running(reservation: Reservation, task: int, end: int) -> None:
    insert(reservation.ends, ENDED if end <= reservation.time else STILL_THERE, task, end, 0)
    if end > reservation.time:
        shift_task(reservation, task, 1)


@kernel
def drop_running(reservation: Reservation, task: int) -> None:
    end = reservation.ends.links[task]["key"]
    remove(reservation.ends, ENDED if end <= reservation.time else STILL_THERE, task)
    if end > reservation.time:
        shift_task(reservation, task, -1)


@kernel
def apply_node_event(reservation: Reservation, event: Record) -> None:
    change_node(reservation.cluster, event)
    reservation.request = NONE


@kernel
def shift_task(reservation: Reservation, number: int, sign: int) -> None:
    """Put a task on the reservation's cluster (sign 1), or take it off (sign -1)."""
    task = reservation.tasks.rows[number]
    request = reservation.cluster.requests[task["request"]]
    for row in range(task["first_worker"], task["first_worker"] + task["workers"]):
        worker = reservation.tasks.workers[row]
        shift_worker(reservation, worker["node"], request, worker["devices"], sign)


@small_kernel
def shift_worker(
    reservation: Reservation, index: int, request: Record, devices: int, sign: int
) -> None:
    cluster = reservation.cluster
    reserved = cluster.requests[max(reservation.request, 0)]
    reservation.room -= room(cluster, index, reserved)
    hold(cluster, index, request, devices, sign)
    reservation.room += room(cluster, index, reserved)


@inline_kernel
def has_room(reservation: Reservation) -> bool:
    enough: bool = reservation.room >= reservation.cluster.requests[reservation.request]["workers"]
    return enough


@kernel
def reserve(reservation: Reservation, request: int, now: int) -> bool:
    """Move to the earliest time from now at which the request fits. False if it never does."""
    ends, cluster = reservation.ends, reservation.cluster
    if reservation.request != request:
        reservation.request = request
        reservation.room = total_room(cluster, cluster.requests[request], UNLIMITED)
    task = last(ends, ENDED)
    while task != NONE and ends.links[task]["key"] > now and has_room(reservation):
        _move(reservation, task, STILL_THERE)
        task = last(ends, ENDED)
    reservation.time = now if task == NONE else max(now, ends.links[task]["key"])
    task = first(ends, STILL_THERE)
    while task != NONE:
        if ends.links[task]["key"] > reservation.time and has_room(reservation):
            break
        reservation.time = max(reservation.time, ends.links[task]["key"])
        _move(reservation, task, ENDED)
        task = first(ends, STILL_THERE)
    return has_room(reservation)


@kernel
def _move(reservation: Reservation, task: int, tree: int) -> None:
    remove(reservation.ends, 1 - tree, task)
    insert(reservation.ends, tree, task, reservation.ends.links[task]["key"], 0)
    shift_task(reservation, task, 1 if tree == STILL_THERE else -1)
