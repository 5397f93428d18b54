"""What a site takes from the workload: the names that its jobs use, their runs, and their clock."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import pyarrow as pa

RUN_NAMES = ("account", "user", "partition", "qos")
RUNS = pa.schema(
    [
        *((name, pa.string()) for name in (*RUN_NAMES, "gpu_model")),
        *((name, pa.float64()) for name in ("cpu", "mem", "node", "gpus", "billing")),
        *((name, pa.float64()) for name in ("start_s", "end_s")),
    ]
)
"""What each recorded run was given, in all, and when: in seconds from time 0, before any `load`."""


class Names(NamedTuple):
    """What a job names of the site. Each is blank where it gives none."""

    account: str
    user: str
    partitions: tuple[str, ...]
    qos: str
    reservation: str


@dataclass(frozen=True)
class Clock:
    origin: datetime
    """The date of time 0, with an offset if the jobs' dates have one."""
    offsets: tuple[tuple[float, int], ...] = ()
    """From each time, in seconds since 1970, the cluster's offset from UTC."""
    load: float = 1

    def seconds(self, date: datetime) -> float:
        """From time 0, as recorded. A date with no offset is the cluster's local time."""
        if not self.origin.tzinfo:
            return (date.replace(tzinfo=None) - self.origin).total_seconds()
        if not date.tzinfo:
            wall = date.replace(tzinfo=UTC)
            begun = [offset for since, offset in self.offsets if since + offset <= wall.timestamp()]
            date = wall - timedelta(seconds=(begun or [self.first_offset])[-1])
        return (date - self.origin).total_seconds()

    @property
    def first_offset(self) -> int:
        return self.offsets[0][1] if self.offsets else 0


@dataclass(frozen=True)
class Jobs:
    names: list[Names]
    """Distinct, of all the jobs that a trial may have, and of those before its window."""
    runs: pa.Table
    """RUNS, of the whole record."""
    replayed: pa.Table
    """RUNS and `limit_s`, the time limit, of those that a trial may have and that really ran."""
    clock: Clock | None = None
    """None unless a trace with dates is replayed."""
    last_submit_s: float = 0
    """Of the whole record, which lacks the jobs that came later."""
