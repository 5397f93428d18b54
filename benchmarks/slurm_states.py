"""The scheduler `slurm`, put into the states that a recording went through.

No rule of Slurm's is here. The record says who ran where and who waited, and the product's own
kernels work out usage, priorities and what a pass starts.
"""

from bisect import bisect_right
from collections import defaultdict
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from benchmarks import trials
from benchmarks.harness import DifferentWork
from benchmarks.slurm_recordings import Run, cpu_layouts, runs, snapshots
from schedlab_core.protocol.decisions import START
from schedlab_core.protocol.events import TASK_SUBMITTED
from schedlab_core.records import Records
from schedlab_core.scheduling.slurm import line
from schedlab_core.scheduling.slurm.priority import fair_share_part
from schedlab_core.scheduling.slurm.scheduler import Slurm
from schedlab_core.settings.slurm import ROOT
from schedlab_core.task_columns import RESOLVED
from schedlab_core.trial import Trial
from schedlab_core.units import MICROS, MILLI, NEVER

Row = dict[str, Any]

_EXPERIMENT = {
    "cluster": {"file": "nodes.txt"},
    "workload": {"file": "jobs.txt"},
    "schedulers": ["slurm"],
    "policies": ["slurm"],
    "slurm": {name: f"{name}.txt" for name in ("config", "partitions", "qos", "reservations")}
    | {"associations": "assoc.txt"},
}
_NODES, _BEGIN = RESOLVED + "slurm_nodes", RESOLVED + "slurm_begin"
_FREE = {_BEGIN: 0, RESOLVED + "slurm_dependency": ""}
_ADDED = _FREE | {"slurm_running": False, "slurm_age_us": 0, "slurm_het_job": "", _NODES: ""}
_EVEN = {"workers": 1} | dict.fromkeys(
    (
        *("min_workers", "max_workers", "slurm_min_nodes", "slurm_max_nodes"),
        *("slurm_total_cpu_milli", "slurm_total_memory_mib"),
    ),
    0,
)


class Replay:
    """Times are seconds since 1970."""

    def __init__(self, exports: Path) -> None:
        self.snapshots = exports.parent / "snapshots" / exports.name
        self.runs = runs(exports / "jobs.txt")
        self._inputs = inputs = next(trials.inputs(_EXPERIMENT, exports))
        assert inputs.site
        self.site = inputs.site
        self.node_names: list[str] = inputs.nodes.column(0).to_pylist()
        self.rows = {row["task"]: _ADDED | row for row in inputs.tasks.to_pylist()}
        self.places = {name: place for place, name in enumerate(self.rows)}
        fields = (*pa.Table.from_pylist([_ADDED]).schema, *inputs.tasks.schema)
        self._schema = pa.schema({field.name: field for field in fields}.values())
        self._origin = min(run.submit for run in self.runs)
        self._period = round(self.site.priority.calc_period_s)
        uneven = {run for run in self.runs if self.rows[run.job]["min_workers"]}
        sizes = (cpu // MILLI for cpu in inputs.nodes["cpu_milli"].to_pylist())
        self._layouts = cpu_layouts(
            self.runs, uneven, dict(zip(self.node_names, sizes, strict=True))
        )
        self._shares = self._follow_the_record()

    def at(self, now: int, running: list[Run], waiting: list[Run]) -> Trial:
        """A trial that opens in this state. Its last tasks are those that wait, in their order."""
        rows = [row for run in running for row in self._forced(run, now)]
        for run in waiting:
            age = (now - self.since(run)) * MICROS
            rows.append(self.rows[run.job] | _FREE | {"submit_us": 0, "slurm_age_us": age})
        return self._trial(rows, now)

    def scheduler(self, trial: Trial, now: int, kind: str | None) -> tuple[Slurm, Records]:
        """After one pass, "main" or "backfill", or after none. With the workers that it started."""
        scheduler = self._on_the_recorded_clock(trial, now)
        state = scheduler.state
        state.shares.rows[:], state.is_ranked = self.shares(now), 1
        state.fixed_at[:] = state.timers.last_calc
        state.rules.sched_interval = NEVER
        state.timers.main = 0 if kind == "main" else NEVER
        state.timers.backfill = 0 if kind == "backfill" and state.rules.backfill else NEVER
        state.timers.last_backfill = 0
        window = next(trial.windows())
        decisions = scheduler.decide(window[window["time"] == 0]).decisions
        return scheduler, _started(decisions)

    def since(self, run: Run) -> int:
        """When it entered the queue. An array's throttle is for the scheduler to apply."""
        return run.submit if self.rows[run.job].get("slurm_throttle") else run.eligible

    def shares(self, now: int) -> Records:
        times, shares = self._shares
        return shares[bisect_right(times, now) - 1]

    def last_calculation(self, now: int) -> int:
        return now - (now - self._phase) % self._period

    @cached_property
    def _phase(self) -> int:
        """Of the timer that brings priorities up to date, as the ages in sprio's rows give it."""
        if not self.site.priority.multifactor:
            return 0
        step = self.site.priority.max_age_s / self.site.priority.weight_age
        eligible = {run.job: run.eligible for run in reversed(self.runs)}
        times = [
            eligible[row["JOBID"]] + int(row["AGE"]) * step
            for _, listed in snapshots(self.snapshots / "sprio.txt")
            for row in listed
            if row["JOBID"] in eligible and int(row["AGE"])
        ]
        # The rows of requeued jobs give any time, so take the second that most rows allow.
        off = (np.array(times)[:, None] - np.arange(self._period) + step / 2) % self._period
        return int((off <= step).sum(0).argmax())

    def _on_the_recorded_clock(self, trial: Trial, zero: int) -> Slurm:
        """In place of the phases that a seed draws."""
        scheduler = Slurm(trial.opening)
        timers, scheduler.state.plans.phase = scheduler.state.timers, zero * MICROS
        timers.last_calc = (self.last_calculation(zero) - zero) * MICROS
        timers.calc = timers.last_calc + self._period * MICROS
        return scheduler

    def _trial(self, rows: list[Row], zero: int) -> Trial:
        shift = zero - self._origin
        reservations = [
            each.model_copy(
                update={"from_s": max(each.from_s - shift, 0), "to_s": each.to_s - shift}
            )
            for each in self.site.reservations
            if each.to_s > shift
        ]
        site = self.site.model_copy(update={"reservations": reservations})
        tasks = pa.Table.from_pylist(rows, self._schema)
        return Trial(replace(self._inputs, tasks=tasks, site=site, profile=None), max_instants=1)

    def _forced(self, run: Run, zero: int) -> list[Row]:
        """A task that starts as it arrives, on the recorded nodes. If uneven, one for each node."""
        nodes, start = (
            [str(self.node_names.index(name)) for name in run.nodes],
            max(run.start, zero),
        )
        row = self.rows[run.job] | _ADDED
        row |= {
            "submit_us": (start - zero) * MICROS,
            "duration_us": max(run.end - start, 1) * MICROS,
            "estimate_us": max(row["estimate_us"] - (start - run.start) * MICROS, MICROS),
            "slurm_partition": run.partition,
            "slurm_running": True,
            _NODES: ",".join(nodes),
        }
        if not row["min_workers"]:
            return [row]
        memory = row["slurm_total_memory_mib"] // run.cpus
        return [
            row | _EVEN | {"cpu_milli": cpus * MILLI, "memory_mib": cpus * memory, _NODES: node}
            for node, cpus in zip(nodes, self._layouts[run], strict=True)
        ]

    def _follow_the_record(self) -> tuple[list[int], list[Records]]:
        """Make every recorded start, and keep the usage and factors of each instant.

        A run is two tasks: one that waits from its Submit and is never eligible, and one that
        starts as it arrives. Others that only wait make each calculation and snapshot an instant.
        """
        zero, last = self.last_calculation(self._origin), max(run.end for run in self.runs)
        asked = {time for time, _ in snapshots(self.snapshots / "sshare.txt") if time >= zero}
        moments = {*range(zero, last + 2 * self._period, self._period), *asked}
        never = _ADDED | {_BEGIN: 2 * (max(moments) - zero) * MICROS}
        listed = [("running", run, row) for run in self.runs for row in self._forced(run, zero)]
        for run in self.runs:
            row = self.rows[run.job] | never | {"submit_us": (run.submit - zero) * MICROS}
            listed.append(("pending", run, row))
        row |= {"user": ROOT, "queue": ROOT}
        listed += [("moment", run, row | {"submit_us": (time - zero) * MICROS}) for time in moments]
        listed.sort(key=lambda each: (each[2]["submit_us"], each[0]))
        trial = self._trial([row for _, _, row in listed], zero)
        scheduler, windows = self._on_the_recorded_clock(trial, zero), trial.windows()
        state, window, times, shares = scheduler.state, next(windows), list[int](), []
        waits = {run: number for number, (role, run, _) in enumerate(listed) if role == "pending"}
        while not times or times[-1] < max(moments):
            reply = scheduler.decide(window)
            times.append(zero + int(window["time"][0]) // MICROS)
            arrived = window["task"][window["kind"] == TASK_SUBMITTED].tolist()
            for number in set(arrived) - set(_started(reply.decisions)["task"].tolist()):
                if listed[number][0] == "running":
                    raise DifferentWork(f"there was no room for {listed[number][1]}")
            if self.site.priority.algorithm == "classic":
                for number in arrived:
                    role, run, _ = listed[number]
                    # Its factors depend on which jobs are there, in the order of their ids.
                    line.remove(state.present, number)
                    if role != "moment":
                        line.insert(state.present, number, -float(self.places[run.job]))
                    if role == "running":
                        line.remove(state.present, waits[run])
                if times[-1] in asked:  # sshare fixes every user's, as a submission would
                    for bid in np.unique(state.jobs.bids["terms"], True)[1]:
                        fair_share_part(state, bid)
            elif not state.is_ranked:
                fair_share_part(state, 0)
            shares.append(state.shares.rows.copy())
            window = windows.send(reply)
        return times, shares


def _started(decisions: Records) -> Records:
    started: Records = decisions[decisions["kind"] == START]
    return started


def held_until(listed: list[Run]) -> dict[Run, int]:
    """When each run's nodes were free: a preempted job's are not until it is back in the queue."""
    by_job = defaultdict(list)
    for run in listed:
        by_job[run.job].append(run)
    ends = {run: run.end for run in listed}
    for each in by_job.values():
        each.sort(key=lambda run: run.submit)
        ends |= {run: later.submit for run, later in pairwise(each)}
    return ends
