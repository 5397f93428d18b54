"""Measures as a search names them, such as `p95_wait_s@speech`, and targets on them."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from schedlab_core.analysis.measures import COMPLETED, MEASURES, WORK, Measure
from schedlab_core.analysis.visible import visible
from schedlab_core.errors import InputError, suggest
from schedlab_core.results.measures.registry import COLUMNS, QUEUES, SUMMARY
from schedlab_core.units import SECONDS_PER, parse_quantity

_TARGET = re.compile(r"(?P<name>.+?)(?P<sign><=|>=|≤|≥|<|>)(?P<limit>[^<>=]*)", re.DOTALL)
_EXAMPLE = "p95_wait_s<=1h"
_SHARES = (COMPLETED.key, WORK.key)
_NUMBERS = [key for key, each in COLUMNS.items() if each.kind not in ("flag", "text")]
_NAMES = {"gpus": "GPUs", "gpu_hours": "GPU-hours", "makespan_s": "makespan"}
_FATES = ("completed", "rejected", "failed", "running", "pending")

Row = Mapping[str, Any]


class Gauge(NamedTuple):
    """A measure of a whole trial, or of one queue."""

    key: str
    queue: str | None = None

    @property
    def name(self) -> str:
        return self.key if self.queue is None else f"{self.key}@{self.queue}"

    @property
    def measure(self) -> Measure:
        if self.key in MEASURES:
            return MEASURES[self.key]
        column = COLUMNS[self.key]
        name = f"{self.key} tasks" if self.key in _FATES else _NAMES.get(self.key, self.key)
        kind = column.kind if column.kind in ("time", "share") else "number"
        return Measure(self.key, name, kind, column.better)

    @property
    def words(self) -> str:
        return self.measure.name + (
            "" if self.queue is None else f" in queue {visible(self.queue)}"
        )

    def row_in(self, summary: Row, queues: Sequence[Row]) -> Row:
        """Empty if the trial has no such queue."""
        if self.queue is None:
            return summary
        return next((row for row in queues if row["queue"] == self.queue), {})

    def read(self, summary: Row, queues: Sequence[Row]) -> float:
        """NaN if it has no value."""
        row = self.row_in(summary, queues)
        if self.key in _SHARES and row.get("tasks"):
            return share_of_work(row) if self.key == WORK.key else row["completed"] / row["tasks"]
        return math.nan if row.get(self.key) is None else float(row[self.key])


class Target(NamedTuple):
    gauge: Gauge
    is_upper: bool
    limit: float
    text: str
    """As the user wrote it."""

    @property
    def words(self) -> str:
        sign = "≤" if self.is_upper else "≥"
        return f"{self.gauge.words} {sign} {self.gauge.measure.text(self.limit)}"


def share_of_work(row: Row) -> float:
    """The completed core-hours or GPU-hours, whichever share is less, of those offered."""
    hours = (
        (row[f"completed_{name}_hours"], row[f"offered_{name}_hours"]) for name in ("core", "gpu")
    )
    return float(min((done / offered for done, offered in hours if offered), default=1))


def parse_gauge(text: str, place: str) -> Gauge:
    key, at, queue = (part.strip() for part in text.partition("@"))
    known = [*_SHARES, *(each for each in _NUMBERS if each in (QUEUES if at else SUMMARY).names)]
    if key in known:
        if at and not queue:
            raise InputError(f"{place}: name a queue after the @, as in {key}@research")
        return Gauge(key, queue if at else None)
    if key in _NUMBERS:
        mend = f"leave out @{queue}" if at else f"name one, as in {key}@research"
        raise InputError(f"{place}: {key} is {'not ' * bool(at)}a measure of a queue; {mend}")
    if key in COLUMNS:
        raise InputError(f"{place}: {key} is not a number; choose a measure such as p95_wait_s")
    raise InputError(f"{place}: unknown measure {key!r}; {suggest(key, known)}")


def parse_target(text: str) -> Target:
    place = f"--target {text}"
    if not isinstance(text, str) or not (match := _TARGET.fullmatch(text)):
        raise InputError(
            f"{place}: expected MEASURE<=VALUE or MEASURE>=VALUE, in quotes, as in '{_EXAMPLE}'"
        )
    gauge, given = parse_gauge(match["name"], place), match["limit"].strip()
    kind = gauge.measure.kind
    example = {"time": "1h", "share": "95%", "number": "10"}[kind]
    if not given:
        whole = f"{gauge.name}{match['sign']}{example}"
        raise InputError(f"{place}: has no value; give one, as in '{whole}'")
    is_percent = kind == "share" and given.endswith("%")
    try:
        units = SECONDS_PER if kind == "time" else {}
        limit = parse_quantity(given[: -1 if is_percent else None], units, example)
    except ValueError as error:
        raise InputError(f"{place}: {error}") from None
    assert isinstance(limit, float)
    limit /= 100 if is_percent else 1
    if not 0 <= limit < math.inf:
        raise InputError(f"{place}: the value must be finite, and at least 0")
    if kind == "share" and limit > 1:
        raise InputError(f"{place}: a share runs from 0 to 1; write 0.95 or 95%")
    is_upper = match["sign"] in ("<=", "≤", "<")
    if match["sign"] in "<>" and COLUMNS.get(gauge.key) and COLUMNS[gauge.key].kind == "count":
        raise InputError(f"{place}: a count may equal its limit; write {match['sign']}=")
    return Target(gauge, is_upper, limit, text.strip())
