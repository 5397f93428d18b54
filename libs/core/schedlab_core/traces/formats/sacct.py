"""Slurm's job accounting, as `sacct --parsable2` or `--parsable` prints it."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schedlab_core.model.tables import task_table
from schedlab_core.plurals import counted
from schedlab_core.traces import limits
from schedlab_core.traces.formats import sacct_lines
from schedlab_core.traces.formats.base import (
    MAX_CORES,
    NEVER_STARTED,
    TableFormat,
    elapsed,
    micros,
    share_out,
    time_so_far,
)
from schedlab_core.traces.formats.slurm_values import MIB_PER, Tres, gpus_by_model, read_tres
from schedlab_core.traces.numbers import (
    amount,
    checked,
    integers,
    is_among,
    matches,
    per_distinct,
    quantities,
)
from schedlab_core.traces.sheet import Floats, Mask, Sheet, as_mask
from schedlab_core.traces.times import Calendar, span

_NO_LIMIT = ("unlimited", "partition_limit", "invalid")
_LONGEST_CLOCK_CHANGE_S = 3600


def _tasks(sheet: Sheet) -> pa.Table:
    id_key = sheet.first_of("jobid", "jobidraw") or ""
    # A step's GPU-hours are its job's, so none is lost with it.
    sheet.skip(matches(sheet.text(id_key), rf"^{sacct_lines.JOB_ID}\."), "job step", gpu_hours=0.0)
    sheet.compact()
    ids = sheet.text(id_key)
    sheet.refuse(~matches(ids, rf"^{sacct_lines.JOB_ID}$"), id_key, "is not a job's id")
    calendar = Calendar(sheet)
    submit = calendar.read("submit")
    sheet.refuse(np.isnan(submit), "submit", "where a time is needed")
    _skip_repeats(sheet, ids, submit)
    submit = _when_eligible(sheet, submit, calendar.read("eligible"))
    times = _times(sheet, submit, calendar.read("start"), calendar.read("end"))
    return task_table(
        task=ids,
        estimate_us=micros(_time_limit(sheet)),
        queue=sheet.text("account"),
        user=sheet.text("user"),
        priority=integers(amount(sheet, "priority", blank=0, whole=True)),
        # A job that is still waiting may name several partitions.
        labels=per_distinct(
            sheet.text("partition"), lambda cells: pc.replace_substring_regex(cells, ",.*", "")
        ),
        **times,
        **_requests(sheet),
        submit_us=micros(calendar.from_first(submit)),
    )


def _skip_repeats(sheet: Sheet, ids: Any, submit: Floats) -> None:
    """Dumps of successive periods each list the jobs that span them. The last knows most."""
    encoded = pc.dictionary_encode(ids).combine_chunks()
    if len(encoded.dictionary) == len(sheet):
        return
    codes = np.asarray(encoded.indices)
    order = np.lexsort((submit, codes))
    again = (np.diff(codes[order]) == 0) & (np.diff(submit[order]) == 0)
    repeated = np.zeros(len(sheet), bool)
    repeated[order[:-1][again]] = True
    sheet.skip(repeated, "listed again further down", gpu_hours=0.0)


def _when_eligible(sheet: Sheet, submit: Floats, eligible: Floats) -> Floats:
    if held := np.count_nonzero((eligible > submit) & sheet.keep):
        sheet.notes.append(
            "A job that was held, as by a dependency, arrives and starts to wait when it became "
            f"eligible ({counted(held, 'job')})."
        )
    return np.where(eligible > submit, eligible, submit)


def _times(sheet: Sheet, submit: Floats, start: Floats, end: Floats) -> dict[str, Any]:
    if key := sheet.first_of("elapsedraw", "elapsed"):
        duration = span(sheet, key)
    else:
        duration = elapsed(sheet, start, end, "end", "start")
        sheet.notes.append("It has no Elapsed; a clock change puts End − Start out by an hour.")
    started = ~np.isnan(start)
    if nodes_key := sheet.first_of("alloctres", "nodelist"):
        # Older releases give a job that was cancelled in the queue a start, but no nodes.
        started &= ~((duration == 0) & is_among(sheet.text(nodes_key), ("", "none assigned")))
    sheet.never_ran[NEVER_STARTED] = ~started
    running = started & is_among(sheet.text("state"), ("running", "suspended"))
    if "end" in sheet and "state" not in sheet:
        running = started & np.isnan(end)
    if not key:
        duration = np.where(running, time_so_far(start, submit, end), duration)

    wait = np.where(started, start - submit, np.nan)
    sheet.refuse(wait < -_LONGEST_CLOCK_CHANGE_S, "start", "is before the submission")
    if backwards := np.count_nonzero((wait < 0) & sheet.keep):
        sheet.notes.append(
            "A start before the submission, as when clocks go back, leaves the wait unknown "
            f"({counted(backwards, 'job')})."
        )
    return {
        "duration_us": micros(np.where(started, duration, np.nan)),
        "recorded_wait_us": micros(np.where(wait < 0, np.nan, wait)),
        "still_running": running,
    }


def _time_limit(sheet: Sheet) -> Floats:
    key = sheet.first_of("timelimitraw", "timelimit")
    if key is None:
        sheet.notes.append("It has no Timelimit, so schedulers see true durations.")
        return np.full(len(sheet), np.nan)
    cells = sheet.text(key)
    sheet.columns[key] = pc.if_else(is_among(cells, _NO_LIMIT), "", cells)
    limit = span(sheet, key, {"": 60})
    return np.where(limit > 0, limit, np.nan)


def _tres(sheet: Sheet, key: str) -> Tres:
    tres = Tres(*per_distinct(sheet.text(key), read_tres))
    sheet.refuse(tres.unreadable, key, "is not a list such as cpu=8,gres/gpu=1,mem=64G,node=1")
    return tres


def _first_known(*choices: Floats) -> Floats:
    values = choices[0]
    for choice in choices[1:]:
        values = np.where(np.isnan(values), choice, values)
    return values


def _count(sheet: Sheet, tres: Floats, *keys: str) -> Floats:
    """From TRES, or else from the first of these columns that gives more than 0."""
    for key in keys:
        if key in sheet and np.isnan(tres).any():
            cells = sheet.text(key)
            sheet.columns[key] = pc.replace_substring_regex(cells, r"^(\d+)-\d+$", r"\1")
            counts = amount(sheet, key, {"k": 1024}, blank=np.nan)
            tres = _first_known(tres, np.where(counts > 0, counts, np.nan))
    return tres


def _requests(sheet: Sheet) -> dict[str, Any]:
    """What each job was given; for one that never started, what it asked for."""
    given, asked = _tres(sheet, "alloctres"), _tres(sheet, "reqtres")
    cores, memory_mib, nodes, gpus = map(_first_known, given[:4], asked[:4])
    cores = _count(sheet, cores, "alloccpus", "ncpus", "reqcpus")
    nodes = _count(sheet, nodes, "allocnodes", "nnodes", "reqnodes")
    key = sheet.first_of("alloctres", "reqtres", "alloccpus", "ncpus", "reqcpus") or ""
    sheet.refuse(np.isnan(cores) & ~sheet.never_ran[NEVER_STARTED], key, "gives the job no CPUs")
    if np.isnan(nodes).all():
        sheet.notes.append("It has no node counts, so every job is taken to need one node.")
    cores = checked(sheet, key, cores, blank=0, most=MAX_CORES)
    nodes = np.maximum(checked(sheet, key, nodes, blank=1, most=limits.MAX_WORKERS, whole=True), 1)
    if "reqmem" in sheet and np.isnan(memory_mib).any():
        memory_mib = _first_known(memory_mib, _requested_memory(sheet, cores, nodes))
    if np.isnan(memory_mib).all():
        sheet.notes.append("It gives no memory.")

    models = pc.if_else(np.isnan(asked.gpus), given.models, asked.models)
    if gres_key := sheet.first_of("allocgres", "reqgres"):
        each, unreadable = per_distinct(sheet.text(gres_key), _gres_counts)
        sheet.refuse(unreadable & np.isnan(gpus), gres_key, "is not a list such as gpu:2")
        gpus = _first_known(gpus, each * nodes if gres_key == "reqgres" else each)
    elif not sheet.first_of("alloctres", "reqtres"):
        sheet.notes.append("It has no AllocTRES, so no job asks for GPUs.")
    if "alloctres" in sheet and "reqtres" not in sheet and not np.isnan(gpus).all():
        sheet.notes.append(
            "It has no ReqTRES, so each job needs the GPU model that it was given, "
            "and jobs that never started ask for no GPUs."
        )
    memory_mib = checked(sheet, key, memory_mib, blank=0)
    gpus = checked(sheet, key, gpus, blank=0, most=1e6, whole=True)
    return {**share_out(sheet, nodes, cores, memory_mib, gpus), "gpu_models": models}


def _gres_counts(cells: pa.Array) -> tuple[Floats, Mask]:
    counts = np.full(len(cells), np.nan)
    for row, cell in enumerate(cells.to_pylist()):
        try:
            counts[row] = gpus_by_model(cell).total()
        except ValueError:
            continue
    return counts, np.isnan(counts)


def _requested_memory(sheet: Sheet, cores: Floats, nodes: Floats) -> Floats:
    """`3000Mc` is per core, `64Gn` per node, and `64G` the total."""

    def decode(cells: pa.Array) -> tuple[Floats, Mask, Mask, Mask]:
        cells = pc.ascii_lower(cells)
        size = quantities(pc.utf8_rtrim(cells, "cn?"), MIB_PER)
        unreadable = ~(size >= 0) & as_mask(pc.not_equal(cells, ""))
        return size, matches(cells, "c$"), matches(cells, "n$"), unreadable

    size, per_core, per_node, unreadable = per_distinct(sheet.text("reqmem"), decode)
    sheet.refuse(unreadable, "reqmem", "is not a size such as 64G, 3000Mc or 64Gn")
    return np.asarray(size * np.select([per_core, per_node], [cores, nodes], 1))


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
)
