"""`srtf` and `tiresias` on long slices of the Philly trace, beside Tiresias's own simulator.

The slices are the first tasks of `--philly`, on a roomy and on a crowded cluster. Without that
option, each of the test data's two short slices is repeated end to end. The peer runs unchanged,
with `--scheme=count`, so its time includes its log of every event. It demotes gangs late, so for
`tiresias` the same work means the same tasks completed.
"""

import csv
import math
import resource
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks import trials
from benchmarks.commands import call, run_command, write_experiment
from benchmarks.harness import Options, least_time, note, require_same
from schedlab_core.results.schema import TrialResult
from schedlab_core.units import MICROS, MILLI

TASKS, NODE_GPUS, TARGET = 8000, 8, 20
LOADS = {"light": 0.5, "heavy": 1.2}
SHORT_SLICES = {"light": ("philly-11cb48-600", 16), "heavy": ("philly-ee9e8c-500", 128)}
PEERS_NAMES = {"srtf": "shortest", "tiresias": "dlas-gpu"}


class Job(NamedTuple):
    submit_s: int
    duration_s: int
    gpus: int


def run(options: Options) -> None:
    for name, jobs, nodes in _slices(options):
        _write_inputs(options.scratch, jobs, nodes)
        for scheduler in PEERS_NAMES:
            note(f"{scheduler}, {name}: {len(jobs):,} tasks on {nodes * NODE_GPUS:,} GPUs")
            _compare(options, _experiment(options.scratch / "tasks.csv", nodes, scheduler))
    if not (options.tiresias and options.tiresias_python):
        note("for the ratios, name --tiresias and --tiresias-python")


def _compare(options: Options, experiment: dict[str, Any]) -> None:
    warm, (result,) = least_time(lambda: list(trials.results(experiment)))
    path = write_experiment(experiment, options)
    command, _ = least_time(partial(run_command, path), clock=_children_cpu_s)
    summary = result.summary
    note(f"  mean wait {summary['mean_wait_s']:,.0f} s, {summary['suspensions']:,} suspensions")
    options.show("  ours, warm, from reading the file to measures and tables", warm, "CPU s")
    options.show("  as a whole command, with --no-report", command, "CPU s")
    if options.tiresias and options.tiresias_python:
        peer = _time_peer(options, experiment["schedulers"][0], result)
        options.show("  Tiresias's simulator, as a whole command", peer, "CPU s")
        options.show("  it ÷ ours, warm", peer / warm, "×", at_least=TARGET)
        options.show("  it ÷ our command", peer / command, "×", at_least=TARGET)


def _time_peer(options: Options, scheduler: str, ours: TrialResult) -> float:
    assert options.tiresias
    scratch, began = options.scratch, _children_cpu_s()
    call(
        *(options.tiresias_python, "-B", "run_sim.py", "--scheme=count"),
        f"--schedule={PEERS_NAMES[scheduler]}",
        f"--trace_file={scratch / 'jobs.csv'}",
        f"--cluster_spec={scratch / 'cluster.csv'}",
        f"--log_path={scratch / 'peer'}",
        cwd=options.tiresias / "simulator",
    )
    cpu_s = _children_cpu_s() - began
    with (scratch / "peer/job.csv").open(newline="") as file:
        rows = sorted(csv.DictReader(file), key=lambda row: int(row["job_id"]))
    require_same("the tasks completed", ours.summary["completed"], len(rows))
    if scheduler == "srtf":
        finishes = ours.tables["tasks"]["finish_s"].to_pylist()
        require_same("the finishes", finishes, [int(row["end_time"]) for row in rows])
    jct_s = sum(int(row["JCT"]) for row in rows) / len(rows)
    note(f"  mean JCT {ours.summary['mean_jct_s']:,.0f} s, its {jct_s:,.0f} s")
    return cpu_s


def _slices(options: Options) -> Iterator[tuple[str, list[Job], int]]:
    count = options.scaled(TASKS, 10)
    if options.philly:
        jobs = _read(options.philly)[:count]
        offered = sum(job.duration_s * job.gpus for job in jobs) / max(jobs[-1].submit_s, 1)
        for name, load in LOADS.items():
            gpus = max(offered / load, *(job.gpus for job in jobs))
            yield f"{name} (offered load {offered / gpus:.2g})", jobs, math.ceil(gpus / NODE_GPUS)
        return
    folder = options.data_with("training/tiresias") / "training/tiresias"
    for name, (case, gpus) in SHORT_SLICES.items():
        short = _read(folder / f"{case}.tasks.csv")
        shifts = (turn * (short[-1].submit_s + 1) for turn in range(count // len(short) + 1))
        jobs = [job._replace(submit_s=job.submit_s + shift) for shift in shifts for job in short]
        yield f"{name} ({case}, repeated)", jobs[:count], gpus // NODE_GPUS


def _read(trace: Path) -> list[Job]:
    """In whole seconds and GPUs, which are all that the peer takes."""
    (trial,) = trials.inputs(_experiment(trace, 1, "basic"))
    rows = trial.tasks.sort_by("submit_us").to_pylist()
    return [
        Job(
            (row["submit_us"] - rows[0]["submit_us"]) // MICROS,
            max(row["duration_us"] // MICROS, 1),
            math.ceil(row["gpu_milli"] * row["workers"] / MILLI),
        )
        for row in rows
        if row["gpu_milli"]
    ]


def _experiment(trace: Path, nodes: int, scheduler: str) -> dict[str, Any]:
    return {
        "cluster": {"pools": [{"count": nodes, "cpu": 64, "gpus": NODE_GPUS}]},
        "workload": {"file": str(trace)},
        "schedulers": [scheduler],
        "policies": ["best-fit"],
    }


def _write_inputs(folder: Path, jobs: list[Job], nodes: int) -> None:
    def write(name: str, head: str, rows: Iterable[Iterable[object]]) -> None:
        with (folder / name).open("w", newline="") as file:
            csv.writer(file).writerows([head.split(), *rows])

    head = "task submit_s duration_s workers gpus cpu memory_mib"
    write("tasks.csv", head, ((n, *job, 1, 0, 0) for n, job in enumerate(jobs)))
    head = "job_id submit_time duration num_gpu iterations model_name interval"
    write("jobs.csv", head, ((n, *job, 1, "vgg19", 0) for n, job in enumerate(jobs)))
    head = "num_switch num_node_p_switch num_gpu_p_node num_cpu_p_node mem_p_node"
    write("cluster.csv", head, [(1, nodes, NODE_GPUS, 64, 256)])


def _children_cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
