"""When each job of a sacct dump arrived, waited and ran, and from when the dump is complete."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from schedlab_core.plurals import counted
from schedlab_core.records import Flags, Floats
from schedlab_core.traces.formats.base import NEVER_STARTED, elapsed, micros, time_so_far
from schedlab_core.traces.numbers import is_among
from schedlab_core.traces.raw_table import RawTable
from schedlab_core.traces.times import Calendar, span, utc_offsets
from schedlab_core.units import to_micros

_NO_LIMIT = ("unlimited", "partition_limit", "invalid")
_LONGEST_CLOCK_CHANGE_S = 3600
_FEWEST_WITNESSES = 3
_BY_CHANCE = 1e-4
_THINNING = 3
"""In a dump of a later period, jobs arrive this many times as often after the first end."""


class _Runs(NamedTuple):
    submit: Floats
    start: Floats
    duration: Floats
    limit: Floats


class Times(NamedTuple):
    submit: Floats
    eligible: Floats
    duration: Floats
    ran: Flags
    earlier: NDArray[np.intp]
    """The same job's row before this one in time, or -1."""
    is_false_start: Flags
    """Slurm gives up the start of a heterogeneous job at once if a component cannot follow."""
    columns: dict[str, Any]


def read_times(raw: RawTable, ids: Any) -> Times:
    calendar = Calendar(raw)
    submit = calendar.read("submit")
    raw.refuse(np.isnan(submit), "submit", "where a time is needed")
    earlier = _earlier_rows(raw, ids, submit)
    eligible, start, end = (calendar.read(key) for key in ("eligible", "start", "end"))
    duration, running = _durations(raw, submit, start, end)
    runs = _Runs(submit, start, duration, _time_limit(raw))
    clock_change = 0 if calendar.has_offsets else _LONGEST_CLOCK_CHANGE_S
    submit, start, duration, limit = _with_resizes_apart(raw, runs, end, earlier, clock_change)
    arrival_is_lost = submit < runs.submit
    submitted = submit
    submit = _when_eligible(raw, submit, np.where(arrival_is_lost, np.nan, eligible))
    wait = _waits(
        raw, submit, np.where(raw.never_ran[NEVER_STARTED] | arrival_is_lost, np.nan, start)
    )
    ended = np.where(np.isnan(end) & ~running, start + duration, end)
    keep = raw.keep
    if (
        complete := _complete_from(submit[keep], ended[keep], ~np.isnan(duration[keep]))
    ) is not None:
        raw.complete_from_us = to_micros(complete - submit[keep].min())
    if calendar.has_offsets and raw.for_slurm:
        dates = pc.if_else(submit > submitted, raw.text("eligible"), raw.text("submit"))
        raw.utc_offsets = utc_offsets(submit[keep], dates.filter(keep))
    columns = {
        "submit_us": micros(calendar.from_first(submit)),
        "duration_us": micros(duration),
        "estimate_us": micros(limit),
        "recorded_wait_us": micros(wait),
        "still_running": running,
    }
    is_false_start = (duration == 0) & is_among(raw.text("state"), ("pending",))
    ran = ~np.isnan(duration) & keep
    return Times(submitted, submit, duration, ran, earlier, is_false_start, columns)


def _earlier_rows(raw: RawTable, ids: Any, submit: Floats) -> NDArray[np.intp]:
    """For each row, the same job's row before it in time, or -1. Skips rows that are repeated."""
    earlier = np.full(len(raw), -1)
    encoded = pc.dictionary_encode(ids).combine_chunks()
    if len(encoded.dictionary) == len(raw):
        return earlier
    codes = np.asarray(encoded.indices)
    order = np.lexsort((submit, codes))
    # Dumps of successive periods each list the jobs that span them. The last knows most.
    again = (np.diff(codes[order]) == 0) & (np.diff(submit[order]) == 0)
    repeated = np.zeros(len(raw), bool)
    repeated[order[:-1][again]] = True
    raw.skip(repeated, "listed again further down", gpu_hours=0.0)
    order = order[~repeated[order]]
    same_job = np.diff(codes[order]) == 0
    earlier[order[1:][same_job]] = order[:-1][same_job]
    return earlier


def _durations(raw: RawTable, submit: Floats, start: Floats, end: Floats) -> tuple[Floats, Flags]:
    """NaN for a job that never started; and which jobs are still running."""
    if key := raw.first_of("elapsedraw", "elapsed"):
        duration = span(raw, key)
    else:
        duration = elapsed(raw, start, end, "end", "start")
        raw.notes.append("It has no Elapsed; a clock change puts End − Start out by an hour.")
    started = ~np.isnan(start)
    if nodes_key := raw.first_of("alloctres", "nodelist"):
        # Older releases give a job that was cancelled in the queue a start, but no nodes.
        started &= ~((duration == 0) & is_among(raw.text(nodes_key), ("", "none assigned")))
    raw.never_ran[NEVER_STARTED] = ~started
    running = started & is_among(raw.text("state"), ("running", "suspended"))
    if "end" in raw and "state" not in raw:
        running = started & np.isnan(end)
    if not key:
        duration = np.where(running, time_so_far(start, submit, end), duration)
    return np.where(started, duration, np.nan), running


def _with_resizes_apart(
    raw: RawTable, runs: _Runs, end: Floats, earlier: NDArray[np.intp], clock_change: float
) -> _Runs:
    """The row after a resize has the resize as its Submit, but the job's Start and Elapsed."""
    submit, start, duration, limit = runs
    before = submit - start
    resized = (before > 0) & (start + duration >= submit) & raw.keep
    continues = (before > 0) & (earlier >= 0) & (start[earlier] < submit) & raw.keep
    continues &= resized | (end[earlier] == submit)
    # With no row before it, a lesser gap may as well come from clocks going back.
    alone = resized & ~continues & (before > clock_change)
    if continues.any():
        raw.notes.append(
            "What a job ran after a resize is a task of its own, which arrives at the resize "
            f"({counted(continues.sum(), 'row')})."
        )
    if alone.any():
        raw.notes.append(
            "A resized job whose earlier rows are missing has its last size throughout, and "
            f"arrives at its start ({counted(alone.sum(), 'job')}); --duplicates lists them."
        )
    if not (continues | alone).any():
        return runs
    done = np.where(continues, before, 0)
    return _Runs(
        np.where(alone, start, submit),
        start + done,
        np.maximum(duration - done, 0),
        np.maximum(limit - done, 0),
    )


def _when_eligible(raw: RawTable, submit: Floats, eligible: Floats) -> Floats:
    if held := np.count_nonzero((eligible > submit) & raw.keep):
        raw.notes.append(
            "A job that was held, as by a dependency, starts to wait when it became "
            f"eligible ({counted(held, 'job')})."
        )
    return np.where(eligible > submit, eligible, submit)


def _waits(raw: RawTable, submit: Floats, start: Floats) -> Floats:
    wait = start - submit
    raw.refuse(wait < -_LONGEST_CLOCK_CHANGE_S, "start", "is before the submission")
    if backwards := np.count_nonzero((wait < 0) & raw.keep):
        raw.notes.append(
            "A start before the submission, as when clocks go back, leaves the wait unknown "
            f"({counted(backwards, 'job')})."
        )
    return np.where(wait < 0, np.nan, wait)


def _time_limit(raw: RawTable) -> Floats:
    key = raw.first_of("timelimitraw", "timelimit")
    if key is None:
        raw.notes.append("It has no Timelimit, so schedulers see true durations.")
        return np.full(len(raw), np.nan)
    cells = raw.text(key)
    raw.columns[key] = pc.if_else(is_among(cells, _NO_LIMIT), "", cells)
    limit = span(raw, key, {"": 60})
    return np.where(limit > 0, limit, np.nan)


def _complete_from(submit: Floats, end: Floats, ran: Flags) -> float | None:
    """When the dump's period began, if jobs that were submitted before it reach into it.

    sacct lists no job that ended before its period, so that began by the first end. But a cluster
    that has just been set up has no ends at first, either. A dump of a later period differs in two
    ways: its submissions thin out before the first end, and jobs that come and go, which witness
    that it is whole, lie after that end more often than chance would have it.
    """
    if not (ran & ~np.isnan(end)).any():
        return None
    first_end = float(np.nanmin(end))
    before = first_end - float(submit[ran].min())
    after = min(before, float(np.nanmax(end)) - first_end)
    witnesses = np.count_nonzero(ran & (submit >= first_end) & (end <= first_end + after))
    if before <= 0 or witnesses < _FEWEST_WITNESSES:
        return None
    early = np.count_nonzero(ran & (submit < first_end))
    later = np.count_nonzero(ran & (submit >= first_end) & (submit <= first_end + after))
    thins_out = later * before >= _THINNING * early * after
    if not thins_out or (after / (before + after)) ** witnesses > _BY_CHANCE:
        return None
    # A little before the first end, so that the job which ends then is still in the replay.
    return max(float(submit[submit < first_end].max()), first_end - max(after // witnesses, 1))
