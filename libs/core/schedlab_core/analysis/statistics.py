"""Means over seeds, with Student's 95% intervals."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np

_ROUNDING = 1e-12
"""Values this close, relatively, differ by the order of a floating-point sum alone."""


@dataclass(frozen=True)
class Estimate:
    mean: float
    half_width: float | None
    """None when the seeds give no interval: there is one, or all gave the same value."""
    seeds: int

    @property
    def low(self) -> float:
        return self.mean - (self.half_width or 0)

    @property
    def high(self) -> float:
        return self.mean + (self.half_width or 0)

    @property
    def excludes_zero(self) -> bool:
        """Whether there is an interval, and it lies to one side of zero."""
        return self.half_width is not None and abs(self.mean) > self.half_width


def same(a: float, b: float) -> bool:
    return math.isclose(a, b, rel_tol=_ROUNDING)


def estimate(values: Iterable[float | None]) -> Estimate | None:
    """The mean of the seeds that have a value; None if none has."""
    known = [value for value in values if value is not None and math.isfinite(value)]
    if not known:
        return None
    count = len(known)
    if same(min(known), max(known)):
        return Estimate(known[0], None, count)
    mean = math.fsum(known) / count
    variance = math.fsum((value - mean) ** 2 for value in known) / (count - 1)
    return Estimate(mean, _t_quantile(count - 1) * math.sqrt(variance / count), count)


def paired_difference(
    values: Mapping[int, float | None], baseline: Mapping[int, float | None]
) -> Estimate | None:
    """`values` less `baseline`, seed by seed, over the seeds that both have.

    A seed fixes the nodes, tasks and faults, so pairing takes out the chance that both share.
    """
    pairs = ((value, baseline.get(seed)) for seed, value in values.items())
    return estimate(
        0.0 if same(a, b) else a - b for a, b in pairs if a is not None and b is not None
    )


@cache
def _t_quantile(degrees_of_freedom: int) -> float:
    """The 97.5% point, by bisection on Abramowitz and Stegun's 26.7.3 and 26.7.4.

    Importing SciPy for it would take an eighth of a short run.
    """
    is_odd = degrees_of_freedom % 2
    powers = np.arange(degrees_of_freedom // 2)
    steps = 2 * powers[1:] + is_odd
    coefficients = np.append(1, (steps - 1) / steps).cumprod()[: len(powers)]
    low, high = 0.0, math.pi / 2
    while low < (angle := (low + high) / 2) < high:
        within = math.sin(angle) * (coefficients * math.cos(angle) ** (2 * powers)).sum()
        if is_odd:
            within = (angle + math.cos(angle) * within) / (math.pi / 2)
        low, high = (angle, high) if within < 0.95 else (low, angle)
    return math.sqrt(degrees_of_freedom) * math.tan(angle)
