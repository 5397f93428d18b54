"""What reading a file gives: its table, and an account of every row."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, NamedTuple

import pyarrow as pa

Kind = Literal["nodes", "tasks", "speeds"]


class Count(NamedTuple):
    rows: int
    gpu_hours: float | None = None
    """None where the rows do not tell."""


@dataclass(frozen=True)
class Trace:
    table: pa.Table
    """NODE_SCHEMA, SPEED_SCHEMA, or TASK_SCHEMA and any further columns, in the file's order."""
    kind: Kind
    format: str
    name: str
    """What messages call the file."""
    rows_read: int
    skipped: Mapping[str, Count] = field(default_factory=dict)
    """Rows that are not in the table, by reason."""
    never_ran: Mapping[str, Count] = field(default_factory=dict)
    """Rows that are in the table with no duration, by reason. They cannot be replayed."""
    notes: tuple[str, ...] = ()
    origin: datetime | None = None
    """The date of time 0, with an offset if the file gives one."""
    processors: int | None = None
    """The size of the machine, where a task list states it."""
    complete_from_us: int = 0
    """Of the tasks submitted before this, it lists only those that were still alive then."""
    utc_offsets: tuple[tuple[float, int], ...] = ()
    """For a Slurm dump: from each of these seconds since 1970, the offset that its times have."""
    opened_us: int = 0
    """For a window: where its time 0 lies in the whole trace."""
    for_slurm: bool = False
    """Whether it was read with what only the scheduler `slurm` needs."""

    def as_record(self) -> dict[str, Any]:
        return {
            "format": self.format,
            "rows_read": self.rows_read,
            "rows_kept": self.table.num_rows,
            "skipped": {reason: count._asdict() for reason, count in self.skipped.items()},
            "never_ran": {reason: count._asdict() for reason, count in self.never_ran.items()},
            "notes": list(self.notes),
            **({"origin": self.origin.isoformat()} if self.origin else {}),
        }
