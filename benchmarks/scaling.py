"""How a trial's time grows with its size, on the shapes and durations of openb's `default`."""

from itertools import product
from typing import Any, get_args

from benchmarks import fgd, trials
from benchmarks.harness import Options, require_same
from schedlab_core.model.settings import Backfill, Order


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


def _cpu_seconds(options: Options, document: dict[str, Any], repeats: int) -> float:
    (trial,) = trials.inputs(document, options.data_with("openb"))
    seconds, result = trials.timed_trial(trial, repeats)
    ended = result.summary["completed"] + result.summary["rejected"]
    require_same("the tasks ended and the tasks asked for", ended, document["workload"]["tasks"])
    return seconds


def tasks_and_nodes(options: Options) -> None:
    tasks = options.scaled(20_000)
    for policy in ("lrp", "kcss", "fgd"):
        base, more_tasks, more_nodes = (
            _cpu_seconds(options, experiment(nodes, count, 0.7, policy), repeats=3)
            for nodes, count in ((100, tasks), (100, 10 * tasks), (1000, tasks))
        )
        options.show(f"{policy}: {tasks:,} tasks on 100 nodes, at 70% load", base, "CPU s")
        options.show("  10× the tasks", more_tasks / base, "×", at_most=12)
        options.show("  10× the nodes", more_nodes / base, "×", at_most=12)


def backlog(options: Options) -> None:
    """On 30 nodes, so that the smaller trial has a backlog too: an empty cluster fills slowly."""
    tasks = options.scaled(20_000)
    for order, backfill in product(get_args(Order), get_args(Backfill)):
        scheduling = {"scheduling": {"order": order, "backfill": backfill}}
        small = _cpu_seconds(options, experiment(30, tasks, 1.5) | scheduling, repeats=2)
        large = _cpu_seconds(options, experiment(30, 10 * tasks, 1.5) | scheduling, repeats=1)
        what = f"{order}, {backfill}: {small:.2f} CPU s, then {large:.2f}"
        options.show(what, large / small, "×", at_most=15)
