"""Cutting a stretch of time out of a trace."""

from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from schedlab_core.errors import InputError
from schedlab_core.records import NONE
from schedlab_core.table_memo import once_per_table
from schedlab_core.traces.job_ids import job_ids
from schedlab_core.traces.options import Window
from schedlab_core.traces.raw_table import as_mask
from schedlab_core.traces.read import with_column
from schedlab_core.traces.slurm_columns import values, with_slurm
from schedlab_core.traces.summary import gpu_hours
from schedlab_core.traces.trace import Count, Trace
from schedlab_core.traces.work import shortened
from schedlab_core.units import MICROS, NEVER, to_micros

_NEARLY_ALL = 0.9
"""A dump that has this share of its early job ids is replayed from its first job."""


def cut(trace: Trace, window: Window) -> Trace:
    """The tasks of the window, on a clock that starts with it."""
    if trace.table["submit_us"].null_count:
        raise InputError(f"{trace.name}: has no times, so no window can be cut from it")
    opens = _micros(trace, window.from_s, window.from_date) or 0
    closes = _micros(trace, window.to_s, window.to_date)
    has_start = window.from_s is not None or window.from_date is not None
    if has_start and closes is not None and closes <= opens:
        raise InputError(f"{trace.name}: the window ends before it starts; swap its two ends")
    if has_start or (closes is not None and closes <= trace.complete_from_us):
        trace = replace(trace, complete_from_us=0)  # the user has said where to begin
    return _cut(trace, opens, closes, "outside the window", "The window")


def replayed(trace: Trace) -> Trace:
    """From where the trace is complete. Before that, a replay would find the cluster too empty."""
    if not (opens := trace.complete_from_us) or trace.table["submit_us"].null_count:
        return trace
    subject = (
        f"It lists no job that ended before {_shown(trace, opens)}, so a replay starts there, "
        "unless workload.window has a start. That"
    )
    return _cut(
        replace(trace, complete_from_us=0),
        opens,
        None,
        "submitted before the replay, and not run in it",
        subject,
    )


def is_whole(trace: Trace) -> bool:
    """Whether a dump that seems to begin in mid-stream lacks no job after all, by their ids."""
    opens = trace.complete_from_us
    return bool(opens) and _lists_early_ids(trace.table, opens)


@once_per_table
def _lists_early_ids(tasks: pa.Table, opens: int) -> bool:
    ids = job_ids(tasks["task"])
    submit = _filled(tasks, "submit_us") - values(tasks, "slurm_held_us")
    if (ids.job == NONE).any() or not (early := submit < opens).any():
        return False
    later = ids.job[ids.job > ids.job[early].max()]
    span = (later.min() if len(later) else ids.job.max() + 1) - ids.job.min()
    # An array's tasks and a job's components each take an id, and so does a job that was refused.
    listed = len(pc.unique(tasks["task"].filter(ids.job < ids.job.min() + span)))
    return bool(listed >= _NEARLY_ALL * span)


def _cut(trace: Trace, opens: int, closes: int | None, outside_is: str, subject: str) -> Trace:
    """Tasks that were running at `opens` come first, with the time that they had left; then those
    that were waiting. Where the trace records no waits, a task is taken to start on submission.
    """
    tasks = trace.table
    submit, duration = _filled(tasks, "submit_us"), _filled(tasks, "duration_us")
    start = submit + _filled(tasks, "recorded_wait_us")
    earlier = (submit < opens) & as_mask(tasks["duration_us"].is_valid())
    running = earlier & (start < opens) & (start + duration > opens)
    waiting = earlier & (start >= opens)
    inside = (submit >= opens) & (submit < (NEVER if closes is None else closes))
    rows = np.concatenate(
        [_by_time(running, start), _by_time(waiting, submit), np.flatnonzero(inside)]
    )
    if not len(rows):
        raise InputError(
            f"{trace.name}: no task falls in the window; its submissions run from "
            f"{_shown(trace, submit.min())} to {_shown(trace, submit.max())}"
        )

    done = np.where(running, opens - start, 0)[rows]
    kept = tasks.take(rows)
    kept = with_column(kept, "submit_us", pa.array(np.maximum(submit[rows] - opens, 0)))
    kept = shortened(kept, _reduced(kept, "duration_us", done)["duration_us"])
    kept = _reduced(kept, "estimate_us", done)
    kept = _reduced(kept, "recorded_wait_us", np.maximum(opens - submit[rows], 0))
    if "slurm_last_run_us" in kept.column_names:
        kept = _reduced(kept, "slurm_last_run_us", done)
    if opens:
        kept = with_slurm(kept, slurm_running=running[rows])
    if trace.for_slurm and opens:
        waited = np.where(waiting, opens - submit + values(tasks, "slurm_age_us"), 0)
        kept = with_slurm(kept, slurm_age_us=waited[rows])
    skipped = dict(trace.skipped)
    if (outside := tasks.filter(~(running | waiting | inside))).num_rows:
        skipped[outside_is] = Count(outside.num_rows, float(gpu_hours(outside).sum()))
    never_ran = kept["duration_us"].null_count
    note = f"{subject} carries in {running.sum():,} running and {waiting.sum():,} waiting tasks."
    return replace(
        trace,
        table=kept,
        skipped=skipped,
        never_ran={" or ".join(trace.never_ran): Count(never_ran)} if never_ran else {},
        notes=(*trace.notes, note),
        origin=trace.origin and trace.origin + timedelta(microseconds=opens),
        opened_us=trace.opened_us + opens,
    )


def _micros(trace: Trace, seconds: float | None, date: datetime | None) -> int | None:
    if date is None:
        return None if seconds is None else to_micros(seconds)
    if trace.origin is None:
        raise InputError(f"{trace.name}: has no dates; give the window as from_s and to_s")
    if date.tzinfo and not trace.origin.tzinfo:
        raise InputError(f"{trace.name}: has local times; give the window's dates with no offset")
    date = date.replace(tzinfo=date.tzinfo or trace.origin.tzinfo)
    return (date - trace.origin) // timedelta(microseconds=1)


def _shown(trace: Trace, micros: int) -> str:
    seconds = f"{micros / MICROS:.0f} s"
    if trace.origin is None:
        return seconds
    return f"{seconds} ({trace.origin + timedelta(microseconds=int(micros)):%Y-%m-%d %H:%M})"


def _filled(tasks: pa.Table, name: str) -> NDArray[np.int64]:
    return np.asarray(pc.fill_null(tasks[name], 0))


def _by_time(chosen: NDArray[np.bool_], times: NDArray[np.int64]) -> NDArray[np.intp]:
    rows = np.flatnonzero(chosen)
    return rows[np.argsort(times[rows], kind="stable")]


def _reduced(tasks: pa.Table, name: str, by: NDArray[np.int64]) -> pa.Table:
    """Down to 0 at the least. What is unknown or endless stays so."""
    values = _filled(tasks, name)
    reduced = np.where(values >= NEVER, values, np.maximum(values - by, 0))
    return with_column(tasks, name, pa.array(reduced, mask=as_mask(tasks[name].is_null())))
