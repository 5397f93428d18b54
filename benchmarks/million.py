"""1,000,000 tasks on 10,000 nodes under `lrp`, beside SimPy's cost a decision at that size.

SimPy would take hours, so it runs the first tasks alone, and must place them as we did. The
reference model is written to be obvious and flatters the ratio, so the target is judged against a
second, lean model that knows this one policy and nothing else.
"""

from collections.abc import Generator
from functools import partial
from typing import Any

import simpy

from benchmarks import trials
from benchmarks.commands import peak_memory, run_command, write_experiment
from benchmarks.harness import Options, least_time, require_same
from tests.reference.simpy_model.case import Case, Node, Task
from tests.reference.simpy_model.simulation import Simulation

LEAN_DECISIONS, REFERENCE_DECISIONS = 3000, 100


def run(options: Options) -> None:
    count, pool = options.scaled(1_000_000), options.scaled(2500)
    # Powers of two, so that scores that tie on paper tie on both sides.
    sizes = ((32, 128), (64, 256), (64, 512), (128, 512))
    shapes = [(cpu, cpu * gib) for cpu in (1, 2, 4, 8, 16) for gib in (1, 2, 4, 8)]
    experiment = {
        "cluster": {
            "pools": [{"count": pool, "cpu": cpu, "memory_mib": gib * 1024} for cpu, gib in sizes]
        },
        "workload": {
            "mix": [
                {"cpu": cpu, "memory_mib": gib * 1024, "duration_s": {"exponential": 600}}
                for cpu, gib in shapes
            ],
            "arrivals": "poisson",
            "offered_load": 0.7,
            "tasks": count,
        },
        "policies": ["lrp"],
    }
    (trial,) = trials.inputs(experiment)
    seconds, result = trials.timed_trial(trial, repeats=1)
    require_same("the tasks completed and submitted", result.summary["completed"], count)
    options.show(f"ours, {count:,} tasks on {4 * pool:,} nodes", seconds, "CPU s")
    options.show("  a task, with measures and tables", 1e6 * seconds / count, "µs")
    alone = trials.timed_simulation(trial, repeats=2)  # SimPy makes no tables either
    options.show("  a task, simulation alone", 1e6 * alone / count, "µs")
    with peak_memory() as peaks:
        (row,) = run_command(write_experiment(experiment, options))
    require_same("the command's digests", row["digest"], result.summary["digest"])
    options.show("  the whole command's largest process", max(peaks.values()), "MB", at_most=2000)

    nodes = [Node(n["node"], n["cpu_milli"], n["memory_mib"]) for n in trial.nodes.to_pylist()]
    tasks = [
        Task(t["task"], t["submit_us"], t["duration_us"], t["cpu_milli"], t["memory_mib"])
        for t in trial.tasks.slice(0, LEAN_DECISIONS).to_pylist()
    ]
    ours = result.tables["placements"]["node_row"][: len(tasks)].to_pylist()
    for name, model, first, target in (
        ("reference", _reference_model, tasks[:REFERENCE_DECISIONS], None),
        ("lean", _lean_model, tasks, 300),
    ):
        taken, theirs = least_time(partial(model, nodes, first), repeats=1)
        require_same("the nodes chosen", ours[: len(first)], theirs)
        options.show(f"the {name} SimPy model, a task", 1e6 * taken / len(first), "µs")
        each = taken / len(first)
        options.show("  ÷ ours", each / (alone / count), "×", at_least=target)
        options.show("  ÷ ours with measures and tables", each / (seconds / count), "×")


def _reference_model(nodes: list[Node], tasks: list[Task]) -> list[int]:
    simulation = Simulation(Case(tuple(nodes), tuple(tasks))).run()
    return [segment.workers[0][0] for segment in simulation.segments]


def _lean_model(nodes: list[Node], tasks: list[Task]) -> list[int]:
    env, chosen = simpy.Environment(), []
    free: list[list[Any]] = [[node.cpu, node.memory, node.cpu, node.memory] for node in nodes]

    def life(task: Task) -> Generator[simpy.Event, None, None]:
        yield env.timeout(task.submit)
        best, best_score = -1, -1.0
        for row, (cpu, memory, cpu_capacity, memory_capacity) in enumerate(free):
            if cpu >= task.cpu and memory >= task.memory:
                score = cpu / cpu_capacity + memory / memory_capacity
                if score > best_score:
                    best, best_score = row, score
        chosen.append(best)
        free[best][0] -= task.cpu
        free[best][1] -= task.memory
        yield env.timeout(task.duration)
        free[best][0] += task.cpu
        free[best][1] += task.memory

    for task in tasks:
        env.process(life(task))
    env.run()
    return chosen
