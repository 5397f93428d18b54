"""A reservation: the cluster as it will be, by estimates, when one waiting task first fits.

It is kept from pass to pass, and moved forward or back by as few tasks as it takes.

Invariants:
- Each running task is in the tree ENDED if its estimated end is by `time`, or else in STILL_THERE.
- `cluster` holds exactly the tasks in STILL_THERE, and any that a caller has put on trial.
- Unless `request` is NONE, `room` is the room that `cluster` has for its workers.
- Nodes that are closed to that task at `asked_for`, for their downtime, count as down in `cluster`.
"""

import numpy as np

from schedlab_core.compiled import (
    Struct,
    array,
    inline_kernel,
    integer,
    kernel,
    nested,
    small_kernel,
)
from schedlab_core.compiled.forest import Forest, first, insert, last, remove
from schedlab_core.model.cluster import Cluster, change_node, hold_amounts
from schedlab_core.model.fit import room, total_room
from schedlab_core.records import NONE, UNLIMITED, Record, Records, record
from schedlab_core.scheduling.parts.downtime import still_to_end
from schedlab_core.scheduling.parts.planner import (
    CLOSE,
    HAS_ROOM,
    IDLE,
    OTHER,
    REOPEN,
    Planner,
    ask_about,
    is_plain,
)
from schedlab_core.scheduling.parts.tasks import Tasks
from schedlab_core.units import NEVER

ENDED, STILL_THERE = range(2)
SHUT_OUT = record("request setup estimate since until")
"""Downtime keeps such a task from starting in this time, even on the idle cluster."""


class Reservation(Struct):
    tasks: Tasks = nested(Tasks)
    cluster: Cluster = nested(Cluster)
    ends: Forest = nested(Forest)  # running tasks, by estimated end
    time: int = integer()
    request: int = integer()  # of the task that it is for
    room: int = integer()
    planner: Planner = nested(Planner)  # whose other place is `cluster`
    job: int = integer()  # NONE if that task is plain. Or else the planner judges its room
    asked_for: int = integer()
    shut_out: Records = array(SHUT_OUT)  # one row: the last such time that was found

    def __init__(self, planner: Planner, empty: Cluster, most: int) -> None:
        super().__init__(
            tasks=planner.view.tasks,
            cluster=empty,
            ends=Forest(2, most),
            request=NONE,
            planner=planner,
            job=NONE,
            shut_out=np.zeros(1, SHUT_OUT),
        )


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
    if reservation.planner.enabled:
        ask_about(reservation.planner, REOPEN, NONE, OTHER, 0)
    change_node(reservation.cluster, event)
    reservation.request = NONE


@kernel
def shift_task(reservation: Reservation, number: int, sign: int) -> None:
    """Put a task on the reservation's cluster (sign 1), or take it off (sign -1)."""
    task = reservation.tasks.rows[number]
    request = reservation.cluster.requests[task["request"]]
    for row in range(task["first_row"], task["end_row"]):
        worker = reservation.tasks.workers[row]
        cpu, memory = worker["cpu"] or request["cpu"], worker["memory"] or request["memory"]
        count = sign * worker["count"]
        _shift(reservation, worker["node"], request, worker["devices"], count, cpu, memory)


@inline_kernel
def shift_workers(
    reservation: Reservation, index: int, request: Record, devices: int, count: int
) -> None:
    """Put so many on the reservation's cluster, or take them off if `count` is negative."""
    _shift(reservation, index, request, devices, count, request["cpu"], request["memory"])


@small_kernel
def _shift(
    reservation: Reservation,
    index: int,
    request: Record,
    devices: int,
    count: int,
    cpu: int,
    memory: int,
) -> None:
    cluster = reservation.cluster
    reserved = cluster.requests[max(reservation.request, 0)]
    reservation.room -= room(cluster, index, reserved)
    hold_amounts(cluster, index, request, devices, count, cpu, memory)
    reservation.room += room(cluster, index, reserved)


@inline_kernel
def has_room(reservation: Reservation) -> bool:
    if reservation.job != NONE:
        planner = reservation.planner
        return ask_about(planner, HAS_ROOM, reservation.job, OTHER, reservation.asked_for) != 0
    enough: bool = reservation.room >= reservation.cluster.requests[reservation.request]["workers"]
    return enough


@kernel
def reserve_job(reservation: Reservation, number: int, now: int) -> bool:
    """Like `reserve`, for any job and around downtime.

    Until a downtime ends, nodes only close to the job. So it cannot start before it would fit on
    those that are open at first, and each try moves on to that time or to that end.
    """
    planner, downtime = reservation.planner, reservation.planner.downtime
    request = reservation.tasks.rows[number]["request"]
    reservation.job = NONE if is_plain(planner, number) else number
    time = now
    while True:
        known = reservation.shut_out[0]
        if _is_shut_out_alike(reservation, number) and known["since"] <= time < known["until"]:
            time = known["until"]
        reservation.asked_for = time
        next_try = downtime.all_ends[still_to_end(downtime, time)]
        kind = CLOSE if reservation.job == NONE else REOPEN
        closed = ask_about(planner, kind, number, OTHER, time)
        if closed:
            reservation.request = NONE
        # To find that it never fits would move every running task, and the next try move them back.
        doubtful = next_try < NEVER and (closed or reservation.job != NONE)
        if not doubtful or ask_about(planner, HAS_ROOM, number, IDLE, time):
            found = reserve(reservation, request, time)
            if next_try == NEVER or (found and reservation.time == time):
                return found
            next_try = min(next_try, reservation.time) if found else next_try
        else:
            _note_shut_out(reservation, number, time, next_try)
        time = next_try


@inline_kernel
def _is_shut_out_alike(reservation: Reservation, number: int) -> bool:
    task, known = reservation.tasks.rows[number], reservation.shut_out[0]
    same: bool = (known["request"] == task["request"]) & (known["setup"] == task["setup"])
    return same and known["estimate"] == task["estimate"] and reservation.job == NONE


@small_kernel
def _note_shut_out(reservation: Reservation, number: int, since: int, until: int) -> None:
    """A long task may wait behind hundreds of downtimes, and each pass would try them all."""
    task, known = reservation.tasks.rows[number], reservation.shut_out[0]
    # A pulled image shortens a task, and at time 0 a carried one may start anywhere.
    has_image = reservation.cluster.requests[task["request"]]["image"] != NONE
    if reservation.job != NONE or has_image or since == 0:
        return
    if not (_is_shut_out_alike(reservation, number) and known["until"] == since):
        known["request"], known["setup"] = task["request"], task["setup"]
        known["estimate"], known["since"] = task["estimate"], since
    known["until"] = until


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
