"""Small trials whose placements are known beforehand, and ways to read their telemetry."""

import contextlib
import csv
import json
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from prometheus_client.parser import text_string_to_metric_families

from schedlab_core.experiment.inputs import InputBuilder
from schedlab_core.experiment.plan import read_plan
from schedlab_core.telemetry.dcgm import FIELDS
from schedlab_core.telemetry.gpus import GpuReadings, Gpus
from schedlab_core.telemetry.lookup import Points
from schedlab_core.telemetry.nodes import ACME_NODE_FIELDS, NODE_FIELDS, NodeReadings, Nodes
from schedlab_core.telemetry.record import Record
from schedlab_core.telemetry.replay import Replay


def node(name, gpus=4, gpu_model="A100", labels=None, **more):
    """By default its name is its label, so that a task can ask for it."""
    row = {"node": name, "cpu": 32, "memory_mib": 65536, "gpus": gpus, "gpu_model": gpu_model}
    return row | {"labels": name if labels is None else labels} | more


def task(name, on, submit_s=0, duration_s=3600, gpus=1, **more):
    row = {"task": name, "labels": on, "submit_s": submit_s, "duration_s": duration_s}
    return row | {"cpu": 8, "memory_mib": 8192, "gpus": gpus} | more


def fault(kind, on, time_s, gpu=0, repair_s=600):
    return {"kind": kind, "node": on, "time_s": time_s, "gpu": gpu, "repair_s": repair_s}


NODES = [
    node("a", labels="a|fabric"),
    node("b", labels="b|fabric"),
    node("c"),
    node("t", gpus=2, gpu_model="T4"),
    node("x", gpus=0, gpu_model=""),
]
TASKS = [
    task("train", "fabric", gpus=2, workers=2, spread=True, queue="research", user="u1"),
    task("solo", "c", gpus=2, queue="research", transmit_s=20),
    task("half", "t", gpus=0.5, queue="serving"),
    task("etl", "x", gpus=0),
    task("quarter", "t", submit_s=100, duration_s=1000, gpus=0.25, queue="serving"),
    task("late", "c", submit_s=900, duration_s=900),
]


def write_experiment(folder, nodes=NODES, tasks=TASKS, events=(), **sections):
    """Return the experiment's file. Its tables lie beside it."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, rows in ("nodes.csv", nodes), ("tasks.csv", tasks):
        with (folder / name).open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(dict.fromkeys(key for row in rows for key in row)))
            writer.writeheader()
            writer.writerows(rows)
    experiment = {"cluster": {"file": "nodes.csv"}, "workload": {"file": "tasks.csv"}}
    experiment |= {"policies": ["lrp"], **({"faults": {"events": list(events)}} if events else {})}
    path = folder / "experiment.json"
    path.write_text(json.dumps(experiment | sections))
    return path


def write_results(folder, *arguments, **sections):
    """Run `write_experiment`'s experiment as a user would, and return its results folder."""
    import schedlab

    experiment = write_experiment(folder, *arguments, **sections)
    return schedlab.run(experiment, out=folder / "results", jobs=1, report=False).path


def play(*arguments, **sections):
    """Simulate `write_experiment`'s experiment."""
    with tempfile.TemporaryDirectory() as folder:
        path = write_experiment(Path(folder), *arguments, **sections)
        files = {name: path.with_name(name) for name in ("nodes.csv", "tasks.csv")}
        return play_experiment(path.read_text(), files)


def play_experiment(experiment, files=None):
    from schedlab_core.trial import run_trial

    spec = read_plan(experiment)[0]
    result = run_trial(InputBuilder(files or {}).build(spec))
    return Played(result.summary, result.tables, spec.experiment, spec.seed)


@dataclass
class Played:
    summary: dict
    tables: dict
    settings: object
    seed: int

    @cached_property
    def record(self):
        return Record(self.tables, self.settings, self.seed)

    def every_gpu(self, times):
        """Each field by its short name, with a row a GPU and a column a time."""
        gpus = Gpus(self.record)
        at = GpuReadings(gpus, Points.grid(range(len(gpus)), np.array(times, float)))
        return {field.short_name: field.read(at).reshape(len(gpus), -1) for field in FIELDS}

    def every_node(self, times):
        nodes = Nodes(self.record)
        at = NodeReadings(nodes, Points.grid(range(len(nodes)), np.array(times, float)))
        fields = (*NODE_FIELDS, *ACME_NODE_FIELDS)
        return {field.column: field.read(at).reshape(len(nodes), -1) for field in fields}

    def gpu_row(self, name, index):
        first = Gpus(self.record).first_of_node
        return first[self.record.node_names.index(name)] + index

    def gpu(self, name, index, times):
        row = self.gpu_row(name, index)
        return {field: values[row] for field, values in self.every_gpu(times).items()}

    def node(self, name, times):
        row = self.record.node_names.index(name)
        return {field: values[row] for field, values in self.every_node(times).items()}

    def scrape(self, time_s):
        return Replay(self.tables, self.settings, self.seed, speed=0, from_s=time_s).render()


def parse_scrape(text):
    """(labels, value) pairs by metric, as prometheus-client reads them."""
    # Without their types, or it would add _total to the names of DCGM's counters.
    untyped = re.sub(r"(?m)^# .*\n", "", text.decode())
    found = {}
    for family in text_string_to_metric_families(untyped):
        for sample in family.samples:
            found.setdefault(sample.name, []).append((sample.labels, sample.value))
    return found


def held_at(placements, time_s):
    """The rows of a placements table that hold their nodes at this time."""
    return [
        row
        for row in placements.to_pylist()
        if row["start_s"] <= time_s and (time_s < row["end_s"] or row["outcome"] == "running")
    ]


@contextlib.contextmanager
def serving(results, *flags):
    """`schedlab telemetry serve` on a free port. Gives its host:port, and expects a clean end."""
    command = [sys.executable, "-m", "schedlab", "telemetry", "serve", results, "--port", "0"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*command, *map(str, flags)], **pipes) as process:
        try:
            ready = re.match(r"ready: http://(\S+)/metrics", process.stdout.readline())
            assert ready, process.stderr.read()
            yield ready[1]
        finally:
            process.terminate()
            _, errors = process.communicate(timeout=60)
        assert (process.returncode, errors) == (0, "")
