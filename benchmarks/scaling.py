"""How a trial's time grows with its size, on the shapes and durations of openb's `default`."""

from typing import Any

from benchmarks import fgd, trials
from benchmarks.harness import Options, require_same
from schedlab_core.results.schema import TrialResult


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
    seconds, result = trials.timed_trial(trial, repeats)
    ended = result.summary["completed"] + result.summary["rejected"]
    require_same("the tasks ended and the tasks asked for", ended, document["workload"]["tasks"])
    return seconds, result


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
