"""A seeded search without derivatives, which tunes the weights of our policy and scheduler.

It is a separable natural evolution strategy (Schaul, Glasmachers and Schmidhuber, 2011). Each
generation draws points around a centre, then moves the centre, and its spread along each
parameter, toward those that cost least. Only their ranks count, so a cost may have any scale.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from benchmarks.harness import note
from schedlab_core.records import Floats

Point = dict[str, float]


@dataclass(frozen=True)
class Parameter:
    low: float
    start: float
    high: float
    log: bool = False
    """Whether it is searched by ratios, not by differences."""

    def __post_init__(self) -> None:
        if not (self.low <= self.start <= self.high and self.low < self.high):
            raise ValueError(f"{self} does not start within a range")
        if self.log and self.low <= 0:
            raise ValueError(f"{self} is searched by ratios, so must stay above 0")

    @property
    def start_place(self) -> float:
        """From 0 at `low` to 1 at `high`."""
        if self.log:
            return math.log(self.start / self.low) / math.log(self.high / self.low)
        return (self.start - self.low) / (self.high - self.low)

    def at(self, place: float, digits: int) -> float:
        if self.log:
            value = self.low * (self.high / self.low) ** place
        else:
            value = self.low + (self.high - self.low) * place
        return min(max(float(f"{value:.{digits}g}"), self.low), self.high)


def tune(
    cost: Callable[[Point], float],
    parameters: Mapping[str, Parameter],
    evaluations: int,
    *,
    seed: int = 1,
    spread: float = 0.15,
    digits: int = 2,
) -> Point:
    """The point of least cost among so many, of which the first is the start.

    `spread` is the first standard deviation, as a share of each range. Points are rounded to
    `digits` significant digits before they are tried, so the best can be shipped as it is.
    """
    random, size = np.random.default_rng(seed), len(parameters)
    population = 4 + int(3 * math.log(size))
    by_rank = np.maximum(0, math.log(population / 2 + 1) - np.log(np.arange(population) + 1))
    by_rank = by_rank / by_rank.sum() - 1 / population
    spread_rate = (3 + math.log(size)) / (5 * math.sqrt(size))
    centre = np.array([parameter.start_place for parameter in parameters.values()])
    spreads = np.full(size, spread)
    tried: list[tuple[float, Point]] = []

    def evaluate(places: Floats) -> float:
        pairs = zip(parameters.items(), places.clip(0, 1), strict=True)
        point = {name: parameter.at(place, digits) for (name, parameter), place in pairs}
        found = cost(point)
        if math.isnan(found):
            raise ValueError(f"the cost of {_text(point)} is not a number")
        tried.append((found, point))
        return found

    while len(tried) < evaluations:
        at_centre = evaluate(centre)
        steps = random.standard_normal((min(population, evaluations - len(tried)), size))
        costs = [evaluate(centre + spreads * step) for step in steps]
        least, best = min(tried, key=lambda trial: trial[0])
        note(f"{len(tried):5} tried: centre {at_centre:.4g}, best {least:.4g} at {_text(best)}")
        if len(steps) == population:
            ranked = steps[np.argsort(costs, kind="stable")]
            centre = (centre + spreads * (by_rank @ ranked)).clip(0, 1)
            spreads *= np.exp(spread_rate / 2 * (by_rank @ (ranked**2 - 1)))
    note(f"best: {_text(best)}")
    return best


def _text(point: Point) -> str:
    return ", ".join(f"{name}={value:g}" for name, value in point.items())
