"""How an overloaded trial's time grows with its tasks, and with its queues."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any, get_args

from benchmarks import trials
from benchmarks.harness import Options, note, require_same
from benchmarks.overload import Workload, trial
from schedlab_core.scheduling.orders.registry import BUILT_IN_ORDERS
from schedlab_core.settings.trial import Backfill, Preemption

LIMITS = {"no max": 0, "idle max": 10, "max": 1.2}
"""Each queue's `max`, in equal shares of the cluster."""
OTHERS = {
    "distinct memory alone": Workload(distinct=("memory",)),
    "distinct priorities alone": Workload(distinct=("priority",)),
    "the largest first": Workload(memory=0.5, large_first=True),
    "no GPUs, short of CPU": Workload(cpu=0.5, gpus=(0,), policy="lrp"),
    "no GPUs, short of memory": Workload(memory=0.5, gpus=(0,), policy="lrp"),
    "gangs": Workload(cpu=0.4, memory=0.4, gpus=(0,), workers=(1, 1, 2, 4, 8), policy="lrp"),
    "distinct CPU too, and short of all": Workload(
        cpu=0.6, memory=0.6, distinct=("cpu", "memory", "priority")
    ),
    "64 nodes": Workload(nodes=64),
}
_HEAD = f"{'':34}{'CPU s':>7}{'at 10×':>7}{'waiting':>8}{'starts':>6}"


def run(options: Options) -> None:
    count = options.scaled(4000, 40)
    note(f"{count:,} tasks and 10× as many, on 16 nodes of 8 GPUs; distinct memory and priorities")
    note(_HEAD)
    for scheduling, limit in product(_settings(BUILT_IN_ORDERS), LIMITS):
        _compare(options, Workload(), count, scheduling, limit)
    for backfill in get_args(Backfill):
        scheduling = {"order": "fair", "backfill": backfill}
        few, many = (
            _timed(replace(Workload(), queues=queues), 5 * count, scheduling, 0)[0]
            for queues in (100, 1000)
        )
        options.show(f"fair, {backfill}: 1,000 queues over 100", many / few, "×", at_most=10)


def other_workloads(options: Options) -> None:
    count = options.scaled(2000, 40)
    note(f"{count:,} tasks and 10× as many")
    for name, workload in OTHERS.items():
        note(f"{name:34}{_HEAD[34:]}")
        for scheduling, limit in product(_settings(("fifo", "priority")), ("no max", "max")):
            _compare(options, workload, count, scheduling, limit)


def _settings(orders: tuple[str, ...]) -> Iterator[dict[str, str]]:
    for values in product(orders, get_args(Backfill), get_args(Preemption)):
        yield dict(zip(("order", "backfill", "preemption"), values, strict=True))


def _compare(
    options: Options, workload: Workload, count: int, scheduling: dict[str, str], limit: str
) -> None:
    """Print both times, the most tasks that waited at once, and how the starts grew."""
    order, backfill, preemption = scheduling.values()
    if (backfill, preemption) == ("greedy", "priority") and order != "priority":
        # Evictions cascade: the rules themselves make far more than 10 times the starts, and one
        # trial of the full size takes minutes.
        count //= 10
    (small, few), (large, many) = (
        _timed(workload, tasks, scheduling, LIMITS[limit]) for tasks in (count, 10 * count)
    )
    waiting = max(many["timeline"]["waiting"].to_pylist())
    starts = len(many["placements"]) / len(few["placements"])
    what = f"{order} {backfill} {preemption}, {limit}"
    figures = f"{small:7.3f}{large:7.2f}{waiting:8,.0f}{starts:5.0f}×"
    options.show(f"{what:34}{figures}", large / small, "×", at_most=15)


def _timed(
    workload: Workload, count: int, scheduling: dict[str, str], limit: float
) -> tuple[float, Any]:
    seconds, result = trials.timed_trial(trial(workload, count, scheduling, limit), repeats=2)
    ended = result.summary["completed"] + result.summary["rejected"]
    require_same("the tasks ended and the tasks asked for", ended, count)
    return seconds, result.tables
