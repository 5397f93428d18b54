"""A trial as a generator: it yields windows of events, and is sent the decisions on them."""

from collections.abc import Generator
from dataclasses import dataclass

import numpy as np

from schedlab_core.engine.complaints import ACCEPTED, COMPLAINTS, OVERRAN, TOO_MANY_INSTANTS
from schedlab_core.engine.ending import Ending
from schedlab_core.engine.history import History
from schedlab_core.engine.outages import FaultRecord, Outages
from schedlab_core.engine.setup import Setup
from schedlab_core.engine.state import (
    FUTURE,
    PLACEMENT,
    REJECTED,
    RETURNING,
    WAITING,
    EngineState,
)
from schedlab_core.engine.windows import (
    MAX_BUDGET,
    MIN_BUDGET,
    build_window,
    close_segments,
    settle_window,
)
from schedlab_core.errors import TrialError
from schedlab_core.inputs import TrialInputs
from schedlab_core.model.cluster import Cluster
from schedlab_core.model.fit import FITS
from schedlab_core.model.speed_queries import speed_extremes
from schedlab_core.model.verdicts import reasons_against
from schedlab_core.protocol.agenda import Agenda, next_wake_up
from schedlab_core.protocol.cursor import MAX_INSTANTS, Cursor
from schedlab_core.protocol.decisions import (
    DECISION,
    MAX_IDLE_WAKES,
    PREEMPT,
    REJECT,
    START,
    SUSPEND,
    TICK,
    WAKE,
    Reply,
)
from schedlab_core.protocol.events import EVENT, TASK_FINISHED
from schedlab_core.protocol.features import AMOUNTS, HOLDS, OWN_CLOCK, RESIZING, SUSPENSION, TIMERS
from schedlab_core.protocol.opening import REQUEST
from schedlab_core.protocol.reasons import BLOCKED, NOT_YET_SUBMITTED
from schedlab_core.records import NONE, Record, Records
from schedlab_core.settings.trial import BASIC
from schedlab_core.units import MICROS, NEVER, to_micros

_VERBS = {START: "start", REJECT: "reject", PREEMPT: "preempt", SUSPEND: "suspend"}


@dataclass(frozen=True)
class Outcome:
    tasks: Records  # TASK
    placements: Records  # PLACEMENT
    faults: list[FaultRecord]
    end: int
    deciding_ns: int


class Engine:
    def __init__(
        self, setup: Setup, inputs: TrialInputs, max_instants: int | None, history: History
    ) -> None:
        settings, opening = inputs.settings, setup.opening
        self._setup, self._history = setup, history
        self._time_scale = settings.model.decision_time_scale
        max_time_s = settings.model.max_time_s
        self._limit = NEVER if max_time_s is None else to_micros(max_time_s) + 1
        self._deciding_ns = 0
        self._state = state = _initial_state(setup, inputs, max_instants, history.expected)
        self._outages = Outages(settings.faults, setup.whole, state) if settings.faults else None
        self._build = build_window.bind(state).run
        self._settle = settle_window.bind(state).run
        self._who = (
            f"the scheduler of {opening.policy!r}"
            if opening.scheduler == BASIC
            else f"the scheduler {opening.scheduler!r}"
        )
        self._ending = Ending(state, opening, self._outages, self._who)
        self._timed_out = False

    @property
    def progress(self) -> float:
        agenda = self._state.agenda
        return agenda.arrived / max(len(agenda.arrivals), 1)

    def windows(self, *, run_ahead: bool) -> Generator[Records, Reply, None]:
        state, outages, ending = self._state, self._outages, self._ending
        # No scheduler can foresee a finish that depends on how long it takes to decide.
        if run_ahead and state.max_instants == NONE and not self._time_scale:
            state.may_run_ahead, state.budget = 1, MAX_BUDGET // 4
        events, has_timers = state.events, state.may_set_timers
        while True:
            change = outages.next_time if outages else NEVER
            state.stop, last_change = min(change, self._limit), state.last_change
            while count := self._build() or self._build_for_timer():
                self._accept((yield events[:count]))
                if has_timers and state.idle_wakes >= MAX_IDLE_WAKES and ending.is_given_up():
                    return
            if state.last_change != last_change:
                ending.note_task_events()
            if ending.is_over():
                return
            if not outages or change >= self._limit:
                self._timed_out = True
                return
            ending.note_outage(change)
            if count := self._apply_changes(outages, change):
                self._accept((yield events[:count]))
                if state.idle_wakes >= MAX_IDLE_WAKES and ending.is_given_up():
                    return

    def outcome(self) -> Outcome:
        state = self._state
        state.now = end = self._limit - 1 if self._timed_out else self._ending.time
        close_segments(state)
        tasks = state.tasks
        unplaced = np.flatnonzero(np.isin(tasks["state"], (WAITING, RETURNING)))
        reasons = reasons_against(state.cluster, tasks["request"][unplaced])
        tasks["reason"][unplaced] = np.where(reasons == FITS, BLOCKED, reasons)
        unsubmitted = tasks["submit"] > end
        tasks["state"][unsubmitted] = FUTURE
        tasks["reason"][unsubmitted] = NOT_YET_SUBMITTED
        # A timer that started nothing may have kept the trial waiting past its end.
        met = self._outages.records if self._outages else []
        faults = [record for record in met if record.fault.time <= end]
        return Outcome(tasks, state.placements[: state.placed], faults, end, self._deciding_ns)

    def _build_for_timer(self) -> int:
        """List the next timer although no task's event is to come, if it could start a task."""
        state = self._state
        if next_wake_up(state.agenda) >= state.stop or not self._ending.timer_could_help():
            return 0
        return self._build_with_timer()

    def _build_with_timer(self) -> int:
        self._state.must_wake = 1
        count = self._build()
        self._state.must_wake = 0
        return count

    def _apply_changes(self, outages: Outages, now: int) -> int:
        """Make a window of the one instant at which nodes change.

        Whom a fault hits depends on every earlier decision, so this instant cannot be listed
        ahead: it takes effect here, before the scheduler sees it.
        """
        state = self._state
        state.stop, state.now = now + 1, now
        ordinary = self._apply_instant()
        changes = outages.apply(now)
        self._history.check(state.placed, len(outages.records))
        returns = self._apply_instant()
        finishes = int((ordinary["kind"] == TASK_FINISHED).sum())
        count = 0
        for part in (ordinary[:finishes], changes, returns, ordinary[finishes:]):
            state.events[count : count + len(part)] = part
            count += len(part)
        state.event_count, state.instants, state.applied = count, 1, 1
        return count

    def _apply_instant(self) -> Records:
        state = self._state
        count = self._build_with_timer()
        state.consumed, state.decision_count = state.instants, 0
        self._settle()
        return state.events[:count].copy()

    def _accept(self, reply: Reply) -> None:
        state, (consumed, decisions, elapsed_ns, timer_source) = self._state, reply
        if timer_source:
            self._ending.timer_source = timer_source
        state.consumed = consumed
        if not 1 <= consumed <= MAX_INSTANTS:
            raise TrialError(self._complaint(TOO_MANY_INSTANTS))
        state.decision_count = count = len(decisions)
        self._deciding_ns += max(elapsed_ns, 0)
        if count:
            state.decisions = decisions
            state.make_room(count)
            if self._time_scale:
                decided = len(np.unique(decisions["task"]))
                state.measured_delay = round(max(elapsed_ns, 0) / 1000 * self._time_scale / decided)
        if (verdict := self._settle()) != ACCEPTED:
            raise TrialError(self._complaint(verdict))
        if count:
            self._history.check(state.placed, len(self._outages.records) if self._outages else 0)

    def _complaint(self, verdict: int) -> str:
        state, who = self._state, self._who
        if verdict == TOO_MANY_INSTANTS:
            return (
                f"the scheduler consumed {state.consumed} instants of a window of {state.instants}"
            )
        if verdict == OVERRAN:
            return (
                f"{who} consumed the instant at {state.now / MICROS} s, which its own decisions "
                f"could have changed; it had to stop before {state.horizon / MICROS} s"
            )
        decision = state.decisions[state.at_decision]
        return (
            f"{who} made a bad decision at {int(decision['time']) / MICROS} s, "
            f"to {self._describe(decision)}: {COMPLAINTS[verdict]}"
        )

    def _describe(self, decision: Record) -> str:
        kind, task, node, workers, delay = (
            int(decision[name]) for name in ("kind", "task", "node", "workers", "delay")
        )
        if kind in (WAKE, TICK):
            return f"{'wake in' if kind == WAKE else 'tick every'} {delay / MICROS} s"
        names, opening = self._setup.table["task"], self._setup.opening
        what = f"{_VERBS.get(kind, f'kind {kind} on')} task "
        what += repr(names[task].as_py()) if 0 <= task < len(names) else f"number {task}"
        if kind == START:
            what += f" at size {workers}" if workers else ""
            known = 0 <= node < len(opening.nodes)
            what += f" on node {opening.node_names[node]!r}" if known else f" on node number {node}"
        return what


def _initial_state(
    setup: Setup, inputs: TrialInputs, max_instants: int | None, placements: int
) -> EngineState:
    settings, opening, tasks = inputs.settings, setup.opening, setup.tasks
    checkpoints, features = settings.checkpoints, opening.features
    # A task is in a window at most twice. So is each node, link and GPU. Ticks fill the budget.
    most_events = 2 * (len(tasks) + 2 * len(opening.nodes) + int(opening.nodes["gpus"].sum()))
    most_events += MAX_BUDGET * (TIMERS in features)
    cluster, events = Cluster(opening), np.empty(most_events + 1, EVENT)
    arrivals = np.flatnonzero(tasks["state"] != REJECTED)
    agenda = Agenda(len(tasks), arrivals, tasks["submit"][arrivals])
    return EngineState(
        cluster=cluster,
        top_speeds=speed_extremes(cluster, any_size=RESIZING in features)[:, 1].copy(),
        tasks=tasks,
        agenda=agenda,
        last_submit=int(tasks["submit"][-1]) if len(tasks) else 0,
        placements=np.empty(placements, PLACEMENT),
        resized=np.zeros(2, REQUEST),
        leaders=np.ascontiguousarray(opening.leaders, np.int64),
        last_row_on=np.full(len(opening.nodes), NONE),
        checkpoint_cost=to_micros(checkpoints.cost_s) if checkpoints else 0,
        restart_cost=to_micros(checkpoints.restart_s) if checkpoints else 0,
        resume_cost=opening.resume_cost,
        may_preempt=settings.scheduling.preemption != "none" or SUSPENSION in features,
        has_time_limit=settings.model.max_time_s is not None,
        may_suspend=SUSPENSION in features,
        may_resize=RESIZING in features,
        may_set_timers=TIMERS in features,
        has_own_clock=OWN_CLOCK in features,
        may_hold=HOLDS in features,
        may_set_amounts=AMOUNTS in features,
        events=events,
        cursor=Cursor(agenda, events),
        max_instants=max_instants or NONE,
        budget=MIN_BUDGET,
        decisions=np.empty(0, DECISION),
    )
