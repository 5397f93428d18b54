"""Giving the cluster to a list of tasks in turn, as if it were empty, and moving few of them."""

from schedlab_core.compiled import kernel
from schedlab_core.model.cluster import FORBID, hold
from schedlab_core.model.fit import amounts_room, fits, may_take, pick_devices
from schedlab_core.model.gpu_models import are_all_on
from schedlab_core.model.uneven import is_uneven
from schedlab_core.records import NONE, Ints, Records
from schedlab_core.scheduling.parts.displacing import has_free_room, place_in_turn
from schedlab_core.scheduling.parts.in_order_state import (
    KEPT,
    MODELS,
    PLACED,
    SIZES,
    SKIPPED,
    TASKS,
    UNLISTED,
    InOrder,
)
from schedlab_core.scheduling.parts.packing import shift_on
from schedlab_core.scheduling.parts.planner import (
    IS_CLEAR,
    ask,
    is_joint,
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
    for entry in range(state.entry_count):
        _give_turn(state, entry)
    any_moved = False
    for number in state.given[: state.given_count]:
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
    state.reached = state.undisplaced = state.given_count = 0
    for number in active:
        if rows[number]["state"] == RUNNING:
            standing = state.standings[number]
            standing["ran"], standing["own_workers"] = 1, rows[number]["workers"]
            standing["own_end"] = rows[number]["end_row"]
            _copy_workers(state, number, state.view.tasks.workers, state.own)
    for entry in range(state.entry_count):
        number = state.entries[TASKS, entry]
        standing = state.standings[number]
        if rows[number]["state"] in (WAITING, RUNNING) and standing["where"] != KEPT:
            standing["where"] = SKIPPED
            if standing["ran"] and _meets(state, entry):
                standing["where"], standing["own_entry"] = KEPT, entry + 1
                state.running[state.undisplaced] = number
                state.undisplaced += 1
    for number in active:
        if state.standings[number]["ran"] and state.standings[number]["where"] != KEPT:
            occupy_task(state.view, number, -1)


@kernel
def _wanted(state: InOrder, entry: int) -> tuple[int, int]:
    """Its size and model. A job's components and an uneven task run as they ask."""
    number = state.entries[TASKS, entry]
    request = state.view.cluster.requests[state.view.tasks.rows[number]["request"]]
    if not state.planner.enabled or is_uneven(request) or is_joint(state.planner, number):
        return NONE, NONE
    return state.entries[SIZES, entry], state.entries[MODELS, entry] if request["gpus"] else NONE


@kernel
def _meets(state: InOrder, entry: int) -> bool:
    """Whether a task that ran has the entry's size and model."""
    number = state.entries[TASKS, entry]
    (workers, model), standing = _wanted(state, entry), state.standings[number]
    own = state.own[state.view.tasks.rows[number]["first_row"] : standing["own_end"]]
    has_model = model == NONE or are_all_on(state.view.cluster, own, model)
    return has_model and workers in (NONE, standing["own_workers"])


@kernel
def _give_turn(state: InOrder, entry: int) -> None:
    view, number = state.view, state.entries[TASKS, entry]
    standing, task = state.standings[number], view.tasks.rows[number]
    is_own = standing["own_entry"] == entry + 1
    state.reached += is_own
    if standing["granted"] or standing["where"] == UNLISTED:
        return
    if standing["where"] == SKIPPED or not is_own:
        workers, task["model"] = _wanted(state, entry)
        if workers == NONE:
            workers = view.cluster.requests[task["request"]]["workers"]
        if not _place_anew(state, number, workers):
            return
        standing["where"], standing["changed"] = (
            PLACED,
            standing["ran"] and not _meets(state, entry),
        )
        occupy_task(view, number, 1)
        view.placer.choice.placed += task["workers"]
    standing["granted"], state.given[state.given_count] = 1, number
    state.given_count += 1
    shift_on(state.granted, view.tasks, number, 1)


@kernel
def _place_anew(state: InOrder, number: int, workers: int) -> bool:
    """A task whose own entry is still to come stays where it is if this fails."""
    standing, undisplaced = state.standings[number], state.undisplaced
    stays = standing["where"] == KEPT
    if stays:
        occupy_task(state.view, number, -1)
        standing["where"] = SKIPPED
    planned = place_in_turn(state, number, workers)
    if stays and not planned:
        _return_to_own(state, number)
        occupy_task(state.view, number, 1)
        standing["where"], state.undisplaced = KEPT, undisplaced
    return planned


@kernel
def _note_move(state: InOrder, number: int) -> bool:
    """Returns whether a task that ran is placed otherwise. One that is placed as it was is kept."""
    standing, tasks = state.standings[number], state.view.tasks
    if standing["where"] != PLACED or not standing["ran"] or standing["changed"]:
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
    _shift_placed(state, state.given_count, -1)
    for number in state.given[: state.given_count]:
        if standings[number]["where"] == PLACED:
            _keep_outcome(state, number)
        if standings[number]["moved"]:
            _return_to_own(state, number)
            standings[number]["where"] = KEPT
            occupy_task(view, number, 1)
    for at in range(state.given_count):
        number = state.given[at]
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
    for number in state.given[: state.given_count]:
        standing = state.standings[number]
        if standing["moved"]:
            occupy_task(view, number, -1)
            standing["where"] = PLACED
        if standing["where"] == PLACED:
            _return_to_outcome(state, number)
    _shift_placed(state, state.given_count, 1)


@kernel
def _decide(state: InOrder, active: Ints) -> None:
    view, standings = state.view, state.standings
    _shift_placed(state, state.given_count, -1)
    for number in active:
        if standings[number]["ran"] and standings[number]["where"] != KEPT:
            _keep_outcome(state, number)
            _return_to_own(state, number)
            release(view, number)
            suspend(state.service, number)
            _return_to_outcome(state, number)
    for number in state.given[: state.given_count]:
        if standings[number]["where"] == PLACED and _can_start(state, number):
            start_job(state.service, state.planner, number)
    for number in active:
        standing = standings[number]
        standing["where"] = standing["ran"] = standing["moved"] = 0
        standing["own_entry"] = standing["granted"] = standing["changed"] = 0
        view.tasks.rows[number]["model"] = NONE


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
    """Put on (sign 1), or take off (sign -1), those placed among the first `count` given."""
    for at in range(count):
        if state.standings[state.given[at]]["where"] == PLACED:
            occupy_task(state.view, state.given[at], sign)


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
