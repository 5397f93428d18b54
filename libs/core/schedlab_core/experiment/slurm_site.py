"""From the section `slurm`, and a trial's files, to the `Twin` that gives its `Site`."""

from collections.abc import Callable
from dataclasses import fields, replace
from datetime import UTC
from functools import partial
from pathlib import Path
from typing import cast

import pyarrow as pa
import pyarrow.compute as pc

from schedlab_core.experiment.experiment import NOT_OF_NODES, Experiment
from schedlab_core.experiment.plan import Point
from schedlab_core.experiment.shapes import mix_shapes
from schedlab_core.experiment.slurm_jobs import recorded_runs
from schedlab_core.experiment.slurm_what_ifs import placing_what_ifs
from schedlab_core.gpu_layouts import models_in
from schedlab_core.inputs import TrialInputs
from schedlab_core.slurm.billing import grouped
from schedlab_core.slurm.entries import Exports, Kind
from schedlab_core.slurm.jobs import RUNS, Clock, Jobs, Names
from schedlab_core.slurm.read import read_export
from schedlab_core.slurm.twin import Hardware, Twin
from schedlab_core.slurm.what_ifs import read_changes
from schedlab_core.tables import split_list
from schedlab_core.traces.raw_table import as_floats
from schedlab_core.traces.read import with_column
from schedlab_core.traces.slurm_columns import texts
from schedlab_core.traces.slurm_requests import leave_exclusive_to
from schedlab_core.traces.trace import Trace
from schedlab_core.units import MICROS

_NAMES = ("queue", "user", "slurm_partition", "slurm_partitions", "slurm_qos", "slurm_reservation")
_LEAST_DRAIN_S = 60 * 86400
_MOST_DURATION_S = 366 * 86400


class TwinBuilder:
    """Reads each export once. A sweep's points come one after another, so it keeps the last."""

    def __init__(self, open_file: Callable[[str, str, Callable[[Path], Exports]], Exports]) -> None:
        self._open = open_file
        self._exports: dict[tuple[str, str], Exports] = {}
        self._jobs: tuple[object, Jobs] | None = None
        self._twin: tuple[object, str, Twin] | None = None

    def twin(
        self,
        point: Point,
        whole: Trace | None,
        used: Trace | None,
        listed: Trace | None,
        all_nodes: Callable[[], pa.Table],
    ) -> Twin:
        """`whole` is the workload's file, and `used` what its window leaves of that."""
        experiment, section = point.experiment, point.experiment.slurm
        of_jobs = id(used), experiment.workload.model_dump_json(include={"mix", "arrivals", "load"})
        of_site = of_jobs, section.model_dump_json()
        of_nodes = experiment.model_dump_json(include={"cluster"}, exclude=NOT_OF_NODES)
        last = self._twin if self._twin and self._twin[0] == of_site else None
        if last and last[1] == of_nodes:
            return last[2]
        nodes, renames = all_nodes(), experiment.cluster.gpu_model_names
        hardware = Hardware(nodes, listed and listed.table, models_in(nodes["gpu_model"]), renames)
        if not (twin := last[2].on(hardware) if last else None):
            if not self._jobs or self._jobs[0] != of_jobs:
                self._jobs = of_jobs, _jobs_of(experiment, whole, used)
            with placing_what_ifs(point.draft):
                twin = Twin(
                    self.exports(experiment),
                    self._jobs[1],
                    hardware,
                    read_changes(section.set),
                    section.cluster,
                    section.over_time_limit,
                )
        self._twin = of_site, of_nodes, twin
        return twin

    def exports(self, experiment: Experiment) -> Exports:
        """The experiment's exports, joined. Those of `partitions` replace a slurm.conf's."""
        joined = Exports()
        for key, name in experiment.slurm.files.items():
            if (key, name) not in self._exports:
                read = partial(read_export, name=name, kind=cast(Kind, key))
                self._exports[key, name] = self._open(name, key, read)
            parts = {
                each.name: getattr(self._exports[key, name], each.name) for each in fields(joined)
            }
            joined = replace(joined, **{part: found for part, found in parts.items() if found})
        return joined


def on_site(inputs: TrialInputs, twin: Twin) -> TrialInputs:
    nodes = inputs.nodes
    if not twin.schedules_memory:
        nodes = with_column(nodes, "memory_mib", pa.nulls(nodes.num_rows, pa.int64()))
    tasks = leave_exclusive_to(twin.exclusive_partitions, inputs.tasks)
    return replace(inputs, nodes=nodes, tasks=tasks, site=twin.site(nodes, _horizon_s(tasks)))


def _horizon_s(tasks: pa.Table) -> float:
    """How long reservations must go on repeating: a backlog may outlast the submissions by far."""
    last, longest = (
        (pc.max(tasks[key]).as_py() or 0) / MICROS for key in ("submit_us", "duration_us")
    )
    return float(max(3 * last, last + _LEAST_DRAIN_S) + min(longest, _MOST_DURATION_S))


def _jobs_of(experiment: Experiment, whole: Trace | None, used: Trace | None) -> Jobs:
    workload, none = experiment.workload, RUNS.empty_table()
    if not whole or not used:
        edge = [Names("", "", (), "", "")]
        return Jobs(_names_in(mix_shapes(workload.mix).table) if workload.mix else edge, none, none)
    origin = whole.origin and whole.origin.replace(tzinfo=whole.origin.tzinfo or UTC)
    opened_s = used.opened_us / MICROS
    runs = recorded_runs(whole)
    for column in ("start_s", "end_s"):
        times = pc.subtract(runs[column], opened_s + (origin.timestamp() if origin else 0))
        runs = with_column(runs, column, times)
    is_replay = workload.arrivals == "replay"
    return Jobs(
        names=_names_in(whole.table),
        runs=runs,
        replayed=_really_ran(used),
        clock=Clock(used.origin, whole.utc_offsets, workload.load)
        if used.origin and is_replay
        else None,
        last_submit_s=(pc.max(whole.table["submit_us"]).as_py() or 0) / MICROS - opened_s,
    )


def _really_ran(trace: Trace) -> pa.Table:
    tasks = trace.table
    for column in ("recorded_wait_us", "duration_us", "submit_us"):
        tasks = tasks.filter(tasks[column].is_valid()) if tasks[column].null_count else tasks
    limits = as_floats(pc.coalesce(tasks["estimate_us"], tasks["duration_us"])) / MICROS
    return recorded_runs(replace(trace, table=tasks)).append_column("limit_s", pa.array(limits))


def _names_in(tasks: pa.Table) -> list[Names]:
    columns = pa.table({name: texts(tasks, name) for name in _NAMES})
    rows, _ = grouped(columns, *_NAMES)
    found = {
        Names(account, user, split_list(f"{one}|{several}".replace(",", "|")), qos, reservation)
        for account, user, one, several, qos, reservation in rows
    }
    return sorted(found)
