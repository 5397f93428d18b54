"""EASY backfilling: a later task may start if it cannot delay the first that waits.

The first task has a reservation: the earliest time at which, by estimates, it fits. A later one is
placed by the policy as usual, and starts if it ends by then, or leaves the first its room then.
"""

from schedlab_core.compiled import fire, kernel
from schedlab_core.model.cluster import charge
from schedlab_core.model.fit import within_max
from schedlab_core.model.run_time import later
from schedlab_core.records import NONE, Record
from schedlab_core.scheduling.basic.holds import hold_back, is_held
from schedlab_core.scheduling.basic.preemption import group_may_claim, start_by_claim
from schedlab_core.scheduling.basic.starts import PLANNED, pass_unplanned, start, try_plan
from schedlab_core.scheduling.basic.state import RECLAIM, BasicState
from schedlab_core.scheduling.basic.unschedulable import group_may_fit
from schedlab_core.scheduling.parts.placement import estimated_end
from schedlab_core.scheduling.parts.reservation import has_room, reserve, shift_task
from schedlab_core.scheduling.parts.walk import (
    look_at,
    next_group,
    only_queue,
    open_group,
    pass_over,
)


@kernel
def backfill(state: BasicState, first: int) -> bool:
    """Walk on behind the first task, which has this request. Returns whether a task started."""
    waiting, reclaims = state.waiting, state.preemption == RECLAIM
    if state.has_max and not reclaims:  # if nothing fits, it is no matter who is held back
        look_at(waiting, waiting.root)
        if not group_may_fit(state):
            return False
    while not state.placer.failed and next_group(waiting):
        if not _may_matter(state, first) and not (reclaims and group_may_claim(state)):
            continue
        number = open_group(waiting)
        if number == NONE:
            continue
        request = state.cluster.requests[state.tasks.rows[number]["request"]]
        if reclaims and start_by_claim(state, number):
            return True
        if is_held(state, request["queue"]) or not within_max(state.cluster, request):
            hold_back(state, state.tasks.rows[number]["request"])
        elif _start_if_harmless(state, number, first):
            return True
    return False


@kernel
def _start_if_harmless(state: BasicState, number: int, first: int) -> bool:
    request = state.tasks.rows[number]["request"]
    if not _leaves_quota(state, state.cluster.requests[request], first):
        pass_over(state.waiting, request, NONE)
        return False
    outcome = try_plan(state, number)
    if outcome != PLANNED:
        pass_unplanned(state, request, outcome)
        return False
    reservation = state.reservation
    if _outlasts_reservation(state, estimated_end(state.view, number), first):
        shift_task(reservation, number, 1)
        harmless = has_room(reservation)
        shift_task(reservation, number, -1)
        if not harmless:
            if not state.per_task:  # tasks like it would go to the same place
                pass_over(state.waiting, request, reservation.time - state.view.now)
            return False
    start(state, number, False)
    return True


@kernel
def _outlasts_reservation(state: BasicState, end: int, first: int) -> bool:
    """False too if the first task will never fit, and so has no reservation."""
    if state.reserved_in != state.waiting.walk:
        state.reserved_in = state.waiting.walk
        reserve(state.reservation, first, state.view.now)
    return has_room(state.reservation) and end > state.reservation.time


@kernel
def _leaves_quota(state: BasicState, request: Record, first: int) -> bool:
    """Whether the first task stays within its queue's maximum if this request starts."""
    cluster = state.cluster
    if not state.has_max or request["queue"] != cluster.requests[first]["queue"]:
        return True
    charge(cluster, request, 1)
    within = within_max(cluster, cluster.requests[first])
    charge(cluster, request, -1)
    return within


@kernel
def _may_matter(state: BasicState, first: int) -> bool:
    """The same rules for a group: False if none of its tasks could start or hold its queue back."""
    cluster, waiting = state.cluster, state.waiting
    if state.has_max:
        queue = only_queue(waiting)
        if queue != NONE and is_held(state, queue):
            return False
        if queue == NONE or not within_max(cluster, cluster.requests[waiting.most]):
            return True
    if not _leaves_quota(state, cluster.requests[waiting.least], first) or not group_may_fit(state):
        return False
    group = waiting.groups[waiting.group]
    earliest_end = later(state.view.now + cluster.decision_delay, group["length"])
    if group["kind"] != NONE or not _outlasts_reservation(state, earliest_end, first):
        return True
    forecast = state.forecast
    if not forecast.enabled:
        return True
    forecast.least, forecast.most = waiting.least, waiting.most
    state.placer.failed |= fire(state.make_forecast) != 0
    return forecast.may_spare != 0
