"""A trial as a generator: it yields windows of events, and is sent the decisions on them."""

from collections.abc import Generator
from dataclasses import dataclass

import numpy as np

from schedlab_core.compiled.forest import Forest
from schedlab_core.engine.decisions import ACCEPTED, COMPLAINTS, OVERRAN
from schedlab_core.engine.finishes import Finishes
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
from schedlab_core.engine.windows import MIN_BUDGET, build_window, close_attempts, settle_window
from schedlab_core.errors import TrialError
from schedlab_core.inputs import TrialInputs
from schedlab_core.model.cluster import Cluster
from schedlab_core.model.fit import FITS
from schedlab_core.model.verdicts import reasons_against
from schedlab_core.protocol.decisions import DECISION, PREEMPT, REJECT, START, Reply
from schedlab_core.protocol.events import EVENT, TASK_FINISHED
from schedlab_core.protocol.reasons import BLOCKED, NOT_YET_SUBMITTED
from schedlab_core.records import NONE, Records
from schedlab_core.units import MICROS, NEVER, to_micros

MAX_IDLE_CHANGES = 10_000
"""A gang that needs more nodes than are ever up at once would wait for repairs for ever."""

_VERBS = {START: "start", REJECT: "reject", PREEMPT: "preempt"}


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
        self._state = state = _initial_state(setup, inputs, max_instants)
        self._outages = Outages(settings.faults, opening, state) if settings.faults else None
        self._build = build_window.bind(state).run
        self._settle = settle_window.bind(state).run
        self._last_submit = int(state.tasks["submit"].max(initial=0))
        self._end = 0

    @property
    def progress(self) -> float:
        return self._state.arrived / max(len(self._state.arrivals), 1)

    def windows(self) -> Generator[Records, Reply, None]:
        state, outages, events = self._state, self._outages, self._state.events
        idle_changes = 0
        while True:
            change = outages.next_time if outages else NEVER
            state.stop = min(change, self._limit)
            while count := self._build():
                self._accept((yield events[:count]))
                idle_changes = 0
            due = state.next_time < NEVER or self._last_submit >= state.stop
            idle_changes += not due
            if not due and (idle_changes > MAX_IDLE_CHANGES or not self._repairs_could_help()):
                self._end = max(state.now, self._last_submit)
                return
            if not outages or change >= self._limit:
                self._end = self._limit - 1
                return
            if count := self._apply_changes(outages, change):
                self._accept((yield events[:count]))

    def outcome(self) -> Outcome:
        state = self._state
        state.now = self._end
        close_attempts(state)
        tasks = state.tasks
        unplaced = np.flatnonzero(np.isin(tasks["state"], (WAITING, RETURNING)))
        reasons = reasons_against(state.cluster, tasks["request"][unplaced])
        tasks["reason"][unplaced] = np.where(reasons == FITS, BLOCKED, reasons)
        unsubmitted = tasks["submit"] > self._end
        tasks["state"][unsubmitted] = FUTURE
        tasks["reason"][unsubmitted] = NOT_YET_SUBMITTED
        faults = self._outages.records if self._outages else []
        return Outcome(
            tasks, state.placements[: state.placed], faults, self._end, self._deciding_ns
        )

    def _repairs_could_help(self) -> bool:
        if not self._outages or not self._outages.under_repair:
            return False
        tasks = self._state.tasks
        waiting = tasks["request"][tasks["state"] == WAITING]
        return FITS in reasons_against(self._outages.once_repaired(), waiting)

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
        count = self._build()
        state.consumed, state.decision_count = state.instants, 0
        self._settle()
        return state.events[:count].copy()

    def _accept(self, reply: Reply) -> None:
        state, (consumed, decisions, elapsed_ns, _) = self._state, reply
        if not 1 <= consumed <= state.instants:
            raise TrialError(
                f"the scheduler consumed {consumed} instants of a window of {state.instants}"
            )
        state.consumed = consumed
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
        state, opening = self._state, self._setup.opening
        who = f"the scheduler of {opening.policy!r}"
        if verdict == OVERRAN:
            return (
                f"{who} consumed the instant at {state.now / MICROS} s, which its own decisions "
                f"could have changed; it had to stop before {state.horizon / MICROS} s"
            )
        time, kind, task, node, *_ = state.decisions[state.at_decision].item()
        names = self._setup.table["task"]
        what = f"{_VERBS.get(kind, f'kind {kind} on')} task "
        what += repr(names[task].as_py()) if 0 <= task < len(names) else f"number {task}"
        if kind == START:
            known = 0 <= node < len(opening.nodes)
            what += f" on node {opening.node_names[node]!r}" if known else f" on node number {node}"
        return f"{who} made a bad decision at {time / MICROS} s, to {what}: {COMPLAINTS[verdict]}"


def _initial_state(setup: Setup, inputs: TrialInputs, max_instants: int | None) -> EngineState:
    settings, opening, tasks = inputs.settings, setup.opening, setup.tasks
    checkpoints = settings.checkpoints
    # A task is in a window at most twice. So is each node, link and GPU.
    most_events = 2 * (len(tasks) + 2 * len(opening.nodes) + int(opening.nodes["gpus"].sum()))
    return EngineState(
        cluster=Cluster(opening),
        tasks=tasks,
        arrivals=np.flatnonzero(tasks["state"] != REJECTED),
        running=Finishes(len(tasks)),
        returning=Forest(1, len(tasks)),
        placements=np.empty(opening.worker_count, PLACEMENT),
        last_row_on=np.full(len(opening.nodes), NONE),
        checkpoint_cost=to_micros(checkpoints.cost_s) if checkpoints else 0,
        restart_cost=to_micros(checkpoints.restart_s) if checkpoints else 0,
        may_preempt=settings.scheduling.preemption != "none",
        events=np.empty(most_events, EVENT),
        max_instants=max_instants or NONE,
        budget=MIN_BUDGET,
        decisions=np.empty(0, DECISION),
    )
