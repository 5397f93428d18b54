"""Checking and applying a scheduler's decisions, none of which is trusted."""

from schedlab_core.compiled import inline_kernel, kernel
from schedlab_core.engine.complaints import (
    ACCEPTED,
    IN_THE_PAST,
    NO_PREEMPTION,
    NO_SUSPENSION,
    NO_TIMERS,
    NOT_RUNNING,
    NOT_TOGETHER,
    NOT_WAITING,
    UNKNOWN_KIND,
    UNKNOWN_REASON,
    UNKNOWN_TASK,
)
from schedlab_core.engine.segments import end_segment, set_state
from schedlab_core.engine.starts import start_task
from schedlab_core.engine.state import PREEMPTED, REJECTED, RUNNING, SUSPENDED, WAITING, EngineState
from schedlab_core.protocol.agenda import RETURN, add, replace_timer
from schedlab_core.protocol.decisions import PREEMPT, START, SUSPEND, TICK, WAKE
from schedlab_core.protocol.reasons import BLOCKED, CANCELLED, GIVEN_UP, NO_CPU
from schedlab_core.records import Record
from schedlab_core.units import NEVER


@kernel
def apply_decision(state: EngineState) -> int:
    """Apply the decision at `at_decision` and step past it, or stay at the bad row."""
    verdict = _apply(state)
    if verdict == ACCEPTED and state.unstarted:
        at = state.at_decision
        if at == state.decision_count or state.decisions[at]["time"] != state.now:
            state.at_decision = state.first_together
            return NOT_TOGETHER
    return verdict


@inline_kernel
def _apply(state: EngineState) -> int:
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
        return start_task(state, number)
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
    delay = min(decision["delay"], NEVER)
    changed = replace_timer(state.agenda, decision["kind"] == TICK, state.now, delay)
    if not state.cursor.end:
        state.horizon = min(state.horizon, changed)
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
