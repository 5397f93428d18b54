"""A trace's tasks as Slurm met them, and what the record says of the time before the trial."""

from collections.abc import Callable
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schedlab_core.experiment.shapes import integers
from schedlab_core.experiment.slurm_dependencies import DEPENDENCY, with_dependencies
from schedlab_core.records import NONE, Flags, Floats, Ints
from schedlab_core.table_memo import once_per_table
from schedlab_core.task_columns import RESOLVED, SLURM_COLUMNS
from schedlab_core.traces import summary
from schedlab_core.traces.dependencies import RERUN
from schedlab_core.traces.job_ids import codes_of, job_ids
from schedlab_core.traces.raw_table import as_floats, as_mask
from schedlab_core.traces.slurm_columns import texts, values, with_slurm, without
from schedlab_core.traces.trace import Trace
from schedlab_core.units import MICROS, MILLI

BEGIN = RESOLVED + "slurm_begin"
_OF_A_REPLAY = (
    *("slurm_dependency", "slurm_job_name", "slurm_het_job", "slurm_held_s", "slurm_begin_s"),
    *("slurm_last_run_s", "slurm_ran_on", "slurm_running", "slurm_age_s"),
)


@once_per_table
def as_submitted(tasks: pa.Table) -> pa.Table:
    """A row for each job, at its own Submit and in Slurm's order, with its dependencies.

    A job that was preempted and requeued is one row: the scheduler does its own preempting.
    """
    # A new table in any case, which the memo may keep. Slurm's priorities are its own.
    tasks = with_slurm(tasks, priority=pa.repeat(0, tasks.num_rows))
    if tasks["submit_us"].null_count or not tasks.num_rows:
        return tasks
    tasks = _with_requeues_joined(tasks)
    submit = integers(tasks, "submit_us") - values(tasks, "slurm_held_us")
    lag = values(tasks, "slurm_begin_us")
    begin = np.where(lag > 0, submit + lag, 0).clip(0)
    first, run = _runs(tasks)
    submit, begin = submit[first].clip(0), np.where(run > 0, 0, begin)
    ids = job_ids(tasks["task"])
    # Slurm's own order is by id. A dump's rows may lie in the order in which they started.
    is_numbered = "slurm_recorded" in tasks.column_names and (ids.job != NONE).all()
    ties = (ids.component, run, ids.element, ids.job) if is_numbered else (run, first)
    leader = leaders_of(tasks)
    submit, begin = _latest_of(leader, submit), _latest_of(leader, begin)
    order = np.lexsort((*ties, submit))
    order = order[np.argsort(np.argsort(order)[leader][order], kind="stable")]
    eligible = integers(tasks, "submit_us")[order]
    tasks = with_slurm(tasks, submit_us=submit, **{BEGIN: begin}).take(order)
    tasks, as_recorded = with_dependencies(tasks)
    begin = np.where(as_recorded, eligible, begin[order])
    tasks = with_slurm(tasks, **{BEGIN: begin}) if begin.any() else without(tasks, BEGIN)
    return without(tasks, "slurm_held_us", "slurm_begin_us", "slurm_dependency", "slurm_job_name")


def leaders_of(tasks: pa.Table) -> Ints:
    """For each row, the first of its heterogeneous job, or else itself."""
    rows = np.arange(tasks.num_rows)
    if "slurm_het_job" not in tasks.column_names:
        return rows
    jobs = tasks["slurm_het_job"]
    return np.where(as_mask(pc.equal(jobs, "")), rows, pc.index_in(jobs, jobs))


def submitted_with(tasks: pa.Table) -> Ints:
    """For each row, the first that one command submitted with it, as an array's tasks are."""
    ids = job_ids(tasks["task"])
    _, first, rows = np.unique(ids.job, return_index=True, return_inverse=True)
    return np.where(ids.job == NONE, np.arange(len(rows)), first[rows])[leaders_of(tasks)]


def unrelated(tasks: pa.Table) -> pa.Table:
    """For rows that are drawn at random: without what ties them to each other, or to a time."""
    ties = [column.stored for column in SLURM_COLUMNS if column.name in _OF_A_REPLAY]
    if "slurm_recorded" in tasks.column_names:
        ties.append("slurm_throttle")
    return without(tasks, *ties, BEGIN, DEPENDENCY)


def with_components_together(tasks: pa.Table) -> pa.Table:
    """The components of a heterogeneous job follow each other, and arrive with the last."""
    if "slurm_het_job" not in tasks.column_names:
        return tasks
    leader = leaders_of(tasks)
    tasks = with_slurm(tasks, submit_us=_latest_of(leader, integers(tasks, "submit_us")))
    return tasks.take(np.argsort(leader, kind="stable"))


def _latest_of(leader: Ints, times: Ints) -> Ints:
    latest = times.copy()
    np.maximum.at(latest, leader, times)
    return latest[leader]


def _chains(tasks: pa.Table, follows: Callable[[Ints, Ints], Flags]) -> tuple[Ints, Ints]:
    """For each row, the first of the chain that it is in, and its place there.

    `follows` tells whether rows continue those of the same name that are before them in time.
    """
    names = codes_of(tasks["task"])
    order = np.lexsort((integers(tasks, "submit_us"), names))
    places = np.arange(len(order))
    continues = np.append(False, (np.diff(names[order]) == 0) & follows(order[1:], order[:-1]))
    head = np.maximum.accumulate(np.where(continues, 0, places))
    first, run = np.empty_like(order), np.empty_like(order)
    first[order], run[order] = order[head], places - head
    return first, run


def _runs(tasks: pa.Table) -> tuple[Ints, Ints]:
    is_rerun = as_mask(pc.equal(texts(tasks, "slurm_dependency"), RERUN))
    if not is_rerun.any():
        return np.arange(tasks.num_rows), np.zeros(tasks.num_rows, np.int64)
    return _chains(tasks, lambda rows, _: is_rerun[rows])


def _with_requeues_joined(tasks: pa.Table) -> pa.Table:
    """The first run stands for all: with the last one's duration, and their waits added."""
    if "slurm_last_run_us" not in tasks.column_names:
        return tasks
    last_run = values(tasks, "slurm_last_run_us")
    first, run = _chains(tasks, lambda _, before: last_run[before] != NONE)
    waits = np.bincount(first, as_floats(tasks["recorded_wait_us"]), tasks.num_rows)
    is_open = np.bincount(first, values(tasks, "still_running"), tasks.num_rows) > 0
    last = np.arange(tasks.num_rows)
    stood = np.flatnonzero((run > 0) & (last_run == NONE))
    last[first[stood]] = stood
    joined = with_slurm(
        without(tasks, "slurm_last_run_us"),
        duration_us=np.where(last_run == NONE, integers(tasks, "duration_us"), last_run),
        recorded_wait_us=pa.array(np.nan_to_num(waits).astype(np.int64), mask=np.isnan(waits)),
        still_running=is_open,
        slurm_het_job=texts(tasks, "slurm_het_job").take(last),
    )
    return joined.filter(run == 0)


def recorded_runs(whole: Trace) -> pa.Table:
    """What each run held, and when: in seconds since 1970, or since time 0 if there are no dates.

    `billing` is NaN where the record has none, or where it is the run's cores.
    """
    tasks = whole.table.filter(
        pc.field("duration_us").is_valid() & pc.field("submit_us").is_valid()
    )
    start = as_floats(tasks["submit_us"]) + as_floats(tasks["recorded_wait_us"].fill_null(0))
    start = start / MICROS + (_since_1970(whole.origin) if whole.origin else 0)
    demand = summary.demand(tasks)

    def total(name: str, column: str, scale: int = 1) -> Floats:
        exact = values(tasks, f"slurm_total_{column}") / scale
        return np.where(exact > 0, exact, demand[name])

    return pa.table(
        {
            "account": tasks["queue"],
            "user": tasks["user"],
            "partition": tasks["slurm_partition"],
            "qos": texts(tasks, "slurm_qos"),
            "start_s": start,
            "end_s": start + as_floats(tasks["duration_us"]) / MICROS,
            "cpu": total("cpu", "cpu_milli", MILLI),
            "mem": total("memory_mib", "memory_mib"),
            "node": as_floats(tasks["workers"]),
            "gpus": total("gpus", "gpus"),
            "billing": as_floats(texts(tasks, "slurm_billing")),
            "gpu_model": tasks["gpu_models"],
        }
    )


def _since_1970(date: datetime) -> float:
    return date.replace(tzinfo=date.tzinfo or UTC).timestamp()
