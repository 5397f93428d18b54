"""A trial's course over time."""

import math
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from schedlab_core.engine import state
from schedlab_core.engine.history import History
from schedlab_core.errors import InputError
from schedlab_core.model.cluster import Cluster
from schedlab_core.model.fragmentation import Demand, common_classes
from schedlab_core.protocol.features import HOLDS
from schedlab_core.records import NONE, Floats, Ints
from schedlab_core.results.ledger import Ledger
from schedlab_core.results.schema import TIMELINE
from schedlab_core.results.sweep import STAY, integrate, sweep_stays
from schedlab_core.units import MICROS, MILLI, to_micros

MOST_POINTS = 500
MAX_INTERVALS = 1_000_000


class Timeline(NamedTuple):
    table: pa.Table
    final_allocation: float | None
    final_fragmentation: float | None
    load_cv: float | None


def make_timeline(ledger: Ledger, trial: int, history: History) -> Timeline:
    origin, span = ledger.start, ledger.end - ledger.start
    step = _step(ledger.inputs.settings.measure.interval_s, span)
    count = max(-(-span // step), 1)
    if count > MOST_POINTS:
        history.check(len(ledger.outcome.placements), len(ledger.outcome.faults), count)
    ends = np.minimum(origin + step * np.arange(1, count + 1), ledger.end)
    lengths = np.maximum(np.diff(ends, prepend=origin), 1)

    def means(starts: Ints, stops: Ints, *weights: Floats | Ints) -> Floats:
        series = np.array(weights, np.float64)
        return integrate(starts, stops, series, origin, step, count) / lengths

    rows = ledger.placements
    leads = rows["worker"] == 0
    cpu, memory, gpu, running, watts = means(
        rows["start"],
        rows["end"],
        rows["cpu"],
        ledger.held_memory,
        ledger.held_gpu,
        leads,
        ledger.watts,
    )
    joined, left = _waits(ledger, np.flatnonzero(leads))
    demand = Demand(ledger.opening, common_classes(ledger.opening.profile))
    points = sweep_stays(Cluster(ledger.opening), demand, _stays(ledger), origin, step, count)
    gpus = ledger.gpus * MILLI or np.nan
    columns = {
        "trial": np.full(count, trial),
        "time_s": ends / MICROS,
        "cpu_util": _utilisation(cpu, *ledger.capacity("cpu")),
        "memory_util": _utilisation(memory, *ledger.capacity("memory")),
        "gpu_util": _utilisation(gpu, ledger.gpus * MILLI, 0),
        "running": running,
        "waiting": means(joined, left, np.ones(len(joined)))[0],
        "power_w": watts + ledger.idle_watts[0],
        "load_cv": np.ascontiguousarray(points["load_cv"]),
        "gpu_offered": _gpus_offered(ledger, ends) / gpus,
        "gpu_allocation": points["allocated"] / gpus,
        "gpu_fragmentation": points["fragments"] / demand.rows / gpus,
    }
    arrays = [pa.array(columns[field.name], field.type, from_pandas=True) for field in TIMELINE]
    first, last = ledger.measured_span
    imbalance = columns["load_cv"][(ends >= first) & (ends - lengths < max(last, first + 1))]
    imbalance = imbalance[~np.isnan(imbalance)]
    return Timeline(
        pa.Table.from_arrays(arrays, schema=TIMELINE),
        float(columns["gpu_allocation"][-1]) if ledger.gpus else None,
        float(columns["gpu_fragmentation"][-1]) if ledger.gpus else None,
        float(imbalance.mean()) if len(imbalance) else None,
    )


def _step(interval_s: float | None, span: int) -> int:
    if interval_s is not None:
        if span / to_micros(interval_s) > MAX_INTERVALS:
            raise InputError(
                f"measure.interval_s: {interval_s:g} s cuts the trial's {span / MICROS:g} s into "
                f"more than {MAX_INTERVALS:,} intervals; make it longer"
            )
        return to_micros(interval_s)
    power: int = 10 ** max(math.floor(math.log10(max(span, 1) / MOST_POINTS)), 0)
    return next(power * each for each in (1, 2, 5, 10) if power * each * MOST_POINTS >= span)


def _gpus_offered(ledger: Ledger, times: Ints) -> Ints:
    """The GPU shares that were asked for up to each time."""
    requests, submit = ledger.asked, ledger.tasks["submit"]
    gpus = np.where(
        requests["total_gpus"], requests["total_gpus"], requests["gpus"] * requests["workers"]
    )
    asked = gpus * requests["gpu_share"]
    if HOLDS in ledger.opening.features:
        order = np.argsort(submit, kind="stable")
        asked, submit = asked[order], submit[order]
    offered: Ints = np.append(0, asked.cumsum())[np.searchsorted(submit, times, "right")]
    return offered


def _utilisation(held: Floats, capacity: float, reserved: float) -> Floats:
    return ((held + reserved) / capacity).clip(0, 1) if capacity else np.zeros(len(held))


def _stays(ledger: Ledger) -> np.ndarray:
    rows = ledger.placements
    stays = np.empty(len(rows["task"]), STAY)
    for name in ("node", "devices", "cpu", "memory", "start", "end"):
        stays[name] = rows[name]
    stays["request"] = ledger.placed_request
    stays["still_there"] = rows["outcome"] == state.STILL_RUNNING
    stays["first_starts"] = _is_first_start(ledger) * rows["count"]
    return stays


def _is_first_start(ledger: Ledger) -> np.ndarray:
    first: np.ndarray = (ledger.placements["attempt"] == 0) & (ledger.placements["segment"] == 0)
    return first


def _waits(ledger: Ledger, leads: Ints) -> tuple[Ints, Ints]:
    """When tasks joined the queue and left it: before each segment, and after the last."""
    tasks, rows = ledger.tasks, ledger.placements
    if len(ledger.stopped):
        leads = leads[np.argsort(rows["task"][leads], kind="stable")]
    joined = np.where(
        _is_first_start(ledger)[leads],
        tasks["submit"][rows["task"][leads]],
        np.roll(rows["end"][leads], 1) + rows["ineligible"][leads],
    )
    pending = np.flatnonzero(ledger.last_wait_end != NONE)
    since = tasks["submit"][pending]
    ran = tasks["attempts"][pending] > 0
    since[ran] = rows["end"][tasks["placement"][pending[ran]]]
    left = np.concatenate((rows["start"][leads], ledger.last_wait_end[pending]))
    return np.concatenate((joined, since)), left
