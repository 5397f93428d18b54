"""From a trial's tables to the engine's records and the scheduler's opening."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from schedlab_core.engine.cuts import usable_part
from schedlab_core.engine.fault_stream import MICROS_PER_1000_DAYS
from schedlab_core.engine.opening import describe_trial, numbers
from schedlab_core.engine.state import REJECTED, TASK
from schedlab_core.inputs import TrialInputs
from schedlab_core.model.cluster import Cluster
from schedlab_core.model.fit import FITS
from schedlab_core.model.rows import most_rows, most_workers, rows_limit
from schedlab_core.model.uneven import TOTALS, are_uneven
from schedlab_core.model.verdicts import reasons_against
from schedlab_core.protocol.features import AMOUNTS, DOWNTIME, GPU_LAYOUTS, SPEEDS, TIMERS, TOGETHER
from schedlab_core.protocol.opening import Opening
from schedlab_core.protocol.reasons import NO_RATE, TOO_FEW_NODES
from schedlab_core.records import NONE, Ints, Records
from schedlab_core.settings.faults import EFFECTS
from schedlab_core.settings.trial import Policy, Settings
from schedlab_core.speed_table import SpeedTable
from schedlab_core.tables import has_work
from schedlab_core.units import MILLI, NEVER, to_micros


@dataclass(frozen=True)
class Setup:
    opening: Opening
    table: pa.Table
    """The tasks in order of submission."""
    tasks: Records
    """The same, as TASK. Those that could never fit are rejected already."""
    whole: Opening
    """Its nodes and requests are as they were stated. In `opening`, `cluster.usable` cuts both."""
    asked: Ints
    """Each task's place among the requests of `whole`."""


def set_up(inputs: TrialInputs, features: frozenset[str]) -> Setup:
    table, submit = inputs.tasks, numbers(inputs.tasks["submit_us"])
    if (np.diff(submit) < 0).any():
        order = np.argsort(submit, kind="stable")
        table, submit = table.take(order), submit[order]
    if inputs.speeds:
        table = inputs.speeds.with_durations(table)
    whole, asked = describe_trial(inputs, table)
    whole = as_scheduled(whole, keeps_uneven=AMOUNTS in features)
    opening, requests = usable_part(whole, asked, inputs)
    tasks = np.zeros(len(table), TASK)
    tasks["request"], tasks["submit"] = requests, submit
    tasks["duration"] = duration = numbers(table["duration_us"]).clip(1, NEVER)
    estimate = numbers(table["estimate_us"], NONE)
    tasks["estimate"] = np.where(estimate == NONE, duration, estimate.clip(1, NEVER))
    tasks["transmit"] = numbers(table["transmit_us"])
    tasks["interval"] = _checkpoint_intervals(inputs.settings, opening)[requests]
    tasks["reason"] = reasons = _reasons(opening, requests, _lack_a_rate(inputs.speeds, table))
    tasks["state"][reasons != FITS] = REJECTED
    shown = reasons == FITS
    workers = most_workers(opening)
    rows = most_rows(workers, opening.requests["gpus"], rows_limit(len(opening.nodes), fills=True))
    opening = replace(
        opening,
        worker_count=int(workers[requests[shown]].sum()),
        row_count=int(rows[requests[shown]].sum()),
        features=features | _features_of_inputs(opening, requests, shown),
    )
    return Setup(opening, table, tasks, whole, asked)


def never_fit(nodes: pa.Table, tasks: pa.Table, speeds: SpeedTable | None = None) -> Ints:
    """For each task, why it would not fit even the idle cluster, or 0 if it would."""
    blank = pa.repeat("", len(tasks))  # where its data lies has no bearing on fit
    tasks = tasks.set_column(tasks.schema.get_field_index("data_zone"), "data_zone", blank)
    inputs = TrialInputs(nodes, tasks, Policy(name=""), speeds=speeds)
    opening, requests = describe_trial(inputs, tasks)
    return _reasons(
        as_scheduled(opening, keeps_uneven=False), requests, _lack_a_rate(speeds, tasks)
    )


def as_scheduled(opening: Opening, *, keeps_uneven: bool) -> Opening:
    """Unless all are kept, a request stays uneven only if it needs that to fit the idle cluster."""
    rows = np.flatnonzero(are_uneven(opening.requests))
    if not len(rows):
        return opening
    requests, even = opening.requests.copy(), opening.requests.copy()
    requests["max_workers"][rows] = requests["max_workers"][rows].clip(0, len(opening.nodes))
    requests["speed"][rows] = 0  # no table has rates for workers that are unlike
    if not keeps_uneven:
        for name in (*TOTALS, "min_workers", "max_workers"):
            even[name] = 0
        reasons = reasons_against(Cluster(replace(opening, requests=even)), rows)
        odd = rows[(reasons != FITS) & (reasons != NO_RATE)]
        odd = odd[reasons_against(Cluster(replace(opening, requests=requests)), odd) == FITS]
        rows = np.setdiff1d(rows, odd)
        requests[rows] = even[rows]
    return replace(opening, requests=requests)


def _lack_a_rate(speeds: SpeedTable | None, tasks: pa.Table) -> Ints:
    """The tasks whose `work` gives them no duration to keep."""
    if not speeds or not has_work(tasks):
        return np.zeros(0, np.int64)
    return np.flatnonzero(
        np.asarray(tasks["work"].is_valid()) & (speeds.reference_rates(tasks) == 0)
    )


def _reasons(opening: Opening, requests: Ints, lack_a_rate: Ints) -> Ints:
    """Why each task could never start, or FITS. One misfit dooms all that start with it."""
    reasons, leaders = reasons_against(Cluster(opening))[requests], opening.leaders
    reasons[lack_a_rate[reasons[lack_a_rate] == FITS]] = NO_RATE  # a component, or an uneven task
    if len(leaders):
        doomed = np.isin(leaders, leaders[reasons != FITS]) & (leaders != NONE)
        reasons[doomed & (reasons == FITS)] = TOO_FEW_NODES
    return reasons


def _features_of_inputs(
    opening: Opening, requests: Ints, shown: NDArray[np.bool_]
) -> frozenset[str]:
    """What a scheduler must honour, whichever it is. By task, `shown` says if it will see it."""
    is_uneven = are_uneven(opening.requests)
    needs = {
        AMOUNTS: is_uneven.any() and is_uneven[requests[shown]].any(),
        TOGETHER: len(opening.leaders) and (opening.leaders[shown] != NONE).any(),
        GPU_LAYOUTS: (any(opening.model_sets) or len(opening.speeds))
        and (opening.nodes["gpu_layout"] != NONE).any(),
        SPEEDS: len(opening.speeds),
        DOWNTIME: len(opening.downtime),
        TIMERS: len(opening.downtime),  # no event tells of its end
    }
    return frozenset(feature for feature, is_needed in needs.items() if is_needed)


def _checkpoint_intervals(settings: Settings, opening: Opening) -> Ints:
    """Return the work between checkpoints for each request, or 0 for none."""
    checkpoints, faults, requests = settings.checkpoints, settings.faults, opening.requests
    if checkpoints and checkpoints.interval_s != "auto":
        return np.full(len(requests), to_micros(checkpoints.interval_s))
    if not checkpoints or not faults or not faults.rate:
        return np.zeros(len(requests), np.int64)
    nodes = _fewest_nodes(opening)
    stopping = np.zeros(len(requests))
    for kind, weight in faults.weights.items():
        if EFFECTS[kind].stops != "nothing":
            stopping += weight * ((nodes > 1) | (EFFECTS[kind].stops != "spanning"))
    rate = faults.rate / MICROS_PER_1000_DAYS * nodes * stopping / sum(faults.weights.values())
    # Young (1974): the best interval is √(2 × cost × the mean time between failures).
    young = np.sqrt(2 * to_micros(checkpoints.cost_s) / np.where(rate > 0, rate, 1))
    return np.where(rate > 0, young.round().clip(1, NEVER), 0).astype(np.int64)


def _fewest_nodes(opening: Opening) -> Ints:
    """How many of the largest nodes each request needs; its placement is not known yet."""
    requests, nodes = opening.requests, opening.nodes
    per_node = np.where(requests["spread"], 1, requests["workers"])
    for capacity, demand in (
        (nodes["cpu"].max(), requests["cpu"]),
        (nodes["memory"].max(), requests["memory"]),
        (nodes["gpus"].max() * MILLI, requests["gpus"] * requests["gpu_share"]),
    ):
        room = np.where(demand > 0, capacity // np.maximum(demand, 1), per_node)
        per_node = np.minimum(per_node, np.maximum(room, 1))
    fewest: Ints = -(-requests["workers"] // per_node)
    return fewest
