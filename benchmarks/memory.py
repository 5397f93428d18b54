"""What admission counts for a trial, beside what the trial takes.

Each case makes one unit dominate, and runs in a fresh process after a tiny trial. What it takes is
the rise in that process's peak resident memory, up to the writing of its tables.
"""

import json
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from benchmarks.commands import call
from benchmarks.harness import Options, Skipped
from schedlab_core.memory import MIB, NO_LIMIT, proc_bytes

Section = dict[str, Any]
_TASKS = "task,submit_s,duration_s,cpu,memory_mib"
_SACCT = "JobID|User|Account|Partition|State|Submit|Start|End|ElapsedRaw|ReqTRES|AllocTRES"
_DAY, _TRES = "2024-01-01T00:00", "cpu=1,mem=1G,node=1"
_LONG = "x" * 1000


def run(options: Options) -> None:
    if sys.platform != "linux":
        raise Skipped("it reads Linux's /proc")
    for what, units, experiment in _cases(options):
        path = options.scratch / "experiment.json"
        path.write_text(json.dumps(_trial() | experiment))
        counted, taken = json.loads(call(sys.executable, "-m", "benchmarks.memory", path))
        options.show(f"{what} ({taken / MIB:,.0f} MiB for {units:,})", taken / units, "bytes")
        options.show("  counted ÷ taken", counted / max(taken, 1), "×", at_least=1)


def _pool(count: int, **keys: object) -> Section:
    return {"cluster": {"pools": [{"count": count, "cpu": 64, **keys}]}}


def _mix(count: int, rate: float = 0.1, **keys: object) -> Section:
    mix = [{"cpu": 1, "duration_s": 5, **keys}]
    return {"workload": {"arrivals": "poisson", "rate_per_s": rate, "tasks": count, "mix": mix}}


def _trial() -> Section:
    return _pool(100) | _mix(10) | {"policies": ["lrp"], "schedulers": ["basic"]}


def _cases(options: Options) -> Iterator[tuple[str, int, Section]]:
    def file(head: str, rows: Iterable[str], section: str = "workload", **keys: int) -> Section:
        path = options.scratch / "input"
        path.write_text("".join(f"{line}\n" for line in (head, *rows)))
        return {section: {"file": str(path), **keys}}

    many, some, few = (options.scaled(count, 100) for count in (500_000, 100_000, 5000))
    busy = {"scheduling": {"backfill": "easy", "preemption": "reclaim"}}
    yield "a task of one worker", many, _mix(many, 1e9, cpu=0) | busy
    edge = {"arrivals": "poisson", "rate_per_s": 1, "tasks": many}
    yield "an edge task", many, {"cluster": {"edge": 100}, "workload": edge}
    yield "a task from a file", many, file(_TASKS, (f"t{n},{n},5,1,1" for n in range(many)))
    rows = (f"t{n},0,5,{33 + n % 31},{n},{n},{n}" for n in range(2 * some))
    ranked = {"scheduling": {"order": "priority", "preemption": "priority"}}
    waiting = file(f"{_TASKS},disk_mib,priority", rows) | ranked
    yield "a waiting task unlike any other", 2 * some, waiting
    yield "a worker", 2 * many, _mix(many // 50, workers=100)
    yield "a gang on one node", some, _pool(1) | _mix(some, workers=64)
    yield "a worker, all at once", 10 * some, _mix(10, 1e9, cpu=0, workers=some) | busy
    yield "a worker of 32 GPUs", many, _pool(100, gpus=32) | _mix(many // 100, workers=100, gpus=32)
    yield "a node", 2 * some, _pool(2 * some) | busy
    yield "a node of 63 GPUs", 2 * some, _pool(2 * some, gpus=63) | _mix(10, gpus=63) | busy
    yield "a task with a name of 1,000 bytes", some, _mix(some, name=_LONG)
    yield "a worker with the same", some, _mix(some // 100, workers=100, name=_LONG)
    yield "a node with the same", some, _pool(some, name=_LONG)
    rows = (f"t{n},{n},5,1,1,q{n}" for n in range(4 * few))
    yield "a queue", 4 * few, file(f"{_TASKS},queue", rows)
    rows = (f"t{n},0,5,64,1,i{n},1" for n in range(few + 1))
    yield "an image on a node", few**2, _pool(few) | file(f"{_TASKS},image,image_mib", rows) | busy
    zones = few // 5
    rows = (f"t{n},{n},5,1,1,z{n},1" for n in range(zones))
    cluster = {
        "pools": [{"count": 1, "cpu": 1, "zone": f"z{n}"} for n in range(zones)],
        "links": [{"zones": ["z0", f"z{n}"]} for n in range(1, zones)],
    }
    yield "a route", zones**2, {"cluster": cluster} | file(f"{_TASKS},data_zone,data_mib", rows)
    rows = (f"t{n},{n},1,{(1 + n) / 1000},1,{(1 + n % 999) / 1000}" for n in range(few))
    shares = _pool(4, gpus=8, gpu_model="A") | file(f"{_TASKS},gpus", rows) | {"policies": ["fgd"]}
    yield "a size of CPU with one of GPU share", few * min(few, 999), shares
    sizes = range(1, options.scaled(1000, 10) + 1)
    rows = (f"k,{gpus},{nodes},1" for gpus in sizes for nodes in range(1, 101))
    speeds = file("kind,gpus,nodes,rate", rows)["workload"]["file"]
    pools = [{"count": 1, "cpu": 64, "gpus": 1, "gpu_model": f"M{n}"} for n in range(19)]
    workload = _mix(10, kind="k", gpus=1)["workload"] | {"speeds": speeds}
    yield (
        "a rate on a GPU model",
        2000 * len(sizes),
        {"cluster": {"pools": pools}, "workload": workload},
    )

    for name in ("tiresias", "gavel"):
        named = {"schedulers": [name]}
        yield f"a task under {name}", some, _mix(some, 1e9, cpu=0) | named
        yield "  a node", some, _pool(some, gpus=8) | _mix(10, gpus=1) | named
        yield "  with a long name", 4 * few, _pool(4 * few, name=_LONG) | named

    slurm = {"schedulers": ["slurm"], "policies": ["slurm"]}
    yield "a job under slurm", 2 * some, _mix(2 * some) | slurm
    yield "  a worker", many, _mix(many // 50, workers=50, spread=True) | slurm
    yield "  a node", some, _pool(some) | slurm
    free = {"slurm_total_cpu": 2, "slurm_min_nodes": 1, "slurm_max_nodes": 100}
    yield "  a job that may take 100 nodes", some, _mix(some, cpu=2, **free) | slurm
    rows = (f"t{n},{n},5,1,1,u{n},q{n % 50}" for n in range(4 * few))
    yield "  a user", 4 * few, file(f"{_TASKS},user,queue", rows) | slurm

    rows = (f"t{n},{n},5,1,1" for n in range(many))
    yield "reading a row of CSV", many, file(_TASKS, rows, tasks=10)
    rows = (f"é{n},{n},5,1,1,{n:01000}" for n in range(some))
    yield "  of 1,000 bytes", some, file(f"{_TASKS},user", rows, tasks=10)
    rows = (f"{n + 1} {n} 0 10 1 -1 -1 1 20 -1 1 1 1 1 1 1 -1 -1" for n in range(many))
    yield "  of SWF", many, file("; Version: 2.2", rows, tasks=10)
    job = f"u|a|p|COMPLETED|{_DAY}:00|{_DAY}:00|{_DAY}:10|10|{_TRES}|{_TRES}"
    yield "  of sacct", many, file(_SACCT, (f"{n + 1}|{job}" for n in range(many)), tasks=10)
    array = f"2_[1-{many}]|u|a|p|CANCELLED|{_DAY}:00|None|{_DAY}:10|0|{_TRES}|"
    yield "  of a job array", many, file(_SACCT, [f"1|{job}", array], tasks=10)
    hosts = f"NodeName=n[1-{some}] CPUs=4", ["PartitionName=a Nodes=ALL"]
    yield "  of a host range", some, file(*hosts, "cluster", first=4)


def _measure(path: Path) -> tuple[int, int]:
    from schedlab._cli.start_up import import_lightly

    import_lightly()
    from schedlab._local.job import Job
    from schedlab_core.admission.check import Limits, admit
    from schedlab_core.experiment.inputs import InputBuilder
    from schedlab_core.experiment.plan import read_plan

    def count_and_run(experiment: Section) -> int:
        plan = read_plan(experiment)
        builder = InputBuilder({name: Path(name) for name in plan.files})
        (footprint,) = admit(plan, builder, Limits(NO_LIMIT))
        if error := Job(plan, builder, path.parent, (), profile=False).run(0).error:
            raise SystemExit(error)
        return footprint.memory

    experiment = json.loads(path.read_text())
    count_and_run(_trial() | {key: experiment[key] for key in ("policies", "schedulers")})
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before = proc_bytes("self/status", "VmRSS") or 0
    counted = count_and_run(experiment)
    return counted, (proc_bytes("self/status", "VmHWM") or 0) - before


if __name__ == "__main__":
    print(json.dumps(_measure(Path(sys.argv[1]))))
