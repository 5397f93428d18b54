"""Experiments that are small to write and large to run, for both ways of running them."""

import gzip
import io

import pyarrow as pa
import pyarrow.parquet as pq

LIMIT_MIB = 1024
"""Each case is past this, and but for its one excess would be far below."""
TASKS = "task,submit_s,duration_s,cpu,memory_mib"
SACCT = "JobID|User|Account|Partition|State|Submit|Start|End|ElapsedRaw|ReqTRES|AllocTRES"
LONG = "x" * 1000


def experiment(nodes=1000, pool=None, tasks=1000, shape=None, **sections):
    mix = [{"cpu": 1, "duration_s": 10, **(shape or {})}]
    return {
        "cluster": {"pools": [{"count": nodes, "cpu": 512, **(pool or {})}]},
        "workload": {"arrivals": "burst", "tasks": tasks, "mix": mix},
        "policies": ["lrp"],
        **sections,
    }


GANGS = experiment(shape={"workers": 500_000})


def lines(head, rows):
    return "\n".join([head, *rows, ""]).encode()


def from_file(data, nodes=1000, pool=None, **keys):
    return experiment(nodes, pool, workload={"file": "input", **keys}), {"input": data}


def with_column(name, rows, values=str):
    return lines(f"{TASKS},{name}", (f"t{n},{n},1,1,1,{values(n)}" for n in range(rows)))


def _parquet(rows):
    sink, ones = io.BytesIO(), pa.repeat(1, 1_000_000)
    part = pa.table(dict.fromkeys(TASKS.split(","), ones))
    pq.write_table(pa.concat_tables([part] * (rows // len(part))), sink)
    return sink.getvalue()


def _labels():
    nodes = lines("node,cpu,memory_mib,labels", (f"n{n},1,1,l{n}" for n in range(20_000)))
    tasks = with_column("labels", 20_000, "l{}".format)
    whole = experiment(cluster={"file": "nodes"}, workload={"file": "tasks"})
    return whole, {"nodes": nodes, "tasks": tasks}


def _array():
    row = "2_[1-9000000]|u|a|p|CANCELLED|2024-01-01T00:00:00|None|2024-01-01T00:00:10|0|cpu=1|"
    return from_file(lines(SACCT, [row]))


def _shares():
    rows = (f"t{n},{n},1,{(n + 1) / 1000},1,{(n % 999 + 1) / 1000}" for n in range(30_000))
    return from_file(lines(f"{TASKS},gpus", rows), pool={"gpus": 8, "gpu_model": "A100"})


def _fill():
    fill = {"arrivals": "fill", "demand": 2, "mix": [{"gpus": 0.001, "workers": 1000}]}
    return experiment(pool={"gpus": 8}, workload=fill), {}


def _many_copies():
    whole = experiment(sweep={"workload.tasks": list(range(1, 5001))})
    whole["workload"]["mix"] *= 2000
    return whole, {}


# By name: what makes the experiment and its files, and the parts of its refusal.
CASES = {
    "workers of a mix": (lambda: (GANGS, {}), ["workload.mix: ", "500,000,000 workers"]),
    "workers of a file": (
        lambda: from_file(with_column("workers", 100, lambda _: 100_000)),
        ["workload.file: ", " 10,000,000 workers"],
    ),
    "workers drawn from a file": (
        lambda: from_file(
            with_column("workers", 2, lambda n: 1 + 999 * n), arrivals="burst", tasks=10_000
        ),
        ["workload.file: ", "for up to 5,"],
    ),
    "workers that fill": (_fill, ["workload.mix: ", "16,000,000 workers"]),
    "workers at a sweep's last point": (
        lambda: (experiment(sweep={"workload.mix.0.workers": [1, 10, 100_000]}), {}),
        ["in workload.mix.0.workers = 100000, ", "100,000,000 workers"],
    ),
    "workers in a scenario": (
        lambda: (experiment(scenarios={"a": {}, "b": {"workload.mix.0.workers": 9000}}), {}),
        ["in b, ", "9,000,000 workers"],
    ),
    "edge tasks": (
        lambda: (
            experiment(cluster={"edge": 10}, workload={"arrivals": "burst", "tasks": 2_000_000}),
            {},
        ),
        ["workload.tasks: ", "2,000,000 tasks"],
    ),
    "nodes' GPUs": (
        lambda: (experiment(200_000, {"gpus": 63, "zone": "z" * 100}, 10, {"gpus": 126}), {}),
        ["cluster.pools: ", "200,000 nodes"],
    ),
    "workers' GPUs": (
        lambda: (experiment(pool={"gpus": 63}, shape={"gpus": 63, "workers": 1000}), {}),
        ["1,000,000 workers"],
    ),
    "tasks' names": (
        lambda: (experiment(tasks=100_000, shape={"user": LONG * 10}), {}),
        ["workload.mix: ", "names and labels in the rows of 100,000 tasks"],
    ),
    "nodes' names": (
        lambda: (experiment(100_000, {"labels": LONG * 10}), {}),
        ["cluster.pools: ", "names and labels of 100,000 nodes"],
    ),
    "names in placements": (
        lambda: (experiment(shape={"name": LONG, "workers": 500}), {}),
        ["500,000 workers"],
    ),
    "images on nodes": (
        lambda: from_file(with_column("image", 5000), nodes=50_000),
        ["5,000 images on each of 50,000 nodes"],
    ),
    "zones": (lambda: from_file(with_column("data_zone", 10_000)), ["among 10,000 zones"]),
    "label sets": (_labels, ["matching 20,000 sets of labels"]),
    "fragmentation": (_shares, ["30,000 sizes of CPU and 999 of GPU share"]),
    "room for restarts": (
        lambda: (experiment(model={"max_history_mib": "16Gi"}), {}),
        ["model.max_history_mib: "],
    ),
    "a job array": (_array, ["input: reading it would take"]),
    "compressed rows": (
        lambda: from_file(gzip.compress(lines(TASKS, []) + b"t,1,1,1,1\n" * 6_000_000, 1)),
        ["input: reading it would take"],
    ),
    "Parquet rows": (lambda: from_file(_parquet(6_000_000)), ["input: reading it would take"]),
    "copies of a long mix": (_many_copies, ["each of its 5,000 variations"]),
    "copies of a long label": (
        lambda: (experiment(policies=[{"name": "lrp", "label": LONG * 100}], seeds=5000), {}),
        ["trials' labels"],
    ),
}
