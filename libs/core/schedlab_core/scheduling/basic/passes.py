"""A scheduling pass: start the first waiting task that may start, until none may.

A pass is a series of walks along the waiting queue. A walk goes on after a start that can help no
earlier task, and any other start begins a new one. So within a walk the cluster only fills and the
rules only tighten, and a group that was skipped would be skipped again.
"""

from schedlab_core.compiled import inline_kernel, kernel
from schedlab_core.model.fit import FITS, why_not, within_max
from schedlab_core.protocol.reasons import BLOCKED, REFUSED
from schedlab_core.records import NONE
from schedlab_core.scheduling.basic.alike import group_is_alike, next_to_try
from schedlab_core.scheduling.basic.claims import begin_walk, note_blocked
from schedlab_core.scheduling.basic.easy import backfill
from schedlab_core.scheduling.basic.holds import hold_back, is_held
from schedlab_core.scheduling.basic.preemption import (
    group_may_claim,
    job_has_claim,
    start_by_claim,
    start_by_evicting,
)
from schedlab_core.scheduling.basic.running import within_max_by_evicting
from schedlab_core.scheduling.basic.starts import is_within_max, pass_unplanned, start, try_plan
from schedlab_core.scheduling.basic.state import EASY, GREEDY, RECLAIM, BasicState
from schedlab_core.scheduling.basic.unschedulable import group_may_fit
from schedlab_core.scheduling.parts.planner import (
    NO_ROOM,
    PLANNED,
    REJECT_JOB,
    ask,
    is_joint,
    is_plain,
    needs_planner,
)
from schedlab_core.scheduling.parts.view import reject
from schedlab_core.scheduling.parts.waiting import clear
from schedlab_core.scheduling.parts.walk import (
    end_walk,
    next_group,
    only_queue,
    open_group,
    rewind,
    stay,
)

WALK_ON, WALK_AGAIN, FAILED = range(3)


@kernel
def make_pass(state: BasicState) -> None:
    waiting, again = state.waiting, True
    group = _group_to_walk(state)
    while again and waiting.count:
        rewind(waiting, group)
        if state.preemption == RECLAIM:
            begin_walk(state.claims)
        again = _walk_greedily(state) if state.backfill == GREEDY else _walk_in_order(state)
        group = waiting.root
    if state.rejects and waiting.count:
        _reject_waiting(state)
    end_walk(waiting)
    state.passed_at, state.joined = state.placer.freed, 0


@inline_kernel
def _group_to_walk(state: BasicState) -> int:
    """A greedy pass leaves nothing that could start, until something is freed or claims change."""
    settled = state.backfill == GREEDY and state.preemption != RECLAIM and not state.may_decline
    if settled and state.joined == 1 and state.passed_at == state.placer.freed:
        leaf: int = state.waiting.leaves[state.newcomer]
        return leaf
    return state.waiting.root


@kernel
def _try_start(state: BasicState, number: int) -> int:
    """Start the current group's first task, which no other holds back, if it fits or may evict."""
    outcome = try_plan(state, number) if is_within_max(state, number) else NO_ROOM
    if outcome == PLANNED:
        start(state, number, False)
        # It may now borrow, so that an earlier task of another queue can evict.
        return WALK_AGAIN if state.preemption == RECLAIM else WALK_ON
    if outcome == NO_ROOM and start_by_evicting(state, number):
        return WALK_AGAIN
    pass_unplanned(state, number, outcome)
    return FAILED


@kernel
def _walk_greedily(state: BasicState) -> bool:
    """Start any task that can. Returns whether to walk again."""
    while not state.placer.failed and next_group(state.waiting):
        if _group_may_start(state):
            group = state.waiting.groups[state.waiting.group]
            number = group["head"] if group_is_alike(state) else open_group(state.waiting)
            if number != NONE and _try_start(state, number) == WALK_AGAIN:
                return True
    return False


@kernel
def _group_may_start(state: BasicState) -> bool:
    cluster, waiting = state.cluster, state.waiting
    least, most = cluster.requests[waiting.least], cluster.requests[waiting.most]
    over = state.has_max and only_queue(waiting) != NONE and not within_max(cluster, least)
    if over and not (
        state.any_may_evict and within_max_by_evicting(state.running, least, most["priority"])
    ):
        return False
    return group_may_fit(state) or (state.preemption == RECLAIM and group_may_claim(state))


@kernel
def _walk_in_order(state: BasicState) -> bool:
    """Start tasks up to the first that cannot start. Returns whether to walk again."""
    waiting, reclaims = state.waiting, state.preemption == RECLAIM
    while not state.placer.failed and next_group(waiting):
        group = waiting.groups[waiting.group]
        if is_held(state, group["queue"]):
            if only_queue(waiting) == NONE or (reclaims and group_may_claim(state)):
                number = next_to_try(state)
                if number != NONE:
                    if start_by_claim(state, number):
                        return True
                    hold_back(state, number)
            continue
        # A group can stay shut, unless its first task may fail where one like it would not.
        number = group["head"]
        alone = state.per_task or state.drains or is_joint(state.planner, number)
        if alone and open_group(waiting) == NONE:
            continue
        step = _try_start(state, number)
        if step == WALK_AGAIN:
            return True
        if step == FAILED:
            if group["bit"]:
                stay(waiting)
            if is_within_max(state, number):
                return _walk_behind(state, number)
            hold_back(state, number)
    return False


@kernel
def _walk_behind(state: BasicState, first: int) -> bool:
    """Walk on behind the first task that cannot start. Returns whether a task started."""
    claims, request = state.claims, state.cluster.requests[state.tasks.rows[first]["request"]]
    if state.preemption == RECLAIM:
        if state.backfill != EASY and job_has_claim(state, first):  # which has just failed
            claims.queues[request["queue"]]["closed"] = 1
        note_blocked(claims, request)
    if state.backfill == EASY:
        state.first = first
        return backfill(state, state.waiting.kinds[state.tasks.rows[first]["request"]])
    while state.preemption == RECLAIM and not state.placer.failed and next_group(state.waiting):
        if group_may_claim(state):
            number = next_to_try(state)
            if number != NONE and start_by_claim(state, number):
                return True
    return False


@kernel
def _reject_waiting(state: BasicState) -> None:
    cluster, waiting = state.cluster, state.waiting
    rewind(waiting, waiting.root)
    while next_group(waiting):
        number = open_group(waiting)
        if number == NONE:
            continue
        if not is_plain(state.planner, number):
            ask(state.planner, REJECT_JOB, number)
            continue
        kind = waiting.groups[waiting.group]["kind"]
        verdict = state.verdicts[kind]
        if verdict["walk"] != waiting.walk:
            reason = why_not(cluster, cluster.requests[kind])
            verdict["walk"], verdict["reason"] = waiting.walk, reason
        reason = verdict["reason"]
        if reason == FITS:
            refused = state.backfill == GREEDY and not needs_planner(state.planner, number)
            reason = REFUSED if refused else BLOCKED
        reject(state.view, number, reason)
    clear(waiting)
