"""How a measure is declared, and what it is worked out from."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np
import pyarrow as pa

from schedlab_core.engine import state
from schedlab_core.records import Floats, Ints
from schedlab_core.results.ledger import Ledger
from schedlab_core.results.timeline import Timeline
from schedlab_core.units import MICROS

HOUR = 3600 * MICROS

Values: TypeAlias = Mapping[str, Any]
"""By column; None where a measure has no value."""


@dataclass(frozen=True)
class Column:
    key: str
    kind: Literal["count", "time", "share", "number", "flag", "text"]
    name: str = ""
    """What the report calls it. The report neither lists nor ranks by a column with no name."""
    better: Literal["lower", "higher"] = "lower"
    symbol: str = ""
    """The unit of a number."""
    of_completed: bool = False
    """Whether it covers completed tasks alone, and so needs the completed share beside it."""
    earlier: float | None = None
    """Its value in results from before it was added. Only for a measure that is never None."""


class Tasks:
    """The measured tasks of a trial, or of one of its queues."""

    def __init__(self, ledger: Ledger, rows: Ints) -> None:
        self.ledger, self.rows = ledger, rows

    def __getitem__(self, field: str) -> Ints:
        """One field of the engine's record of each."""
        values: Ints = self.ledger.tasks[field][self.rows]
        return values

    @cached_property
    def states(self) -> Ints:
        return self["state"]

    @cached_property
    def completed(self) -> "Tasks":
        return Tasks(self.ledger, self.rows[self.states == state.COMPLETED])


@dataclass(frozen=True)
class Measures:
    """Columns that are worked out together, by one of `of_tasks`, `of_trial` and `of_queues`."""

    columns: Sequence[Column]
    of_tasks: Callable[[Tasks], Values] | None = None
    """For columns of both the summary and the queues."""
    of_trial: Callable[[Ledger, Timeline], Values] | None = None
    """For columns of the summary alone."""
    of_queues: Callable[[Ledger, Sequence[Tasks]], Iterable[Values]] | None = None
    """For columns of the queues alone."""
    of_stored: Callable[[pa.Table], Values] | None = None
    """`of_tasks` for results that lack the columns, from those tasks' rows in the table `tasks`."""
    stored_columns: Sequence[str] = ()
    """Those that `of_stored` reads."""


def latency(key: str, name: str) -> Column:
    return Column(key, "time", name, of_completed=True)


def mean(values: Floats) -> float | None:
    return float(values.mean()) if len(values) else None


def percentiles(values: Floats, *percents: int) -> list[float | None]:
    if not len(values):
        return [None] * len(percents)
    return [float(value) for value in np.percentile(values, percents)]
