"""Whether a setting's mean over seeds lies within its limits: a group-sequential test.

A setting is looked at after 1, 2, 3, 5, 10, 20… seeds. The risk of a wrong call is shared equally
among those looks (Bonferroni), so stopping at the first clear one does not raise it.
"""

import math
from collections.abc import Sequence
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
    """For a share of the work left undone: how much does not count, if every setting leaves it."""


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
        """Two seeds can show only that a setting misses."""
        fewest = min(FEWEST_FOR_INTERVAL, self.most) if is_promising else 0
        return next(count for count in self.counts if count > seeds and count >= fewest)

    @cached_property
    def risk_of_meeting(self) -> float:
        return RISK / sum(count >= self.least for count in self.counts)

    @cached_property
    def risk_of_missing(self) -> float:
        return RISK / len(self.counts)

    def estimate(self, values: Floats, risk: float) -> Estimate | None:
        """The mean of the seeds that have a value, with Student's bound on each side."""
        known = values[~np.isnan(values)]
        if not (count := len(known)):
            return None
        if same(known.min(), known.max()):
            return Estimate(float(known[0]), None, count)
        half_width = stdtrit(count - 1, 1 - risk) * known.std(ddof=1) / math.sqrt(count)
        return Estimate(float(known.mean()), float(half_width), count)


class Evidence:
    """What the readings show, as they are now."""

    def __init__(self, readings: Readings, bounds: Sequence[Bound], looks: Looks) -> None:
        self._readings, self._looks = readings, looks
        self._values = {bound: _values(readings, bound) for bound in bounds}
        self._spreads = {bound: _spread(self._values[bound], bound) for bound in bounds}
        self.standings = {setting: self.standing(setting, bounds) for setting in readings}

    def standing(self, setting: Setting, bounds: Sequence[Bound]) -> Standing:
        """The worst against any of these."""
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
        if not (found := looks.estimate(values, looks.risk_of_meeting)):
            # A small queue may have no task in the first seeds.
            return Standing.MISSES if len(values) >= looks.least else Standing.LIKELY_MISSES
        excess = _excess(found.mean, bound)
        if excess > 0:
            is_sure = looks.most == 1 or self._surely_misses(values[~np.isnan(values)], bound)
            return Standing.MISSES if is_sure else Standing.LIKELY_MISSES
        is_sure = len(values) >= looks.least and excess + (found.half_width or 0) <= 0
        return Standing.MEETS if is_sure else Standing.LIKELY_MEETS

    def _surely_misses(self, values: Floats, bound: Bound) -> bool:
        count, risk = len(values), self._looks.risk_of_missing
        if bound.is_upper and not bound.limit:
            return True
        own = self._looks.estimate(values, risk)
        if (
            own
            and count >= FEWEST_FOR_INTERVAL
            and _excess(own.mean, bound) > (own.half_width or 0)
        ):
            return True
        if values.min() <= 0 or bound.limit <= 0:
            return False
        logs = np.log(values / bound.limit)
        # Ville's inequality, which needs no spread: were the mean within the limit, the product
        # of these ratios would seldom grow large.
        if bound.is_upper and logs.sum() > -math.log(risk):
            return True
        # A few seeds say little of their own spread, so take that of the settings near the limit.
        spread, freedom = self._spreads[bound]
        if freedom < FEWEST_FOR_INTERVAL - 1 or count > 2 * FEWEST_FOR_INTERVAL:
            return False
        excess = logs.mean() if bound.is_upper else -logs.mean() - spread**2 / 2
        return bool(excess > stdtrit(freedom, 1 - risk) * spread / math.sqrt(count))


def _values(readings: Readings, bound: Bound) -> dict[Setting, Floats]:
    values = {setting: rows[:, bound.column] for setting, rows in readings.items()}
    if not bound.forgiven:
        return values
    shared = np.full(max(map(len, values.values())), bound.forgiven)
    for own in values.values():
        shared[: len(own)] = np.fmin(shared[: len(own)], own)
    return {setting: own - shared[: len(own)] for setting, own in values.items()}


def _spread(values: dict[Setting, Floats], bound: Bound) -> tuple[float, int]:
    """The pooled standard deviation of logarithms near the limit, and its degrees of freedom."""
    logs = [
        np.log(own)
        for own in values.values()
        if len(own) > 1 and own.min() > 0 and bound.limit / _NEAR < own.mean() < bound.limit * _NEAR
    ]
    # All share their seeds, so further settings are no further samples.
    freedom = max(map(len, logs), default=1) - 1
    squares = sum(float(each.var()) * len(each) for each in logs)
    return math.sqrt(squares / (sum(len(each) - 1 for each in logs) or 1)), freedom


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
