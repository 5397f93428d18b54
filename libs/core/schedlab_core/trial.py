"""One trial: the engine's windows, answered by a scheduler in this process or another."""

from collections.abc import Collection, Generator
from dataclasses import replace
from typing import Any, Protocol

from schedlab_core.engine.engine import Engine
from schedlab_core.engine.history import History
from schedlab_core.engine.plugin_columns import plugin_columns
from schedlab_core.engine.setup import Setup, set_up
from schedlab_core.inputs import TrialInputs
from schedlab_core.model.rows import rows_limit
from schedlab_core.protocol.decisions import Reply
from schedlab_core.protocol.opening import Opening
from schedlab_core.records import Record, Records
from schedlab_core.results.measuring import measure, summarize
from schedlab_core.results.schema import TABLES, TrialResult
from schedlab_core.scheduling.registry import (
    fills_nodes,
    make_scheduler,
    reads_task_columns,
    trial_features,
)


class Trial:
    """Send `opening` to a scheduler, answer all of `windows()`, then take the `result()`.

    Raises InputError when the inputs contradict each other, and TrialError on a bad decision.
    """

    def __init__(self, inputs: TrialInputs, *, max_instants: int | None = None) -> None:
        self._inputs = inputs
        scheduler, scheduling = inputs.scheduler.name, inputs.settings.scheduling
        self._setup: Setup = set_up(inputs, trial_features(scheduler, scheduling))
        fills = fills_nodes(scheduler, inputs.policy.name)
        self._history = History(self._setup, inputs, rows_limit(len(inputs.nodes), fills=fills))
        self._engine = Engine(self._setup, inputs, max_instants, self._history)
        self.opening: Opening = self._setup.opening
        if reads_task_columns(scheduler, scheduling, inputs.policy.name):
            columns = plugin_columns(self._setup.table) | self.opening.task_columns
            self.opening = replace(self.opening, task_columns=columns)

    def windows(self, *, run_ahead: bool = False) -> Generator[Records, Reply, None]:
        """Yields arrays of EVENT, each valid until its reply is sent in.

        With `run_ahead` they may be open, and are fewer. It changes no result.
        """
        return self._engine.windows(run_ahead=run_ahead)

    @property
    def progress(self) -> float:
        """The share of tasks submitted so far."""
        return self._engine.progress

    def task(self, number: int) -> Record:
        """A copy of what the engine knows of it."""
        return self._setup.tasks[number].copy()

    def result(self, trial: int = 0, tables: Collection[str] = TABLES) -> TrialResult:
        """The measures and these tables; `trial` fills the tables' first column."""
        outcome = self._engine.outcome()
        return measure(self._inputs, self._setup, outcome, trial, self._history, tables)

    def summary(self) -> dict[str, Any]:
        """The result's `summary` alone."""
        return summarize(self._inputs, self._setup, self._engine.outcome(), self._history)


class Decides(Protocol):
    def decide(self, window: Records, /) -> Reply: ...


def simulate(trial: Trial, scheduler: Decides, *, run_ahead: bool = True) -> None:
    """Answer a trial's windows by calls."""
    windows = trial.windows(run_ahead=run_ahead)
    try:
        window = next(windows)
        while True:
            window = windows.send(scheduler.decide(window))
    except StopIteration:
        return


def run_trial(
    inputs: TrialInputs,
    trial: int = 0,
    max_instants: int | None = None,
    tables: Collection[str] = TABLES,
) -> TrialResult:
    running = Trial(inputs, max_instants=max_instants)
    simulate(running, make_scheduler(running.opening))
    return running.result(trial, tables)
