"""Building a window of coming events, and settling the part of it that a scheduler consumed.

Invariants: building takes the listed events of tasks off the agenda, and changes no task. Settling
puts back those that were not consumed. So the state after an instant is the same whatever window
it came in.
"""

from schedlab_core.compiled import entry, inline_kernel, kernel, small_kernel
from schedlab_core.engine.complaints import ACCEPTED, OUT_OF_ORDER, OVERRAN, TOO_MANY_INSTANTS
from schedlab_core.engine.decisions import apply_decision
from schedlab_core.engine.progress import attempt_setup, course, run_time_bound
from schedlab_core.engine.segments import end_segment, set_state
from schedlab_core.engine.state import FINISHED, RETURNING, STILL_RUNNING, WAITING, EngineState
from schedlab_core.protocol.agenda import (
    ARRIVAL,
    FINISH,
    RETURN,
    WAKE_UP,
    cancel,
    entry_at,
    next_task_event,
    next_wake_up,
    pass_timers,
    put_back,
    take,
)
from schedlab_core.protocol.cursor import MAX_INSTANTS, next_time, rewind, step
from schedlab_core.protocol.decisions import MAX_IDLE_WAKES
from schedlab_core.protocol.events import END, TASK_FINISHED, TASK_SUBMITTED, TIMER
from schedlab_core.records import NONE, Record
from schedlab_core.units import NEVER

MIN_BUDGET, MAX_BUDGET = 16, 4096
LONG_WINDOW = 128
"""From this many events on, listing more in vain costs more than another round trip."""


@entry
def build_window(state: EngineState) -> int:
    """List the coming instants as they would be if nothing more were decided."""
    agenda = state.agenda
    timer, tick, wakes = agenda.timer, agenda.tick, state.idle_wakes
    likely_end = NEVER  # where the scheduler has to stop if it starts every task listed
    state.event_count = state.instants = state.applied = 0
    is_open = _may_be_open(state)
    if is_open:
        agenda.timer = agenda.tick = NEVER  # the scheduler adds its own
    while True:
        state.next_time = next_task_event(agenda)
        time = min(state.next_time, next_wake_up(agenda))
        full = state.instants == state.max_instants or state.event_count >= state.budget
        if full or time >= state.stop or (time >= likely_end and state.event_count >= LONG_WINDOW):
            break
        # `ending` judges a timer after which nothing is to come, and a full count of idle ones.
        only_timers = state.next_time >= NEVER and time > state.last_submit
        if (only_timers or wakes >= MAX_IDLE_WAKES) and (state.instants or not state.must_wake):
            break
        state.instants += 1
        while True:
            source, number = take(agenda, time)
            if source == NONE:
                break
            _add_event(state, time, source, number)
            wakes += source == WAKE_UP
            if source == ARRIVAL and not is_open:
                likely_end = min(likely_end, time + state.events[state.event_count - 1]["bound"])
    # Decisions replace timers, so these pass only as their instants are settled.
    agenda.timer, agenda.tick = timer, tick
    if is_open:
        _add_event(state, min(state.next_time, state.stop), NONE, 0)
    return state.event_count


@small_kernel
def _may_be_open(state: EngineState) -> bool:
    """Timers alone, and those that could fill the count of idle ones, come in closed windows."""
    has_tasks = next_task_event(state.agenda) < state.stop and not state.must_wake
    has_room = state.idle_wakes + MAX_INSTANTS <= MAX_IDLE_WAKES
    return state.may_run_ahead != 0 and has_tasks and has_room


@small_kernel
def _add_event(state: EngineState, time: int, source: int, number: int) -> None:
    event = state.events[state.event_count]
    state.event_count += 1
    event["time"], event["task"] = time, number
    event["node"] = event["gpu"] = 0
    event["request"] = event["setup"] = event["estimate"] = event["bound"] = event["work"] = 0
    if source == FINISH:
        event["kind"] = TASK_FINISHED
    elif source == WAKE_UP:
        event["kind"] = TIMER
    elif source == NONE:
        event["kind"] = END
    else:
        task = state.tasks[number]
        event["kind"], event["request"] = TASK_SUBMITTED, task["request"]
        event["setup"] = state.resume_cost + attempt_setup(state, task)
        event["estimate"] = course(state, task, task["estimate"])
        event["bound"] = run_time_bound(state, task)
        if state.may_run_ahead:
            event["work"] = course(state, task, task["duration"])


@entry
def settle_window(state: EngineState) -> int:
    """Apply the consumed instants, each followed by its decisions, and return the verdict."""
    cursor = state.cursor
    rewind(cursor, state.event_count)
    state.at_decision, state.horizon = 0, NEVER
    for instant in range(state.consumed):
        state.now = next_time(cursor)
        if state.now >= NEVER:
            state.instants = instant
            return TOO_MANY_INSTANTS
        if state.now >= state.horizon:
            return OVERRAN
        while step(cursor, state.now):
            if not state.applied:
                _apply_event(state, cursor.event[0])
        if instant == state.consumed - 1:  # only then may a task be stopped, whose finish is listed
            _put_back_unconsumed(state)
        verdict = _apply_decisions(state)
        if verdict != ACCEPTED:
            return verdict
    # Events past the consumed ones were listed in vain, but a short window costs a round trip.
    wanted = max(cursor.at + cursor.at // 2, state.budget - state.budget // 4)
    state.budget = min(max(wanted, MIN_BUDGET), MAX_BUDGET)
    return ACCEPTED if state.at_decision == state.decision_count else OUT_OF_ORDER


@inline_kernel
def _apply_decisions(state: EngineState) -> int:
    """Those of this instant and, from a scheduler with its own clock, those before the next."""
    while state.at_decision < state.decision_count:
        time = state.decisions[state.at_decision]["time"]
        if time != state.now:
            if not (state.has_own_clock and state.now < time < next_time(state.cursor) < NEVER):
                break
            state.now = time
            if time >= state.horizon:
                return OVERRAN
        verdict = apply_decision(state)
        if verdict != ACCEPTED:
            return verdict
    return ACCEPTED


@kernel
def _put_back_unconsumed(state: EngineState) -> None:
    for at in range(state.cursor.listed - 1, state.cursor.at - 1, -1):
        event = state.events[at]
        if event["kind"] == TASK_FINISHED:
            put_back(state.agenda, FINISH, event["task"], event["time"])
        elif event["kind"] == TASK_SUBMITTED:
            returns = state.tasks[event["task"]]["state"] == RETURNING
            put_back(state.agenda, RETURN if returns else ARRIVAL, event["task"], event["time"])


@small_kernel
def _apply_event(state: EngineState, event: Record) -> None:
    if event["kind"] == TASK_FINISHED:
        end_segment(state, event["task"], FINISHED)
    elif event["kind"] == TASK_SUBMITTED:
        set_state(state, state.tasks[event["task"]], WAITING)
    else:
        pass_timers(state.agenda, state.now)
        state.idle_wakes += state.now > state.last_submit


@entry
def close_segments(state: EngineState) -> int:
    """End the placements of what still runs, at the trial's end."""
    agenda = state.agenda
    while agenda.count:
        source, number = entry_at(agenda, agenda.count - 1)
        if source == FINISH:
            end_segment(state, number, STILL_RUNNING)
        else:
            cancel(agenda, number)
    return 0
