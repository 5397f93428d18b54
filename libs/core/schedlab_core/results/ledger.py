"""A finished trial as plain columns: what every measure and table is made from."""

from functools import cached_property

import numpy as np

from schedlab_core.engine import state
from schedlab_core.engine.engine import Outcome
from schedlab_core.engine.setup import Setup
from schedlab_core.engine.withheld import with_whole_nodes
from schedlab_core.inputs import TrialInputs
from schedlab_core.model.cluster import device_models, layout_models
from schedlab_core.records import NONE, UNLIMITED, Floats, Ints, Records
from schedlab_core.results.equal_share import EqualShare
from schedlab_core.results.fairness import fairness, mean_present
from schedlab_core.settings.activity import mean_activity
from schedlab_core.settings.hardware import gpu_spec
from schedlab_core.units import MICROS, MILLI, NEVER, to_micros


class Columns:
    """A record array's fields, each made contiguous when first read, through `rows` if given."""

    def __init__(self, records: Records, rows: Ints | None = None) -> None:
        self._records, self._rows = records, rows
        self._read: dict[str, Records] = {}

    def __getitem__(self, name: str) -> Records:
        if name not in self._read:
            field = self._records[name]
            column = np.ascontiguousarray(field, np.int64 if field.dtype.kind == "i" else None)
            self._read[name] = column if self._rows is None else column[self._rows]
        return self._read[name]


class Ledger:
    """A trial's columns, in the engine's units: microseconds, millicores and GPU thousandths."""

    def __init__(self, inputs: TrialInputs, setup: Setup, outcome: Outcome) -> None:
        self.inputs, self.outcome = inputs, outcome
        self.opening, self.table = with_whole_nodes(setup.opening, setup.whole), setup.table
        self._usable = setup.opening
        self.tasks = Columns(outcome.tasks)
        self.placements = Columns(outcome.placements)
        self.asked = Columns(setup.whole.requests, setup.asked)
        """Each task's request, before any cut to what is usable."""
        self.placed_request = self.tasks["request"][self.placements["task"]]
        self.placed = Columns(self.opening.requests, self.placed_request)
        """Each placement's request. What its workers hold together is in `placements`."""
        self.on = Columns(self.opening.nodes, self.placements["node"])
        """Each placement's node."""
        shares = self.opening.requests["gpu_share"]
        self.gpu_share: Ints = np.where(shares, shares, MILLI)[self.placed_request]
        """Of each device that a placement holds. One that it did not ask for is whole."""
        self.held_gpu: Ints = np.bitwise_count(self.placements["devices"]) * self.gpu_share
        self.gpus = int(self.opening.nodes["gpus"].sum())

        submit, span = self.tasks["submit"], inputs.settings.measure
        self.end = outcome.end
        self.start = min(int(submit.min()), self.end) if len(submit) else 0
        earliest = to_micros(span.from_s or 0)
        latest = NEVER if span.to_s is None else to_micros(span.to_s)
        self.measured = (submit >= earliest) & (submit <= latest)
        self.measured_span = max(self.start, earliest), min(self.end, latest)

    def measured_time(self) -> Floats:
        """How long each placement lasted within the measured span."""
        first, last = self.measured_span
        rows = self.placements
        overlap = np.minimum(rows["end"], last) - np.maximum(rows["start"], first)
        time: Floats = overlap.clip(0).astype(np.float64)
        return time

    def capacity(self, resource: str) -> tuple[float, float]:
        """The cluster's capacity, and what is reserved, over the nodes that state it."""
        nodes = self.opening.nodes[self.opening.nodes[resource] < UNLIMITED]
        return float(nodes[resource].sum()), float(nodes[f"reserved_{resource}"].sum())

    @cached_property
    def stopped(self) -> Ints:
        """The first placement of each segment that ended before its task's work did."""
        rows = self.placements
        stopped = np.flatnonzero(rows["outcome"] > state.FINISHED)
        leads: Ints = stopped[rows["worker"][stopped] == 0]
        return leads

    def stops(self, outcome: int, chosen: Ints) -> int:
        """Count the segments of the chosen tasks that ended in this way, short of a finish."""
        return int(self._stops[outcome][chosen].sum()) if outcome in self._stops else 0

    def stops_by_task(self, outcome: int) -> Ints:
        return self._stops.get(outcome, np.zeros(len(self.table), np.int64))

    @cached_property
    def _stops(self) -> dict[int, Ints]:
        if not len(self.stopped):
            return {}
        task, outcomes = (self.placements[name][self.stopped] for name in ("task", "outcome"))
        return {
            outcome: np.bincount(task[outcomes == outcome], minlength=len(self.table))
            for outcome in np.unique(outcomes).tolist()
        }

    @cached_property
    def last_wait_end(self) -> Ints:
        """When each task's wait ended, if no start ended it; otherwise NONE.

        That is the trial's end for a task that still waits, and its rejection for a suspended one.
        """
        states = self.tasks["state"]
        ends: Ints = np.where(np.isin(states, (state.WAITING, state.RETURNING)), self.end, NONE)
        rejected = np.flatnonzero(states == state.REJECTED)
        rejected = rejected[self.outcome.tasks["segments"][rejected] > 0]
        ends[rejected] = self.tasks["finish"][rejected]
        return ends

    @cached_property
    def waits(self) -> Ints:
        """Each task's time in the queue or suspended, to the trial's end if it still waits.

        Time in which it was not eligible is left out. It is NONE for a task that never started
        and does not wait.
        """
        tasks, rows = self.tasks, self.placements
        waits: Ints = np.where(tasks["attempts"] > 0, tasks["last_start"] - tasks["submit"], NONE)
        resumed = self.stopped[rows["outcome"][self.stopped] >= state.SUSPENDED]
        resumed = rows["task"][resumed]
        waits[resumed] = rows["start"][tasks["placement"][resumed]] - tasks["submit"][resumed]
        waiting = self.last_wait_end != NONE
        waits[waiting] = (self.last_wait_end - tasks["submit"])[waiting]
        stopped, task = self.stopped, rows["task"][self.stopped]
        # A segment lies within the time counted above if the task went back to the queue.
        within = waiting[task] | (stopped != tasks["placement"][task])
        np.subtract.at(waits, task, (rows["end"][stopped] - rows["start"][stopped]) * within)
        if len(stopped):
            np.subtract.at(waits, rows["task"], rows["ineligible"] * (rows["worker"] == 0))
        return waits

    @cached_property
    def suspended(self) -> Ints:
        """The part of each task's wait that followed a suspension."""
        rows, times = self.placements, np.zeros(len(self.table), np.int64)
        if state.SUSPENDED not in self._stops:
            return times
        leads = np.flatnonzero(rows["worker"] == 0)
        leads = leads[np.argsort(rows["task"][leads], kind="stable")]
        task = rows["task"][leads]
        resumed = np.append((rows["start"] - rows["ineligible"])[leads[1:]], 0)
        until = np.where(leads == self.tasks["placement"][task], self.last_wait_end[task], resumed)
        gaps = (until - rows["end"][leads]).clip(0)
        np.add.at(times, task, gaps * (rows["outcome"][leads] == state.SUSPENDED))
        return times

    @cached_property
    def fairness(self) -> Floats:
        """Each completed task's finish-time fairness; NaN for the others."""
        tasks, opening = self.tasks, self._usable
        submit, states = tasks["submit"], tasks["state"]
        is_done = states == state.COMPLETED
        leave = np.where(is_done | (states == state.REJECTED), tasks["finish"], self.end)
        failed = np.flatnonzero(states == state.FAILED)
        if len(failed):
            leave[failed] = self.placements["end"][tasks["placement"][failed]]
        present = mean_present(submit, np.maximum(leave, submit))
        done = slice(None) if is_done.all() else np.flatnonzero(is_done)
        start_up = self.outcome.tasks["transmit"] + (opening.decision_delay + opening.resume_cost)
        speed = EqualShare(opening).speed(tasks["request"][done], present[done])
        ratios = np.full(len(submit), np.nan)
        ratios[done] = fairness(
            (leave - submit)[done], tasks["duration"][done], start_up[done], speed
        )
        return ratios

    @cached_property
    def run_times(self) -> Ints:
        """How long each completed task held nodes in its last attempt."""
        tasks, rows = self.tasks, self.placements
        times: Ints = tasks["finish"] - tasks["last_start"]
        earlier = self.stopped[rows["outcome"][self.stopped] >= state.SUSPENDED]
        task = rows["task"][earlier]
        times[task] = tasks["finish"][task] - rows["start"][tasks["placement"][task]]
        in_last = rows["attempt"][earlier] == tasks["attempts"][task] - 1
        np.add.at(times, task, (rows["end"][earlier] - rows["start"][earlier]) * in_last)
        return times

    @cached_property
    def duration_s(self) -> Floats:
        """Each task's duration, which is infinite if it never ends."""
        duration = self.tasks["duration"]
        return np.where(duration < NEVER, duration / MICROS, np.inf)

    @cached_property
    def asked_cores(self) -> Floats:
        """The cores that each worker of a task asks for."""
        cores: Floats = self.asked["cpu"] / MILLI
        return cores

    @cached_property
    def asked_gpus(self) -> Floats:
        """The GPUs that each worker asks for. A share stays one even if it takes a device."""
        gpus: Floats = self.table["gpu_milli"].to_numpy() / MILLI
        return gpus

    @cached_property
    def held_memory(self) -> Ints:
        """Each placement's memory, or 0 on a node whose memory is unlimited."""
        held: Ints = self.placements["memory"] * (self.on["memory"] < UNLIMITED)
        return held

    @cached_property
    def idle_watts(self) -> tuple[float, float]:
        """The idle power of the whole cluster with its reserved load, and of its GPUs alone."""
        nodes, overrides = self.opening.nodes, self.inputs.settings.model.gpus
        idle = np.array(
            [gpu_spec(name, overrides).idle_w for name in [*self.opening.gpu_models, ""]], float
        )
        total = nodes["idle_w"] + nodes["core_w"] * nodes["reserved_cpu"] / MILLI
        of_gpus = nodes["gpus"] * idle[nodes["gpu_model"]]
        mixed = nodes["gpu_layout"] != NONE
        each = idle[layout_models(self.opening)].cumsum(axis=1)
        of_gpus[mixed] = each[nodes["gpu_layout"][mixed], nodes["gpus"][mixed] - 1]
        return float(total.sum()), float(of_gpus.sum())

    @cached_property
    def gpu_watts(self) -> Floats:
        """What each placement's GPUs draw above idle."""
        telemetry = self.inputs.settings.telemetry
        activity = np.array([mean_activity(telemetry, name) for name in self.opening.queue_names])
        gpu_w = self._gpu_w_by_device() if self.opening.gpu_layouts else self.on["gpu_w"]
        watts: Floats = self.held_gpu / MILLI * activity[self.placed["queue"]] * gpu_w
        return watts

    def _gpu_w_by_device(self) -> Floats:
        """What a busy GPU adds, as the mean over the devices that each placement holds."""
        overrides, devices = self.inputs.settings.model.gpus, self.placements["devices"]
        specs = [gpu_spec(name, overrides) for name in [*self.opening.gpu_models, ""]]
        added = np.array([gpu.tdp_w - gpu.idle_w for gpu in specs])[device_models(self.opening)]
        total = np.zeros(len(devices))
        for device, by_node in enumerate(added.T):
            total += by_node[self.placements["node"]] * (devices >> device & 1)
        mean: Floats = total / np.maximum(np.bitwise_count(devices), 1)
        return mean

    @cached_property
    def watts(self) -> Floats:
        """What each placement draws above idle, in all."""
        watts: Floats = self.gpu_watts + self.placements["cpu"] / MILLI * self.on["core_w"]
        return watts
