"""Results that an earlier release stored, with the columns and meanings of this one.

Whatever reads stored results reads them through this module. A column that was added since is
null, unless a measure's declaration or a rule in `added_columns.py` works it out.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from schedlab_core.results.added_columns import RULES, Read
from schedlab_core.results.measures.base import Measures
from schedlab_core.results.measures.registry import ALL, COLUMNS
from schedlab_core.results.schema import TABLES
from schedlab_core.settings.trial import BASIC

Row = dict[str, Any]

_FIRST_WAITS = {f"{name}_wait_s": f"{name}_first_wait_s" for name in ("mean", "p95", "max")}
_EARLIER = {key: column.earlier for key, column in COLUMNS.items() if column.earlier is not None}


def upgrade_row(stored: Mapping[str, Any], schema: pa.Schema) -> Row:
    """A trial's or a queue's measures, as far as the row itself tells them."""
    row = dict.fromkeys(schema.names) | dict(stored)
    row |= {key: value for key, value in _EARLIER.items() if key in row and row[key] is None}
    if "total_cost" in row and row["total_cost"] is None:
        row["total_cost"] = row["cost"]  # only cores had a price
    if row["mean_first_wait_s"] is None:
        # Release 0.1.0 ended a wait at the first start. That is all of it if no task was stopped.
        for wait, first_wait in _FIRST_WAITS.items():
            row[first_wait] = row[wait]
            if row["preemptions"] or row["interruptions"]:
                row[wait] = None
    return row


def with_scheduler(stored: pa.Table) -> pa.Table:
    """A summary, or its queues. Release 0.1.0 had one scheduler, and no column for it."""
    if "scheduler" in stored.column_names:
        return stored
    return stored.append_column("scheduler", pa.repeat(BASIC, len(stored)))


def lacks_measures(summary: Mapping[str, Any]) -> bool:
    """Whether `measure_again` has something to add to an upgraded row."""
    return bool(_lacking(summary))


def measure_again(summary: Row, queues: Sequence[Row], read: Read) -> None:
    """Fill a trial's upgraded rows in from its upgraded tables."""
    lacking = _lacking(summary)

    def fill(row: Row, tasks: pa.Table) -> None:
        for each in lacking:
            row |= each.of_stored(tasks) if each.of_stored else {}

    needed = (column for each in lacking for column in each.stored_columns)
    tasks = read("tasks", list(dict.fromkeys(["queue", "measured", *needed])))
    tasks = tasks.filter(tasks["measured"])
    fill(summary, tasks)
    members = tasks.select(["queue"]).append_column("row", pa.array(np.arange(len(tasks))))
    groups = members.group_by("queue", use_threads=False).aggregate([("row", "list")])
    rows = dict(zip(groups["queue"].to_pylist(), groups["row_list"], strict=True))
    for queue in queues:
        own = rows.get(queue["queue"])
        fill(queue, tasks.slice(0, 0) if own is None else tasks.take(own.values))


def added_columns(name: str, stored: Collection[str], rows: int, read: Read) -> dict[str, pa.Array]:
    """The columns that a stored table lacks. `read` gives the trial's tables as they are stored."""
    return {
        field.name: rule(read)
        if (rule := RULES.get((name, field.name)))
        else pa.nulls(rows, field.type)
        for field in TABLES.get(name, ())
        if field.name not in stored
    }


def upgrade_table(name: str, stored: pa.Table, read: Read) -> pa.Table:
    for column, values in added_columns(name, stored.column_names, len(stored), read).items():
        stored = stored.append_column(column, values)
    return stored


def _lacking(summary: Mapping[str, Any]) -> list[Measures]:
    """Those that stored tables can give, and that have no value though they should."""
    return [
        each
        for each in ALL
        if each.of_stored
        and any(
            summary[column.key] is None and (summary["completed"] or not column.of_completed)
            for column in each.columns
        )
    ]
