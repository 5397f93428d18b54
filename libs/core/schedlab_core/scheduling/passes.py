"""A scheduling pass: start the first waiting task that may start, until none may."""

from schedlab_core.compiled import kernel
from schedlab_core.model.cluster import charge
from schedlab_core.model.fit import FITS, total_room, why_not, within_max
from schedlab_core.model.protocol import BLOCKED, NONE, REFUSED, REJECT
from schedlab_core.scheduling.placer import may_fit
from schedlab_core.scheduling.preemption import make_room
from schedlab_core.scheduling.reservation import has_room, occupy_future, reserve
from schedlab_core.scheduling.sleepers import EVERYONE, catch_up, reach, set_asleep
from schedlab_core.scheduling.starts import decide, estimated_end, plan, start
from schedlab_core.scheduling.state import GREEDY, NO_PREEMPTION, RECLAIM, STRICT, SchedulerState
from schedlab_core.scheduling.tasks import AWAY
from schedlab_core.scheduling.waiting import ANY_LENGTH, leave, next_task, pass_over, rewind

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
    waiting.reach = reach(state) if state.backfill == GREEDY else EVERYONE
    first = NONE  # the task that EASY reserves for
    while not state.placer.failed:
        number = next_task(waiting)
        if number == NONE:
            break
        request = cluster.requests[state.tasks.rows[number]["request"]]
        queue = request["queue"]
        catch_up(state, number)
        if state.held_in[queue] == state.walk or not within_max(cluster, request):
            if state.backfill != GREEDY:
                state.held_in[queue] = state.walk
            set_asleep(state, number, False)
            pass_over(waiting, number, NONE)
            continue
        if first != NONE:
            if _backfill(state, number, first):
                return True
            continue
        outcome = _try_plan(state, number)
        if outcome == PLANNED:
            start(state, number)
            if state.preemption == RECLAIM:
                return True
            if state.backfill == GREEDY:
                waiting.reach = reach(state)
        elif outcome == NO_ROOM and state.preemption != NO_PREEMPTION and make_room(state, number):
            start(state, number)
            return True
        elif state.backfill == STRICT:
            break
        else:
            if state.backfill != GREEDY:
                first, waiting.reach = number, reach(state)
            _pass_unplanned(state, number, outcome)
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
    if plan(state, number):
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
    reserved = reserve(future, state.tasks.rows[first]["request"], state.now)
    if reserved and estimated_end(state, number) > future.time:
        occupy_future(future, number, 1)
        harmless = has_room(future)
        occupy_future(future, number, -1)
        if not harmless:
            set_asleep(state, number, False)
            # Others with this request would go to the same place, so they must end in time.
            longest = ANY_LENGTH if state.per_task else future.time - state.now
            pass_over(state.waiting, number, longest)
            return False
    start(state, number)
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
        decide(state, REJECT, number)["reason"] = verdict["reason"]
        leave(waiting, number)
        task["state"] = AWAY
        number = next_task(waiting)
