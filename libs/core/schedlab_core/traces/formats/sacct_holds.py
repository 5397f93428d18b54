"""Why the jobs of a sacct dump became eligible later than they were submitted.

A hold that the dump explains is left to the scheduler. Any other keeps its recorded end, as
`slurm_begin_s`. Neither depends on when a job started or ended.
"""

from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schedlab_core.records import NONE, Flags, Floats, Ints
from schedlab_core.traces.dependencies import (
    RERUN,
    SINGLETON,
    Condition,
    Dependency,
    read_dependency,
)
from schedlab_core.traces.formats.base import micros
from schedlab_core.traces.formats.sacct_options import JobOptions, stated
from schedlab_core.traces.formats.sacct_times import Times
from schedlab_core.traces.job_ids import JobIds, codes_of, rows_by_name
from schedlab_core.traces.numbers import matches
from schedlab_core.traces.raw_table import RawTable, as_mask

_MOMENT_S = 3
"""A job that nothing holds may be stamped eligible this late, when a pass first sees it."""
_ENDED = "(?i)^(completed|failed|cancelled|timeout|out_of_me|deadline)"


def hold_columns(
    raw: RawTable, names: Any, ids: JobIds, times: Times, options: JobOptions, throttle: Floats
) -> dict[str, Any]:
    """`throttle` is that of each row's own id, or NaN."""
    held = np.nan_to_num(times.eligible - times.submit)
    users = codes_of(raw.text("user"))
    is_again = (times.earlier >= 0) & (users == users[times.earlier])  # ids are reused in the end
    # A job that had ended was requeued by hand, at a time that no schedule decided.
    is_rerun = is_again & ~matches(raw.text("state"), _ENDED)[times.earlier]
    job_name = stated(raw, "jobname", options, "job-name")
    dependency, is_explained = _dependencies(raw, names, ids, times, options, job_name)
    throttle = np.fmax(throttle, options.number("array", r"%(?P<n>\d{1,9})$"))
    throttle = _of_each_job(ids, np.fmax, throttle)
    throttle = np.where(ids.element == NONE, 0, np.nan_to_num(throttle)).astype(np.int64)

    # A throttle explains all but the hold of the array's first task.
    first_holds = np.where(is_again | ~times.ran, np.nan, held)
    first_held = _of_each_job(ids, np.fmin, first_holds)
    begin = np.where(throttle > 0, np.nan_to_num(first_held), held)
    # Tasks of one array that became eligible at unlike times show a throttle in its script.
    is_throttled = _of_each_job(ids, np.fmax, first_holds) > first_held + _MOMENT_S
    is_throttled &= (ids.element != NONE) & (throttle == 0) & ~options.has("array")
    is_explained &= ~is_throttled | matches(dependency, f"aftercorr:|{SINGLETON}")
    is_explained |= (begin <= _MOMENT_S) & ~options.has("dependency")
    begin[is_explained & ~options.has("begin", "hold")] = 0
    if is_again.any():
        follows = pc.binary_join_element_wise("afterany", names, ":")
        dependency = pc.if_else(is_again, pc.if_else(is_rerun, RERUN, follows), dependency)
    is_singleton = matches(dependency, rf"(^|[,?]){SINGLETON}")
    shares_its_name = as_mask(pc.is_in(job_name, pc.unique(job_name.filter(is_singleton))))
    return {
        "slurm_held_us": micros(held),
        "slurm_begin_us": micros(np.where(is_again, held, begin)),
        "slurm_dependency": dependency,
        "slurm_job_name": pc.if_else(shares_its_name, job_name, ""),
        "slurm_throttle": throttle,
        "slurm_last_run_us": micros(_last_runs(raw, times)),
    }


def _of_each_job(ids: JobIds, choose: np.ufunc, values: Floats) -> Floats:
    jobs, rows = np.unique(ids.job, return_inverse=True)
    chosen = np.full(len(jobs), np.nan)
    choose.at(chosen, rows, values)
    return chosen[rows]


def _last_runs(raw: RawTable, times: Times) -> Floats:
    """For a run that was preempted and done again: the duration of the run that stood."""
    again = np.flatnonzero((times.earlier >= 0) & times.ran)
    before = times.earlier[again]
    was_preempted = matches(raw.text("state").take(before), "(?i)^preempted")
    was_preempted |= times.is_false_start[before]
    last = np.arange(len(raw))
    last[before[was_preempted]] = again[was_preempted]
    while not np.array_equal(last, further := last[last]):
        last = further
    return np.where(last == np.arange(len(raw)), np.nan, times.duration[last])


def _dependencies(
    raw: RawTable, names: Any, ids: JobIds, times: Times, options: JobOptions, job_name: Any
) -> tuple[Any, Flags]:
    """The conditions that the record bears out, and whether those are all that the job had."""
    encoded = pc.dictionary_encode(options.text("dependency")).combine_chunks()
    codes = np.asarray(encoded.indices)
    stated_ones = [_read(text) for text in encoded.dictionary.to_pylist()]
    # A parent is older than the first job that names it.
    first_child = np.full(len(stated_ones), np.inf)
    np.fmin.at(first_child, codes, times.submit)
    wanted = {condition.job for each in stated_ones for condition in each.conditions}
    record = _Record(raw, times, rows_by_name(names, wanted))
    has_name = as_mask(pc.not_equal(job_name, ""))

    texts, explained = [], np.zeros(len(stated_ones), bool)
    for code, dependency in enumerate(stated_ones):
        verdicts = [record.was_met(each, first_child[code]) for each in dependency.conditions]
        met = [each for each, ok in zip(dependency.conditions, verdicts, strict=True) if ok]
        if dependency.one_is_enough:
            # Any of several jobs can be said, but not all of an array's tasks or else another.
            is_plain = None not in verdicts and all(map(record.is_one_task, met))
            met, explained[code] = (met, bool(met)) if is_plain else ([], False)
        else:
            explained[code] = bool(met) and all(verdicts)
        texts.append(str(dependency._replace(conditions=met)))
    cells = pa.array(texts, pa.string()).take(codes)
    is_explained = explained[codes] & (has_name | ~matches(cells, SINGLETON))
    return cells, is_explained & ~_lacks_its_peer(ids, cells, record)


def _read(text: str) -> Dependency:
    with suppress(ValueError):  # a kind that we do not know leaves the hold as it was recorded
        return read_dependency(text)
    return Dependency([])


class _Record:
    """What became of the jobs that others name."""

    def __init__(self, raw: RawTable, times: Times, rows: dict[str, list[int]]) -> None:
        self._times, self._rows = times, rows
        self._stands = raw.keep.copy()  # a job's last row
        self._stands[times.earlier[times.earlier >= 0]] = False
        self._succeeded = matches(raw.text("state"), "(?i)^completed")
        self._has_states = "state" in raw
        self._known: dict[str, tuple[Ints, float, bool, bool, bool]] = {}

    def last_rows(self, job: str) -> Ints:
        return self._facts(job)[0]

    def is_one_task(self, condition: Condition) -> bool:
        return len(self.last_rows(condition.job)) == 1

    def was_met(self, condition: Condition, by: float) -> bool | None:
        """None where the dump does not tell when."""
        if not condition.job:
            return condition.kind == SINGLETON or None
        _, submitted, ran, all_ran, succeeded = self._facts(condition.job)
        if not ran or submitted > by or not (all_ran or condition.kind == "aftercorr"):
            return None
        if condition.kind in ("afterok", "afternotok") and self._has_states:
            return succeeded == (condition.kind == "afterok")
        return True

    def ran(self, rows: Ints) -> Flags:
        return self._times.ran[rows]

    def _facts(self, job: str) -> tuple[Ints, float, bool, bool, bool]:
        if job not in self._known:
            rows = np.array(self._rows.get(job, ()), np.int64)
            last = rows[self._stands[rows]]
            ran, submitted = (
                self.ran(last),
                np.fmin.reduce(self._times.submit[rows], initial=np.inf),
            )
            succeeded = bool(self._succeeded[last].all())
            self._known[job] = last, submitted, bool(ran.any()), bool(ran.all()), succeeded
        return self._known[job]


def _lacks_its_peer(ids: JobIds, dependency: Any, record: _Record) -> Flags:
    """Tasks whose `aftercorr` names an array in which the task of their number did not run."""
    lacking = np.zeros(len(ids.job), bool)
    rows = np.flatnonzero(matches(dependency, "aftercorr:") & (ids.element != NONE))
    rows_of: dict[str, list[int]] = {}
    for row, text in zip(rows.tolist(), dependency.take(rows).to_pylist(), strict=True):
        rows_of.setdefault(text, []).append(row)
    for text, children in rows_of.items():
        for kind, job, _ in read_dependency(text).conditions:
            parents = record.last_rows(job)
            if kind == "aftercorr" and (ids.element[parents] != NONE).all():
                peers = ids.element[parents[record.ran(parents)]]
                lacking[children] |= ~np.isin(ids.element[children], peers)
    return lacking
