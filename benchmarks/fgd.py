"""The experiment of Weng et al., "Beware of Fragmentation" (USENIX ATC 2023), and its results."""

import csv
import json
import math
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from benchmarks import trials
from benchmarks.harness import Options, note, require_same, verdict
from schedlab_core.inputs import TrialInputs
from schedlab_core.plugins.loading import load_plugins
from schedlab_core.results.schema import TrialResult
from schedlab_core.settings.trial import Policy, Scheduling, Settings
from schedlab_core.traces.read import read_nodes, read_tasks
from schedlab_core.trial import run_trial
from schedlab_core.units import MICROS, NEVER

DETERMINISTIC = ("dot-product", "gpu-clustering", "gpu-packing", "best-fit", "fgd")
OFFERED = (100, 130)
"""Percent of the cluster's GPUs asked for so far."""


class Published(NamedTuple):
    mean: float
    sd: float
    seeds: int


def trace_file(trace: str) -> str:
    return f"openb/openb_pod_list_{trace}.csv"


def experiment(trace: str, policy: str, seeds: int) -> dict[str, Any]:
    document = trials.example("fgd")
    document |= {"policies": [policy], "seeds": seeds}
    document["workload"]["file"] = trace_file(trace)
    return document


def allocated_percent(result: TrialResult) -> dict[int, float]:
    """The paper's figure: the mean allocation over the offers that round to each percent."""
    tasks, capacity = result.tables["tasks"], result.summary["gpus"]
    demand = tasks["gpus"].to_numpy() * 100 / capacity
    offered = np.round(np.cumsum(demand))
    allocated = np.cumsum(demand * tasks["start_s"].is_valid().to_numpy())
    return {percent: float(allocated[offered == percent].mean()) for percent in OFFERED}


def allocations(data: Path, trace: str, policy: str, seeds: int) -> dict[int, list[float]]:
    """A value a seed, for each of OFFERED."""
    found = [allocated_percent(r) for r in trials.results(experiment(trace, policy, seeds), data)]
    return {percent: [trial[percent] for trial in found] for percent in OFFERED}


def seed_42(data: Path, policy: str) -> tuple[dict[int, float], dict[int, float]]:
    """Our allocation and the paper's, with its simulator's own order of nodes and tasks."""
    paper = json.loads((data / "published/fgd-seed42.json").read_text())
    nodes = read_nodes(data / "openb/openb_node_list_gpu_node.csv").table.take(paper["node_rows"])
    trace = read_tasks(data / trace_file("default")).table
    tasks, count = trace.take(paper["pod_rows"]), len(paper["pod_rows"])
    for name, values in {
        "task": [f"t{row}" for row in range(count)],
        "submit_us": np.arange(count) * MICROS,
        "duration_us": np.full(count, NEVER),
    }.items():
        tasks = tasks.set_column(tasks.schema.get_field_index(name), name, pa.array(values))
    settings = Settings(scheduling=Scheduling(when_full="reject"))
    inputs = TrialInputs(nodes, tasks, Policy(name=policy), settings=settings, profile=trace)
    published = {int(percent): value for percent, value in paper["allocated_pct"][policy].items()}
    return allocated_percent(run_trial(inputs)), published


def published_table(data: Path) -> dict[tuple[str, str, int], Published]:
    with (data / "published/fgd-allocation.csv").open(newline="") as file:
        return {
            (row["trace"], row["policy"], int(row["offered_pct"])): Published(
                float(row["allocated_pct"]), float(row["sd"]), int(row["seeds"])
            )
            for row in csv.DictReader(file)
        }


def standard_errors_apart(ours: Sequence[float], paper: Published) -> float:
    error = math.sqrt(statistics.variance(ours) / len(ours) + paper.sd**2 / paper.seeds)
    return (statistics.fmean(ours) - paper.mean) / error


def table(options: Options) -> None:
    data, seeds = options.data_with("published"), options.scaled(10, least=2)
    note(f"{'seed 42 of default':30}" + "".join(f"{f'ours at {p}%':>14}   paper" for p in OFFERED))
    gaps = []
    for policy in DETERMINISTIC:
        ours, paper = seed_42(data, policy)
        gaps += [abs(ours[percent] - paper[percent]) for percent in OFFERED]
        note(f"{policy:30}" + "".join(f"{ours[p]:14.3f}{paper[p]:8.2f}" for p in OFFERED))
    note(f"largest gap {max(gaps):.3f} points; at most 0.02: {verdict(max(gaps) <= 0.02)}\n")

    heads = "".join(f"{f'ours at {percent}%':>14}   paper  errors" for percent in OFFERED)
    note(f"{f'mean of {seeds} seeds':30}{heads}")
    published, apart = published_table(data), []
    for trace, policy in dict.fromkeys(key[:2] for key in published):
        line = f"{trace:14}{policy:16}"
        for percent, values in allocations(data, trace, policy, seeds).items():
            row = published[trace, policy, percent]
            apart.append(standard_errors_apart(values, row))
            line += f"{statistics.fmean(values):14.2f}{row.mean:8.2f}{apart[-1]:+8.1f}"
        note(line)
    worst = max(map(abs, apart))
    options.show(f"largest of {len(apart)} differences, in standard errors", worst, "", at_most=4)


def variants(options: Options) -> None:
    """What `fgd` owes to its rounding and to its fixed order of ties, on the default trace."""
    data, seeds = options.data_with("openb"), options.scaled(10, least=2)
    load_plugins([Path(__file__).with_name("fgd_plugin.py")])

    def run(policy: str, count: int, **params: bool) -> list[TrialResult]:
        policies = {"policies": [{"name": policy, "params": params}]}
        return list(trials.results(experiment("default", policy, count) | policies, data))

    built_in, (plugin,) = run("fgd", seeds), run("fgd-variant", 1)
    require_same("digests", built_in[0].summary["digest"], plugin.summary["digest"])
    for name, results in {
        "fgd": built_in,
        "with exact scores": run("fgd-variant", seeds, floor=False),
        "with random ties": run("fgd-variant", seeds, random_ties=True),
    }.items():
        values = [allocated_percent(result)[130] for result in results]
        spread = f"allocated at 130% (sd {statistics.stdev(values):.2f}, {seeds} seeds)"
        options.show(f"{name}: {spread}", statistics.fmean(values), "%")
