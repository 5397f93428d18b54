"""A scheduling pass: start the first waiting task that may start, until none may."""

from schedlab_core.compiled import kernel
from schedlab_core.model.cluster import charge
from schedlab_core.model.fit import FITS, total_room, why_not, within_max
from schedlab_core.protocol.reasons import BLOCKED, REFUSED
from schedlab_core.records import NONE
from schedlab_core.scheduling.basic.claimants import first_claim
from schedlab_core.scheduling.basic.claims import begin_walk, has_claim, note_blocked, note_held
from schedlab_core.scheduling.basic.preemption import make_room
from schedlab_core.scheduling.basic.sleepers import EVERYONE, catch_up, reach, set_asleep
from schedlab_core.scheduling.basic.starts import start, stop_waiting
from schedlab_core.scheduling.basic.state import (
    GREEDY,
    NO_PREEMPTION,
    RECLAIM,
    STRICT,
    SchedulerState,
)
from schedlab_core.scheduling.parts.placement import estimated_end, plan
from schedlab_core.scheduling.parts.placer import may_fit
from schedlab_core.scheduling.parts.reservation import has_room, occupy_future, reserve
from schedlab_core.scheduling.parts.view import reject
from schedlab_core.scheduling.parts.waiting import ANY_LENGTH, next_task, pass_over, rewind

PLANNED, NO_ROOM, DECLINED = range(3)


@kernel
def make_pass(state: SchedulerState) -> None:
    while _walk(state):
        pass
    state.passed_at = state.placer.freed
    if state.rejects:
        _reject_waiting(state)


@kernel
def _walk(state: SchedulerState) -> bool:
    """Walk the queue from the top. Returns True after a start that may help an earlier task."""
    cluster, waiting = state.cluster, state.waiting
    state.walk += 1
    rewind(waiting)
    reclaims = state.preemption == RECLAIM
    if reclaims:
        begin_walk(state.claims)
    waiting.reach = reach(state) if state.backfill == GREEDY else EVERYONE
    first = NONE  # the task that EASY reserves for
    while not state.placer.failed:
        number = next_task(waiting)
        if number == NONE:
            break
        request = cluster.requests[state.tasks.rows[number]["request"]]
        queue = request["queue"]
        catch_up(state, number)
        held = state.held_in[queue] == state.walk
        if reclaims and (held or first != NONE) and _start_by_claim(state, number):
            return True
        if held or not within_max(cluster, request):
            if not held:
                if state.evicts_at_max and first == NONE and make_room(state, number):
                    start(state, number, True)
                    return True
                if state.backfill != GREEDY:
                    state.held_in[queue] = state.walk
                    if reclaims:
                        note_held(state.claims, request)
            set_asleep(state, number, False)
            pass_over(waiting, number, NONE)
            continue
        if first != NONE:
            if _backfill(state, number, first):
                return True
            continue
        outcome = _try_plan(state, number)
        if outcome == PLANNED:
            start(state, number, False)
            if reclaims:
                return True
            if state.backfill == GREEDY:
                waiting.reach = reach(state)
        elif outcome == NO_ROOM and state.preemption != NO_PREEMPTION and make_room(state, number):
            start(state, number, True)
            return True
        elif state.backfill == STRICT:
            return reclaims and _start_a_claim_behind(state, number)
        else:
            if state.backfill != GREEDY:
                first, waiting.reach = number, reach(state)
                if reclaims:
                    note_blocked(state.claims, request)
            _pass_unplanned(state, number, outcome)
    return False


@kernel
def _start_by_claim(state: SchedulerState, number: int) -> bool:
    """Start a task that another holds back, if its queue's minimum entitles it to."""
    request = state.tasks.rows[number]["request"]
    if not has_claim(state.claims, request):
        return False
    outcome = _try_plan(state, number)
    if outcome == PLANNED or (outcome == NO_ROOM and make_room(state, number)):
        start(state, number, outcome != PLANNED)
        return True
    if state.backfill == STRICT:
        state.claims.queues[state.cluster.requests[request]["queue"]]["closed"] = 1
    return False


@kernel
def _start_a_claim_behind(state: SchedulerState, first: int) -> bool:
    """Under `backfill: none`, try each queue's first claim."""
    claims, request = state.claims, state.tasks.rows[first]["request"]
    if has_claim(claims, request):  # it has just failed
        claims.queues[state.cluster.requests[request]["queue"]]["closed"] = 1
    note_blocked(claims, state.cluster.requests[request])
    while not state.placer.failed:
        number = first_claim(state.claimants)
        if number == NONE:
            break
        if _start_by_claim(state, number):
            return True
    return False


@kernel
def _pass_unplanned(state: SchedulerState, number: int, outcome: int) -> None:
    set_asleep(state, number, outcome == NO_ROOM)
    # A policy that looks at the task itself may accept the next with the same request.
    ask_again = outcome == DECLINED and state.per_task
    pass_over(state.waiting, number, ANY_LENGTH if ask_again else NONE)


@kernel
def _try_plan(state: SchedulerState, number: int) -> int:
    placer, request = state.placer, state.tasks.rows[number]["request"]
    if not may_fit(placer, request):
        return NO_ROOM
    if plan(state.view, number):
        return PLANNED
    if state.may_decline and total_room(state.cluster, state.cluster.requests[request], 1):
        return DECLINED
    placer.rooms[request]["most"] = 0
    return NO_ROOM


@kernel
def _backfill(state: SchedulerState, number: int, first: int) -> bool:
    """EASY: start a later task if that cannot delay the first, or else pass over it."""
    future = state.future
    if not _leaves_quota(state, number, first):
        pass_over(state.waiting, number, NONE)
        return False
    outcome = _try_plan(state, number)
    if outcome != PLANNED:
        _pass_unplanned(state, number, outcome)
        return False
    reserved = reserve(future, state.tasks.rows[first]["request"], state.view.now)
    if reserved and estimated_end(state.view, number) > future.time:
        occupy_future(future, number, 1)
        harmless = has_room(future)
        occupy_future(future, number, -1)
        if not harmless:
            set_asleep(state, number, False)
            # Others with this request would go to the same place, so they must end in time.
            longest = ANY_LENGTH if state.per_task else future.time - state.view.now
            pass_over(state.waiting, number, longest)
            return False
    start(state, number, False)
    return True


@kernel
def _leaves_quota(state: SchedulerState, number: int, first: int) -> bool:
    cluster, rows = state.cluster, state.tasks.rows
    request = cluster.requests[rows[number]["request"]]
    firsts = cluster.requests[rows[first]["request"]]
    if request["queue"] != firsts["queue"]:
        return True
    charge(cluster, request, 1)
    within = within_max(cluster, firsts)
    charge(cluster, request, -1)
    return within


@kernel
def _reject_waiting(state: SchedulerState) -> None:
    cluster, waiting = state.cluster, state.waiting
    state.walk += 1
    rewind(waiting)
    number = next_task(waiting)
    while number != NONE:
        task = state.tasks.rows[number]
        verdict = state.verdicts[task["request"]]
        if verdict["walk"] != state.walk:
            reason = why_not(cluster, cluster.requests[task["request"]])
            if reason == FITS:
                reason = REFUSED if state.backfill == GREEDY else BLOCKED
            verdict["walk"], verdict["reason"] = state.walk, reason
        reject(state.view, number, verdict["reason"])
        stop_waiting(state, number)
        number = next_task(waiting)
