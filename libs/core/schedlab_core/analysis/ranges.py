"""A measure, and its change from the baseline, as ranges over a calibration's models.

The models fit the record about as well, so their spread is what is known of a what-if. Seeds only
tell, within one model, whether a change is chance.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from schedlab_core.analysis.cells import Cell
from schedlab_core.analysis.measures import MEAN_WAIT, P95_WAIT, Measure, percent
from schedlab_core.analysis.statistics import Estimate, estimate
from schedlab_core.analysis.study import Study
from schedlab_core.analysis.wording import Pair

Agreement = Literal["unfair", "none", "unclear", "disagree", "better", "worse"]


@dataclass(frozen=True)
class Range(Estimate):
    """`mean` is one model's, and the ends are the least and the most of any."""

    by_model: dict[str, float]

    @staticmethod
    def of(by_model: dict[str, float], shown: str, seeds: int) -> "Range":
        return Range(by_model.get(shown, next(iter(by_model.values()))), None, seeds, by_model)

    @property
    def low(self) -> float:
        return min(self.by_model.values())

    @property
    def high(self) -> float:
        return max(self.by_model.values())

    def text(self, measure: Measure) -> str:
        """Such as `10.3 to 14.2 h`."""
        low, high = measure.text(self.low), measure.text(self.high)
        if low == high:
            return low
        number, _, unit = low.partition("\xa0")
        shares_unit = unit and unit == high.partition("\xa0")[2]
        return f"{number if shares_unit else low} to {high}"


def measures_in_range(study: Study) -> list[Measure]:
    """The ranked measure, and the waits."""
    waits = (wait for wait in (P95_WAIT, MEAN_WAIT) if study.has(wait))
    return list(dict.fromkeys([study.measure, *waits]))


def range_of(study: Study, cell: Cell, measure: Measure, queue: str | None = None) -> Range | None:
    models = study.under_each_model(cell).items()
    means = {name: v.mean for name, each in models if (v := study.estimate(each, measure, queue))}
    return Range.of(means, cell[-1], len(study.seeds)) if means else None


def value_of(
    study: Study, cell: Cell, measure: Measure, queue: str | None = None
) -> Estimate | None:
    """Its range if the run has models, and otherwise its mean with the seeds' interval."""
    if study.model:
        return range_of(study, cell, measure, queue)
    return study.estimate(cell, measure, queue)


class _Gap(NamedTuple):
    pair: Pair
    amount: float
    base: float


class Change:
    """One cell against another, seed by seed within each model that has both."""

    def __init__(
        self, study: Study, cell: Cell, other: Cell, measure: Measure, queue: str | None = None
    ) -> None:
        self._measure, gaps = measure, {}
        others = study.under_each_model(other)
        for name, ours in study.under_each_model(cell).items():
            if name in others and (pair := Pair(study, ours, others[name], measure, queue)).gap:
                own, theirs = (study.by_seed(each, measure, queue) for each in (ours, others[name]))
                base = estimate(theirs.get(seed) for seed in own if own[seed] is not None)
                gaps[name] = _Gap(pair, pair.gap.mean, base.mean if base else 0)
        self.pairs = {name: gap.pair for name, gap in gaps.items()}
        self.is_relative = measure.kind != "share" and all(gap.base for gap in gaps.values())
        """Whether `range` is in shares of the other's mean, or else in the measure's unit."""
        sizes = {n: gap.amount / (gap.base if self.is_relative else 1) for n, gap in gaps.items()}
        self.range = Range.of(sizes, cell[-1], len(study.seeds)) if sizes else None
        self.amounts = self.range and Range.of(
            {name: gap.amount for name, gap in gaps.items()}, cell[-1], len(study.seeds)
        )

    @property
    def agreement(self) -> Agreement:
        """Means of opposite sign are no disagreement if every one of them may be chance."""
        pairs, span = self.pairs.values(), self.range
        if any(pair.is_unfair for pair in pairs):
            return "unfair"
        if not span or span.low == span.high == 0:
            return "none"
        if not any(pair.differs for pair in pairs):
            return "unclear"
        if span.low < 0 < span.high:
            return "disagree"
        return "better" if any(pair.is_better for pair in pairs) else "worse"

    @property
    def signed(self) -> str:
        """Such as `−41% to −18%`."""
        assert self.range
        ends = self.range.low, self.range.high
        return _from_to(*(("+" * (end > 0) + "−" * (end < 0)) + self._size(end) for end in ends))

    @property
    def words(self) -> str:
        """Such as `18% to 41% lower`, or `12% lower to 8% higher`."""
        assert self.range
        low, high = self.range.low, self.range.high
        if low < 0 < high:
            return f"{self._size(low)} lower to {self._size(high)} higher"
        sizes = map(self._size, sorted([abs(low), abs(high)]))
        return f"{_from_to(*sizes)} {'lower' if low < 0 else 'higher'}"

    def _size(self, size: float) -> str:
        if self.is_relative:
            return percent(size)
        return self._measure.gap(Estimate(size, None, 1), signed=False)


def _from_to(first: str, second: str) -> str:
    return first if first == second else f"{first} to {second}"
