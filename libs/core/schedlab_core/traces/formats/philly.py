"""Microsoft's Philly trace (msr-fiddle/philly-traces): `cluster_job_log`, `cluster_machine_list`.

A job runs for the sum of its attempts, without the gaps between them, and has a worker for each
GPU. Where those lay is not kept, since that is for the policy to choose.
"""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schedlab_core.plurals import counted
from schedlab_core.records import Flags, Floats
from schedlab_core.tables import node_table, task_table
from schedlab_core.task_columns import MAX_WORKERS
from schedlab_core.traces.delimited import given_header, read_delimited
from schedlab_core.traces.formats.base import (
    NEVER_STARTED,
    TableFormat,
    micros,
    names,
    node_gpus,
    time_so_far,
)
from schedlab_core.traces.formats.philly_json import Log, parse
from schedlab_core.traces.numbers import amount, integers
from schedlab_core.traces.options import ReadOptions
from schedlab_core.traces.raw_table import BAD_ROW, RawTable
from schedlab_core.traces.times import Calendar
from schedlab_core.units import MAX_SECONDS, MILLI

_MACHINE_HEADER = ("machineId", "number of GPUs", "single GPU mem")


def looks_like_jobs(head: str) -> bool:
    return all(re.search(rf'"{key}"\s*:', head) for key in ("jobid", "attempts"))


def read_jobs(text: bytes, name: str, options: ReadOptions) -> tuple[RawTable, pa.Table]:
    log = parse(text, name, options)
    raw, calendar = log.jobs, Calendar(log.jobs)
    task, submit = names(raw, "jobid"), calendar.read("submitted_time")
    start, end = _times_of_attempts(log, calendar)
    tries = log.per_job(np.ones(len(start), bool))
    gpus = np.nan_to_num(log.first(log.gpus, log.gpus > 0))
    raw.refuse(gpus > MAX_WORKERS, "jobid", f"has over {MAX_WORKERS:,} GPUs")
    raw.skip(tries == 0, NEVER_STARTED, gpu_hours=0.0)
    raw.skip(gpus == 0, "unknown number of GPUs")
    raw.skip(np.isnan(submit), "unknown submission time")

    # The times are local, and the clocks went back during the trace. So an end before its start is
    # not refused: like a missing time, it only leaves the length unknown.
    is_open = np.isnan(end) & (np.diff(log.owners, append=-1) != 0)
    lengths = np.where(is_open, time_so_far(start, submit, end), end - start)
    is_timed = lengths >= 0
    timed = log.per_job(is_timed)
    duration = np.bincount(log.owners[is_timed], lengths[is_timed], len(raw))
    wait = log.first(start, np.ones(len(start), bool)) - submit

    raw.notes.append(
        "A job, whether it passed or not, runs for the sum of its attempts, with a worker for each "
        "GPU. It gives no cores, memory or GPU models."
    )
    for jobs, remark in (
        ((timed > 0) & (timed < tries), "An attempt whose length is unknown adds no run time"),
        (wait < 0, "A job that started before its submission has no recorded wait"),
        (
            log.per_job((log.gpus > 0) & (log.gpus != gpus[log.owners])) > 0,
            "A job whose attempts differ in size has the size of the first",
        ),
    ):
        _note(raw, jobs, remark)
    return raw, task_table(
        task=task,
        submit_us=micros(calendar.from_first(submit)),
        duration_us=micros(np.where(timed > 0, np.minimum(duration, MAX_SECONDS), np.nan)),
        gpu_milli=np.full(len(raw), MILLI),
        workers=integers(gpus),
        queue=raw.text("vc"),
        user=raw.text("user"),
        recorded_wait_us=micros(np.where(wait >= 0, wait, np.nan)),
        still_running=(log.per_job(is_open) > 0) & (timed > 0),
    )


def _times_of_attempts(log: Log, of_jobs: Calendar) -> tuple[Floats, Floats]:
    calendar = Calendar(log.attempts)
    calendar.has_offsets = of_jobs.has_offsets
    start, end = calendar.read("start_time"), calendar.read("end_time")
    log.jobs.skip(log.per_job(~log.attempts.keep) > 0, BAD_ROW)
    log.jobs.notes += log.attempts.notes
    return start, end


def _note(raw: RawTable, jobs: Flags, remark: str) -> None:
    if count := int(np.count_nonzero(jobs & raw.keep)):
        raw.notes.append(f"{remark} ({counted(count, 'job')}).")


def looks_like_machines(head: str) -> bool:
    return bool(re.match(r"\s*m\d+ *, *\d+ *, *\d+ ?GB *$", head, re.M))


def read_machines(text: bytes, name: str, options: ReadOptions) -> tuple[RawTable, pa.Table]:
    """A list with no header row, as the trace's README shows it."""
    header = given_header(text, _MACHINE_HEADER, name)
    raw = read_delimited(text, header, name, options, NODES.known)
    return raw, _nodes(raw)


def _nodes(raw: RawTable) -> pa.Table:
    raw.notes.append(
        "A GPU's model is named for its memory. It gives no memory of nodes, so that is unlimited, "
        "and no cores, so only tasks that ask for none fit."
    )
    return node_table(
        node=names(raw, "machineid"),
        gpus=node_gpus(raw, "number_of_gpus", amount(raw, "number_of_gpus")),
        gpu_model=pc.replace_substring(raw.text("single_gpu_mem"), " ", ""),
    )


NODES = TableFormat(
    "philly",
    "nodes",
    required=("machineid", "number_of_gpus", "single_gpu_mem"),
    optional=(),
    decode=_nodes,
)
