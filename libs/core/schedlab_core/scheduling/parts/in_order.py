"""Giving the cluster to a list of tasks in turn, as if it were empty, and moving few of them.

A walk changes the view's cluster on trial, and decides only at its end. Invariant during a walk:
`granted` holds the tasks kept or placed so far, and the view's cluster holds those and the running
tasks that the walk has neither reached nor displaced.
"""

import numpy as np

from schedlab_core.compiled import Struct, array, integer, kernel, nested
from schedlab_core.model.cluster import FORBID, Cluster, charge_workers, hold
from schedlab_core.model.fit import fits, may_take, pick_devices, total_room, within_max
from schedlab_core.records import NONE, Ints, Records, record
from schedlab_core.scheduling.parts.placement import plan
from schedlab_core.scheduling.parts.service import Service, start_segment, suspend
from schedlab_core.scheduling.parts.tasks import RUNNING, WAITING, WORKER
from schedlab_core.scheduling.parts.victims import Victims, begin, conclude, suffice, take
from schedlab_core.scheduling.parts.view import View, occupy_task, release

# Where a task stands in a walk.
UNLISTED, SKIPPED, KEPT, PLACED = range(4)
STANDING = record(
    "where"
    " ran"  # whether it was running before the walk
    " own_workers"  # and with how many
    " moved"  # whether the walk gave it other nodes than those
)


class InOrder(Struct):
    view: View = nested(View)
    service: Service = nested(Service)
    victims: Victims = nested(Victims)
    granted: Cluster = nested(Cluster)  # empty between walks; its owner applies node changes to it
    order: Ints = array()  # the list: tasks, each at most once
    standings: Records = array(STANDING)  # by task; all 0 between walks
    own: Records = array(WORKER)  # by worker: where it ran before the walk
    first_outcome: Records = array(WORKER)  # by worker: where the walk put it
    walk: int = integer()
    unfit_in: Ints = array()  # by request: the last walk in which `granted` had no room for it
    running: Ints = array()  # the listed tasks that ran, in the list's order
    reached: int = integer()  # how many of those the walk has reached
    undisplaced: int = integer()  # from this one on, all of those are displaced

    def __init__(self, service: Service, empty: Cluster) -> None:
        view = service.view
        tasks, workers = len(view.tasks.rows), len(view.tasks.workers)
        super().__init__(
            view=view,
            service=service,
            victims=Victims(view.cluster, view.tasks, tasks),
            granted=empty,
            order=np.empty(0, np.int64),
            standings=np.zeros(tasks, STANDING),
            own=np.empty(workers, WORKER),
            first_outcome=np.empty(workers, WORKER),
            unfit_in=np.zeros(len(view.cluster.requests), np.int64),
            running=np.empty(tasks, np.int64),
        )


@kernel
def run_in_order(state: InOrder, active: Ints) -> None:
    """`active` has every task that waits or runs, by number."""
    choice = state.view.placer.choice
    placed = choice.placed
    _begin(state, active)
    for number in state.order:
        _give_turn(state, number)
    any_moved = False
    for number in state.order:
        if state.standings[number]["where"] >= KEPT:
            _grant(state, number, -1)
            any_moved |= _note_move(state, number)
    if any_moved:
        choice.placed = placed
        _try_without_moves(state)
    choice.placed = placed
    _decide(state, active)


@kernel
def _begin(state: InOrder, active: Ints) -> None:
    rows = state.view.tasks.rows
    state.walk += 1
    state.reached = state.undisplaced = 0
    for number in state.order:
        if rows[number]["state"] == WAITING:
            state.standings[number]["where"] = SKIPPED
        elif rows[number]["state"] == RUNNING:
            state.standings[number]["where"] = KEPT
            state.running[state.undisplaced] = number
            state.undisplaced += 1
    for number in active:
        if rows[number]["state"] == RUNNING:
            standing = state.standings[number]
            standing["ran"], standing["own_workers"] = 1, rows[number]["workers"]
            _copy_workers(state, number, state.view.tasks.workers, state.own)
            if standing["where"] == UNLISTED:
                occupy_task(state.view, number, -1)


@kernel
def _give_turn(state: InOrder, number: int) -> None:
    view, standing = state.view, state.standings[number]
    state.reached += standing["ran"]
    if standing["where"] == SKIPPED and _place(state, number):
        standing["where"] = PLACED
        occupy_task(view, number, 1)
        view.placer.choice.placed += view.tasks.rows[number]["workers"]
    if standing["where"] >= KEPT:
        _grant(state, number, 1)


@kernel
def _place(state: InOrder, number: int) -> bool:
    """Plan a task at the size that it asks for, displacing later ones if it must."""
    view, victims, task = state.view, state.victims, state.view.tasks.rows[number]
    if state.unfit_in[task["request"]] == state.walk or view.placer.failed:
        return False
    if not _has_room(state.granted, task["request"]):
        state.unfit_in[task["request"]] = state.walk
        return False
    task["workers"] = view.cluster.requests[task["request"]]["workers"]
    if _has_room(view.cluster, task["request"]):
        return plan(view, number)
    _choose_victims(state, task["request"])
    for at in range(victims.count):
        occupy_task(view, victims.chosen[at], -1)
    planned = plan(view, number)
    for at in range(victims.count):
        if planned:
            state.standings[victims.chosen[at]]["where"] = SKIPPED
        else:
            occupy_task(view, victims.chosen[at], 1)
    return planned


@kernel
def _has_room(cluster: Cluster, number: int) -> bool:
    request = cluster.requests[number]
    workers: int = request["workers"]
    return within_max(cluster, request) and total_room(cluster, request, workers) >= workers


@kernel
def _choose_victims(state: InOrder, request: int) -> None:
    """The last of the list go first."""
    standings, running, victims = state.standings, state.running, state.victims
    while state.undisplaced and standings[running[state.undisplaced - 1]]["where"] != KEPT:
        state.undisplaced -= 1
    begin(victims, request, 0)
    at = state.undisplaced
    while at > state.reached and not suffice(victims):
        at -= 1
        if standings[running[at]]["where"] == KEPT:
            take(victims, running[at])
    conclude(victims)


@kernel
def _grant(state: InOrder, number: int, sign: int) -> None:
    tasks = state.view.tasks
    task = tasks.rows[number]
    request = state.granted.requests[task["request"]]
    for row in range(task["first_worker"], task["first_worker"] + task["workers"]):
        worker = tasks.workers[row]
        hold(state.granted, worker["node"], request, worker["devices"], sign)
    charge_workers(state.granted, request, sign * task["workers"])


@kernel
def _note_move(state: InOrder, number: int) -> bool:
    """Returns whether a task that ran is placed otherwise. One that is placed as it was is kept."""
    standing, tasks = state.standings[number], state.view.tasks
    if standing["where"] != PLACED or not standing["ran"]:
        return False
    task = tasks.rows[number]
    moved: bool = task["workers"] != standing["own_workers"]
    for row in range(task["first_worker"], task["first_worker"] + task["workers"]):
        worker, own = tasks.workers[row], state.own[row]
        moved |= (worker["node"] != own["node"]) | (worker["devices"] != own["devices"])
    standing["moved"] = moved
    if not moved:
        standing["where"] = KEPT
    return moved


@kernel
def _try_without_moves(state: InOrder) -> None:
    """Leave the tasks that would move where they are, if the others can be placed around them."""
    view, standings, workers = state.view, state.standings, state.view.tasks.workers
    _shift_placed(state, len(state.order), -1)
    for number in state.order:
        if standings[number]["where"] == PLACED:
            _copy_workers(state, number, workers, state.first_outcome)
        if standings[number]["moved"]:
            _return_to_own(state, number)
            standings[number]["where"] = KEPT
            occupy_task(view, number, 1)
    for at in range(len(state.order)):
        number = state.order[at]
        if standings[number]["where"] == PLACED:
            if not (
                _has_room(view.cluster, view.tasks.rows[number]["request"]) and plan(view, number)
            ):
                _shift_placed(state, at, -1)
                _restore_first_outcome(state)
                return
            occupy_task(view, number, 1)
            view.placer.choice.placed += view.tasks.rows[number]["workers"]


@kernel
def _restore_first_outcome(state: InOrder) -> None:
    view = state.view
    for number in state.order:
        standing, task = state.standings[number], view.tasks.rows[number]
        if standing["moved"]:
            occupy_task(view, number, -1)
            standing["where"] = PLACED
            task["workers"] = view.cluster.requests[task["request"]]["workers"]
        if standing["where"] == PLACED:
            _copy_workers(state, number, state.first_outcome, view.tasks.workers)
    _shift_placed(state, len(state.order), 1)


@kernel
def _decide(state: InOrder, active: Ints) -> None:
    view, standings, workers = state.view, state.standings, state.view.tasks.workers
    _shift_placed(state, len(state.order), -1)
    for number in active:
        if standings[number]["ran"] and standings[number]["where"] != KEPT:
            size = view.tasks.rows[number]["workers"]
            _copy_workers(state, number, workers, state.first_outcome)
            _return_to_own(state, number)
            release(view, number)
            suspend(state.service, number)
            view.tasks.rows[number]["workers"] = size
            _copy_workers(state, number, state.first_outcome, workers)
    for number in state.order:
        if standings[number]["where"] == PLACED and _can_start(view, number):
            start_segment(state.service, number)
    for number in active:
        standing = standings[number]
        standing["where"] = standing["ran"] = standing["moved"] = 0


@kernel
def _can_start(view: View, number: int) -> bool:
    """Bring a task's plan up to date with the GPUs that are free now, and say whether it fits.

    Where a worker may hold fewer GPUs than it asks for, both depend on who is on the node first.
    """
    cluster, task = view.cluster, view.tasks.rows[number]
    if cluster.shortfall == FORBID:
        return True
    request, first, count = cluster.requests[task["request"]], task["first_worker"], 0
    while count < task["workers"]:
        worker = view.tasks.workers[first + count]
        if not fits(cluster, cluster.nodes[worker["node"]], request):
            break
        if not may_take(cluster, worker["node"], request, worker["devices"]):
            worker["devices"] = pick_devices(cluster, worker["node"], request, NONE)
        hold(cluster, worker["node"], request, worker["devices"], 1)
        count += 1
    for row in range(first, first + count):
        worker = view.tasks.workers[row]
        hold(cluster, worker["node"], request, worker["devices"], -1)
    return bool(count == task["workers"])


@kernel
def _shift_placed(state: InOrder, count: int, sign: int) -> None:
    """Put on (sign 1), or take off (sign -1), those placed among the list's first `count`."""
    for at in range(count):
        if state.standings[state.order[at]]["where"] == PLACED:
            occupy_task(state.view, state.order[at], sign)


@kernel
def _return_to_own(state: InOrder, number: int) -> None:
    state.view.tasks.rows[number]["workers"] = state.standings[number]["own_workers"]
    _copy_workers(state, number, state.own, state.view.tasks.workers)


@kernel
def _copy_workers(state: InOrder, number: int, source: Records, target: Records) -> None:
    task = state.view.tasks.rows[number]
    for row in range(task["first_worker"], task["first_worker"] + task["workers"]):
        target[row]["node"], target[row]["devices"] = source[row]["node"], source[row]["devices"]
