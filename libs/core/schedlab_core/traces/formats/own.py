"""schedlab's own format, and any other table that `columns` maps to it."""

from collections.abc import Collection
from dataclasses import replace
from difflib import get_close_matches
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schedlab_core.errors import InputError, suggest
from schedlab_core.model.tables import node_table, task_table
from schedlab_core.plurals import counted
from schedlab_core.results.csv_text import unguard
from schedlab_core.traces import limits
from schedlab_core.traces.formats.base import (
    MAX_CORES,
    NEVER_STARTED,
    TableFormat,
    elapsed,
    gpu_request,
    micros,
    names,
    node_gpus,
)
from schedlab_core.traces.numbers import Units, amount, checked, flag, integers, map_text, number
from schedlab_core.traces.options import Column, ReadOptions
from schedlab_core.traces.sheet import Floats, Sheet, column_key
from schedlab_core.traces.times import Calendar, holds_dates, seconds, span
from schedlab_core.units import MAX_SECONDS, MIB_PER, MICROS, MILLI, NEVER, SECONDS_PER

_UNITS_BY_ENDING: dict[str, Units] = {
    "_s": {**SECONDS_PER, "ns": 1e-9},
    "_mib": {**MIB_PER, "b": 2**-20, "bytes": 2**-20},
    "cpu": {"m": 1e-3, "cores": 1},
    "gpus": {"m": 1e-3},
    "_mbps": {"mbps": 1, "gbps": 1000},
}
_SPREADSHEET_DAYS = (40_000, 51_000)
"""What a spreadsheet stores for the dates of 2009 to 2039."""
_MOMENTS = ("start_s", "end_s")
"""Through `columns` alone, these may stand in for duration_s and recorded_wait_s."""


def _source(options: ReadOptions, ours: str) -> Column:
    source = options.columns.get(ours, Column())
    return Column(column=source) if isinstance(source, str) else source


def _key(options: ReadOptions, ours: str) -> str:
    return column_key(_source(options, ours).column or ours)


def as_mapped(own: TableFormat, options: ReadOptions, name: str) -> TableFormat:
    """Our own format, under the file's names for its columns."""
    known = own.required + own.optional + (_MOMENTS if own.kind == "tasks" else ())
    for ours in options.columns:
        if ours not in known:
            raise InputError(
                f"{name}: columns.{ours} is no column of our {own.kind}; {suggest(ours, known)}"
            )
    optional = {own.required[0]} | ({"duration_s"} if "end_s" in options.columns else set())
    needed = [ours for ours in own.required if ours not in optional] + list(options.columns)
    from_file = [ours for ours in dict.fromkeys(needed) if _source(options, ours).value is None]
    return replace(
        own,
        required=tuple(_key(options, ours) for ours in from_file),
        optional=tuple(_key(options, ours) for ours in own.required + own.optional),
        numeric=(),
    )


def other_columns(own: TableFormat, keys: Collection[str], name: str, strict: bool) -> list[str]:
    """A note on the columns that are not ours. If `strict`, a likely misspelling is an error."""
    others = [key for key in keys if key and key not in own.known]
    absent = sorted(own.known.difference(keys))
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


class _Columns:
    """Reads our columns from wherever the options put them."""

    def __init__(self, sheet: Sheet) -> None:
        self.sheet = sheet
        self.calendar = Calendar(sheet)
        self.keys = {ours: _key(sheet.options, ours) for ours in sheet.options.columns}
        for ours in self.keys:
            if (value := _source(sheet.options, ours).value) is not None:
                self.keys[ours] = key = f"columns.{ours}"
                sheet.columns[key] = pa.chunked_array([pa.repeat(value.strip(), len(sheet))])
                sheet.headers[key] = key

    def __contains__(self, ours: str) -> bool:
        return self.key(ours) in self.sheet

    def key(self, ours: str) -> str:
        return self.keys.get(ours, ours)

    def units(self, ours: str) -> Units:
        units = next((u for end, u in _UNITS_BY_ENDING.items() if ours.endswith(end)), {})
        if (unit := _source(self.sheet.options, ours).unit) is None:
            return units
        if unit.lower() not in units:
            raise InputError(
                f"{self.sheet.name}: columns.{ours} has the unknown unit {unit!r}; "
                + suggest(unit.lower(), units)
            )
        return {**units, "": units[unit.lower()]}

    def names(self, ours: str) -> Any:
        if ours in self:
            return self._unguarded(names(self.sheet, self.key(ours)))
        return pa.array(np.arange(1, len(self.sheet) + 1)).cast(pa.string())

    def texts(self, *ours: str) -> dict[str, Any]:
        return {
            name: self._unguarded(self.sheet.text(self.key(name))) for name in ours if name in self
        }

    def _unguarded(self, cells: Any) -> Any:
        """Our CSV files put an apostrophe before text that looks like a formula."""
        if self.sheet.may_be_guarded and pc.any(pc.starts_with(cells, "'")).as_py():
            return map_text(cells, unguard)
        return cells

    def number(self, ours: str) -> Floats:
        return number(self.sheet, self.key(ours), self.units(ours))

    def amount(self, ours: str, **bounds: Any) -> Floats:
        return amount(self.sheet, self.key(ours), self.units(ours), **bounds)

    def span(self, ours: str, blank: float = np.nan) -> Floats:
        return span(self.sheet, self.key(ours), self.units(ours), blank=blank)

    def is_dated(self, ours: str) -> bool:
        unit = _source(self.sheet.options, ours).unit or ""
        return "%" in unit or (ours in self and holds_dates(self.sheet, self.key(ours)))

    def moment(self, ours: str) -> Floats:
        if self.is_dated("submit_s"):
            return self.calendar.read(self.key(ours), _source(self.sheet.options, ours).unit)
        return self.span(ours)


def _nodes(sheet: Sheet) -> pa.Table:
    columns = _Columns(sheet)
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
        **columns.texts("gpu_model", "zone", "labels"),
    )


def _tasks(sheet: Sheet) -> pa.Table:
    columns = _Columns(sheet)
    found = {
        "task": columns.names("task"),
        **_task_times(columns),
        "cpu_milli": integers(columns.amount("cpu", most=MAX_CORES), MILLI),
        "memory_mib": integers(columns.amount("memory_mib")),
        **columns.texts("gpu_models", "queue", "user", "labels", "image", "data_zone"),
    }
    if "gpus" in columns:
        found["gpu_milli"] = gpu_request(sheet, columns.key("gpus"), columns.number("gpus"))
    for ours, bounds in _TASK_INTEGERS.items():
        if ours in columns:
            found[ours] = integers(columns.amount(ours, **bounds))
    for ours in ("spread", "still_running"):
        if ours in columns:
            found[ours] = flag(sheet, columns.key(ours))
    return task_table(**_unstated(len(sheet)) | found)


def _unstated(rows: int) -> dict[str, pa.Array]:
    """Columns that files seldom have share their memory, which is quicker than filling each."""
    zeros, blanks = pa.array(np.zeros(rows, np.int64)), pa.repeat("", rows)
    return {
        **dict.fromkeys(("disk_mib", "transmit_us", "priority", "image_mib", "data_mib"), zeros),
        **dict.fromkeys(("estimate_us", "recorded_wait_us"), pa.nulls(rows, pa.int64())),
        **dict.fromkeys(("labels", "image", "data_zone"), blanks),
    }


_TASK_INTEGERS: dict[str, dict[str, Any]] = {
    "workers": {"blank": 1, "least": 1, "most": limits.MAX_WORKERS, "whole": True},
    "priority": {"blank": 0, "least": -1e12, "whole": True},
    "disk_mib": {"blank": 0},
    "image_mib": {"blank": 0},
    "data_mib": {"blank": 0},
}


def _task_times(columns: _Columns) -> dict[str, Any]:
    sheet = columns.sheet
    submit = columns.moment("submit_s")
    if not (blanks := np.isnan(submit)).all():
        sheet.refuse(blanks, columns.key("submit_s"), "where a time is needed")
    found = {}
    start = submit
    if "start_s" in columns.keys:
        start = columns.moment("start_s")
        wait = elapsed(sheet, submit, start, columns.key("start_s"), "submission")
        found["recorded_wait_us"] = micros(wait)
    if "end_s" in columns.keys:
        duration = elapsed(sheet, start, columns.moment("end_s"), columns.key("end_s"), "start")
        found["duration_us"] = micros(duration)
    else:
        found["duration_us"] = _endless_micros(columns, "duration_s")
    sheet.never_ran[NEVER_STARTED] = np.isnan(start) & ~blanks
    if "estimate_s" in columns:
        found["estimate_us"] = _endless_micros(columns, "estimate_s")
    if "transmit_s" in columns:
        found["transmit_us"] = micros(columns.span("transmit_s", blank=0))
    if "recorded_wait_s" in columns:
        found["recorded_wait_us"] = micros(columns.span("recorded_wait_s"))
    if columns.is_dated("submit_s"):
        submit = columns.calendar.from_first(submit)
    elif (
        len(submit) > 1
        and _SPREADSHEET_DAYS[0] < submit.min() < submit.max() < _SPREADSHEET_DAYS[1]
    ):
        sheet.notes.append(
            "submit_s is read as seconds, but looks like a spreadsheet's day numbers; "
            "if it is, save the dates as text."
        )
    return {"submit_us": micros(submit), **found}


def _endless_micros(columns: _Columns, ours: str) -> pa.Array:
    """A length of time that may be `inf`."""
    key = columns.key(ours)
    values = seconds(columns.sheet, key, columns.units(ours))
    endless = values == np.inf
    finite = checked(
        columns.sheet, key, np.where(endless, 0, values), blank=np.nan, most=MAX_SECONDS
    )
    return integers(np.where(endless, NEVER, finite * MICROS))


NODES = TableFormat(
    "schedlab",
    "nodes",
    required=("node", "cpu", "memory_mib"),
    optional=("gpus", "gpu_model", "disk_mib", "bandwidth_mbps", "zone", "labels", "price"),
    numeric=("cpu", "memory_mib", "gpus", "disk_mib", "bandwidth_mbps", "price"),
    decode=_nodes,
)
_TASK_SPANS = ("transmit_s", "estimate_s", "recorded_wait_s")
TASKS = TableFormat(
    "schedlab",
    "tasks",
    required=("task", "submit_s", "duration_s", "cpu", "memory_mib"),
    optional=(
        *("gpus", "gpu_models", "spread", "queue", "user", "labels", "image", "data_zone"),
        *("still_running", *_TASK_INTEGERS, *_TASK_SPANS),
    ),
    numeric=("submit_s", "duration_s", "cpu", "memory_mib", "gpus", *_TASK_INTEGERS, *_TASK_SPANS),
    decode=_tasks,
)
