"""A finished trial's measures. docs/model.md defines them."""

import hashlib
from typing import Any

import numpy as np

from schedlab_core.engine import state
from schedlab_core.engine.engine import Outcome
from schedlab_core.engine.history import History
from schedlab_core.engine.setup import Setup
from schedlab_core.inputs import TrialInputs
from schedlab_core.records import Floats, Ints
from schedlab_core.results import tables
from schedlab_core.results.ledger import Ledger
from schedlab_core.results.schema import QUEUES, SUMMARY, TrialResult
from schedlab_core.results.task_measures import mean, percentiles, wait_measures, work_measures
from schedlab_core.results.timeline import make_timeline
from schedlab_core.units import MICROS, MILLI

HOUR = 3600 * MICROS
SHORTEST_SLOWDOWN_BASE = 10 * MICROS


def measure(
    inputs: TrialInputs, setup: Setup, outcome: Outcome, trial: int, history: History
) -> TrialResult:
    ledger = Ledger(inputs, setup, outcome)
    timeline = make_timeline(ledger, trial, history)
    measured = np.flatnonzero(ledger.measured)
    of_tasks = _task_measures(ledger, measured)
    decisions = int(
        ledger.tasks["attempts"].sum() + (ledger.tasks["state"] == state.REJECTED).sum()
    )
    summary = {
        **of_tasks,
        **_resource_measures(ledger),
        **_goodput(ledger),
        "makespan_s": (ledger.end - ledger.start) / MICROS,
        "final_gpu_allocation": timeline.final_allocation,
        "gpu_fragmentation": timeline.final_fragmentation,
        "load_cv": timeline.load_cv,
        "slowed": int((ledger.tasks["factor"][measured] > 1).sum()),
        "decision_us": outcome.deciding_ns / 1000 / decisions if decisions else None,
        "nodes": len(ledger.opening.nodes),
        "gpus": ledger.gpus,
        "faults": len(outcome.faults),
        "reproducible": not inputs.settings.model.decision_time_scale,
        "digest": _digest(ledger),
    }
    return TrialResult(
        summary={name: summary[name] for name in SUMMARY.names},
        queues=_queue_rows(ledger, measured, of_tasks),
        tables={
            "tasks": tables.task_table(ledger, trial),
            "placements": tables.placement_table(ledger, trial),
            "timeline": timeline.table,
            "nodes": tables.node_table(ledger, trial),
            "faults": tables.fault_table(ledger, trial),
        },
    )


def _task_measures(ledger: Ledger, chosen: Ints) -> dict[str, Any]:
    tasks = ledger.tasks
    states = tasks["state"][chosen]
    counts = dict.fromkeys(tables.STATES.values(), 0)
    for code, count in enumerate(np.bincount(states).tolist()):
        counts[tables.STATES[code]] += count
    done = chosen[states == state.COMPLETED]
    submit, finish = tasks["submit"][done], tasks["finish"][done]
    first_wait, jct = (tasks["first_start"][done] - submit) / MICROS, (finish - submit) / MICROS
    slowdown = (finish - submit) / np.maximum(tasks["duration"][done], SHORTEST_SLOWDOWN_BASE)
    p95_jct, p99_jct = percentiles(jct, 95, 99)
    # Every attempt was preempted or interrupted, but for one that completed or still runs.
    stopped = int(tasks["attempts"][chosen].sum()) - counts["completed"] - counts["running"]
    interruptions = int(tasks["interruptions"][chosen].sum())
    workers = ledger.asked["workers"][chosen]
    return counts | {
        "tasks": len(chosen),
        **wait_measures(ledger.waits[done] / MICROS, first_wait),
        **work_measures(
            ledger.asked_cores[chosen] * workers,
            ledger.asked_gpus[chosen] * workers,
            ledger.duration_s[chosen],
            states == state.COMPLETED,
        ),
        "mean_run_s": mean((finish - tasks["last_start"][done]) / MICROS),
        "mean_jct_s": mean(jct),
        "p95_jct_s": p95_jct,
        "p99_jct_s": p99_jct,
        "mean_bounded_slowdown": mean(np.maximum(slowdown, 1)),
        "preemptions": stopped - interruptions,
        "interruptions": interruptions,
    }


def _measured_time(ledger: Ledger) -> Floats:
    """How long each placement lasted within the measured span."""
    first, last = ledger.measured_span
    rows = ledger.placements
    overlap = np.minimum(rows["end"], last) - np.maximum(rows["start"], first)
    time: Floats = overlap.clip(0).astype(np.float64)
    return time


def _resource_measures(ledger: Ledger) -> dict[str, Any]:
    first, last = ledger.measured_span
    span, time = max(last - first, 0), _measured_time(ledger)

    def total(rate: Floats | Ints) -> float:
        return float((rate * time).sum())  # a dot product's rounding depends on the processor

    def utilisation(held: Ints, capacity: float, reserved: float) -> float | None:
        if not span:
            return None
        return min((total(held) / span + reserved) / capacity, 1.0) if capacity else 0.0

    idle, gpus_idle = ledger.idle_watts
    return {
        "cpu_util": utilisation(ledger.held["cpu"], *ledger.capacity("cpu")),
        "memory_util": utilisation(ledger.held_memory, *ledger.capacity("memory")),
        "gpu_util": utilisation(ledger.held_gpu, ledger.gpus * MILLI, 0),
        "energy_kwh": (idle * span + total(ledger.watts)) / HOUR / 1000,
        "gpu_energy_kwh": (gpus_idle * span + total(ledger.gpu_watts)) / HOUR / 1000,
        "cost": total(ledger.held["cpu"] * ledger.on["price"]) / MILLI / HOUR,
    }


def _goodput(ledger: Ledger) -> dict[str, Any]:
    rows, task = ledger.placements, ledger.placements["task"]
    states, counted = ledger.tasks["state"][task], ledger.measured[task]
    held = ((rows["end"] - rows["start"]) * counted).astype(np.float64)
    given_up = (states == state.FAILED) | (states == state.REJECTED)
    kept = np.minimum(rows["kept"], held) * ~given_up
    weight = ledger.held_gpu if (ledger.held_gpu * held).any() else ledger.held["cpu"]
    whole = float((weight * held).sum())
    return {
        "goodput": float((weight * kept).sum()) / whole if whole else None,
        "lost_gpu_hours": float((ledger.held_gpu * (held - kept)).sum()) / MILLI / HOUR,
    }


def _queue_rows(ledger: Ledger, measured: Ints, overall: dict[str, Any]) -> list[dict[str, Any]]:
    names = ledger.opening.queue_names
    gpu_time = np.bincount(
        ledger.held["queue"], ledger.held_gpu * _measured_time(ledger), len(names)
    )
    recorded = ledger.table["recorded_wait_us"].to_numpy() / MICROS
    queues = ledger.asked["queue"][measured]
    in_order = measured[np.argsort(queues, kind="stable")]
    members = np.split(in_order, np.bincount(queues, minlength=len(names)).cumsum()[:-1])
    rows = []
    for name, chosen, time in zip(names, members, gpu_time.tolist(), strict=False):
        waits = recorded[chosen]
        waits = waits[~np.isnan(waits)]
        row = (overall if len(names) == 1 else _task_measures(ledger, chosen)) | {
            "queue": name,
            "gpu_hours": time / MILLI / HOUR,
            "recorded_mean_wait_s": mean(waits),
            "recorded_p95_wait_s": percentiles(waits, 95)[0],
        }
        rows.append({column: row[column] for column in QUEUES.names})
    return rows


def _digest(ledger: Ledger) -> str:
    """Of what happened to each task and where, by number: no name and no wall-clock time."""
    tasks, rows = ledger.tasks, ledger.placements
    digest = hashlib.sha256(f"{len(tasks['state'])} {len(rows['task'])}".encode())
    digest.update(tasks["submit"].data)
    digest.update((tasks["reason"] * 8 + tasks["state"]).astype("<i2").data)
    digest.update((rows["task"] * 4 + rows["outcome"]).astype("<i8").data)
    digest.update(rows["node"].astype("<i4").data)
    for name in ("devices", "start", "end"):
        digest.update(rows[name].data)
    return digest.hexdigest()
