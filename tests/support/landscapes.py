"""Made-up measures over a grid of settings, to search without simulating."""

from dataclasses import dataclass, field

import numpy as np

from schedlab_core.search.evidence import Bound, Looks, Standing
from schedlab_core.search.readings import Readings
from schedlab_core.search.survey import Objective, Problem, Survey
from schedlab_core.search.walk import find


@dataclass
class Landscape:
    """`means` are against a limit of 1. Most of a seed's luck is shared by all settings."""

    means: np.ndarray
    costs: np.ndarray
    spread: float = 0
    """Of the logarithm."""
    seed: int = 0
    goals: np.ndarray | None = None
    asked: list = field(default_factory=list)

    def value(self, setting, seed):
        shared = np.random.default_rng([self.seed, seed]).normal()
        own = np.random.default_rng([self.seed, seed, 1, *setting]).normal()
        luck = self.spread * (0.95 * shared + np.sqrt(1 - 0.95**2) * own) - self.spread**2 / 2
        return self.means[setting] * np.exp(luck)

    def simulate(self, wanted):
        self.asked += [(setting, seed) for setting, seeds in wanted.items() for seed in seeds]
        goals = self.costs if self.goals is None else self.goals
        return {
            setting: np.array([[self.value(setting, seed), goals[setting]] for seed in seeds])
            for setting, seeds in wanted.items()
        }

    def search(self, least=3, most=20, rises=True, most_trials=10_000, exhaustive=False):
        looks = Looks(least, most) if self.spread else Looks(1, 1)
        objective = None if self.goals is None else Objective(1, rises)
        allowed = np.ones(self.means.shape, bool)
        problem = Problem(self.costs, allowed, [Bound(0, 1.0)], looks, objective, exhaustive)
        readings = Readings(self.simulate, most_trials)
        self.is_finished = find(problem, readings)
        return Survey(problem, readings)

    @property
    def optimum(self):
        """The least cost that meets, by brute force."""
        costs = (self.costs if self.goals is None else self.goals)[self.means <= 1]
        return costs.min() if len(costs) else None

    def cheapest_in_doubt(self, survey):
        """The cost of the answer, or of a cheaper setting that it calls undecided."""
        named = survey.having(Standing.MEETS, Standing.UNDECIDED)
        return min((self.costs[each] for each in named), default=None)


def pools(seed, shape, spread=0.0):
    """Pools of unlike speeds and prices, whose wait soars as their capacity nears the demand."""
    random = np.random.default_rng([seed, 2])
    speeds = np.append(1, random.uniform(1.2, 4, len(shape) - 1))
    prices = (speeds * random.uniform(0.7, 1.3, len(shape))).round(1)
    counts = np.indices(shape)
    capacity, costs = np.tensordot(speeds, counts, 1), np.tensordot(prices, counts, 1).round(6)
    demand = random.uniform(0.1, 0.6) * capacity.max()
    spare = (capacity - demand) / np.sqrt(demand)
    waits = np.where(
        spare > 0.05, np.exp(-spare) / np.maximum(spare, 0.05), 19 - 100 * (spare - 0.05)
    )
    return Landscape(waits / random.uniform(0.05, 1), costs, spread, seed)
