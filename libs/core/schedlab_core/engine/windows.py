"""Building a window of coming events, and settling the part of it that a scheduler consumed."""

from schedlab_core.compiled import entry, kernel, small_kernel
from schedlab_core.compiled.forest import after, first, remove
from schedlab_core.engine.attempts import end_attempt, run_time_bound, setup_time, work_left
from schedlab_core.engine.decisions import ACCEPTED, OUT_OF_ORDER, OVERRAN, apply_decision
from schedlab_core.engine.finishes import expect, withdraw
from schedlab_core.engine.state import FINISHED, RETURNING, STILL_RUNNING, WAITING, EngineState
from schedlab_core.protocol.events import TASK_FINISHED, TASK_SUBMITTED
from schedlab_core.records import NONE, Record
from schedlab_core.units import NEVER

MIN_BUDGET, MAX_BUDGET = 16, 4096
LONG_WINDOW = 128
"""From this many events on, listing more in vain costs more than another round trip."""


@entry
def build_window(state: EngineState) -> int:
    """List the coming instants as they would be if nothing more were decided."""
    running, returning = state.running, first(state.returning, 0)
    arrived = state.arrived
    likely_end = NEVER  # where the scheduler has to stop if it starts every task listed
    state.event_count = state.instants = state.applied = 0
    while True:
        time = running.heap[0]["time"] if running.count else NEVER
        if returning != NONE:
            time = min(time, state.returning.links[returning]["key"])
        if arrived < len(state.arrivals):
            time = min(time, state.tasks[state.arrivals[arrived]]["submit"])
        state.next_time = time
        full = state.instants == state.max_instants or state.event_count >= state.budget
        if full or time >= state.stop or (time >= likely_end and state.event_count >= LONG_WINDOW):
            return state.event_count
        state.instants += 1
        while running.count and running.heap[0]["time"] == time:
            _add_event(state, time, TASK_FINISHED, running.heap[0]["task"])
            withdraw(running, running.heap[0]["task"])
        while returning != NONE and state.returning.links[returning]["key"] == time:
            _add_event(state, time, TASK_SUBMITTED, returning)
            returning = after(state.returning, returning, 0)
        while (
            arrived < len(state.arrivals) and state.tasks[state.arrivals[arrived]]["submit"] == time
        ):
            _add_event(state, time, TASK_SUBMITTED, state.arrivals[arrived])
            likely_end = min(likely_end, time + state.events[state.event_count - 1]["bound"])
            arrived += 1


@small_kernel
def _add_event(state: EngineState, time: int, kind: int, number: int) -> None:
    event, task = state.events[state.event_count], state.tasks[number]
    state.event_count += 1
    event["time"], event["kind"], event["task"] = time, kind, number
    event["node"] = event["gpu"] = 0
    event["request"] = event["setup"] = event["estimate"] = event["bound"] = 0
    if kind == TASK_SUBMITTED:
        event["request"] = task["request"]
        event["setup"] = setup_time(state, task)
        event["estimate"] = work_left(state, task, task["estimate"])
        event["bound"] = run_time_bound(state, task)


@entry
def settle_window(state: EngineState) -> int:
    """Apply the consumed instants, each followed by its decisions. Returns what was wrong."""
    at_event = state.at_decision = 0
    state.horizon = NEVER
    _expect_again(state)
    for _ in range(state.consumed):
        state.now = state.events[at_event]["time"]
        if state.now >= state.horizon:
            return OVERRAN
        while at_event < state.event_count and state.events[at_event]["time"] == state.now:
            if not state.applied:
                _apply_event(state, state.events[at_event])
            at_event += 1
        while (
            state.at_decision < state.decision_count
            and state.decisions[state.at_decision]["time"] == state.now
        ):
            verdict = apply_decision(state)
            if verdict != ACCEPTED:
                return verdict
    # Events past the consumed ones were listed in vain, but a short window costs a round trip.
    wanted = max(at_event + at_event // 2, state.budget - state.budget // 4)
    state.budget = min(max(wanted, MIN_BUDGET), MAX_BUDGET)
    return ACCEPTED if state.at_decision == state.decision_count else OUT_OF_ORDER


@kernel
def _expect_again(state: EngineState) -> None:
    """The finishes in instants that were not consumed are still to come."""
    at = state.event_count - 1
    for _ in range(state.instants - state.consumed):
        time = state.events[at]["time"]
        while at >= 0 and state.events[at]["time"] == time:
            if state.events[at]["kind"] == TASK_FINISHED:
                expect(state.running, state.events[at]["task"], time)
            at -= 1


@small_kernel
def _apply_event(state: EngineState, event: Record) -> None:
    task = state.tasks[event["task"]]
    if event["kind"] == TASK_FINISHED:
        end_attempt(state, event["task"], FINISHED)
        return
    if task["state"] == RETURNING:
        remove(state.returning, 0, event["task"])
    else:
        state.arrived += 1
    task["state"] = WAITING


@entry
def close_attempts(state: EngineState) -> int:
    """End the placements of what still runs, at the trial's end."""
    running = state.running
    while running.count:
        end_attempt(state, running.heap[running.count - 1]["task"], STILL_RUNNING)
    return 0
