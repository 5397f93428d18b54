"""Giving the cluster to a list of tasks in turn, as if it were empty, and moving few of them."""

from schedlab_core.compiled import kernel
from schedlab_core.model.cluster import FORBID, hold
from schedlab_core.model.fit import amounts_room, fits, may_take, pick_devices
from schedlab_core.records import NONE, Ints, Records
from schedlab_core.scheduling.parts.displacing import has_free_room, place_in_turn
from schedlab_core.scheduling.parts.in_order_state import KEPT, PLACED, SKIPPED, UNLISTED, InOrder
from schedlab_core.scheduling.parts.packing import shift_on
from schedlab_core.scheduling.parts.planner import (
    IS_CLEAR,
    ask,
    is_plain,
    leader_of,
    plan_job,
)
from schedlab_core.scheduling.parts.service import start_job, suspend
from schedlab_core.scheduling.parts.tasks import RUNNING, WAITING, are_the_same
from schedlab_core.scheduling.parts.view import occupy_task, release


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
            shift_on(state.granted, state.view.tasks, number, -1)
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
            standing["own_end"] = rows[number]["end_row"]
            _copy_workers(state, number, state.view.tasks.workers, state.own)
            if standing["where"] == UNLISTED:
                occupy_task(state.view, number, -1)


@kernel
def _give_turn(state: InOrder, number: int) -> None:
    view, standing = state.view, state.standings[number]
    state.reached += standing["ran"]
    if standing["where"] == SKIPPED and place_in_turn(state, number):
        standing["where"] = PLACED
        occupy_task(view, number, 1)
        view.placer.choice.placed += view.tasks.rows[number]["workers"]
    if standing["where"] >= KEPT:
        shift_on(state.granted, view.tasks, number, 1)


@kernel
def _note_move(state: InOrder, number: int) -> bool:
    """Returns whether a task that ran is placed otherwise. One that is placed as it was is kept."""
    standing, tasks = state.standings[number], state.view.tasks
    if standing["where"] != PLACED or not standing["ran"]:
        return False
    task = tasks.rows[number]
    moved: bool = task["end_row"] != standing["own_end"]
    for row in range(task["first_row"], task["end_row"]):
        moved |= not are_the_same(tasks.workers[row], state.own[row])
    standing["moved"] = moved
    if not moved:
        standing["where"] = KEPT
    return moved


@kernel
def _try_without_moves(state: InOrder) -> None:
    """Leave the tasks that would move where they are, if the others can be placed around them."""
    view, standings = state.view, state.standings
    _shift_placed(state, len(state.order), -1)
    for number in state.order:
        if standings[number]["where"] == PLACED:
            _keep_outcome(state, number)
        if standings[number]["moved"]:
            _return_to_own(state, number)
            standings[number]["where"] = KEPT
            occupy_task(view, number, 1)
    for at in range(len(state.order)):
        number = state.order[at]
        if standings[number]["where"] == PLACED:
            leads = leader_of(state.planner, number) == number
            if leads and not (has_free_room(state, number) and plan_job(state.planner, number)):
                _shift_placed(state, at, -1)
                _restore_first_outcome(state)
                return
            occupy_task(view, number, 1)
            view.placer.choice.placed += view.tasks.rows[number]["workers"]


@kernel
def _restore_first_outcome(state: InOrder) -> None:
    view = state.view
    for number in state.order:
        standing = state.standings[number]
        if standing["moved"]:
            occupy_task(view, number, -1)
            standing["where"] = PLACED
        if standing["where"] == PLACED:
            _return_to_outcome(state, number)
    _shift_placed(state, len(state.order), 1)


@kernel
def _decide(state: InOrder, active: Ints) -> None:
    view, standings = state.view, state.standings
    _shift_placed(state, len(state.order), -1)
    for number in active:
        if standings[number]["ran"] and standings[number]["where"] != KEPT:
            _keep_outcome(state, number)
            _return_to_own(state, number)
            release(view, number)
            suspend(state.service, number)
            _return_to_outcome(state, number)
    for number in state.order:
        if standings[number]["where"] == PLACED and _can_start(state, number):
            start_job(state.service, state.planner, number)
    for number in active:
        standing = standings[number]
        standing["where"] = standing["ran"] = standing["moved"] = 0


@kernel
def _can_start(state: InOrder, number: int) -> bool:
    """Bring a task's plan up to date with the GPUs that are free now, and say whether it fits.

    Where a worker may hold fewer GPUs than it asks for, both depend on who is on the node first.
    """
    view, planner = state.view, state.planner
    cluster, task = view.cluster, view.tasks.rows[number]
    if task["state"] != WAITING or leader_of(planner, number) != number:
        return False  # it starts with its leader
    if cluster.shortfall == FORBID:
        return True
    if not is_plain(planner, number):
        return has_free_room(state, number) and plan_job(planner, number)
    request, end = cluster.requests[task["request"]], task["first_row"]
    while end < task["end_row"]:
        worker = view.tasks.workers[end]
        node, count = cluster.nodes[worker["node"]], worker["count"]
        if not fits(cluster, node, request) or amounts_room(node, request, count) < count:
            break
        if not may_take(cluster, worker["node"], request, worker["devices"]):
            worker["devices"] = pick_devices(cluster, worker["node"], request, NONE)
        hold(cluster, worker["node"], request, worker["devices"], count)
        end += 1
    for row in range(task["first_row"], end):
        worker = view.tasks.workers[row]
        hold(cluster, worker["node"], request, worker["devices"], -worker["count"])
    return end == task["end_row"] and (not planner.enabled or ask(planner, IS_CLEAR, number) != 0)


@kernel
def _shift_placed(state: InOrder, count: int, sign: int) -> None:
    """Put on (sign 1), or take off (sign -1), those placed among the list's first `count`."""
    for at in range(count):
        if state.standings[state.order[at]]["where"] == PLACED:
            occupy_task(state.view, state.order[at], sign)


@kernel
def _return_to_own(state: InOrder, number: int) -> None:
    task, standing = state.view.tasks.rows[number], state.standings[number]
    task["workers"], task["end_row"] = standing["own_workers"], standing["own_end"]
    _copy_workers(state, number, state.own, state.view.tasks.workers)


@kernel
def _keep_outcome(state: InOrder, number: int) -> None:
    task, standing = state.view.tasks.rows[number], state.standings[number]
    standing["first_workers"], standing["first_end"] = task["workers"], task["end_row"]
    _copy_workers(state, number, state.view.tasks.workers, state.first_outcome)


@kernel
def _return_to_outcome(state: InOrder, number: int) -> None:
    task, standing = state.view.tasks.rows[number], state.standings[number]
    task["workers"], task["end_row"] = standing["first_workers"], standing["first_end"]
    _copy_workers(state, number, state.first_outcome, state.view.tasks.workers)


@kernel
def _copy_workers(state: InOrder, number: int, source: Records, target: Records) -> None:
    task = state.view.tasks.rows[number]
    for row in range(task["first_row"], task["end_row"]):
        target[row] = source[row]
