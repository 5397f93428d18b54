"""The scheduler's loop: a window's events, and between them its own timers.

Timers that fall within a window are worked through there, so only the next after it is set with
the engine. Those that can start nothing are not set at all, and are caught up with later.
"""

from schedlab_core.compiled import entry, kernel, small_kernel
from schedlab_core.model.fit import FITS, why_not
from schedlab_core.protocol.cursor import next_time
from schedlab_core.protocol.decisions import WAKE
from schedlab_core.protocol.events import TASK_FINISHED, TASK_INTERRUPTED, TASK_SUBMITTED, TIMER
from schedlab_core.protocol.reasons import BLOCKED
from schedlab_core.records import UNLIMITED
from schedlab_core.scheduling.parts.tasks import WAITING
from schedlab_core.scheduling.parts.view import (
    begin_window,
    last_event,
    next_event,
    next_instant,
    set_timer,
)
from schedlab_core.scheduling.slurm.arrivals import admit
from schedlab_core.scheduling.slurm.backfill import backfill_pass
from schedlab_core.scheduling.slurm.closures import pass_closures
from schedlab_core.scheduling.slurm.holds import (
    advance,
    end_job,
    give_up,
    note_submission,
    set_alarm,
)
from schedlab_core.scheduling.slurm.jobs import (
    ARRIVED,
    BEGIN,
    GRACE_OVER,
    NO_ALARM,
    QUEUED,
    STOPPED,
    UNSEEN,
)
from schedlab_core.scheduling.slurm.line import item_at
from schedlab_core.scheduling.slurm.main_pass import main_pass
from schedlab_core.scheduling.slurm.priority import note_arrival, recalculate
from schedlab_core.scheduling.slurm.rooms import refresh
from schedlab_core.scheduling.slurm.runs import (
    note_stop,
    preempt_job,
    reach_time_limit,
    requeue,
    resume_suspended,
)
from schedlab_core.scheduling.slurm.state import State, call_main_pass, note_change, request_of
from schedlab_core.units import NEVER


@entry
def decide_window(state: State) -> int:
    view = state.view
    if not view.window:
        for node in range(len(state.rooms.now)):
            refresh(state.rooms, node)
            state.rooms.idle[node] = state.rooms.now[node]
    begin_window(view)
    while next_time(view.cursor) < NEVER:
        due = _next_due(state, True)
        if due < min(next_time(view.cursor), view.horizon):
            view.now = due
        elif next_instant(view):
            _apply_events(state)
        else:
            break
        _do_what_is_due(state)
        while _next_due(state, True) <= view.now:  # one pass may call for another at once
            _do_what_is_due(state)
    wake = _next_due(state, False)
    if view.consumed and wake != view.cursor.agenda.timer:
        set_timer(view, WAKE, wake)
    return 0


@small_kernel
def _next_due(state: State, even_idle: bool) -> int:
    timers, due = state.timers, NEVER
    if state.alarms.length:
        due = state.jobs.rows[item_at(state.alarms, 0)]["alarm_time"]
    if even_idle or state.queue.length or state.suspended.length:
        opening = max(state.closures.openings[state.closures.opened], state.view.now)
        due = min(due, timers.main, timers.full, timers.backfill, opening)
        if even_idle or state.running.length:
            due = min(due, timers.calc)
    return due


@kernel
def _apply_events(state: State) -> None:
    view, rows, timers, count = state.view, state.jobs.rows, state.timers, 0
    batched = timers.last_batch + state.rules.batch_sched_delay
    while next_event(view):
        event = last_event(view)
        kind, number = event["kind"], event["task"]
        if kind == TASK_SUBMITTED and rows[number]["state"] == UNSEEN:
            rows[number]["state"] = ARRIVED
            rows[number]["entered"] = rows[number]["eligible"] = view.now
            rows[number]["asked_time"] = event["estimate"]
            note_submission(state, number)
            note_arrival(state, number)
        elif kind in (TASK_FINISHED, TASK_INTERRUPTED):
            note_stop(state, number)
        elif kind not in (TASK_SUBMITTED, TIMER):
            refresh(state.rooms, event["node"])
        if kind == TASK_FINISHED:
            end_job(state, number)
        elif kind in (TASK_SUBMITTED, TASK_INTERRUPTED):
            state.settling[count] = number
            count += 1
        if kind == TASK_SUBMITTED or (kind == TASK_FINISHED and state.rules.defer):
            call_main_pass(state, batched)
            timers.is_batch = 1
        elif kind != TIMER:
            call_main_pass(state, view.now)
    for at in range(count):
        number = state.settling[at]
        if rows[number]["state"] == ARRIVED:
            admit(state, number)
        elif rows[number]["state"] == STOPPED and view.tasks.rows[number]["state"] == WAITING:
            requeue(state, number)
        elif rows[number]["state"] == STOPPED:  # it was interrupted once too often
            end_job(state, number)


@kernel
def _do_what_is_due(state: State) -> None:
    timers, rules, now = state.timers, state.rules, state.view.now
    if timers.calc <= now:
        timers.calc += state.weights.calc_period
        matters = recalculate(state) or state.limits.has_run_minutes or rules.bf_min_prio_reserve
        if state.running.length and state.queue.length:
            # Slurm's backfill runs again after any change, if only of the priorities' values.
            full = timers.full
            note_change(state)
            timers.full = timers.full if matters or not state.skips else full
    if state.closures.openings[state.closures.opened] <= now:
        pass_closures(state.closures, now)
        call_main_pass(state, now)
    while state.alarms.length and state.jobs.rows[item_at(state.alarms, 0)]["alarm_time"] <= now:
        _ring(state, item_at(state.alarms, 0))
    state.time_matters = 0
    if min(timers.main, timers.full) <= now:
        is_full = timers.full <= now
        timers.last_batch = now if timers.is_batch else timers.last_batch
        timers.main, timers.is_batch = NEVER, 0
        if is_full:
            timers.last_full, timers.full = now, NEVER
        main_pass(state, UNLIMITED if is_full else rules.default_queue_depth)
        _note_time(state)
    if timers.backfill <= now:
        timers.last_backfill, timers.backfill = now, NEVER
        if rules.sched_interval == NEVER:
            resume_suspended(state)
        backfill_pass(state)
        _note_time(state)
    while rules.rejects_when_full and state.queue.length:
        _start_or_reject(state)


@kernel
def _start_or_reject(state: State) -> None:
    """Give the queue a last pass. Jobs that the rejections let into it are left for another."""
    main_pass(state, UNLIMITED)
    count = state.queue.length
    for at in range(count):
        state.spare[at] = state.jobs.bids[item_at(state.queue, at)]["task"]
    for at in range(count):
        number = state.spare[at]
        if state.jobs.rows[number]["state"] == QUEUED:
            reason = why_not(state.view.cluster, request_of(state, number))
            give_up(state, number, BLOCKED if reason == FITS else reason)


@small_kernel
def _note_time(state: State) -> None:
    """Keep the periodic passes going if time alone could change what they do."""
    has_closures = state.closures.first < len(state.closures.rows)
    matters = (
        state.time_matters or state.has_exemptions or state.rules.bf_min_age_reserve or has_closures
    )
    if matters and state.running.length and state.queue.length:
        note_change(state)


@kernel
def _ring(state: State, number: int) -> None:
    purpose = state.jobs.rows[number]["alarm"]
    if purpose == BEGIN:
        set_alarm(state, number, NO_ALARM, NEVER)
        advance(state, number)
    elif purpose == GRACE_OVER:
        preempt_job(state, number)
    else:
        reach_time_limit(state, number)
