"""Whether a setting's mean over seeds lies within its limits: a group-sequential test.

A setting is looked at after 1, 2, 3, 5, 10, 20… seeds. The risk of a wrong call is shared among
those looks (Bonferroni), so stopping at the first clear one does not raise it. The last look has
half, since it is the one that can tell the close cases.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from schedlab_core.analysis.statistics import Estimate, same
from schedlab_core.records import Floats
from schedlab_core.search.readings import Readings, Setting

RISK = 0.05
"""The chance of calling a setting wrongly, each way, when its mean lies just at the limit."""
FEWEST_FOR_INTERVAL = 3
_MOST_STRETCH = 1.6
_NEAR = 4
"""Settings within this factor of a limit show how much seeds vary at that limit."""


class Standing(StrEnum):
    MEETS = "meets"
    LIKELY_MEETS = "likely meets"
    UNDECIDED = "undecided"
    """It has had all the seeds that it may."""
    LIKELY_MISSES = "likely misses"
    MISSES = "misses"


@dataclass(frozen=True)
class Bound:
    """A limit on the mean of one column of the readings, which is never negative."""

    column: int
    limit: float
    is_upper: bool = True
    forgiven: float | None = None
    """For a share of the work left undone: how much does not count, if no setting leaves less."""


@dataclass(frozen=True)
class Looks:
    least: int
    """The seeds that a setting needs before it can be said to meet."""
    most: int
    """1 if seeds change nothing."""

    @cached_property
    def counts(self) -> list[int]:
        doubling = (5 << power for power in range(self.most.bit_length()))
        return sorted({n for n in (1, 2, 3, *doubling, self.least, self.most) if n <= self.most})

    def after(self, seeds: int, is_promising: bool) -> int:
        """The seeds of the next look. A promising setting skips those too few for an interval."""
        fewest = min(FEWEST_FOR_INTERVAL, self.most) if is_promising else 0
        return next(count for count in self.counts if count > seeds and count >= fewest)

    def risk(self, seeds: int) -> float:
        """The share of RISK that the look after so many seeds may spend."""
        return RISK / 2 if seeds >= self.most else RISK / 2 / (len(self.counts) - 1)

    def margin(self, seeds: int, freedom: int, variance: float) -> float:
        """How far chance may carry an estimate with this variance, by Student's t."""
        return float(stdtrit(freedom, 1 - self.risk(seeds))) * math.sqrt(variance)

    def estimate(self, values: Floats) -> Estimate | None:
        """The mean of the seeds that have a value, with Student's interval, widened for skew.

        Seeds that miss a long tail are both low and alike. So the margin is that of an interval for
        the mean's logarithm, on its upper side.
        """
        known = values[~np.isnan(values)]
        if not (count := len(known)):
            return None
        if same(known.min(), known.max()):
            return Estimate(float(known[0]), None, count)
        mean, margin = (
            float(known.mean()),
            self.margin(len(values), count - 1, known.var(ddof=1) / count),
        )
        relative = min(margin / mean, 1) if mean > 0 else 1
        return Estimate(mean, margin * min(math.expm1(relative) / relative, _MOST_STRETCH), count)


STEADY = Looks(1, 1)
"""Where seeds change nothing."""


class Evidence:
    """What the readings show, as they are now."""

    def __init__(self, readings: Readings, bounds: Sequence[Bound], looks: Looks) -> None:
        self._readings, self._looks = readings, looks
        self._values = {bound: _values(readings, bound) for bound in bounds}
        self._near = {bound: _Near(self._values[bound].values(), bound) for bound in bounds}
        self.standings = {setting: self.standing(setting, bounds) for setting in readings}

    def standing(self, setting: Setting, bounds: Sequence[Bound]) -> Standing:
        """The setting's worst standing against any of these bounds."""
        found = {self._against(setting, bound) for bound in bounds}
        worst = next((each for each in reversed(Standing) if each in found), Standing.MEETS)
        is_open = worst in (Standing.LIKELY_MEETS, Standing.LIKELY_MISSES)
        is_spent = self._readings.seeds(setting) >= self._looks.most
        return Standing.UNDECIDED if is_open and is_spent else worst

    def ratio(self, setting: Setting, seeds: int | None = None) -> float:
        """How far the worst target is: up to 1 where all are met. Infinite if it sheds work."""
        ratios = [0.0]
        for bound, values in self._values.items():
            ratio = _ratio(values[setting][:seeds], bound)
            if bound.forgiven is None:
                ratios.append(ratio)
            elif ratio > 1:
                return math.inf
        return max(ratios)

    def _against(self, setting: Setting, bound: Bound) -> Standing:
        looks, values = self._looks, self._values[bound][setting]
        if not (found := looks.estimate(values)):
            # A small queue may have no task in the first seeds.
            return Standing.MISSES if len(values) >= looks.least else Standing.LIKELY_MISSES
        excess = _excess(found.mean, bound)
        if excess > 0:
            is_sure = looks.most == 1 or self._surely_misses(values, excess, bound)
            return Standing.MISSES if is_sure else Standing.LIKELY_MISSES
        is_sure = len(values) >= looks.least and excess + (found.half_width or 0) <= 0
        return Standing.MEETS if is_sure else Standing.LIKELY_MEETS

    def _surely_misses(self, values: Floats, excess: float, bound: Bound) -> bool:
        if bound.is_upper and not bound.limit:
            return True
        known = values[~np.isnan(values)]
        count = len(known)
        has_interval = count >= FEWEST_FOR_INTERVAL
        if has_interval and excess > self._looks.margin(
            len(values), count - 1, known.var(ddof=1) / count
        ):
            return True
        if not (values > 0).all():
            return False
        logs = np.log(values / bound.limit)
        # Ville's inequality needs no spread: were the mean within the limit, the product of these
        # ratios would seldom grow large.
        if bound.is_upper and logs.sum() > -math.log(self._looks.risk(len(values))):
            return True
        return self._near[bound].shows_a_miss(logs, self._looks)


class _Near:
    """The settings near a limit, from which one with few seeds borrows what it lacks.

    They show how much seeds vary there, and the one with most seeds shows which seeds are lucky.
    All is in logarithms over the limit, whose mean is below the logarithm of the mean (Jensen).
    """

    def __init__(self, values: Iterable[Floats], bound: Bound) -> None:
        limit, self._is_upper = bound.limit, bound.is_upper
        near = (
            own for own in values if len(own) > 1 and limit / _NEAR < own.mean() < limit * _NEAR
        )
        logs = sorted((np.log(own / limit) for own in near if own.min() > 0), key=len)
        self._longest = logs[-1] if logs else np.zeros(0)
        self._variance, _ = _pooled(logs)
        self._of_gaps = _pooled([own - self._longest[: len(own)] for own in logs[:-1]])

    def shows_a_miss(self, logs: Floats, looks: Looks) -> bool:
        seeds, most = len(logs), len(self._longest)
        if most < FEWEST_FOR_INTERVAL or seeds >= most:
            return False
        # All share their seeds, so further settings are no further samples of the variance.
        mean, variance, freedom = logs.mean(), self._variance / seeds, most - 1
        of_gaps, gap_freedom = self._of_gaps
        if gap_freedom >= FEWEST_FOR_INTERVAL and of_gaps < self._variance:
            mean += self._longest.mean() - self._longest[:seeds].mean()
            variance = of_gaps * (1 / seeds - 1 / most) + self._variance / most
            freedom = min(freedom, gap_freedom)
        excess = mean if self._is_upper else -mean - self._variance / 2
        return bool(excess > looks.margin(seeds, freedom, variance))


def _pooled(samples: Sequence[Floats]) -> tuple[float, int]:
    """Their common variance, and its degrees of freedom."""
    freedom = sum(len(each) - 1 for each in samples)
    return sum(float(each.var()) * len(each) for each in samples) / (freedom or 1), freedom


def _values(readings: Readings, bound: Bound) -> dict[Setting, Floats]:
    values = {setting: rows[:, bound.column] for setting, rows in readings.items()}
    if not bound.forgiven:
        return values
    # The first setting is the largest. Without it, a setting could excuse itself.
    least = np.full(len(next(iter(values.values()))), bound.forgiven)
    for own in values.values():
        least[: len(own)] = np.minimum(least[: len(own)], own[: len(least)])
    shared = np.full(max(map(len, values.values())), least.mean())
    shared[: len(least)] = least
    return {each: np.maximum(own - shared[: len(own)], 0) for each, own in values.items()}


def _excess(mean: float, bound: Bound) -> float:
    if same(mean, bound.limit):
        return 0
    return mean - bound.limit if bound.is_upper else bound.limit - mean


def _ratio(values: Floats, bound: Bound) -> float:
    known = values[~np.isnan(values)]
    if not len(known):
        return math.inf
    mean = float(known.mean())
    if bound.is_upper:
        return mean / bound.limit if bound.limit else (1 + mean) * (mean > 0)
    return bound.limit / mean if mean else math.inf if bound.limit else 0
