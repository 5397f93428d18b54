"""Slurm's job accounting, as `sacct --parsable2` or `--parsable` prints it."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schedlab_core.plurals import counted
from schedlab_core.records import Flags, Floats
from schedlab_core.tables import SHARED_GRES, task_table
from schedlab_core.task_columns import MAX_CORES, MAX_WORKERS
from schedlab_core.traces.formats import sacct_lines
from schedlab_core.traces.formats.base import NEVER_STARTED, TableFormat, share_out
from schedlab_core.traces.formats.sacct_arrays import expand_arrays
from schedlab_core.traces.formats.sacct_holds import hold_columns
from schedlab_core.traces.formats.sacct_options import (
    JobOptions,
    note_what_is_not_modelled,
    placement_columns,
)
from schedlab_core.traces.formats.sacct_shapes import Held, shape_columns, uneven_totals
from schedlab_core.traces.formats.sacct_times import Times, read_times
from schedlab_core.traces.formats.slurm_values import Tres, gpus_by_model, read_sizes, read_tres
from schedlab_core.traces.job_ids import codes_of, job_ids, job_names
from schedlab_core.traces.numbers import amount, captured, checked, integers, matches, per_distinct
from schedlab_core.traces.raw_table import RawTable, as_mask
from schedlab_core.traces.slurm_columns import with_slurm

# Columns of a fixed form lie between the free texts, so that a bar in one of those is told apart.
# Before Slurm 23.02.1, a time's UTC offset is cut off unless its column is given a width.
FIELDS = (
    *("JobID", "JobName", "User", "Account", "Partition", "QOS", "Reservation", "State"),
    *("Submit%25", "Eligible%25", "Start%25", "End%25", "ElapsedRaw", "TimelimitRaw", "Priority"),
    *("Constraints", "ReqTRES", "AllocTRES", "NodeList", "SubmitLine"),
)
COMMAND = (
    "SLURM_TIME_FORMAT=%FT%T%z sacct --allusers --allocations --duplicates --parsable2 "
    f"--starttime=DATE --endtime=now --format={','.join(FIELDS)}"
)
_LISTED_AS = "listed as"


def _tasks(raw: RawTable) -> pa.Table:
    raw.usual_decimal = None  # Slurm writes none, so a spreadsheet has been at work
    id_key = raw.first_of("jobid", "jobidraw") or ""
    # A step's GPU-hours are its job's, so none is lost with it.
    raw.skip(matches(raw.text(id_key), r"^\d+([_+]\d+)?\."), "job step", gpu_hours=0.0)
    raw.compact()
    raw.refuse(~matches(raw.text(id_key), rf"^{sacct_lines.JOB_ID}$"), id_key, "is not a job's id")
    raw.columns[_LISTED_AS] = raw.text(id_key)
    expand_arrays(raw, id_key)
    names, listed_as = raw.text(id_key), raw.columns.pop(_LISTED_AS)
    times = read_times(raw, names)
    given, asked = _tres(raw, "alloctres"), _tres(raw, "reqtres")
    held, requests = _requests(raw, given, asked)
    tasks = task_table(
        task=names,
        **times.columns,
        queue=raw.text("account"),
        user=raw.text("user"),
        priority=integers(amount(raw, "priority", blank=0, whole=True)),
        # A job that is still waiting may name several partitions.
        slurm_partition=per_distinct(
            raw.text("partition"), lambda cells: pc.replace_substring_regex(cells, ",.*", "")
        ),
        **requests,
    )
    columns = {
        "slurm_recorded": np.ones(len(raw), bool),
        "slurm_het_job": _het_jobs(raw, names, times),
    }
    if not raw.for_slurm:
        return with_slurm(tasks, **columns, **uneven_totals(held))
    ids = job_ids(names)
    options = JobOptions(raw, ids.component)
    throttle = captured(pc.extract_regex(listed_as, r"%(?P<n>\d{1,9})\]$"), "n")
    has_limits = bool(raw.first_of("timelimitraw", "timelimit"))
    is_billed = (given.billing >= 0) & (given.billing != held.cores)
    columns |= {
        **placement_columns(raw, options),
        **hold_columns(raw, names, ids, times, options, throttle),
        **shape_columns(held, asked, options),
        "slurm_unlimited": as_mask(tasks["estimate_us"].is_null()) & has_limits,
        "slurm_ran_on": pc.if_else(times.ran, raw.text("nodelist"), ""),
        "slurm_billing": pa.array(given.billing, mask=~is_billed),
    }
    note_what_is_not_modelled(raw, options, columns, times.ran & (times.earlier < 0))
    return with_slurm(tasks, **columns)


def _het_jobs(raw: RawTable, names: Any, times: Times) -> Any:
    """The job of each component. Each run of a requeued one starts by itself."""
    is_component = as_mask(pc.match_substring(names, "+"))
    if not is_component.any():
        return pa.repeat("", len(names))
    is_component &= raw.keep & ~times.is_false_start
    # Counted from the last, which all components have in common.
    rows = np.flatnonzero(is_component)
    codes = codes_of(names.take(rows))
    order = np.lexsort((-times.submit[rows], codes))
    run = np.zeros(len(names), np.int64)
    run[rows[order]] = np.arange(len(rows)) - np.searchsorted(codes[order], codes[order])
    reruns = pc.binary_join_element_wise(job_names(names), pa.array(run).cast(pa.string()), "/")
    return pc.if_else(is_component, pc.if_else(run > 0, reruns, job_names(names)), "")


def _tres(raw: RawTable, key: str) -> Tres:
    tres = Tres(*per_distinct(raw.text(key), read_tres))
    raw.refuse(tres.unreadable, key, "is not a list such as cpu=8,gres/gpu=1,mem=64G,node=1")
    return tres


def _first_known(*choices: Floats) -> Floats:
    values = choices[0]
    for choice in choices[1:]:
        values = np.where(np.isnan(values), choice, values)
    return values


def _count(raw: RawTable, tres: Floats, *keys: str) -> Floats:
    """From TRES, or else from the first of these columns that gives more than 0."""
    for key in keys:
        if key in raw and np.isnan(tres).any():
            cells = raw.text(key)
            raw.columns[key] = pc.replace_substring_regex(cells, r"^(\d+)-\d+$", r"\1")
            counts = amount(raw, key, {"k": 1024}, blank=np.nan)
            tres = _first_known(tres, np.where(counts > 0, counts, np.nan))
    return tres


def _requests(raw: RawTable, given: Tres, asked: Tres) -> tuple[Held, dict[str, Any]]:
    """What each job was given; for one that never started, what it asked for."""
    cores, nodes, gpus, *shared = map(_first_known, given[:5], asked[:5])
    cores = _count(raw, cores, "alloccpus", "ncpus", "reqcpus")
    nodes = _count(raw, nodes, "allocnodes", "nnodes", "reqnodes")
    key = raw.first_of("alloctres", "reqtres", "alloccpus", "ncpus", "reqcpus") or ""
    raw.refuse(np.isnan(cores) & ~raw.never_ran[NEVER_STARTED], key, "gives the job no CPUs")
    if np.isnan(nodes).all():
        raw.notes.append("It has no node counts, so every job is taken to need one node.")
    cores = checked(raw, key, cores, blank=0, most=MAX_CORES)
    nodes = np.maximum(checked(raw, key, nodes, blank=1, most=MAX_WORKERS, whole=True), 1)
    memory_mib = _memory(raw, given, asked, cores, nodes)

    asked_for_none = np.isnan(asked.gpus) & np.isnan(asked.shard) & np.isnan(asked.mps)
    models = pc.if_else(asked_for_none, given.models, asked.models)
    if several := np.count_nonzero(matches(asked.models, r"\|") & raw.keep):
        raw.notes.append(
            "A job that asks for GPUs of several models takes any mix of them "
            f"({counted(several, 'job')})."
        )
    if gres_key := raw.first_of("allocgres", "reqgres"):
        each, unreadable = per_distinct(raw.text(gres_key), _gres_counts)
        raw.refuse(unreadable & np.isnan(gpus), gres_key, "is not a list such as gpu:2")
        gpus = _first_known(gpus, each * nodes if gres_key == "reqgres" else each)
    elif not raw.first_of("alloctres", "reqtres"):
        raw.notes.append("It has no AllocTRES, so no job asks for GPUs.")
    if "alloctres" in raw and "reqtres" not in raw and not np.isnan(gpus).all():
        raw.notes.append(
            "It has no ReqTRES, so each job needs the GPU model that it was given, "
            "and jobs that never started ask for no GPUs."
        )
    memory_mib = checked(raw, key, memory_mib, blank=0)
    gpus = checked(raw, key, gpus, blank=0, most=1e6, whole=True)
    found = {**share_out(raw, nodes, cores, memory_mib, gpus), "gpu_models": models}
    for column, counts in zip(SHARED_GRES, shared, strict=True):
        if not np.isnan(counts).all():
            found[column] = integers(np.ceil(checked(raw, key, counts, blank=0) / nodes))
    return Held(nodes, cores, memory_mib, gpus), found


def _memory(raw: RawTable, given: Tres, asked: Tres, cores: Floats, nodes: Floats) -> Floats:
    """A Slurm that does not schedule memory allocates none, whatever the job asked for."""
    requested, rounded = asked.memory_mib, given.rounded | asked.rounded
    is_given = ~np.isnan(given.cores)
    if "reqmem" in raw and (np.isnan(requested) & ~is_given).any():
        listed, is_rounded = _requested_memory(raw, cores, nodes)
        requested, rounded = _first_known(requested, listed), rounded | is_rounded
    if is_given.any() and np.isnan(given.memory_mib).all():
        raw.notes.append("Slurm allocated no memory (AllocTRES has no mem), so jobs hold none.")
        return given.memory_mib
    memory_mib = np.where(is_given, given.memory_mib, requested)
    if np.isnan(memory_mib).all():
        raw.notes.append("It gives no memory.")
    if rounded.any():
        raw.notes.append(
            "Its sizes are rounded, as by --units, so each is the least that rounds so; "
            "--noconvert gives exact ones."
        )
    return memory_mib


def _gres_counts(cells: pa.Array) -> tuple[Floats, Flags]:
    counts = np.full(len(cells), np.nan)
    for row, cell in enumerate(cells.to_pylist()):
        try:
            counts[row] = gpus_by_model(cell).total()
        except ValueError:
            continue
    return counts, np.isnan(counts)


def _requested_memory(raw: RawTable, cores: Floats, nodes: Floats) -> tuple[Floats, Flags]:
    """`3000Mc` is per core, `64Gn` per node, and `64G` the total. Also which are rounded."""

    def decode(cells: pa.Array) -> tuple[Floats, Flags, Flags, Flags, Flags]:
        cells = pc.ascii_lower(cells)
        size, rounded = read_sizes(pc.utf8_rtrim(cells, "cn?"))
        unreadable = ~(size >= 0) & as_mask(pc.not_equal(cells, ""))
        return size, rounded, matches(cells, "c$"), matches(cells, "n$"), unreadable

    size, rounded, per_core, per_node, unreadable = per_distinct(raw.text("reqmem"), decode)
    raw.refuse(unreadable, "reqmem", "is not a size such as 64G, 3000Mc or 64Gn")
    return np.asarray(size * np.select([per_core, per_node], [cores, nodes], 1)), rounded


TASKS = TableFormat(
    "sacct",
    "tasks",
    required=(
        *("jobid/jobidraw", "submit", "start", "elapsedraw/elapsed/end"),
        "alloctres/reqtres/alloccpus/ncpus/reqcpus",
    ),
    optional=(
        *("eligible", "state", "account", "user", "partition", "priority", "reqmem", "nodelist"),
        *("timelimitraw/timelimit", "allocnodes/nnodes/reqnodes", "allocgres/reqgres"),
    ),
    decode=_tasks,
    mend=sacct_lines.mend,
    for_slurm=("jobname", "qos", "reservation", "constraints", "licenses", "submitline"),
)
