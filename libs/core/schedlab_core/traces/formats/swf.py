"""The Standard Workload Format of the Parallel Workloads Archive."""

import re
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schedlab_core.files import limits
from schedlab_core.plurals import counted
from schedlab_core.records import Flags, Floats
from schedlab_core.tables import task_table
from schedlab_core.task_columns import MAX_WORKERS
from schedlab_core.traces.formats.base import NEVER_STARTED, micros
from schedlab_core.traces.numbers import checked, integers, matches, number
from schedlab_core.traces.options import ReadOptions
from schedlab_core.traces.raw_table import BAD_ROW, RawTable, as_mask
from schedlab_core.units import MAX_SECONDS, MILLI

FIELDS = (
    *("job", "submit", "wait", "run_time", "allocated_processors", "cpu_time", "used_memory"),
    *("requested_processors", "requested_time", "requested_memory", "status", "user", "group"),
    *("executable", "queue", "partition", "preceding_job", "think_time"),
)
_CANCELLED, _PARTS_OF_A_JOB = 5, (2, 3, 4)
_HEAD_BYTES = 1 << 16
_PER_LINE = 680
"""The bytes that a line's fields take, as text and as numbers."""


def looks_like(head: str) -> bool:
    return bool(re.search(r"^[ \t]*\d+([ \t]+-?[\d.]+){17}([ \t]|$)|^; *MaxProcs:", head, re.M))


def read(text: bytes, name: str, options: ReadOptions) -> tuple[RawTable, pa.Table]:
    raw = _split(text, name, options)
    raw.processors = _stated(text, "MaxProcs") or _stated(text, "MaxNodes")
    if start := _stated(text, "UnixStartTime"):
        raw.origin = datetime.fromtimestamp(start, UTC)
    status = number(raw, "status")
    submit = _known(raw, "submit")
    run_time = _join_parts(raw, np.isin(status, _PARTS_OF_A_JOB), submit, _known(raw, "run_time"))
    raw.skip(np.isnan(submit), "unknown submission time")
    requested, allocated = (
        _known(raw, key, most=MAX_WORKERS, whole=True)
        for key in ("requested_processors", "allocated_processors")
    )
    workers = np.where(requested > 0, requested, allocated)
    raw.skip(~(workers > 0), "unknown number of processors")
    raw.never_ran[NEVER_STARTED] = np.isnan(run_time) & (status == _CANCELLED)
    estimate = _known(raw, "requested_time")
    raw.notes.append("Each processor is a worker of one core. Memory is not read.")
    return raw, task_table(
        task=raw.text("job"),
        submit_us=micros(submit),
        duration_us=micros(run_time),
        cpu_milli=np.full(len(raw), MILLI),
        workers=integers(workers),
        estimate_us=micros(np.where(estimate > 0, estimate, np.nan)),
        user=raw.text("user"),
        recorded_wait_us=micros(np.where(np.isnan(run_time), np.nan, _known(raw, "wait"))),
    )


def _join_parts(raw: RawTable, is_part: Flags, submit: Floats, run_time: Floats) -> Floats:
    """A preempted job may have a row for each part, and perhaps one for the whole as well.

    Where it has none, its first part stands for it. Returns the run times of whole jobs.
    """
    if not is_part.any():
        return run_time
    jobs = np.asarray(pc.dictionary_encode(raw.text("job")).combine_chunks().indices)
    is_part = is_part | (np.isin(jobs, jobs[is_part]) & np.isnan(submit))
    raw.skip(is_part & np.isin(jobs, jobs[~is_part]), "part of a job that has its own row")
    rows = np.flatnonzero(is_part & raw.keep)
    _, firsts, owners = np.unique(jobs[rows], return_index=True, return_inverse=True)
    joined = run_time.copy()
    joined[rows[firsts]] = np.minimum(np.bincount(owners, run_time[rows]), MAX_SECONDS)
    is_part[rows[firsts]] = False
    raw.skip(is_part, "later part of a job, added to its first", gpu_hours=0.0)
    return joined


def _known(raw: RawTable, key: str, most: float = MAX_SECONDS, whole: bool = False) -> Floats:
    values = number(raw, key)
    known = np.where(values == -1, np.nan, values)
    return checked(raw, key, known, blank=np.nan, most=most, whole=whole)


def _stated(text: bytes, label: str) -> int | None:
    match = re.search(rb"\n; *%b: *(\d{1,10})\b" % label.encode(), b"\n" + text[:_HEAD_BYTES])
    return int(match[1]) if match else None


def _split(text: bytes, name: str, options: ReadOptions) -> RawTable:
    limits.expect(name, _PER_LINE * limits.count_line_ends(text))
    lines = pc.split_pattern(pa.array([text], pa.large_string()), "\n").flatten()
    lines = pc.ascii_trim(lines, " \t\x1a")
    is_row = ~as_mask(pc.or_(pc.starts_with(lines, ";"), pc.equal(lines, "")))
    fields = pc.ascii_split_whitespace(lines)
    cells, offsets = fields.values, np.asarray(fields.offsets)
    firsts, widths = offsets[:-1][is_row], np.diff(offsets)[is_row]
    line_numbers = np.flatnonzero(is_row) + 1
    whole, wide = widths == len(FIELDS), widths > len(FIELDS)
    # Some logs add fields of their own. Among plain rows, more numbers are more likely damage.
    if wide.any() and wide.sum() < whole.sum():
        wide[wide] = ~matches(cells.take(firsts[wide] + len(FIELDS)), r"^-?[\d.]+$")
    whole = whole | wide
    firsts, whole_lines = firsts[whole], line_numbers[whole]
    columns = {key: cells.take(firsts + index) for index, key in enumerate(FIELDS)}
    for key in ("user", "group", "executable", "queue", "partition"):
        columns[key] = pc.if_else(pc.equal(columns[key], "-1"), "", columns[key])
    raw = RawTable(pa.table(columns), name, options, lambda row: f"line {whole_lines[row]}")
    if text.isascii():
        raw.padding = ""
    for index, key in enumerate(FIELDS, start=1):
        raw.headers[key] = f"{index} ({key})"
    if wide.any():
        raw.notes.append(f"Fields past {len(FIELDS)} are not read ({counted(wide.sum(), 'row')}).")
    if ragged := int(np.count_nonzero(~whole)):
        first = whole.argmin()
        problem = f"line {line_numbers[first]}: has {widths[first]} fields, but SWF has 18"
        raw.refuse_row(problem, ragged)
        raw.count_unparsed(BAD_ROW, ragged)
    return raw
