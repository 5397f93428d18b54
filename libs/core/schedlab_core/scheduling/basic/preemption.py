"""Evicting running tasks for a waiting one: only if it then starts, and none that it can spare.

Nobody is evicted from a node that downtime closes to the waiting task.
"""

from schedlab_core.compiled import fire, kernel
from schedlab_core.compiled.forest import before, last
from schedlab_core.protocol.decisions import PREEMPT
from schedlab_core.records import NONE
from schedlab_core.scheduling.basic.claims import has_claim, is_free_on, is_open, may_have_claim
from schedlab_core.scheduling.basic.running import within_max_by_evicting
from schedlab_core.scheduling.basic.starts import forget, start, try_plan
from schedlab_core.scheduling.basic.state import BY_PRIORITY, RECLAIM, STRICT, BasicState
from schedlab_core.scheduling.basic.unschedulable import group_may_fit
from schedlab_core.scheduling.parts.downtime import may_meet, soonest_end
from schedlab_core.scheduling.parts.planner import (
    CLOSE,
    NO_ROOM,
    PLANNED,
    WITHIN_MIN,
    ask,
    is_plain,
    plan_job,
)
from schedlab_core.scheduling.parts.quotas import borrowed
from schedlab_core.scheduling.parts.victims import (
    begin,
    conclude,
    end_search,
    search_for,
    suffice,
    take,
)
from schedlab_core.scheduling.parts.view import decide, occupy_task, release
from schedlab_core.scheduling.parts.waiting import PICKS_MODEL
from schedlab_core.scheduling.parts.walk import only_queue


@kernel
def start_by_evicting(state: BasicState, number: int) -> bool:
    """Start a task that does not fit or is over its queue's maximum, or else change nothing."""
    victims, request = state.victims, state.tasks.rows[number]["request"]
    reclaims = state.preemption == RECLAIM
    if not (job_has_claim(state, number) if reclaims else state.preemption == BY_PRIORITY):
        return False
    by_model = reclaims and state.planner.picks_model[request]
    if not (_find_on_a_model(state, number) if by_model else _find_victims(state, number, False)):
        return False
    for at in range(victims.count):
        occupy_task(state.view, victims.chosen[at], -1)
    planned = plan_job(state.planner, number)
    for at in range(victims.count):
        if planned:
            decide(state.view, PREEMPT, victims.chosen[at])
            release(state.view, victims.chosen[at])
            forget(state, victims.chosen[at])
            state.view.horizon = state.view.now + 1
        else:
            occupy_task(state.view, victims.chosen[at], 1)
    if planned:
        start(state, number, True)
    return planned


@kernel
def _find_victims(state: BasicState, number: int, as_plain: bool) -> bool:
    victims, request = state.victims, state.tasks.rows[number]["request"]
    if as_plain:
        ask(state.planner, CLOSE, number)
    else:
        search_for(victims, number)
    if state.preemption == RECLAIM:
        began = _ask_reclaim(state, request, NONE)
    else:
        began = _take_lower_priorities(state, request)
    if began:
        conclude(victims)
    end_search(victims)
    return began and victims.count > 0


@kernel
def _find_on_a_model(state: BasicState, number: int) -> bool:
    """For the claim of a task that keeps to one GPU model. Given that one, it is as if plain.

    A search of all models may spend what the queues can give up on those that are of no use to it.
    """
    request = state.cluster.requests[state.tasks.rows[number]["request"]]
    own, beyond = request["model_set"], borrowed(state.cluster, request, True)
    found = beyond == 0 and _find_victims(state, number, False)
    for model in range(state.cluster.models):
        if not found and is_free_on(state.claims, request, beyond, model):
            request["model_set"] = state.claims.single_sets + model
            found = _find_victims(state, number, True)
            request["model_set"] = own
    return found


@kernel
def _take_lower_priorities(state: BasicState, number: int) -> bool:
    """Take victims until they suffice. Returns whether it began a search."""
    victims, requests, running = state.victims, state.cluster.requests, state.running
    request = requests[number]
    if not within_max_by_evicting(running, request, request["priority"]):
        return False
    begin(victims, number, 0)
    task = last(running.by_priority, 0)
    while task != NONE and not suffice(victims):
        other = requests[state.tasks.rows[task]["request"]]
        if other["priority"] >= request["priority"]:
            break
        if victims.lacking > 0 or victims.job != NONE or other["queue"] == request["queue"]:
            take(victims, task)
        task = before(running.by_priority, task)
    return True


@kernel
def job_has_claim(state: BasicState, number: int) -> bool:
    """A job of several tasks, or an uneven one, has a whole claim or none."""
    request = state.tasks.rows[number]["request"]
    if state.planner.picks_model[request] or is_plain(state.planner, number):
        return has_claim(state.claims, request)
    queue = state.cluster.requests[request]["queue"]
    return is_open(state.claims, queue) and ask(state.planner, WITHIN_MIN, number) != 0


@kernel
def start_by_claim(state: BasicState, number: int) -> bool:
    """Start a task that another holds back, if its queue's minimum entitles it to."""
    request = state.tasks.rows[number]["request"]
    if not job_has_claim(state, number):
        return False
    outcome = try_plan(state, number)
    if outcome == PLANNED:
        start(state, number, False)
        return True
    if outcome == NO_ROOM and start_by_evicting(state, number):
        return True
    if state.backfill == STRICT:
        state.claims.queues[state.cluster.requests[request]["queue"]]["closed"] = 1
    return False


@kernel
def group_may_claim(state: BasicState) -> bool:
    """False if no task of the current group has a claim that could start it or close its queue."""
    waiting = state.waiting
    group, question = waiting.groups[waiting.group], state.reclaim.question[0]
    if only_queue(waiting) == NONE or group["odd"] & ~PICKS_MODEL:
        return True
    if not may_have_claim(state.claims, waiting.least, waiting.most):
        return False
    if state.backfill == STRICT or group_may_fit(state):
        return True
    # A search that stood for the whole group would not know which nodes are closed to whom, or
    # which models each can take.
    drains = state.drains and may_meet(state.planner.downtime, group["longest"])
    question["only_bound"] = group["kind"] != NONE or drains or group["odd"] != 0
    question["until"] = soonest_end(state.planner.downtime, group["length"]) if drains else 0
    return _ask_reclaim(state, waiting.least, waiting.most)


@kernel
def _ask_reclaim(state: BasicState, least: int, most: int) -> bool:
    question = state.reclaim.question[0]
    question["least"], question["most"], question["answer"] = least, most, 0
    state.placer.failed |= fire(state.answer_claim) != 0
    yes: bool = question["answer"] != 0
    return yes
