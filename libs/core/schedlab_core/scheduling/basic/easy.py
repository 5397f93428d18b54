"""EASY backfilling: a later task may start if it cannot delay the first that waits.

The first task has a reservation: the earliest time at which, by estimates, it fits. A later one is
placed by the policy as usual, and starts if it ends by then, or leaves the first its room then.

Estimates use the whole formula of run time, and the reservation goes around downtime. A task that
backfills evicts nobody. A heterogeneous job waits in its first component's place.
"""

from schedlab_core.compiled import fire, kernel
from schedlab_core.model.cluster import charge
from schedlab_core.model.fit import within_max
from schedlab_core.model.run_time import later, stretch
from schedlab_core.records import NONE, Record
from schedlab_core.scheduling.basic.alike import next_to_try, pass_alike
from schedlab_core.scheduling.basic.holds import hold_back, is_held
from schedlab_core.scheduling.basic.preemption import group_may_claim, start_by_claim
from schedlab_core.scheduling.basic.starts import is_within_max, pass_unplanned, start, try_plan
from schedlab_core.scheduling.basic.state import RECLAIM, BasicState
from schedlab_core.scheduling.basic.unschedulable import group_may_fit
from schedlab_core.scheduling.parts.downtime import may_meet, soonest_end
from schedlab_core.scheduling.parts.placement import estimated_end
from schedlab_core.scheduling.parts.planner import LEAVES_MAX, PLANNED, ask, is_joint, job_end
from schedlab_core.scheduling.parts.reservation import has_room, reserve, reserve_job, shift_task
from schedlab_core.scheduling.parts.walk import look_at, next_group, only_queue, open_group


@kernel
def backfill(state: BasicState, first: int) -> bool:
    """Walk on behind the first task, which has this request. Returns whether a task started."""
    waiting, reclaims = state.waiting, state.preemption == RECLAIM
    if state.has_max and not reclaims:  # if nothing fits, it is no matter who is held back
        look_at(waiting, waiting.root)
        if not group_may_fit(state):
            return False
    while not state.placer.failed and next_group(waiting):
        matters = _may_matter(state, first)
        if not matters and not (reclaims and group_may_claim(state)):
            continue
        # The short tasks of a group may do no harm where its first does.
        as_one = state.drains and (not matters or _all_outlast(state, first))
        number = next_to_try(state) if as_one else open_group(waiting)
        if number == NONE:
            continue
        queue = state.cluster.requests[state.tasks.rows[number]["request"]]["queue"]
        if reclaims and start_by_claim(state, number):
            return True
        if is_held(state, queue) or not is_within_max(state, number):
            hold_back(state, number)
        elif _start_if_harmless(state, number, first):
            return True
    return False


@kernel
def _start_if_harmless(state: BasicState, number: int, first: int) -> bool:
    planner, request = state.planner, state.cluster.requests[state.tasks.rows[number]["request"]]
    leaves_quota = _leaves_quota(state, request, first)
    if state.has_max and (is_joint(planner, number) or is_joint(planner, state.first)):
        planner.question[0]["other"] = state.first
        leaves_quota = ask(planner, LEAVES_MAX, number) != 0
    if not leaves_quota:
        pass_alike(state, number, NONE)
        return False
    outcome = try_plan(state, number)
    if outcome != PLANNED:
        pass_unplanned(state, number, outcome)
        return False
    if _shift_outlasting(state, number, first, 1):
        harmless = has_room(state.reservation)
        _shift_outlasting(state, number, first, -1)
        if not harmless:
            if not state.per_task:  # tasks like it would go to the same place
                left = state.reservation.time - state.view.now
                pass_alike(state, number, stretch(left, 1 / state.planner.downtime.quickest))
            return False
    start(state, number, False)
    return True


@kernel
def _shift_outlasting(state: BasicState, leader: int, first: int, sign: int) -> bool:
    """Shift those of a planned job's tasks that outlast the reservation. Returns whether any do."""
    some = False
    for number in range(leader, job_end(state.planner, leader)):
        if _outlasts_reservation(state, estimated_end(state.view, number), first):
            shift_task(state.reservation, number, sign)
            some = True
    return some


@kernel
def _all_outlast(state: BasicState, first: int) -> bool:
    length = state.waiting.groups[state.waiting.group]["length"]
    earliest_end = later(soonest_end(state.planner.downtime, length), state.cluster.decision_delay)
    return _outlasts_reservation(state, earliest_end, first)


@kernel
def _outlasts_reservation(state: BasicState, end: int, first: int) -> bool:
    """False too if the first task will never fit, and so has no reservation."""
    if state.reserved_in != state.waiting.walk:
        state.reserved_in = state.waiting.walk
        if state.planner.enabled:
            found = reserve_job(state.reservation, state.first, state.view.now)
        else:
            found = reserve(state.reservation, first, state.view.now)
        state.is_reserved = int(found)
    return state.is_reserved != 0 and end > state.reservation.time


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
    group = waiting.groups[waiting.group]
    if state.has_max:
        queue = only_queue(waiting)
        if queue != NONE and is_held(state, queue):
            return False
        if queue == NONE or group["odd"] or not within_max(cluster, cluster.requests[waiting.most]):
            return True
    if not _leaves_quota(state, cluster.requests[waiting.least], first) or not group_may_fit(state):
        return False
    forecast = state.forecast
    if group["kind"] != NONE or not forecast.enabled or not _all_outlast(state, first):
        return True
    drains = state.drains and may_meet(state.planner.downtime, group["longest"])
    if drains or group["odd"] or state.reservation.job != NONE:
        return True  # a forecast knows of none of these
    forecast.least, forecast.most = waiting.least, waiting.most
    state.placer.failed |= fire(state.make_forecast) != 0
    return forecast.may_spare != 0
