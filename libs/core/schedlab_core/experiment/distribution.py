"""Amounts that are drawn at random: `{exponential: 60}`, `{uniform: [1, 9]}`, `{lognormal: …}`."""

import math
from statistics import NormalDist
from typing import TYPE_CHECKING, Annotated, Self

from pydantic import Field, model_validator

from schedlab_core.experiment.fields import not_bool
from schedlab_core.settings.section import Section
from schedlab_core.task_columns import MAX_WORK
from schedlab_core.units import PositiveSeconds, Seconds

if TYPE_CHECKING:
    import numpy as np

    from schedlab_core.records import Floats


class Lognormal(Section):
    """A long-tailed time, as the durations of real tasks are."""

    median: PositiveSeconds
    sigma: Annotated[float, Field(gt=0, le=10)]
    """The standard deviation of its natural logarithm."""


class Distribution(Section):
    """A random time. Give one key."""

    exponential: PositiveSeconds | None = None
    """The mean."""
    uniform: tuple[Seconds, Seconds] | None = None
    """The least and the most."""
    lognormal: Lognormal | None = None

    @model_validator(mode="after")
    def _is_one(self) -> Self:
        if [self.exponential, self.uniform, self.lognormal].count(None) != 2:
            raise ValueError("give exactly one of exponential, uniform and lognormal")
        if self.uniform and self.uniform[0] >= self.uniform[1]:
            raise ValueError("uniform takes [least, most], with the least below the most")
        return self

    def draw(self, random: "np.random.Generator", count: int) -> "Floats":
        if self.uniform:
            return random.uniform(*self.uniform, count)
        if self.lognormal:
            return random.lognormal(math.log(self.lognormal.median), self.lognormal.sigma, count)
        assert self.exponential
        return random.exponential(self.exponential, count)

    def capped_mean(self, cap: float) -> float:
        """The expectation of min(time, cap)."""
        if self.uniform:
            low, high = self.uniform
            top = min(max(cap, low), high)
            return ((top - low) * (top + low) / 2 + (high - top) * cap) / (high - low)
        if self.lognormal:
            sigma, below = self.lognormal.sigma, NormalDist().cdf
            score = math.log(cap / self.lognormal.median) / sigma
            mean = self.lognormal.median * math.exp(sigma**2 / 2)
            return mean * below(score - sigma) + cap * below(-score)
        assert self.exponential
        return -self.exponential * math.expm1(-cap / self.exponential)


Work = Annotated[float, Field(ge=0, le=MAX_WORK), not_bool]
_PositiveWork = Annotated[float, Field(gt=0, le=MAX_WORK), not_bool]


class LognormalWork(Lognormal):
    """A long-tailed amount of work."""

    median: _PositiveWork


class WorkDistribution(Distribution):
    """A random amount of work. Give one key."""

    exponential: _PositiveWork | None = None
    """The mean."""
    uniform: tuple[Work, Work] | None = None
    """The least and the most."""
    lognormal: LognormalWork | None = None
