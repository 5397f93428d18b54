"""What the report calls each measure, which way is better, and how its values are written."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from schedlab_core.analysis.statistics import Estimate
from schedlab_core.results.measures.base import Column
from schedlab_core.results.measures.registry import COLUMNS, SUMMARY


class Unit(NamedTuple):
    symbol: str
    size: float

    def after(self, digits: str) -> str:
        return digits + self.symbol if self.symbol in ("", "%") else f"{digits}\xa0{self.symbol}"


_TIME_UNITS = [Unit("ms", 1e-3), Unit("s", 1), Unit("min", 60), Unit("h", 3600), Unit("d", 86400)]


def time_unit(seconds: float) -> Unit:
    """The unit in which people would say this time."""
    size = abs(seconds)
    if 0 < size < 0.1:
        return Unit("ms", 1e-3)
    if size < 120:
        return Unit("s", 1)
    if size < 3600:
        return Unit("min", 60)
    return Unit("h", 3600) if size < 4 * 86400 else Unit("d", 86400)


@dataclass(frozen=True)
class Measure:
    key: str
    name: str
    kind: Literal["time", "share", "number"]
    better: Literal["lower", "higher"]
    symbol: str = ""
    of_completed: bool = False
    """Whether it covers completed tasks alone, and so needs the completed share beside it."""
    fixed_unit: Unit | None = field(default=None, compare=False)

    @property
    def title(self) -> str:
        return self.name[0].upper() + self.name[1:]

    def badness(self, value: float) -> float:
        return value if self.better == "lower" else -value

    def unit(self, value: float) -> Unit:
        if self.fixed_unit:
            return self.fixed_unit
        if self.kind == "time":
            return time_unit(value)
        return Unit("%", 0.01) if self.kind == "share" else Unit(self.symbol, 1)

    def in_one_unit(self, values: Iterable[float]) -> "Measure":
        """The same measure, which writes every value in the unit that suits these."""
        sizes = [abs(value) for value in values if value]
        if self.kind != "time" or not sizes:
            return replace(self, fixed_unit=self.unit(0))
        # That of the least, unless the largest would then need four digits.
        fitting = (u for u in _TIME_UNITS if u.size >= time_unit(min(sizes)).size)
        unit = next((u for u in fitting if max(sizes) < 1000 * u.size), _TIME_UNITS[-1])
        return replace(self, fixed_unit=unit)

    def text(self, value: float) -> str:
        """Such as `2.27 s` or `95.2%`."""
        return self.with_interval(Estimate(value, None, 1))

    def with_interval(self, value: Estimate) -> str:
        """Such as `2.27 ± 0.04 s`."""
        unit = self.unit(value.mean)
        decimals = _decimals(value.mean / unit.size, 2 if self._is_small(value, unit) else 3)
        if self.kind == "share" and 0.9995 <= value.mean < 1:
            decimals = _decimals(100 - value.mean * 100, digits=1)  # never round up to 100%
        return _write(value, unit, decimals)

    def briefly(self, value: Estimate) -> str:
        """Likewise, less an interval that is under a thousandth of the mean."""
        is_slight = value.half_width is not None and value.half_width < abs(value.mean) / 1000
        return self.text(value.mean) if is_slight else self.with_interval(value)

    def gap(self, value: Estimate, *, signed: bool = True) -> str:
        """A difference, such as `−0.37 ± 0.02 s`. Shares differ by points."""
        size = max(abs(value.mean), value.half_width or 0)
        unit = Unit("points", 0.01) if self.kind == "share" else self.unit(size)
        is_rough = value.half_width is not None or self.kind == "share"
        digits = 2 if is_rough or self._is_small(value, unit) else 3
        text = _write(value, unit, _decimals(size / unit.size, digits))
        reads_as_zero = not text.partition("\xa0")[0].strip("0.")
        return text if reads_as_zero or not signed else ("+" if value.mean > 0 else "−") + text

    def _is_small(self, value: Estimate, unit: Unit) -> bool:
        return self.kind == "time" and time_unit(value.mean).size < unit.size


def _decimals(value: float, digits: int = 3) -> int:
    """The decimals that show so many significant digits."""
    return min(6, max(0, digits - 1 - math.floor(math.log10(abs(value))))) if value else 0


def _write(value: Estimate, unit: Unit, decimals: int) -> str:
    mean = abs(value.mean) / unit.size
    if value.half_width is None:
        return unit.after(f"{mean:,.{0 if mean == round(mean) else decimals}f}")
    half_width = value.half_width / unit.size
    decimals = max(min(decimals, _decimals(half_width, digits=2)), _decimals(half_width, digits=1))
    return unit.after(f"{mean:,.{decimals}f}\xa0±\xa0{half_width:,.{decimals}f}")


def factor(share: float) -> str:
    """A relative change as a factor, from ten times on. A percentage is hard to read then."""
    return f"{1 + share:,.0f}" if share >= 9 else ""


def percent(share: float) -> str:
    """A relative change, to the precision that a sentence needs."""
    size = abs(share) * 100
    # A cut that leaves something must not read as 100%.
    decimals = _decimals(100 - size, 1) if 99 < size < 100 else _decimals(float(f"{size:.2g}"), 2)
    return f"{size:,.{decimals}f}%"


def _latency(key: str, name: str) -> Measure:
    return Measure(key, name, "time", "lower", of_completed=True)


def _declared(column: Column) -> Measure:
    kind = column.kind if column.kind in ("time", "share") else "number"
    return Measure(column.key, column.name, kind, column.better, column.symbol, column.of_completed)


MEASURES = {
    measure.key: measure
    for measure in (
        Measure("completed_share", "completed share", "share", "higher"),
        Measure("work_share", "share of work", "share", "higher"),
        *(_declared(each) for each in COLUMNS.values() if each.name and each.key in SUMMARY.names),
    )
}
"""The columns of the summary that a report can rank by, and the shares of `work.py`."""

COMPLETED = MEASURES["completed_share"]
WORK = MEASURES["work_share"]
DECISION_TIME = MEASURES["decision_us"]
HOURLY_COST = MEASURES["hourly_cost"]
TOTAL_COST = MEASURES["total_cost"]
MEAN_JCT = MEASURES["mean_jct_s"]
FAIRNESS = [MEASURES[f"{name}_finish_time_fairness"] for name in ("max", "mean")]
SUSPENDED = MEASURES["mean_suspended_s"]
MEAN_WAIT = MEASURES["mean_wait_s"]
P95_WAIT = MEASURES["p95_wait_s"]
MAX_WAIT = MEASURES["max_wait_s"]
STOPS = [MEASURES[key] for key in ("interruptions", "preemptions", "suspensions")]
"""After each of these a task waits again."""
SEGMENTS = [MEASURES[key] for key in ("suspensions", "moves", "resizes")]
"""After each of these a task goes on with all its work, once it has paid to resume."""
FIRST_WAITS = {
    MEAN_WAIT: MEASURES["mean_first_wait_s"],
    P95_WAIT: MEASURES["p95_first_wait_s"],
    MAX_WAIT: MEASURES["max_first_wait_s"],
}
RECORDED = {
    FIRST_WAITS[MEAN_WAIT]: _latency("recorded_mean_wait_s", "recorded mean"),
    FIRST_WAITS[P95_WAIT]: _latency("recorded_p95_wait_s", "recorded 95th percentile"),
}
"""A trace records the time to a task's first start. Only `slurm` is told of later waits."""
GPUS = Measure("gpus", "GPUs in the cluster", "number", "lower")
NODES = Measure("nodes", "nodes in the cluster", "number", "lower")
