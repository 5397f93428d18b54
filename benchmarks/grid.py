"""ScheduleSimPy's default grid: six policies, 100 nodes, and 16,000 to 32,000 tasks.

It is unseeded, so the same work means the same counts of nodes and tasks.
"""

import time
from pathlib import Path
from typing import Any

from benchmarks import trials
from benchmarks.commands import (
    call_peer,
    digests,
    peak_memory,
    platform,
    run_command,
    run_on_platform,
    write_experiment,
)
from benchmarks.harness import Options, least_wall_time, note, require_same
from schedlab_core.plugins.loading import load_plugins


def run(options: Options) -> None:
    data, unit = options.data_with("openb"), options.scaled(4000)
    grid = trials.example("edge-inference")
    grid["sweep"] = {"workload.tasks": [unit * multiple for multiple in (4, 5, 6, 7, 8)]}

    alone = with_tables = 0.0
    rows: list[dict[str, Any]] = []
    for trial in trials.inputs(grid, data):
        seconds, result = trials.timed_trial(trial)
        with_tables += seconds
        alone += trials.timed_simulation(trial)
        rows.append(result.summary | {"policy": trial.policy.name})
    options.show("simulation alone", alone, "CPU s")
    options.show("  with measures and tables", with_tables, "CPU s")

    plugin = _lrp_as_a_plugin(grid, data, [row for row in rows if row["policy"] == "lrp"])
    options.show("its five lrp trials with a NumPy plugin, tables included", plugin, "CPU s")

    path = write_experiment(grid, options)
    with peak_memory() as peaks:
        run_command(path)
    command, written = least_wall_time(lambda: run_command(path))
    require_same("the command's digests", digests(written), digests(rows))
    options.show("whole warm command, results written, no report", command, "s")
    options.show("  its largest process", max(peaks.values()), "MB", at_most=400)

    with platform(options) as gateway:
        run_on_platform(gateway, path)
        services, stored = least_wall_time(lambda: run_on_platform(gateway, path))
        remote_command, _ = least_wall_time(lambda: run_command(path, "--gateway", gateway))
        with peak_memory() as peaks:
            run_on_platform(gateway, path)
    require_same("the services' digests", digests(stored), digests(rows))
    options.show("through the services, from submission to summary", services, "s")
    options.show("  the same as a command that downloads every table", remote_command, "s")
    options.show(
        "  their largest process, after eight runs", max(peaks.values()), "MB", at_most=400
    )
    options.show("services ÷ our command", services / command, "×", at_most=2.5)
    options.show(
        "  as a command that downloads every table", remote_command / command, "×", at_most=1.5
    )

    if not (options.schedulesimpy and options.schedulesimpy_python):
        note("for its ratios, name --schedulesimpy and --schedulesimpy-python")
        return
    began = time.perf_counter()
    peer = call_peer(
        options.schedulesimpy_python, "time_schedulesimpy", options, options.schedulesimpy, unit
    )
    peer_command = time.perf_counter() - began
    require_same("the policies and counts", _work(rows), _work(peer["trials"]))
    options.show("ScheduleSimPy's simulation alone", peer["cpu_s"], "CPU s")
    options.show("ScheduleSimPy's whole command", peer_command, "s")
    for name, side in (("ours", rows), ("ScheduleSimPy's", peer["trials"])):
        share = sum(row["completed"] for row in side) / sum(row["tasks"] for row in side)
        options.show(f"  tasks completed, {name}", 100 * share, "%")
    options.show("its simulation ÷ ours", peer["cpu_s"] / alone, "×", at_least=200)
    options.show("  ÷ ours with measures and tables", peer["cpu_s"] / with_tables, "×")
    options.show("its lrp ÷ our plugin", peer["lrp_cpu_s"] / plugin, "×", at_least=1)
    options.show("its simulation ÷ our services", peer["cpu_s"] / services, "×", at_least=20)
    options.show("its command ÷ ours", peer_command / command, "×", at_least=150)
    options.show("its command ÷ our services", peer_command / services, "×", at_least=35)


def _lrp_as_a_plugin(grid: dict[str, Any], data: Path, built_in: list[dict[str, Any]]) -> float:
    load_plugins([Path(__file__).parents[1] / "examples/policies/my_lrp.py"])
    inputs = trials.inputs(grid | {"policies": ["my_lrp"]}, data)
    timed = [trials.timed_trial(trial, repeats=1) for trial in inputs]
    require_same("digests", digests([result.summary for _, result in timed]), digests(built_in))
    return sum(seconds for seconds, _ in timed)


def _work(rows: list[dict[str, Any]]) -> list[tuple[str, int, int]]:
    return sorted((row["policy"], row["nodes"], row["tasks"]) for row in rows)
