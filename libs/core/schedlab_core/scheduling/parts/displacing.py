"""Finding a task a place at its turn in a list, at the cost of later ones if need be."""

from schedlab_core.compiled import kernel
from schedlab_core.model.cluster import Cluster
from schedlab_core.model.fit import total_room, within_max
from schedlab_core.scheduling.parts.downtime import is_carried
from schedlab_core.scheduling.parts.in_order_state import KEPT, PLACED, SKIPPED, InOrder
from schedlab_core.scheduling.parts.planner import (
    HAS_ROOM,
    OTHER,
    ask,
    ask_about,
    is_joint,
    is_plain,
    leader_of,
    needs_planner,
    plan_job,
)
from schedlab_core.scheduling.parts.service import count_progress
from schedlab_core.scheduling.parts.tasks import RUNNING
from schedlab_core.scheduling.parts.victims import (
    begin,
    conclude,
    end_search,
    search_for,
    suffice,
    take,
)
from schedlab_core.scheduling.parts.view import occupy_task
from schedlab_core.units import NEVER


@kernel
def place_in_turn(state: InOrder, number: int, workers: int) -> bool:
    """Plan a task at this size, displacing later ones if it must."""
    planner, task = state.planner, state.view.tasks.rows[number]
    leader = leader_of(planner, number)
    if leader != number:
        return bool(state.standings[leader]["where"] == PLACED)
    setup, estimate = task["setup"], task["estimate"]
    if planner.downtime.soonest < NEVER and task["state"] == RUNNING:
        count_progress(state.service, number)
    task["workers"] = workers
    planned = _is_granted(state, number) and _plan_displacing(state, number)
    task["setup"], task["estimate"] = setup, estimate
    return planned


@kernel
def _is_granted(state: InOrder, number: int) -> bool:
    view, task = state.view, state.view.tasks.rows[number]
    unfit, planner = state.unfit[task["request"], task["model"] + 1], state.planner
    length = task["setup"] + task["estimate"]
    if planner.downtime.soonest >= NEVER or is_carried(planner.downtime, number, view.now):
        length = 0  # no node is closed to it
    is_known = unfit["walk"] == state.walk and unfit["workers"] == task["workers"]
    if (is_known and length >= unfit["length"]) or view.placer.failed:
        return False
    workers = task["workers"]
    if is_plain(planner, number) and not _has_room(state.granted, task["request"]):
        length = 0
    elif not needs_planner(planner, number) or ask_about(
        planner, HAS_ROOM, number, OTHER, view.now
    ):
        return True
    if not is_joint(planner, number):
        unfit["walk"], unfit["workers"], unfit["length"] = state.walk, workers, length
    return False


@kernel
def _plan_displacing(state: InOrder, number: int) -> bool:
    view, victims = state.view, state.victims
    if has_free_room(state, number):
        return plan_job(state.planner, number)
    search_for(victims, number)
    _choose_victims(state, view.tasks.rows[number]["request"])
    end_search(victims)
    for at in range(victims.count):
        occupy_task(view, victims.chosen[at], -1)
    planned = plan_job(state.planner, number)
    for at in range(victims.count):
        if planned:
            state.standings[victims.chosen[at]]["where"] = SKIPPED
        else:
            occupy_task(view, victims.chosen[at], 1)
    return planned


@kernel
def has_free_room(state: InOrder, number: int) -> bool:
    if needs_planner(state.planner, number):
        return ask(state.planner, HAS_ROOM, number) != 0
    return _has_room(state.view.cluster, state.view.tasks.rows[number]["request"])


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
