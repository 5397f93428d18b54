"""EASY's reservation: the cluster as it will be, by estimates, when the first waiting task fits.

That future is kept from pass to pass, and moved forward or back by as few tasks as it takes.
"""

from schedlab_core.compiled import Struct, integer, kernel, nested
from schedlab_core.compiled.forest import Forest, first, insert, last, remove
from schedlab_core.model.cluster import Cluster, change_node, hold
from schedlab_core.model.fit import room, total_room
from schedlab_core.records import NONE, UNLIMITED, Record
from schedlab_core.scheduling.parts.tasks import Tasks

ENDED, STILL_THERE = range(2)


class Future(Struct):
    tasks: Tasks = nested(Tasks)
    cluster: Cluster = nested(Cluster)  # without the tasks that end by `time`
    ends: Forest = nested(Forest)  # running tasks, by estimated end
    time: int = integer()
    request: int = integer()  # the first waiting task's
    room: int = integer()  # for workers of that request


@kernel
def add_running(future: Future, task: int, end: int) -> None:
    insert(future.ends, ENDED if end <= future.time else STILL_THERE, task, end, 0)
    if end > future.time:
        occupy_future(future, task, 1)


@kernel
def drop_running(future: Future, task: int) -> None:
    end = future.ends.links[task]["key"]
    remove(future.ends, ENDED if end <= future.time else STILL_THERE, task)
    if end > future.time:
        occupy_future(future, task, -1)


@kernel
def change_future_node(future: Future, event: Record) -> None:
    change_node(future.cluster, event)
    future.request = NONE


@kernel
def occupy_future(future: Future, number: int, sign: int) -> None:
    cluster, task = future.cluster, future.tasks.rows[number]
    request = cluster.requests[task["request"]]
    watched = cluster.requests[max(future.request, 0)]
    for row in range(task["first_worker"], task["first_worker"] + request["workers"]):
        worker = future.tasks.workers[row]
        future.room -= room(cluster, worker["node"], watched)
        hold(cluster, worker["node"], request, worker["devices"], sign)
        future.room += room(cluster, worker["node"], watched)


@kernel
def has_room(future: Future) -> bool:
    enough: bool = future.room >= future.cluster.requests[future.request]["workers"]
    return enough


@kernel
def reserve(future: Future, request: int, now: int) -> bool:
    """Move to the earliest time from now at which the request fits. False if it never does."""
    ends = future.ends
    if future.request != request:
        future.request = request
        future.room = total_room(future.cluster, future.cluster.requests[request], UNLIMITED)
    task = last(ends, ENDED)
    while task != NONE and ends.links[task]["key"] > now and has_room(future):
        _move(future, task, STILL_THERE)
        task = last(ends, ENDED)
    future.time = now if task == NONE else max(now, ends.links[task]["key"])
    task = first(ends, STILL_THERE)
    while task != NONE and (ends.links[task]["key"] <= future.time or not has_room(future)):
        future.time = max(future.time, ends.links[task]["key"])
        _move(future, task, ENDED)
        task = first(ends, STILL_THERE)
    return has_room(future)


@kernel
def _move(future: Future, task: int, tree: int) -> None:
    remove(future.ends, 1 - tree, task)
    insert(future.ends, tree, task, future.ends.links[task]["key"], 0)
    occupy_future(future, task, 1 if tree == STILL_THERE else -1)
