"""schedlab's own format, and any other table that `columns` maps to it."""

from collections.abc import Collection
from dataclasses import replace
from difflib import get_close_matches
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schedlab_core.errors import InputError, suggest
from schedlab_core.files import limits
from schedlab_core.plurals import counted
from schedlab_core.tables import SHARED_GRES, node_table, task_table
from schedlab_core.traces.formats.base import (
    MAX_CORES,
    NEVER_STARTED,
    TableFormat,
    elapsed,
    gpu_request,
    gpus_of_each,
    micros,
    node_gpus,
    time_so_far,
)
from schedlab_core.traces.mapping import MOMENTS, Columns, key_of, source_of
from schedlab_core.traces.numbers import checked, flag, integers
from schedlab_core.traces.options import ReadOptions
from schedlab_core.traces.sheet import Floats, Sheet
from schedlab_core.units import MAX_SECONDS, MICROS, MILLI, NEVER, to_micros

COMPLETE_FROM = "complete_from_s"
_FROM_SLURM = ("slurm_partition", *SHARED_GRES, COMPLETE_FROM)
"""What a converted copy needs, to behave as its original. People seldom type these."""
_REQUESTS = ("cpu", "memory_mib", "gpus", "disk_mib")


def as_mapped(own: TableFormat, options: ReadOptions, name: str) -> TableFormat:
    """Our own format, under the file's names for its columns."""
    known = own.required + own.optional + (MOMENTS[1:] if own.kind == "tasks" else ())
    for ours in options.columns:
        if ours not in known:
            raise InputError(
                f"{name}: columns.{ours} is no column of our {own.kind}; {suggest(ours, known)}"
            )
        _check_source(own, ours, options, name)
    optional = {own.required[0]} | ({"duration_s"} if "end_s" in options.columns else set())
    needed = [ours for ours in own.required if ours not in optional] + list(options.columns)
    from_file = [ours for ours in dict.fromkeys(needed) if source_of(options, ours).value is None]
    return replace(
        own,
        required=tuple(key_of(options, ours) for ours in from_file),
        optional=tuple(key_of(options, ours) for ours in own.required + own.optional),
        numeric=(),
        name_key=key_of(options, own.required[0]),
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


def other_columns(own: TableFormat, keys: Collection[str], name: str, strict: bool) -> list[str]:
    """A note on the columns that are not ours. If `strict`, a likely misspelling is an error."""
    others = [key for key in keys if key and key not in own.known]
    absent = sorted(own.known.difference(keys, _FROM_SLURM))
    for key in others if strict else ():
        near = get_close_matches(key, absent, n=1, cutoff=0.8)
        if (stem := key.partition("_")[0]) not in ("", "gpu"):
            near += [ours for ours in absent if ours.rpartition("_")[0] == stem]
        if near := near or (["gpus"] if "gpu" in key and "gpus" in absent else []):
            raise InputError(
                f"{name}: unknown column {key!r}; did you mean {near[0]!r}? Rename it, or map it "
                f"with `columns: {{{near[0]}: {key}}}` (--column {near[0]}={key})"
            )
    return [f"Columns not read: {', '.join(others)}."] if others else []


def _nodes(sheet: Sheet) -> pa.Table:
    columns = Columns(sheet)
    memory = columns.amount("memory_mib", blank=np.nan)
    if unlimited := np.count_nonzero(np.isnan(memory) & sheet.keep):
        sheet.notes.append(f"A blank memory_mib is unlimited ({counted(unlimited, 'node')}).")
    return node_table(
        node=columns.names("node"),
        cpu_milli=integers(columns.amount("cpu", most=MAX_CORES), MILLI),
        memory_mib=integers(memory),
        gpus=node_gpus(sheet, columns.key("gpus"), columns.number("gpus")),
        disk_mib=integers(columns.amount("disk_mib", blank=np.nan)),
        bandwidth_mbps=columns.amount("bandwidth_mbps", blank=1000, least=0.001),
        price=columns.amount("price", blank=0),
        **{ours: integers(columns.amount(ours, blank=np.nan, whole=True)) for ours in SHARED_GRES},
        **columns.texts("gpu_model", "zone", "labels"),
    )


def _tasks(sheet: Sheet) -> pa.Table:
    columns = Columns(sheet)
    found = {"task": columns.names("task"), **_task_times(columns), **columns.texts(*_TASK_TEXTS)}
    for ours, bounds in _TASK_INTEGERS.items():
        if ours in columns:
            found[ours] = integers(columns.amount(ours, **bounds))
    if "spread" in columns:
        found["spread"] = flag(sheet, columns.key("spread"))
    if COMPLETE_FROM in columns:
        sheet.complete_from_us = to_micros(columns.span(COMPLETE_FROM, blank=0).max(initial=0))
    return task_table(**found, **_requests(columns, np.asarray(found.get("workers", 1))))


_TASK_TEXTS = ("gpu_models", "queue", "user", "labels", "image", "data_zone", "slurm_partition")
_TASK_INTEGERS: dict[str, dict[str, Any]] = {
    "workers": {"blank": 1, "least": 1, "most": limits.MAX_WORKERS, "whole": True},
    "priority": {"blank": 0, "least": -1e12, "whole": True},
    "image_mib": {"blank": 0},
    "data_mib": {"blank": 0},
    **{ours: {"blank": 0, "whole": True} for ours in SHARED_GRES},
}


def _requests(columns: Columns, workers: Floats) -> dict[str, Any]:
    """Of each worker."""

    def each(ours: str, scale: float = 1, **bounds: Any) -> pa.Array:
        values = columns.amount(ours, **bounds)
        if columns.source(ours).total:
            return integers(np.floor(np.rint(values * scale) / workers))
        return integers(values, scale)

    found = {"cpu_milli": each("cpu", MILLI, most=MAX_CORES), "memory_mib": each("memory_mib")}
    if "disk_mib" in columns:
        found["disk_mib"] = each("disk_mib", blank=0)
    if "gpus" in columns:
        gpus = columns.number("gpus")
        if columns.source("gpus").total:
            gpus = gpus_of_each(columns.sheet, gpus, workers)
        found["gpu_milli"] = gpu_request(columns.sheet, columns.key("gpus"), gpus)
    return found


def _task_times(columns: Columns) -> dict[str, Any]:
    sheet, moments = columns.sheet, columns.moments()
    submit = moments["submit_s"]
    if not (blanks := np.isnan(submit)).all():
        is_the_start = columns.key("submit_s") == columns.key("start_s")
        if is_the_start or columns.source("submit_s").open is not None:
            sheet.skip(blanks, "unknown submission time")
        sheet.refuse(blanks, columns.key("submit_s"), "where a time is needed")
    start = moments.get("start_s", submit)
    sheet.never_ran[NEVER_STARTED] = np.isnan(start) & ~blanks
    found: dict[str, Any] = {}
    if "still_running" in columns:
        found["still_running"] = flag(sheet, columns.key("still_running"))
    if "start_s" in moments:
        wait = elapsed(sheet, submit, start, columns.key("start_s"), f"submission{_OPEN_HINT}")
        found["recorded_wait_us"] = micros(wait)
    if (end := moments.get("end_s")) is not None:
        duration = elapsed(sheet, start, end, columns.key("end_s"), f"start{_OPEN_HINT}")
        running = found.setdefault("still_running", ~np.isnan(start) & np.isnan(end))
        so_far = time_so_far(start, submit, end)
        found["duration_us"] = micros(np.where(running & np.isnan(end), so_far, duration))
    else:
        stated = _endless_micros(columns, "duration_s")
        # With time on its clock a task did run, and only its wait is unknown.
        is_unstarted = pc.and_(pc.equal(stated, 0), sheet.never_ran[NEVER_STARTED])
        found["duration_us"] = pc.if_else(is_unstarted, None, stated)
    if "estimate_s" in columns:
        found["estimate_us"] = _endless_micros(columns, "estimate_s")
    if "transmit_s" in columns:
        found["transmit_us"] = micros(columns.span("transmit_s", blank=0))
    if "recorded_wait_s" in columns:
        found["recorded_wait_us"] = micros(columns.span("recorded_wait_s"))
    if columns.is_dated:
        submit = columns.calendar.from_first(submit)
    return {"submit_us": micros(submit), **found}


_OPEN_HINT = " (if that means none yet, list it under the column's `open`)"


def _endless_micros(columns: Columns, ours: str) -> pa.Array:
    """A length of time that may be `inf`."""
    values = columns.seconds(ours)
    endless = values == np.inf
    finite = checked(
        columns.sheet,
        columns.key(ours),
        np.where(endless, 0, values),
        blank=np.nan,
        most=MAX_SECONDS,
    )
    return integers(np.where(endless, NEVER, finite * MICROS))


_NODE_NUMBERS = ("gpus", "disk_mib", "bandwidth_mbps", "price", *SHARED_GRES)
NODES = TableFormat(
    "schedlab",
    "nodes",
    required=("node", "cpu", "memory_mib"),
    optional=("gpu_model", "zone", "labels", *_NODE_NUMBERS),
    numeric=("cpu", "memory_mib", *_NODE_NUMBERS),
    decode=_nodes,
)
_TASK_NUMBERS = (
    *("gpus", "disk_mib", *_TASK_INTEGERS),
    *("transmit_s", "estimate_s", "recorded_wait_s", COMPLETE_FROM),
)
TASKS = TableFormat(
    "schedlab",
    "tasks",
    required=("task", "submit_s", "duration_s", "cpu", "memory_mib"),
    optional=("spread", "still_running", *_TASK_TEXTS, *_TASK_NUMBERS),
    numeric=("submit_s", "duration_s", "cpu", "memory_mib", *_TASK_NUMBERS),
    decode=_tasks,
)
