"""A trial's share of waiting beside idle capacity, and that of the record which it replays."""

from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from schedlab_core.analysis.cells import Row
from schedlab_core.analysis.idle import Spans, time_beside_idle
from schedlab_core.analysis.measures import STOPS
from schedlab_core.analysis.size_classes import SIZE_COLUMNS, sizes_of
from schedlab_core.records import Floats, Ints
from schedlab_core.results.folder import ResultsFolder

_TIMES = ["submit_s", "start_s", "finish_s", "duration_s", "recorded_wait_s"]


class IdleShares(NamedTuple):
    """A side has None if no task waited there."""

    simulated: float | None
    recorded: float | None


class _Runs(NamedTuple):
    task: Ints
    start: Floats
    end: Floats


def idle_shares(folder: ResultsFolder, row: Row) -> IdleShares:
    """Up to each task's first start. GPUs decide for a task that asks for any, and else cores."""
    tasks = folder.table("tasks", row["trial"], ["measured", *_TIMES, *SIZE_COLUMNS])
    nodes = folder.table("nodes", row["trial"], ["cpu", "reserved_cpu", "gpus"])
    submit, start, finish, duration, recorded = (tasks[name].to_numpy() for name in _TIMES)
    compared = tasks["measured"].to_numpy() & np.isfinite(start + recorded)
    gpus, cores = sizes_of(tasks, True), sizes_of(tasks, False)
    total = {name: nodes[name].to_numpy().sum() for name in nodes.column_names}
    resources = [
        (gpus, total["gpus"], compared & (gpus > 0)),
        (cores, total["cpu"] - total["reserved_cpu"], compared & (gpus == 0)),
    ]

    def share(started: Floats, runs: _Runs) -> float | None:
        if not (waited := (started - submit)[compared].sum()):
            return None
        beside = sum(
            time_beside_idle(
                Spans(submit[own], started[own], sizes[own]),
                Spans(runs.start, runs.end, sizes[runs.task]),
                capacity,
            )
            for sizes, capacity, own in resources
        )
        return float(beside / waited)

    every = np.arange(len(tasks))
    ours = _Runs(every, start, np.where(np.isnan(finish), start + duration, finish))
    if any(row[stops.key] for stops in STOPS):
        ours = _segments(folder, row["trial"])
    really = submit + np.nan_to_num(recorded)  # with no recorded wait, it ran on submission
    return IdleShares(share(start, ours), share(really, _Runs(every, really, really + duration)))


def _segments(folder: ResultsFolder, trial: int) -> _Runs:
    rows = folder.table("placements", trial, ["task_row", "start_s", "end_s", "worker"])
    rows = rows.filter(pc.field("worker") == 0)
    return _Runs(*(column.to_numpy() for column in rows.columns[:3]))
