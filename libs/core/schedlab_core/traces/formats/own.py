"""schedlab's own format, and any other table that `columns` maps to it."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from difflib import get_close_matches
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schedlab_core.errors import InputError, suggest
from schedlab_core.plurals import counted
from schedlab_core.records import Floats
from schedlab_core.tables import MAX_WEIGHT, SHARED_GRES, column_key, node_table, task_table
from schedlab_core.task_columns import MAX_CORES, SLURM_COLUMNS, TASK_COLUMNS, TaskColumn, Unit
from schedlab_core.traces.formats.base import (
    NEVER_STARTED,
    TableFormat,
    elapsed,
    gpu_request,
    gpus_of_each,
    micros,
    time_so_far,
)
from schedlab_core.traces.formats.further import choose_further
from schedlab_core.traces.formats.mapping import MOMENTS, Columns, key_of, source_of
from schedlab_core.traces.formats.own_gpus import read_gpus
from schedlab_core.traces.formats.own_slurm import check_slurm_columns
from schedlab_core.traces.numbers import checked, flag, integers, matches
from schedlab_core.traces.options import ReadOptions
from schedlab_core.traces.raw_table import RawTable, as_floats, as_mask
from schedlab_core.traces.slurm_columns import with_slurm
from schedlab_core.traces.times import Calendar, utc_offsets
from schedlab_core.units import MAX_SECONDS, MICROS, MILLI, NEVER, to_micros

COMPLETE_FROM = "complete_from_s"
TIME_ZERO = "slurm_time_zero"
"""The date of time 0, in the offset from UTC that held at each task's submission."""
_COLUMNS = TASK_COLUMNS + SLURM_COLUMNS
_FROM_SLURM = ("slurm_partition", *SHARED_GRES, COMPLETE_FROM, TIME_ZERO)
"""What a converted copy needs, to behave as its original. People seldom type these."""
_STRICTLY_SPELT = {
    *("gpus", "gpu_model", "gpu_models", "workers", "spread", "disk_mib", "transmit_s"),
    *("estimate_s", "queue", "user", "priority", "labels", "image", "image_mib", "data_zone"),
    *("data_mib", "recorded_wait_s", "still_running", "bandwidth_mbps", "zone", "price"),
}
"""The optional columns whose misspelling is an error. For any other it is a note. Add none here,
or a file that can be read today might be refused."""
_WORK = next(column for column in TASK_COLUMNS if column.name == "work")
_REQUESTS = tuple(column.name for column in TASK_COLUMNS if column.per_worker)
_READ_TOGETHER = ("task", "submit_s", "duration_s", "work", "still_running")


def as_mapped(own: TableFormat, options: ReadOptions, name: str) -> TableFormat:
    """Our own format, under the file's names for its columns."""
    known = own.required + own.optional + (MOMENTS[1:] if own.kind == "tasks" else ())
    for ours in options.columns:
        if ours not in known:
            raise InputError(
                f"{name}: columns.{ours} is no column of our {own.kind}; {suggest(ours, known)}"
            )
        _check_source(own, ours, options, name)
    is_timed = {"end_s", "work"} & options.columns.keys()
    optional = {own.required[0]} | ({"duration_s"} if is_timed else set())
    needed = [ours for ours in own.required if ours not in optional] + list(options.columns)
    from_file = [ours for ours in dict.fromkeys(needed) if source_of(options, ours).value is None]
    return replace(
        own,
        required=tuple(key_of(options, ours) for ours in from_file),
        optional=tuple(key_of(options, ours) for ours in own.required + own.optional),
        numeric=(),
        name_key=key_of(options, own.required[0]),
        stand_in=None if "duration_s" in options.columns else own.stand_in,
    )


def _check_source(own: TableFormat, ours: str, options: ReadOptions, name: str) -> None:
    source = source_of(options, ours)
    is_number = ours in own.numeric + MOMENTS and "%Y" not in (source.unit or "").upper()
    for setting, is_given, is_apt, what in (
        ("scale", source.scale is not None, is_number, "numbers"),
        ("total", source.total, own.kind == "tasks" and ours in _REQUESTS, ", ".join(_REQUESTS)),
        ("open", source.open is not None, ours in MOMENTS, ", ".join(MOMENTS)),
    ):
        if is_given and not is_apt:
            raise InputError(f"{name}: columns.{ours} has `{setting}`, which is for {what}")


def misspelt(own: TableFormat, keys: Collection[str]) -> Iterator[tuple[str, str]]:
    """Each column that is not ours but looks like one that is missing, with that one."""
    absent = sorted(own.known.difference(keys) & _STRICTLY_SPELT)
    for key in _others(own, keys):
        near = get_close_matches(key, absent, n=1, cutoff=0.8)
        if (stem := key.partition("_")[0]) not in ("", "gpu"):
            near += [ours for ours in absent if ours.rpartition("_")[0] == stem]
        if near := near or (["gpus"] if "gpu" in key and "gpus" in absent else []):
            yield key, near[0]


def other_columns(
    own: TableFormat, keys: Collection[str], name: str, strict: bool
) -> tuple[list[str], list[str]]:
    """The file's further columns, and notes. If `strict`, a likely misspelling is an error."""
    for key, ours in misspelt(own, keys) if strict else ():
        raise InputError(
            f"{name}: unknown column {key!r}; did you mean {ours!r}? Rename it, or map it "
            f"with `columns: {{{ours}: {key}}}` (--column {ours}={key})"
        )
    others = _others(own, keys)
    if own.kind != "tasks":
        return [], [f"Columns not read: {', '.join(others)}."] if others else []
    further, notes = choose_further(others, TASKS.known)
    lenient = sorted((own.known & TASKS.known).difference(keys, _STRICTLY_SPELT, _FROM_SLURM))
    for key in further:
        for ours in get_close_matches(key, lenient, n=1, cutoff=0.85):
            notes.append(f"The column {key} is not ours; if it means {ours}, rename it.")
    return further, notes


def _others(own: TableFormat, keys: Collection[str]) -> list[str]:
    known = own.known
    return [key for key in keys if key and key not in known]


def _nodes(raw: RawTable) -> pa.Table:
    columns = Columns(raw)
    memory = columns.amount("memory_mib", blank=np.nan)
    if unlimited := np.count_nonzero(np.isnan(memory) & raw.keep):
        raw.notes.append(f"A blank memory_mib is unlimited ({counted(unlimited, 'node')}).")
    return node_table(
        node=columns.names("node"),
        cpu_milli=integers(columns.amount("cpu", most=MAX_CORES), MILLI),
        memory_mib=integers(memory),
        **read_gpus(columns),
        disk_mib=integers(columns.amount("disk_mib", blank=np.nan)),
        bandwidth_mbps=columns.amount("bandwidth_mbps", blank=1000, least=0.001),
        price=columns.money("price", blank=0),
        hourly_cost=pa.array(columns.money("hourly_cost", blank=np.nan), from_pandas=True),
        weight=integers(columns.amount("weight", blank=np.nan, most=MAX_WEIGHT, whole=True)),
        **{ours: integers(columns.amount(ours, blank=np.nan, whole=True)) for ours in SHARED_GRES},
        **{ours: columns.text(ours) for ours in _NODE_TEXTS if ours in columns},
    )


def _tasks(raw: RawTable) -> pa.Table:
    columns = Columns(raw)
    found = {"task": columns.names("task"), **_task_times(columns)}
    if _states_work(columns, found["duration_us"]):
        found["work"] = _read(columns, _WORK, 1)
    # Requests come last, since a total is divided by the workers.
    for column in sorted(TASK_COLUMNS, key=lambda column: column.per_worker):
        if column.name in columns and column.name not in _READ_TOGETHER:
            found[column.stored] = _read(columns, column, found.get("workers", 1))
    workers = np.asarray(found.get("workers", 1))
    if "min_workers" in found and "max_workers" in found:
        least, most = np.asarray(found["min_workers"]), np.asarray(found["max_workers"])
        why = "is more than the task's max_workers; lower the one, or raise the other"
        raw.refuse((most > 0) & (least > most), columns.key("min_workers"), why)
    for ours, is_beyond, side in (
        ("min_workers", np.greater, "more"),
        ("max_workers", np.less, "less"),
    ):
        if ours in found:
            bound = np.asarray(found[ours])
            why = f"is {side} than the task's workers; leave it blank, or change one of them"
            raw.refuse((bound > 0) & is_beyond(bound, workers), columns.key(ours), why)
    if COMPLETE_FROM in columns:
        raw.complete_from_us = to_micros(columns.span(COMPLETE_FROM, blank=0).max(initial=0))
    if TIME_ZERO in columns and raw.origin is None:
        _read_time_zero(raw, columns.key(TIME_ZERO), as_floats(found["submit_us"]) / MICROS)
    stated = {
        each.stored: _read(columns, each, 1) for each in SLURM_COLUMNS if each.name in columns
    }
    tasks = with_slurm(task_table(**found), **stated)
    check_slurm_columns(raw, tasks, columns.key)
    return tasks


def _states_work(columns: Columns, durations: pa.Array) -> bool:
    """Whether the column `work` is ours. Beside durations, with no kinds or speeds, it is not."""
    raw = columns.raw
    if "work" in raw.options.columns or "work" not in raw:
        return "work" in columns
    if "work" in (*columns.keys.values(), column_key(raw.options.queue_column or "")):
        return False
    if raw.has_speeds or not ("duration_s" in columns or "end_s" in columns.keys):
        return True
    is_number = matches(raw.text("work"), r"^[-+]?[\d.,]+([eE][-+]?\d+)?$") & raw.keep
    if is_number.any() and ("kind" in columns or as_mask(durations.is_null())[is_number].any()):
        return True
    raw.disown("work")
    return False


def _read_time_zero(raw: RawTable, key: str, submit: Floats) -> None:
    calendar = Calendar(raw)
    dates = calendar.read(key)
    calendar.from_first(dates)
    if calendar.has_offsets:
        known = ~np.isnan(dates + submit)
        raw.utc_offsets = utc_offsets((dates + submit)[known], raw.text(key).filter(known))


def _read(columns: Columns, column: TaskColumn, workers: Any) -> Any:
    """One column, checked, and in the unit that a table of tasks holds."""
    raw, ours, key = columns.raw, column.name, columns.key(column.name)
    if column.is_text:
        return columns.text(ours)
    if column.unit is Unit.FLAG:
        return flag(raw, key)
    if column.endless:
        return _endless_micros(columns, ours)
    values = columns.seconds(ours) if column.unit is Unit.SECONDS else columns.number(ours)
    is_total = columns.source(ours).total
    if column.unit is Unit.GPUS:
        each = gpus_of_each(raw, values, np.asarray(workers)) if is_total else values
        return gpu_request(raw, key, each)
    default = np.nan if column.default is None else column.default
    values = checked(
        raw,
        key,
        values,
        blank=None if column.required else default,
        least=column.least,
        most=column.most,
        whole=column.unit is Unit.WHOLE,
    )
    if column.unit is Unit.NUMBER:
        return pa.array(values, mask=np.isnan(values))
    if is_total:
        return integers(np.floor(np.rint(values * column.scale) / np.asarray(workers)))
    return integers(values, column.scale)


def _task_times(columns: Columns) -> dict[str, Any]:
    raw, moments = columns.raw, columns.moments()
    submit = moments["submit_s"]
    if not (blanks := np.isnan(submit)).all():
        is_the_start = columns.key("submit_s") == columns.key("start_s")
        if is_the_start or columns.source("submit_s").open is not None:
            raw.skip(blanks, "unknown submission time")
        raw.refuse(blanks, columns.key("submit_s"), "where a time is needed")
    start = moments.get("start_s", submit)
    raw.never_ran[NEVER_STARTED] = np.isnan(start) & ~blanks
    found: dict[str, Any] = {}
    if "still_running" in columns:
        found["still_running"] = flag(raw, columns.key("still_running"))
    if "start_s" in moments:
        wait = elapsed(raw, submit, start, columns.key("start_s"), f"submission{_OPEN_HINT}")
        found["recorded_wait_us"] = micros(wait)
    if (end := moments.get("end_s")) is not None:
        duration = elapsed(raw, start, end, columns.key("end_s"), f"start{_OPEN_HINT}")
        running = found.setdefault("still_running", ~np.isnan(start) & np.isnan(end))
        so_far = time_so_far(start, submit, end)
        found["duration_us"] = micros(np.where(running & np.isnan(end), so_far, duration))
    else:
        stated = _endless_micros(columns, "duration_s")
        # With time on its clock a task did run, and only its wait is unknown.
        is_unstarted = pc.and_(pc.equal(stated, 0), raw.never_ran[NEVER_STARTED])
        found["duration_us"] = pc.if_else(is_unstarted, None, stated)
    if columns.is_dated:
        submit = columns.calendar.from_first(submit)
    return {"submit_us": micros(submit), **found}


_OPEN_HINT = " (if that means none yet, list it under the column's `open`)"


def _endless_micros(columns: Columns, ours: str) -> pa.Array:
    """A length of time that may be `inf`."""
    values = columns.seconds(ours)
    endless = values == np.inf
    finite = checked(
        columns.raw,
        columns.key(ours),
        np.where(endless, 0, values),
        blank=np.nan,
        most=MAX_SECONDS,
    )
    return integers(np.where(endless, NEVER, finite * MICROS))


_NODE_NUMBERS = (
    *("gpus", "disk_mib", "bandwidth_mbps", "price", "hourly_cost", "weight"),
    *SHARED_GRES,
)
_NODE_TEXTS = ("zone", "labels", "features")
NODES = TableFormat(
    "schedlab",
    "nodes",
    required=("node", "cpu", "memory_mib"),
    optional=("gpu_model", *_NODE_TEXTS, *_NODE_NUMBERS),
    numeric=("cpu", "memory_mib", *_NODE_NUMBERS),
    decode=_nodes,
)
TASKS = TableFormat(
    "schedlab",
    "tasks",
    required=tuple(column.name for column in TASK_COLUMNS if column.required),
    optional=(*(each.name for each in _COLUMNS if not each.required), COMPLETE_FROM, TIME_ZERO),
    numeric=(*(column.name for column in _COLUMNS if column.is_number), COMPLETE_FROM),
    decode=_tasks,
    stand_in=("duration_s", "work"),
)
