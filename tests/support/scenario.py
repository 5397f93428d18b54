"""Trials small enough to check by eye, written in users' units."""

from math import isinf

import numpy as np
import pyarrow as pa

from schedlab_core.inputs import TrialInputs
from schedlab_core.protocol.opening import DOWNTIME
from schedlab_core.settings.trial import Link, Policy, Reserved, SchedulerChoice, Settings
from schedlab_core.speed_table import SPEED_SCHEMA, SpeedTable
from schedlab_core.tables import node_table, task_table
from schedlab_core.trial import run_trial
from schedlab_core.units import NEVER


def node(name, cpu=8, memory_mib=8192, gpus=0, **columns):
    if gpus:
        columns.setdefault("gpu_model", "A100")
    row = node_table(node=[name], cpu_milli=[cpu * 1000], memory_mib=[memory_mib], gpus=[gpus])
    return row.to_pylist()[0] | columns


def task(name, at=0, runs=10, cpu=1, gpus=0, estimate=None, transmit=0, **columns):
    row = task_table(
        task=[name],
        submit_us=[_micros(at)],
        duration_us=[_micros(runs)],
        estimate_us=[None if estimate is None else _micros(estimate)],
        transmit_us=[_micros(transmit)],
        cpu_milli=[round(cpu * 1000)],
        gpu_milli=[round(gpus * 1000)],
    )
    return row.to_pylist()[0] | columns


def _micros(seconds):
    return NEVER if isinf(seconds) else round(seconds * 1e6)


def _table_of(tasks):
    """With those of Slurm's optional columns that some task has."""
    usual = task("")
    table = task_table(**{name: [row[name] for row in tasks] for name in usual})
    for name, cell in {name: row[name] for row in tasks for name in row}.items():
        if name.startswith("slurm_") and name not in usual:
            table = table.append_column(name, pa.array([r.get(name, type(cell)()) for r in tasks]))
    return table


def speed_table(rows):
    """Each row is a kind, a GPU model, GPUs, nodes or None, and a rate."""
    cells = [
        (kind, model, round(gpus * 1000), nodes or 0, rate)
        for kind, model, gpus, nodes, rate in rows
    ]
    return SpeedTable(pa.table(list(map(list, zip(*cells, strict=True))), schema=SPEED_SCHEMA))


def inputs(nodes, tasks, policy="lrp", params=None, links=(), reserved=None, seed=1, **settings):
    """`downtime` lists a node's row, a start and an end; `speeds` is as for `speed_table`."""
    speeds = speed_table(settings.pop("speeds")) if "speeds" in settings else None
    scheduler = SchedulerChoice(**settings.pop("scheduler", {}))
    downtime = [(row, _micros(a), _micros(b)) for row, a, b in settings.pop("downtime", ())]
    return TrialInputs(
        node_table(**{name: [row[name] for row in nodes] for name in nodes[0]}),
        _table_of(tasks),
        Policy(name=policy, params=params or {}),
        seed,
        Settings.model_validate(settings),
        Reserved(**reserved or {}),
        tuple(Link(**link) for link in links),
        scheduler=scheduler,
        downtime=np.array(downtime, DOWNTIME),
        speeds=speeds,
    )


def by_worker(placements):
    """The table's rows as if each worker had its own."""
    return [
        row
        | {"worker": row["worker"] + at, "worker_count": 1}
        | {
            "cpu": row["cpu"] / row["worker_count"],
            "memory_mib": row["memory_mib"] // row["worker_count"],
        }
        for row in placements.to_pylist()
        for at in range(row["worker_count"])
    ]


class Scenario:
    """Runs a trial of these `inputs`."""

    def __init__(self, *arguments, **keywords):
        self._read(run_trial(inputs(*arguments, **keywords)))

    def _read(self, result):
        self.summary, self.tables = result.summary, result.tables
        self.queues = {row["queue"]: row for row in result.queues}
        self.tasks = {row["task"]: row for row in result.tables["tasks"].to_pylist()}
        self.placements = result.tables["placements"].to_pylist()
        self.timeline = result.tables["timeline"].to_pydict()

    def by_task(self, column):
        return {name: row[column] for name, row in self.tasks.items()}

    def attempts(self, name, *columns):
        return [tuple(row[c] for c in columns) for row in self.placements if row["task"] == name]
