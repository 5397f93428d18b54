"""A trial's tasks, from its `workload` section: `replay`, `burst`, `poisson` and `fill`."""

import math

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schedlab_core.experiment.edge import edge_tasks, inference_durations, micros, transmit_times
from schedlab_core.experiment.experiment import Experiment
from schedlab_core.experiment.fields import MAX_TASKS
from schedlab_core.experiment.names import numbered
from schedlab_core.experiment.problems import KeyProblem
from schedlab_core.experiment.shapes import UNSET, Shapes, integers, mix_shapes
from schedlab_core.experiment.slurm_dependencies import (
    in_order_of_submission,
    no_sooner_than_parents,
)
from schedlab_core.experiment.slurm_jobs import (
    BEGIN,
    as_submitted,
    leaders_of,
    submitted_with,
    unrelated,
    with_components_together,
)
from schedlab_core.experiment.workload import Workload
from schedlab_core.records import Floats, Ints
from schedlab_core.speed_table import SpeedTable
from schedlab_core.table_memo import once_per_table
from schedlab_core.tables import TASK_SCHEMA
from schedlab_core.traces.slurm_columns import without
from schedlab_core.traces.work import shortened
from schedlab_core.units import MAX_SECONDS, MICROS, MILLI, NEVER, to_micros


def usable_rows(workload: Workload, trace: pa.Table) -> pa.Table:
    """The rows of `workload.file` that its arrivals can use."""
    if workload.arrivals == "fill":
        return trace
    ran = (
        trace.filter(trace["duration_us"].is_valid()) if trace["duration_us"].null_count else trace
    )
    if workload.arrivals == "burst" and not ran.num_rows:
        return trace  # a list of shapes with no times at all
    if not ran.num_rows or (workload.arrivals == "replay" and ran["submit_us"].null_count):
        raise KeyProblem(
            "workload.arrivals",
            f"{workload.file} lacks the times that {workload.arrivals} needs; "
            "choose fill or burst, which make their own",
        )
    return ran


def count_tasks(
    experiment: Experiment, rows: pa.Table | None, gpus: int, slurm: bool = False
) -> int:
    """Exact, but for `fill`, where it is the expected count on a cluster of that many GPUs."""
    workload = experiment.workload
    rows = as_submitted(rows) if slurm and rows is not None else rows
    if workload.arrivals == "fill":
        return _expected_to_fill(experiment, shapes_of(workload, rows), gpus)
    if workload.arrivals == "replay" and rows is not None:
        return int(min(rows.num_rows, workload.tasks or rows.num_rows))
    return workload.tasks or 0


def draw_tasks(
    experiment: Experiment,
    rows: pa.Table | None,
    nodes: pa.Table,
    random: np.random.Generator,
    slurm: bool = False,
    speeds: SpeedTable | None = None,
) -> pa.Table:
    """`rows` are the `usable_rows` of `workload.file`. `slurm` is whether they are for that."""
    workload, count = experiment.workload, experiment.workload.tasks or 0
    rows = as_submitted(rows) if slurm and rows is not None else rows
    if workload.arrivals == "replay":
        tasks = _replay(workload, rows if slurm else with_components_together(rows), random, slurm)
    elif workload.arrivals == "fill":
        tasks = _fill(experiment, shapes_of(workload, rows), nodes, random)
    else:
        if workload.file or workload.mix:
            shapes = shapes_of(workload, rows, speeds)
            picks = shapes.pick(count, random)
        else:
            shapes, picks = Shapes(edge_tasks(count, random)), np.arange(count)
        if workload.arrivals == "burst":
            tasks = _burst(workload, shapes, picks, random)
        else:
            tasks = _poisson(experiment, shapes, picks, nodes, random)
    if workload.estimates == "exact":
        tasks = without(tasks, "slurm_unlimited")
        tasks = _replaced(tasks, estimate_us=pa.nulls(tasks.num_rows, pa.int64()))
    if workload.max_duration_s:
        cap = to_micros(workload.max_duration_s)
        durations, estimates = (
            pc.min_element_wise(tasks[column], cap, skip_nulls=False)
            for column in ("duration_us", "estimate_us")
        )
        tasks = _replaced(shortened(tasks, durations), estimate_us=estimates)
    return tasks


def shapes_of(
    workload: Workload, rows: pa.Table | None, speeds: SpeedTable | None = None
) -> Shapes:
    return mix_shapes(workload.mix, speeds) if workload.mix else Shapes(rows)


def first_tasks(tasks: pa.Table, count: int | None) -> pa.Table:
    """The earliest to be submitted, in the table's order."""
    if not count or count >= tasks.num_rows:
        return tasks
    return tasks.take(_earliest_rows(tasks, count))


@once_per_table
def _earliest_rows(tasks: pa.Table, count: int) -> Ints:
    return np.sort(np.argsort(integers(tasks, "submit_us"), kind="stable")[:count])


def _replay(
    workload: Workload, tasks: pa.Table, random: np.random.Generator, slurm: bool
) -> pa.Table:
    tasks = first_tasks(tasks, workload.tasks)
    if workload.load == 1 and not workload.jitter_s:
        return tasks
    submit = integers(tasks, "submit_us")
    first = submit.min()
    seconds = (submit - first) / MICROS / workload.load
    if workload.jitter_s:
        # What opens the trace stays first: in a window, those tasks were running already.
        moves = random.uniform(-workload.jitter_s, workload.jitter_s, len(seconds))
        if slurm or "slurm_het_job" in tasks.column_names:
            moves = moves[submitted_with(tasks) if slurm else leaders_of(tasks)]
        seconds = np.where(seconds > 0, np.abs(seconds + moves), 0)
    moved = first + _submit_times(seconds, "workload.load")
    if not slurm:
        return _replaced(tasks, submit_us=moved)
    moved = no_sooner_than_parents(tasks, moved)
    if BEGIN in tasks.column_names:
        held = (integers(tasks, BEGIN) - submit).clip(0) / MICROS / workload.load
        begin = np.where(held > 0, moved + _submit_times(held, "workload.load"), 0)
        tasks = _replaced(tasks, **{BEGIN: begin})
    return in_order_of_submission(_replaced(tasks, submit_us=moved))


def _burst(
    workload: Workload, shapes: Shapes, picks: Ints, random: np.random.Generator
) -> pa.Table:
    count = len(picks)
    submit = micros(np.sort(random.uniform(1, workload.time_range_s, count)))
    duration, transmit = inference_durations(count, random), transmit_times(count, random)
    estimate, work = pa.nulls(count, pa.int64()), pa.nulls(count, pa.float64())
    if workload.mix:  # what a kind of task states outranks the burst's own times
        stated, work = shapes.lengths(picks, random)
        duration = np.where(stated == UNSET, duration, stated)
        stated = integers(shapes.table, "transmit_us")[picks]
        transmit = np.where(stated == UNSET, transmit, stated)
        estimate = shapes.table["estimate_us"].take(picks)
    return _drawn(
        shapes,
        picks,
        submit_us=submit,
        duration_us=duration,
        work=work,
        transmit_us=transmit,
        estimate_us=estimate,
    )


def _poisson(
    experiment: Experiment,
    shapes: Shapes,
    picks: Ints,
    nodes: pa.Table,
    random: np.random.Generator,
) -> pa.Table:
    given = experiment.workload.rate_per_s
    rate = given or rate_for_load(experiment, shapes, nodes)
    seconds = np.cumsum(random.exponential(1 / rate, len(picks)))
    submit = _submit_times(seconds, "workload.rate_per_s" if given else "workload.offered_load")
    durations, work = shapes.lengths(picks, random)
    return _drawn(shapes, picks, submit_us=submit, duration_us=durations, work=work)


def rate_for_load(experiment: Experiment, shapes: Shapes, nodes: pa.Table) -> float:
    workload, reserved = experiment.workload, experiment.cluster.reserved
    model = workload.max_duration_s, experiment.model.gpu_sharing
    work = _mean_work(shapes, *model) if workload.mix else _mean_work_of_rows(shapes.table, *model)
    capacities = {"gpu_milli": _gpu_capacity(nodes)}
    for column, taken in (
        ("cpu_milli", reserved.cpu),
        ("memory_mib", reserved.memory),
        ("disk_mib", reserved.disk),
    ):
        if not nodes[column].null_count:  # else it is unlimited
            capacities[column] = float(integers(nodes, column).sum()) * (1 - taken)
    busiest = max(
        (work[column] / capacity for column, capacity in capacities.items() if capacity), default=0
    )
    if not busiest:
        raise KeyProblem(
            "workload.offered_load",
            "the tasks use nothing that the cluster limits; "
            "give them requests and durations, or set workload.rate_per_s instead",
        )
    return (workload.offered_load or 0) / busiest


def _mean_work(shapes: Shapes, max_duration_s: float | None, sharing: bool) -> dict[str, float]:
    """By resource: what a task holds of it, times its seconds."""
    seconds = shapes.mean_durations_s(max_duration_s)
    if np.isinf(seconds).any():
        raise KeyProblem(
            "workload.offered_load",
            "some tasks never end, so any rate overloads the cluster; set workload.max_duration_s",
        )
    seconds = seconds + np.maximum(integers(shapes.table, "transmit_us"), 0) / MICROS
    work = {"gpu_milli": shapes.mean(_gpu_demand(shapes, sharing) * seconds)}
    for column in ("cpu_milli", "memory_mib", "disk_mib"):
        work[column] = shapes.mean(integers(shapes.table, column) * _workers(shapes) * seconds)
    return work


@once_per_table
def _mean_work_of_rows(rows: pa.Table, most_s: float | None, sharing: bool) -> dict[str, float]:
    return _mean_work(Shapes(rows), most_s, sharing)


def _fill(
    experiment: Experiment, shapes: Shapes, nodes: pa.Table, random: np.random.Generator
) -> pa.Table:
    gpus = int(integers(nodes, "gpus").sum())
    batch = _expected_to_fill(experiment, shapes, gpus)
    limit = (experiment.workload.demand or 0) * gpus * MILLI
    demand = _gpu_demand(shapes, experiment.model.gpu_sharing)
    rows = 0 if experiment.workload.mix else shapes.table.num_rows
    picks = random.permutation(rows)
    while demand[picks].sum() <= limit:
        picks = np.concatenate([picks, shapes.pick(batch, random)])
    # The order is random, so to cut the end off is to drop random rows. The margin is for
    # rounding, as in 1.1 × 3,000.
    picks = picks[: np.searchsorted(np.cumsum(demand[picks]), limit + 1e-3, side="right")]
    if not len(picks):
        raise KeyProblem("workload.demand", "too low for even one task; raise it")
    return _drawn(
        shapes,
        picks,
        submit_us=np.arange(len(picks)) * MICROS,
        duration_us=np.full(len(picks), NEVER),
        work=pa.nulls(len(picks), pa.float64()),
        estimate_us=pa.nulls(len(picks), pa.int64()),
    )


def _expected_to_fill(experiment: Experiment, shapes: Shapes, gpus: int) -> int:
    mean = shapes.mean(_gpu_demand(shapes, experiment.model.gpu_sharing))
    if not gpus or not mean:
        lack = "no task asks for one" if gpus else "the cluster has none"
        raise KeyProblem("workload.arrivals", f"fill fills GPUs, and {lack}; choose other arrivals")
    expected = (experiment.workload.demand or 0) * gpus * MILLI / mean
    if expected > MAX_TASKS:
        raise KeyProblem("workload.demand", f"takes more than {MAX_TASKS:,} tasks; lower it")
    return math.ceil(expected)


def _workers(shapes: Shapes) -> Floats:
    return integers(shapes.table, "workers").astype(np.float64)


def _gpu_demand(shapes: Shapes, sharing: bool) -> Floats:
    """Thousandths of a GPU that each shape would hold."""
    each = integers(shapes.table, "gpu_milli")
    if not sharing:
        each = -(-each // MILLI) * MILLI
    return np.asarray(each * _workers(shapes))


def _gpu_capacity(nodes: pa.Table) -> float:
    return float(integers(nodes, "gpus").sum() * MILLI)


def _submit_times(seconds: Floats, key: str) -> Ints:
    if seconds.max() > MAX_SECONDS:
        raise KeyProblem(key, "spreads the tasks over more than 300 years; raise it")
    return micros(seconds)


def _drawn(shapes: Shapes, picks: Ints, **columns: object) -> pa.Table:
    """Tasks of the picked shapes, with these columns in place of the shapes' own."""
    count = len(picks)
    columns["recorded_wait_us"] = pa.nulls(count, pa.int64())
    taken = unrelated(shapes.table).drop_columns(list(columns)).take(picks)
    columns["task"] = numbered(taken["task"], count)
    if "transmit_us" not in columns:
        columns["transmit_us"] = taken["transmit_us"].fill_null(0)
    return _replaced(taken, **columns)


def _replaced(tasks: pa.Table, **columns: object) -> pa.Table:
    """TASK_SCHEMA's columns in their order, and then the others."""
    further = [field for field in tasks.schema if field.name not in TASK_SCHEMA.names]
    schema = pa.schema([*TASK_SCHEMA, *further])
    arrays = [columns[name] if name in columns else tasks[name] for name in schema.names]
    return pa.Table.from_arrays(arrays, schema=schema)
