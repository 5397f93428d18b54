"""What follows from the settings tried: the best so far, and which others could still beat it.

More of each key is presumed to help, so a miss rules out what is below it. It loses that right
when a setting below it does clearly better.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from schedlab_core.analysis.statistics import same
from schedlab_core.records import Flags, Floats
from schedlab_core.search import grid
from schedlab_core.search.evidence import Bound, Evidence, Looks, Standing
from schedlab_core.search.readings import Readings, Setting

_CLEARLY, _BEYOND_CHANCE = 1.25, 2
"""A smaller factor between two settings is the luck of their packing, or of one seed."""
_RIPPLES = 3


@dataclass(frozen=True)
class Objective:
    """A column of the readings to make least or most, where no cost is known ahead."""

    column: int
    rises: bool
    """Whether it is presumed to worsen with each key, or else to improve."""
    is_most: bool = False


@dataclass(frozen=True)
class Problem:
    costs: Floats
    """Of every setting. With an `objective`, they only settle its ties."""
    allowed: Flags
    """Those that could meet the targets, for all that is known without a trial."""
    bounds: Sequence[Bound]
    looks: Looks
    objective: Objective | None = None
    exhaustive: bool = False
    """Whether to presume nothing, and try every setting that could be the answer."""


class Survey:
    def __init__(self, problem: Problem, readings: Readings) -> None:
        self._problem, self._readings, self._shape = problem, readings, problem.costs.shape
        self.evidence = Evidence(readings, problem.bounds, problem.looks)
        self.first_ratios = {each: self.evidence.ratio(each, seeds=1) for each in readings}
        self.untried = problem.allowed & ~grid.mask_of(readings, self._shape)

    def having(self, *standings: Standing) -> list[Setting]:
        return [each for each, found in self.evidence.standings.items() if found in standings]

    @cached_property
    def best(self) -> Setting | None:
        """The best of the settings that surely meet the targets."""
        return min(self.having(Standing.MEETS), key=self.rank, default=None)

    @cached_property
    def hopefuls(self) -> list[Setting]:
        """Those that meet or are likely to, the best first."""
        likely = self.having(Standing.LIKELY_MEETS)
        if not (self.scans or self.reversals):
            # A lucky first seed is no reason for hope if one above did as well in it, and failed.
            failed = self.having(Standing.MISSES, Standing.UNDECIDED)
            ratios = self.first_ratios
            likely = [
                each
                for each in likely
                if not any(_is_below(each, f) and ratios[f] <= ratios[each] for f in failed)
            ]
        return sorted([*self.having(Standing.MEETS), *likely], key=self.rank)

    @cached_property
    def reversals(self) -> dict[tuple[Setting, Setting], float]:
        """A setting that surely meets, one above it that surely misses, and the gap between."""
        misses, ratio = self.having(Standing.MISSES), self.evidence.ratio
        meets = sorted(self.having(Standing.MEETS), key=self.rank)
        pairs = ((low, up) for low in meets for up in misses if _is_below(low, up))
        return {(low, up): ratio(up) - ratio(low) for low, up in pairs}

    @cached_property
    def scans(self) -> bool:
        """Whether to try every candidate, and not presume that more of a key does better."""
        return self._problem.exhaustive or max(self.reversals.values(), default=0) > _CLEARLY - 1

    @cached_property
    def contradictions(self) -> list[tuple[Setting, Setting]]:
        """Pairs in which the lower is at least twice as near its targets as the upper, a miss."""
        tried, ratios = list(self.first_ratios), np.array(list(self.first_ratios.values()))
        places, pairs = np.array(tried), []
        factor = _CLEARLY if self._problem.looks.most == 1 else _BEYOND_CHANCE
        for upper in self._not_meeting:
            ratio = self.first_ratios[upper]
            is_better = (ratios < ratio / factor) & (ratios < (ratio + 1) / 2) & (ratio > 1)
            found = np.flatnonzero(is_better & (places <= upper).all(axis=1))
            pairs += [(tried[each], upper) for each in found[np.argsort(ratios[found])[:1]]]
        return pairs

    @cached_property
    def witnesses(self) -> list[Setting]:
        """The settings that do not meet, and may speak for those below them."""
        if self.scans:
            return []
        # Each lower one lies in a valley, whose floor may be on either side of it.
        lower, ratios = {low for low, _ in self.contradictions}, self.first_ratios
        above, rim = (
            grid.at_or_above(lower, self._shape),
            max(map(ratios.__getitem__, lower), default=0),
        )
        doubted = {each for each in self._not_meeting if above[each] or ratios[each] < rim}
        if self.reversals:  # another ripple of that size could carry a near miss over the limit
            near = 1 + _RIPPLES * max(self.reversals.values())
            doubted |= {each for each in self._not_meeting if self.evidence.ratio(each) < near}
        return [each for each in self._not_meeting if each not in doubted]

    @cached_property
    def cheaper(self) -> Flags:
        """Those that would beat the best hopeful if they met, as far as costs are known ahead."""
        costs = self._problem.costs
        if self._problem.objective or not self.hopefuls:
            return self._problem.allowed
        leader = self.hopefuls[0]
        cheaper = (costs < costs[leader]) | grid.at_or_below([leader], self._shape)
        cheaper[leader] = False
        found: Flags = cheaper & (costs <= costs[leader]) & self._problem.allowed
        return found

    @cached_property
    def open(self) -> Flags:
        """The untried settings that nothing rules out."""
        ruled_out = grid.at_or_below(self.witnesses, self._shape)
        if self._problem.objective and self.hopefuls and not self.scans:
            ruled_out |= self._outdone(self._problem.objective)
        return self.untried & self.cheaper & ~ruled_out

    @cached_property
    def doubtful(self) -> list[Setting]:
        """The likely misses that could be the answer, and for which no other speaks."""
        witnesses, undecided = set(self.witnesses), set(self.having(Standing.UNDECIDED))
        above = grid.count_above(grid.mask_of(witnesses, self._shape))
        decided_above = grid.count_above(grid.mask_of(witnesses - undecided, self._shape))

        def is_spoken_for(each: Setting) -> bool:
            """Below an undecided one it is hardly the answer, yet is worth the usual seeds."""
            is_due = self._readings.seeds(each) < self._problem.looks.least
            return bool((decided_above if is_due else above)[each] > (each in witnesses))

        likely = self.having(Standing.LIKELY_MISSES)
        return [
            each for each in likely if self.would_beat_the_best(each) and not is_spoken_for(each)
        ]

    def would_beat_the_best(self, setting: Setting) -> bool:
        if self._problem.objective and self.hopefuls:
            return self.rank(setting) < self.rank(self.hopefuls[0])
        return bool(self.cheaper[setting])

    def rank(self, setting: Setting) -> tuple[float, float, Setting]:
        return self._scores.get(setting, 0), self._problem.costs[setting], setting

    @cached_property
    def _not_meeting(self) -> list[Setting]:
        return self.having(Standing.UNDECIDED, Standing.LIKELY_MISSES, Standing.MISSES)

    @cached_property
    def _scores(self) -> dict[Setting, float]:
        """The objective, less its value at one setting in the same seeds."""
        if not (objective := self._problem.objective):
            return {}
        least, readings = self._problem.looks.least, self._readings
        sign = -1 if objective.is_most else 1
        values = {each: sign * rows[:least, objective.column] for each, rows in readings.items()}
        base = np.nan_to_num(values[max(values, key=readings.seeds)])
        gaps = {each: float((own - base[: len(own)]).mean()) for each, own in values.items()}
        return {each: math.inf if math.isnan(gap) else gap for each, gap in gaps.items()}

    def _outdone(self, objective: Objective) -> Flags:
        """Those beyond a hopeful, the way that the objective worsens, unless one there belies it.

        The leader's neighbours are always tried, so the answer is at least a local optimum.
        """
        leader, scores = self.hopefuls[0], self._scores
        upwards, downwards = [], []
        for each in self.hopefuls:
            above = [scores[other] for other in self.hopefuls if _is_below(each, other)]
            below = [scores[other] for other in self.hopefuls if _is_below(other, each)]
            is_level = bool(above) and same(min(above), scores[each])
            if is_level or (objective.rises and min(above, default=math.inf) > scores[each]):
                upwards.append(each)
            falls = max(above, default=-math.inf) <= scores[each] <= min(below, default=math.inf)
            if not objective.rises and falls and scores[leader] < scores[each]:
                downwards.append(each)
        outdone = grid.at_or_above(upwards, self._shape) | grid.at_or_below(downwards, self._shape)
        return outdone & ~grid.neighbours(leader, self._shape)


def _is_below(one: Setting, other: Setting) -> bool:
    return one != other and all(a <= b for a, b in zip(one, other, strict=True))
