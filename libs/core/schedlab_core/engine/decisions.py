"""Checking and applying a scheduler's decisions, none of which is trusted."""

from schedlab_core.compiled import inline_kernel, kernel
from schedlab_core.engine.agenda import RETURN, add
from schedlab_core.engine.progress import run_time_bound
from schedlab_core.engine.segments import begin_segment, end_segment, set_state
from schedlab_core.engine.state import (
    PREEMPTED,
    REJECTED,
    RUNNING,
    SUSPENDED,
    WAITING,
    EngineState,
)
from schedlab_core.model.cluster import hold
from schedlab_core.model.fit import fits, may_take, within_max
from schedlab_core.model.run_time import later, size_range
from schedlab_core.protocol import features
from schedlab_core.protocol.decisions import PREEMPT, START, SUSPEND, TICK, WAKE
from schedlab_core.protocol.reasons import BLOCKED, CANCELLED, GIVEN_UP, NO_CPU
from schedlab_core.records import Record
from schedlab_core.units import NEVER

(
    ACCEPTED,
    OVERRAN,
    OUT_OF_ORDER,
    UNKNOWN_KIND,
    UNKNOWN_TASK,
    UNKNOWN_NODE,
    UNKNOWN_REASON,
    NOT_WAITING,
    NOT_RUNNING,
    NO_PREEMPTION,
    PARTIAL_GANG,
    NOT_SPREAD,
    NO_FIT,
    WRONG_DEVICES,
    OVER_MAX,
    NO_SUSPENSION,
    NO_RESIZING,
    NO_TIMERS,
    WRONG_SIZE,
    IN_THE_PAST,
) = range(20)

COMPLAINTS = {
    OUT_OF_ORDER: "its time is no consumed instant's, or is out of order",
    UNKNOWN_KIND: "there is no such kind of decision",
    UNKNOWN_TASK: "there is no such task",
    UNKNOWN_NODE: "there is no such node",
    UNKNOWN_REASON: f"its reason is not one of {NO_CPU} to {BLOCKED}, or {GIVEN_UP} to {CANCELLED}",
    NOT_WAITING: "the task is not waiting",
    NOT_RUNNING: "the task is not running",
    NO_PREEMPTION: "the experiment allows no preemption",
    PARTIAL_GANG: "a task needs a row for each of its workers, one after another",
    NOT_SPREAD: "the task is spread, and has a worker on that node already",
    NO_FIT: "the worker does not fit that node",
    WRONG_DEVICES: "those GPUs are not free, or not as many as the worker takes there",
    OVER_MAX: "its queue would exceed its maximum",
    NO_SUSPENSION: f"the trial was opened without the feature {features.SUSPENSION!r}",
    NO_RESIZING: f"the trial was opened without the feature {features.RESIZING!r}",
    NO_TIMERS: f"the trial was opened without the feature {features.TIMERS!r}",
    WRONG_SIZE: "that is outside the task's min_workers to max_workers",
    IN_THE_PAST: "that is in the past",
}


@kernel
def apply_decision(state: EngineState) -> int:
    """Apply the decision at `at_decision` and step past it, or stay at the bad row."""
    decision = state.decisions[state.at_decision]
    number, kind = decision["task"], decision["kind"]
    if kind in (WAKE, TICK):
        verdict = _set_timer(state, decision)
    elif not START <= kind <= SUSPEND:
        return UNKNOWN_KIND
    elif not 0 <= number < len(state.tasks):
        return UNKNOWN_TASK
    elif kind in (PREEMPT, SUSPEND):
        verdict = _stop(state, number, kind)
    elif state.tasks[number]["state"] != WAITING:
        return NOT_WAITING
    elif kind == START:
        return _start(state, number, decision["workers"])
    else:
        verdict = _reject(state, state.tasks[number], decision["reason"])
    state.at_decision += verdict == ACCEPTED
    return verdict


@kernel
def _set_timer(state: EngineState, decision: Record) -> int:
    if not state.may_set_timers:
        return NO_TIMERS
    if decision["delay"] < 0:
        return IN_THE_PAST
    agenda, delay = state.agenda, min(decision["delay"], NEVER)
    time = later(state.now, delay) if delay else NEVER
    if decision["kind"] == WAKE:
        replaced, agenda.timer = agenda.timer, time
    else:
        replaced, agenda.tick, agenda.period = agenda.tick, time, delay
    state.horizon = min(state.horizon, time, replaced)
    return ACCEPTED


@kernel
def _stop(state: EngineState, number: int, kind: int) -> int:
    if kind == PREEMPT and not state.may_preempt:
        return NO_PREEMPTION
    if kind == SUSPEND and not state.may_suspend:
        return NO_SUSPENSION
    if state.tasks[number]["state"] != RUNNING:
        return NOT_RUNNING
    end_segment(state, number, PREEMPTED if kind == PREEMPT else SUSPENDED)
    if kind == PREEMPT:
        add(state.agenda, RETURN, number, state.now + 1)
    state.horizon = state.now + 1
    return ACCEPTED


@kernel
def _reject(state: EngineState, task: Record, reason: int) -> int:
    if not (NO_CPU <= reason <= BLOCKED or GIVEN_UP <= reason <= CANCELLED):
        return UNKNOWN_REASON
    set_state(state, task, REJECTED)
    task["reason"], task["finish"] = reason, state.now
    return ACCEPTED


@kernel
def _start(state: EngineState, number: int, size: int) -> int:
    cluster, task = state.cluster, state.tasks[number]
    request = cluster.requests[task["request"]]
    if size and size != request["workers"]:
        if not state.may_resize:
            return NO_RESIZING
        least, most = size_range(request)
        if not least <= size <= most:
            return WRONG_SIZE
        # Fit and the queue's maximum go by the size that it is given.
        state.resized[0] = request
        request = state.resized[0]
        request["workers"] = size
    if not within_max(cluster, request):
        return OVER_MAX
    first_row = state.placed
    for _ in range(request["workers"]):
        if not _is_worker_row(state, number, size):
            state.at_decision -= 1
            return PARTIAL_GANG
        decision = state.decisions[state.at_decision]
        node, devices = decision["node"], decision["devices"]
        if not 0 <= node < len(cluster.nodes):
            return UNKNOWN_NODE
        if request["spread"] and state.last_row_on[node] >= first_row:
            return NOT_SPREAD
        if not fits(cluster, cluster.nodes[node], request):
            return NO_FIT
        if not may_take(cluster, node, request, devices):
            return WRONG_DEVICES
        hold(cluster, node, request, devices, 1)
        row = state.placements[state.placed]
        row["node"], row["devices"] = node, devices
        state.last_row_on[node] = state.placed
        state.placed += 1
        state.at_decision += 1
    if not task["segments"]:
        state.horizon = min(state.horizon, state.now + run_time_bound(state, task))
    begin_segment(state, number, request["workers"])
    # No event gives a resumed task a new bound, so the scheduler is held only to its finish.
    state.horizon = min(state.horizon, task["finish"])
    return ACCEPTED


@inline_kernel
def _is_worker_row(state: EngineState, number: int, size: int) -> bool:
    """Return whether the decision at `at_decision` places a worker of the task being started."""
    if state.at_decision == state.decision_count:
        return False
    row = state.decisions[state.at_decision]
    same: bool = (row["task"] == number) & (row["time"] == state.now) & (row["workers"] == size)
    return same and row["kind"] == START
