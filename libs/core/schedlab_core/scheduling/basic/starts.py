"""Planning and starting a task, and what `basic` records when it starts and when it stops."""

from schedlab_core.compiled import fire, inline_kernel, kernel
from schedlab_core.model.fit import total_room, within_max
from schedlab_core.records import NONE
from schedlab_core.scheduling.basic.alike import pass_alike
from schedlab_core.scheduling.basic.reclaim import note_start, note_stop
from schedlab_core.scheduling.basic.running import add_task, remove_task
from schedlab_core.scheduling.basic.state import EASY, NO_PREEMPTION, RECLAIM, BasicState
from schedlab_core.scheduling.parts.placement import estimated_end, plan, start_as_planned
from schedlab_core.scheduling.parts.placer import may_fit, note_no_room
from schedlab_core.scheduling.parts.planner import (
    DECLINED,
    NO_ROOM,
    PLAN,
    PLANNED,
    WITHIN_MAX,
    ask,
    is_joint,
    is_plain,
    job_end,
    needs_planner,
    take_turn,
)
from schedlab_core.scheduling.parts.reservation import add_running, drop_running
from schedlab_core.scheduling.parts.waiting import leave, set_rank


@kernel
def try_plan(state: BasicState, number: int) -> int:
    placer, request = state.placer, state.tasks.rows[number]["request"]
    if is_plain(state.planner, number) and not may_fit(placer, request):
        return NO_ROOM
    if needs_planner(state.planner, number):
        outcome = ask(state.planner, PLAN, number)
        return DECLINED if placer.failed else outcome
    if plan(state.view, number):
        return PLANNED
    if state.may_decline and total_room(state.cluster, state.cluster.requests[request], 1):
        return DECLINED
    note_no_room(placer, request)
    return NO_ROOM


@inline_kernel
def is_within_max(state: BasicState, number: int) -> bool:
    if is_joint(state.planner, number):
        return ask(state.planner, WITHIN_MAX, number) != 0
    return within_max(state.cluster, state.cluster.requests[state.tasks.rows[number]["request"]])


@inline_kernel
def pass_unplanned(state: BasicState, number: int, outcome: int) -> None:
    """Skip the tasks like one that has no plan, unless a policy that looks at each declined it."""
    if outcome != DECLINED or not state.per_task:
        pass_alike(state, number, NONE)


@kernel
def start(state: BasicState, leader: int, evicted: bool) -> None:
    """Start a job of the current group, as planned. `evicted`: whether it had victims."""
    leave(state.waiting, leader)
    for place in range(leader, job_end(state.planner, leader)):
        number = take_turn(state.planner, place)
        if state.backfill == EASY:
            add_running(state.reservation, number, estimated_end(state.view, number))
        if state.preemption != NO_PREEMPTION:
            add_task(state.running, number, state.view.now)
            if state.preemption == RECLAIM:
                note_start(state.reclaim, number, evicted)
        start_as_planned(state.view, number)
        _rank_queue(state, number)


@kernel
def forget(state: BasicState, number: int) -> None:
    """Remove a task that no longer runs from the records of those that do."""
    if state.backfill == EASY:
        drop_running(state.reservation, number)
    if state.preemption != NO_PREEMPTION:
        remove_task(state.running, number)
        if state.preemption == RECLAIM:
            note_stop(state.reclaim, number)
    _rank_queue(state, number)


@inline_kernel
def _rank_queue(state: BasicState, number: int) -> None:
    if state.ranks_queues:
        queue = state.cluster.requests[state.tasks.rows[number]["request"]]["queue"]
        state.ranking.queue = queue
        fire(state.find_rank)
        set_rank(state.waiting, queue, state.ranking.rank)
