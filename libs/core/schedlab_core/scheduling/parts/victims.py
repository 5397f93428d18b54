"""A search for victims: running tasks are taken off the cluster on trial, and then put back."""

import numpy as np

from schedlab_core.compiled import Struct, array, integer, kernel, nested
from schedlab_core.model.cluster import Cluster, charge_workers
from schedlab_core.model.fit import room, total_room, within_max
from schedlab_core.model.uneven import charged_workers
from schedlab_core.records import NONE, UNLIMITED, Ints
from schedlab_core.scheduling.parts.planner import (
    CLOSE,
    HAS_ROOM,
    REOPEN,
    Planner,
    ask,
    is_plain,
    needs_planner,
)
from schedlab_core.scheduling.parts.shortage import room_in
from schedlab_core.scheduling.parts.tasks import Tasks, hold_workers


class Victims(Struct):
    """Between `begin` and `conclude`, the cluster lacks the first `count` tasks of `chosen`."""

    cluster: Cluster = nested(Cluster)
    tasks: Tasks = nested(Tasks)
    planner: Planner = nested(Planner)
    chosen: Ints = array()
    count: int = integer()
    taken: Ints = array()  # by task: 1 while it is off the cluster

    request: int = integer()  # the waiting task's
    job: int = integer()  # NONE if that task is plain. Or else the planner judges its room
    lacking: int = integer()  # its workers that have no room
    borrowed: int = integer()  # resources that it has no right to evict for
    limits: Ints = array()  # by node: the workers that what was free of those is enough for
    unmet: int = integer()  # its workers that have no room within those limits

    def __init__(self, planner: Planner, most: int) -> None:
        cluster = planner.view.cluster
        super().__init__(
            cluster=cluster,
            tasks=planner.view.tasks,
            planner=planner,
            job=NONE,
            chosen=np.empty(most, np.int64),
            taken=np.zeros(most, np.int64),
            limits=np.empty(len(cluster.nodes), np.int64),
        )


@kernel
def search_for(victims: Victims, number: int) -> None:
    """Until `end_search`, count only room that this job could take."""
    if not is_plain(victims.planner, number):
        victims.job = number
    elif needs_planner(victims.planner, number):
        ask(victims.planner, CLOSE, number)


@kernel
def end_search(victims: Victims) -> None:
    victims.job = NONE
    if victims.planner.enabled:
        ask(victims.planner, REOPEN, NONE)


@kernel
def begin(victims: Victims, number: int, borrowed: int) -> None:
    """Begin a search for a request that does not fit, or is over its queue's maximum."""
    cluster = victims.cluster
    request = cluster.requests[number]
    victims.request, victims.borrowed, victims.count = number, borrowed, 0
    victims.lacking = request["workers"]
    if request["workers"] > 1 or not within_max(cluster, request):
        victims.lacking -= total_room(cluster, request, UNLIMITED)
    victims.unmet = victims.lacking
    if borrowed:
        for index in range(len(cluster.nodes)):
            victims.limits[index] = room_in(cluster, index, request, borrowed)


@kernel
def suffice(victims: Victims) -> bool:
    cluster = victims.cluster
    if victims.job != NONE:
        return ask(victims.planner, HAS_ROOM, victims.job) != 0
    return victims.unmet <= 0 and within_max(cluster, cluster.requests[victims.request])


@kernel
def take(victims: Victims, number: int) -> None:
    _shift(victims, number, -1)
    victims.chosen[victims.count] = number
    victims.count += 1


@kernel
def put_back(victims: Victims, keep: int) -> None:
    """Put back all victims but the first `keep`."""
    while victims.count > keep:
        victims.count -= 1
        _shift(victims, victims.chosen[victims.count], 1)


@kernel
def conclude(victims: Victims) -> None:
    """Restore the cluster. `chosen` keeps those that cannot be spared, or none if all won't do."""
    if not suffice(victims):
        put_back(victims, 0)
    _spare(victims)
    if victims.borrowed:
        # The victims that are left may free more than the limits count, and so spare another.
        victims.borrowed, victims.unmet = 0, victims.lacking
        _spare(victims)
    for at in range(victims.count):
        _shift(victims, victims.chosen[at], 1)


@kernel
def _spare(victims: Victims) -> None:
    """Put back each victim without which the rest suffice, the last taken first."""
    chosen, needed = victims.chosen, 0
    for at in range(victims.count - 1, -1, -1):
        _shift(victims, chosen[at], 1)
        if suffice(victims):
            chosen[at] = NONE
        else:
            _shift(victims, chosen[at], -1)
    for at in range(victims.count):
        if chosen[at] != NONE:
            chosen[needed] = chosen[at]
            needed += 1
    victims.count = needed


@kernel
def _shift(victims: Victims, number: int, sign: int) -> None:
    """Put a task back (sign 1), or take it off (sign -1)."""
    cluster, task = victims.cluster, victims.tasks.rows[number]
    request, wanted = cluster.requests[task["request"]], cluster.requests[victims.request]
    for row in range(task["first_row"], task["end_row"]):
        worker = victims.tasks.workers[row]
        index = worker["node"]
        before = room(cluster, index, wanted)
        hold_workers(cluster, request, worker, sign)
        after = room(cluster, index, wanted)
        limit = victims.limits[index] if victims.borrowed else UNLIMITED
        victims.lacking -= after - before
        victims.unmet -= min(after, limit) - min(before, limit)
    charge_workers(cluster, request, sign * charged_workers(request, task["workers"]))
    victims.taken[number] = sign < 0
