"""A trial that an agent schedules, one choice at a time."""

from collections.abc import Callable
from typing import Any

from schedlab_core.inputs import TrialInputs
from schedlab_core.protocol.decisions import Reply
from schedlab_core.records import Records
from schedlab_core.scheduling.agent.scheduler import AgentScheduler
from schedlab_core.scheduling.agent.state import AgentState
from schedlab_core.trial import Trial
from schedlab_core.units import MICROS, NEVER, to_micros

_HOUR = 3600 * MICROS

COSTS: dict[str, Callable[[AgentState], float]] = {
    "wait": lambda state: state.time_waiting / _HOUR,
    "jct": lambda state: (state.time_waiting + state.time_running) / _HOUR,
    "rejected": lambda state: float(state.rejected),
}
"""By name: what the measured tasks have cost so far."""


class Episode:
    """`observation` and `mask` are overwritten at each step. `summary` is set at the last."""

    def __init__(self, inputs: TrialInputs, slots: int, cost: str) -> None:
        self._trial = Trial(inputs)
        self._scheduler = AgentScheduler(self._trial.opening, slots)
        self._state = state = self._scheduler.state
        measured, self._max_time_s = inputs.settings.measure, inputs.settings.model.max_time_s
        state.measured_from = to_micros(measured.from_s or 0)
        state.measured_to = NEVER if measured.to_s is None else to_micros(measured.to_s)
        self._cost_of, self._cost = COSTS[cost], 0.0
        self.observation, self.mask = state.observation, state.mask
        self.summary: dict[str, Any] | None = None
        self.is_truncated = False
        self._windows = self._trial.windows()
        self._window: Records | None = next(self._windows, None)
        self._advance()

    @property
    def time_s(self) -> float:
        return self._scheduler.view.now / MICROS

    def step(self, action: int) -> float:
        """Start the task in that slot, or wait. Returns minus the cost since the last step."""
        self._state.action = action
        self._advance()
        before, self._cost = self._cost, self._cost_of(self._state)
        return before - self._cost

    def _advance(self) -> None:
        """Go on to the next choice, or to the end."""
        try:
            while self._window is not None:
                reply = self._scheduler.decide(self._window)
                if self._state.is_asking:
                    return
                self._window = self._windows.send(Reply(reply.consumed, reply.decisions, 0))
        except StopIteration:
            self._window = None
        if self.summary is None:
            self._conclude()

    def _conclude(self) -> None:
        trial, state, tasks = self._trial, self._state, self._scheduler.view.tasks
        self.summary = trial.summary()
        del self.summary["decision_us"]  # the agent's time is not measured
        first_submit = int(trial.task(0)["submit"]) if trial.opening.task_count else 0
        limit = NEVER if self._max_time_s is None else to_micros(self._max_time_s)
        end = min(first_submit + to_micros(self.summary["makespan_s"]), limit)
        self._scheduler.end_at(end)
        is_unfinished = state.slots.waiting_count or state.running_count
        is_more_to_come = tasks.unseen_rows > 0
        self.is_truncated = end == limit and bool(is_unfinished or is_more_to_come)
