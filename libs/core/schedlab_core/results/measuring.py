"""From a finished trial to its result: every measure, and the tables."""

from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from schedlab_core.engine.engine import Outcome
from schedlab_core.engine.history import History
from schedlab_core.engine.setup import Setup
from schedlab_core.inputs import TrialInputs
from schedlab_core.results import tables
from schedlab_core.results.ledger import Ledger
from schedlab_core.results.measures.base import Tasks, Values
from schedlab_core.results.measures.registry import ALL, QUEUES, SUMMARY
from schedlab_core.results.schema import TABLES, TrialResult
from schedlab_core.results.timeline import Timeline, make_timeline

_MAKERS = {
    "tasks": tables.task_table,
    "placements": tables.placement_table,
    "nodes": tables.node_table,
    "faults": tables.fault_table,
}


def measure(
    inputs: TrialInputs,
    setup: Setup,
    outcome: Outcome,
    trial: int,
    history: History,
    wanted: Collection[str] = TABLES,
) -> TrialResult:
    ledger = Ledger(inputs, setup, outcome)
    timeline = make_timeline(ledger, trial, history)
    of_tasks = _of_tasks(Tasks(ledger, np.flatnonzero(ledger.measured)))
    return TrialResult(
        summary=_summary_row(ledger, timeline, of_tasks),
        queues=_queue_rows(ledger, of_tasks),
        tables={
            name: timeline.table if name == "timeline" else _MAKERS[name](ledger, trial)
            for name in wanted
        },
    )


def summarize(
    inputs: TrialInputs, setup: Setup, outcome: Outcome, history: History
) -> dict[str, Any]:
    """The summary that `measure` would give, at less cost."""
    ledger = Ledger(inputs, setup, outcome)
    of_tasks = _of_tasks(Tasks(ledger, np.flatnonzero(ledger.measured)))
    return _summary_row(ledger, make_timeline(ledger, 0, history), of_tasks)


def _summary_row(ledger: Ledger, timeline: Timeline, of_tasks: list[Values]) -> dict[str, Any]:
    of_trial = [each.of_trial(ledger, timeline) for each in ALL if each.of_trial]
    return _row(SUMMARY.names, [*of_tasks, *of_trial])


def _of_tasks(tasks: Tasks) -> list[Values]:
    return [each.of_tasks(tasks) for each in ALL if each.of_tasks]


def _queue_rows(ledger: Ledger, overall: list[Values]) -> list[dict[str, Any]]:
    count, columns = len(ledger.opening.queue_names), QUEUES.names
    measured = np.flatnonzero(ledger.measured)
    queue_of = ledger.asked["queue"][measured]
    in_order = measured[np.argsort(queue_of, kind="stable")]
    members = np.split(in_order, np.bincount(queue_of, minlength=count).cumsum()[:-1])
    queues = [Tasks(ledger, rows) for rows in members[:count]]
    own = zip(*(each.of_queues(ledger, queues) for each in ALL if each.of_queues), strict=True)
    return [
        _row(columns, [*(overall if count == 1 else _of_tasks(tasks)), *values])
        for tasks, values in zip(queues, own, strict=True)
    ]


def _row(columns: list[str], parts: Iterable[Values]) -> dict[str, Any]:
    values = {key: value for part in parts for key, value in part.items()}
    return {column: values[column] for column in columns}
