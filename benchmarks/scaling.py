"""How a trial's time grows with its size, on the shapes and durations of openb's `default`."""

from dataclasses import replace
from itertools import product
from typing import Any, get_args

import numpy as np
import pyarrow as pa

from benchmarks import fgd, trials
from benchmarks.harness import Options, note, require_same
from schedlab_core.inputs import TrialInputs
from schedlab_core.results.schema import TrialResult
from schedlab_core.scheduling.orders.registry import BUILT_IN_ORDERS
from schedlab_core.settings.trial import Backfill

TEAMS: dict[str, tuple[str, np.ndarray]] = {
    "priority": ("priority", np.arange(3)),
    "fair": ("queue", np.array(list("abcd"))),
}
"""By order: the column that it goes by, and the values to draw for it."""


def experiment(nodes: int, tasks: int, load: float, policy: str = "lrp") -> dict[str, Any]:
    return {
        "cluster": {"file": "openb/openb_node_list_gpu_node.csv", "sample": nodes},
        "workload": {
            "file": fgd.trace_file("default"),
            "arrivals": "poisson",
            "tasks": tasks,
            "offered_load": load,
            "max_duration_s": "1d",
        },
        "policies": [policy],
    }


def _timed(options: Options, document: dict[str, Any], repeats: int) -> tuple[float, TrialResult]:
    (trial,) = trials.inputs(document, options.data_with("openb"))
    seconds, result = trials.timed_trial(_with_teams(trial), repeats)
    ended = result.summary["completed"] + result.summary["rejected"]
    require_same("the tasks ended and the tasks asked for", ended, document["workload"]["tasks"])
    return seconds, result


def _with_teams(trial: TrialInputs) -> TrialInputs:
    """The trace has no priorities or queues, without which `priority` and `fair` are `fifo`."""
    if trial.settings.scheduling.order not in TEAMS:
        return trial
    column, values = TEAMS[trial.settings.scheduling.order]
    drawn = pa.array(np.random.default_rng(1).choice(values, trial.tasks.num_rows))
    index = trial.tasks.schema.get_field_index(column)
    return replace(trial, tasks=trial.tasks.set_column(index, column, drawn))


def tasks_and_nodes(options: Options) -> None:
    tasks = options.scaled(20_000)
    for policy in ("lrp", "kcss", "fgd"):
        base, more_tasks, more_nodes = (
            _timed(options, experiment(nodes, count, 0.7, policy), repeats=3)[0]
            for nodes, count in ((100, tasks), (100, 10 * tasks), (1000, tasks))
        )
        options.show(f"{policy}: {tasks:,} tasks on 100 nodes, at 70% load", base, "CPU s")
        options.show("  10× the tasks", more_tasks / base, "×", at_most=12)
        options.show("  10× the nodes", more_nodes / base, "×", at_most=12)


def backlog(options: Options) -> None:
    """On 30 nodes, so that the smaller trial has a backlog too: an empty cluster fills slowly."""
    tasks = options.scaled(20_000)
    note(f"{tasks:,} and {10 * tasks:,} tasks: CPU seconds, and the most that waited at once")
    for order, backfill in product(BUILT_IN_ORDERS, get_args(Backfill)):
        scheduling = {"scheduling": {"order": order, "backfill": backfill}}
        (small, few), (large, many) = (
            _timed(options, experiment(30, count, 1.5) | scheduling, repeats=2)
            for count in (tasks, 10 * tasks)
        )
        waiting = [max(result.tables["timeline"]["waiting"].to_pylist()) for result in (few, many)]
        what = f"{f'{order}, {backfill}':17}{small:7.2f}{large:7.2f}"
        options.show(f"{what}{waiting[0]:9,.0f}{waiting[1]:9,.0f}", large / small, "×", at_most=15)
