"""What `basic` records of a task when it starts, and when it stops."""

from schedlab_core.compiled import fire, inline_kernel, kernel
from schedlab_core.compiled.forest import insert, remove
from schedlab_core.records import Record
from schedlab_core.scheduling.basic.claimants import relist
from schedlab_core.scheduling.basic.claims import count_borrower
from schedlab_core.scheduling.basic.state import EASY, NO_PREEMPTION, RECLAIM, SchedulerState
from schedlab_core.scheduling.parts.placement import estimated_end, start_as_planned
from schedlab_core.scheduling.parts.quotas import borrowed, named
from schedlab_core.scheduling.parts.reservation import add_running, drop_running
from schedlab_core.scheduling.parts.waiting import leave


@kernel
def start(state: SchedulerState, number: int, evicted: bool) -> None:
    """Start a task that stands in line, as planned. `evicted`: whether it had victims."""
    cluster, task = state.cluster, state.tasks.rows[number]
    request = cluster.requests[task["request"]]
    if state.backfill == EASY:
        add_running(state.future, number, estimated_end(state.view, number))
    if state.preemption != NO_PREEMPTION:
        insert(state.by_start, state.levels[task["request"]], number, state.view.now, 0)
        if state.evicts_at_max:
            insert(state.by_queue, request["queue"], number, state.levels[task["request"]], 0)
        if state.preemption == RECLAIM:
            _protect(state, task, evicted)
    start_as_planned(state.view, number)
    _rank_queue(state, request["queue"])
    stop_waiting(state, number)


@kernel
def _protect(state: SchedulerState, task: Record, evicted: bool) -> None:
    request = state.cluster.requests[task["request"]]
    within = named(state.cluster, request) != 0 and borrowed(state.cluster, request, True) == 0
    task["guaranteed"], task["evicted"] = within, evicted
    if not within:
        count_borrower(state.claims, request["queue"], 1)


@inline_kernel
def stop_waiting(state: SchedulerState, number: int) -> None:
    leave(state.waiting, number)
    if state.lists_claimants:
        relist(state.claimants, state.tasks.rows[number]["request"])


@kernel
def forget(state: SchedulerState, number: int) -> None:
    """Strike a task that no longer runs from the records of those that do."""
    task = state.tasks.rows[number]
    request = state.cluster.requests[task["request"]]
    if state.backfill == EASY:
        drop_running(state.future, number)
    if state.preemption != NO_PREEMPTION:
        remove(state.by_start, state.levels[task["request"]], number)
        if state.evicts_at_max:
            remove(state.by_queue, request["queue"], number)
        if state.preemption == RECLAIM and not task["guaranteed"]:
            count_borrower(state.claims, request["queue"], -1)
    _rank_queue(state, request["queue"])


@kernel
def _rank_queue(state: SchedulerState, queue: int) -> None:
    if state.ranks_queues:
        state.ranking.queue = queue
        fire(state.find_rank)
        state.waiting.ranks[queue] = state.ranking.rank
