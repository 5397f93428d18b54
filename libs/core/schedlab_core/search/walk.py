"""The search itself: which settings to try next, and with how many seeds.

It explores with one seed, then adds seeds to the best setting and to the near misses that would
beat it, and last checks some of what it had only presumed. Any of these can reopen the others.
"""

from contextlib import suppress
from typing import TypeAlias

import numpy as np

from schedlab_core.search import grid
from schedlab_core.search.evidence import FEWEST_FOR_INTERVAL, Standing
from schedlab_core.search.readings import OutOfTrials, Readings, Setting
from schedlab_core.search.survey import Problem, Survey

Step: TypeAlias = dict[Setting, int]
"""The number of seeds that each setting is to have had."""

_SCAN_STEP = 8
_MOST_UPSETS = 2
"""Once the first seed has misled more often, each setting is settled before the next is chosen."""
_RIVALS = 3
_FEWEST_CHECKS, _MOST_CHECKS, _SETTINGS_A_CHECK = 3, 16, 50
_CHECKS_IN_VAIN = 48
"""Before it is said that nothing meets."""


def find(problem: Problem, readings: Readings) -> bool:
    """Add to the readings until they hold the answer. False if the trials ran out first."""
    walk = _Walk(problem, readings)
    with suppress(OutOfTrials):
        if step := walk.start():
            readings.extend(step)
        while step := walk.next_step(Survey(problem, readings)):
            readings.extend(step)
        return True
    return False


class _Walk:
    def __init__(self, problem: Problem, readings: Readings) -> None:
        self._problem, self._readings, self._looks = problem, readings, problem.looks

    def start(self) -> Step:
        """The dearest setting, which has most chance to meet."""
        problem = self._problem
        first = grid.lowest(grid.uppermost(problem.allowed), -problem.costs, 1)
        return {each: 1 for each in first if each not in self._readings}

    def next_step(self, survey: Survey) -> Step:
        stages = [self._explore, self._confirm, self._settle, self._compare, self._check]
        if self._upsets(survey) > _MOST_UPSETS:
            stages[:3] = self._confirm, self._settle, self._explore
        return next((step for stage in (self._forgive, *stages) if (step := stage(survey))), {})

    def _explore(self, survey: Survey) -> Step:
        unknown, objective = survey.open, self._problem.objective
        if not unknown.any():
            return {}
        if survey.scans:
            return dict.fromkeys(grid.lowest(unknown, self._problem.costs, _SCAN_STEP), 1)
        if survey.contradictions:
            return dict.fromkeys(grid.spread_out(unknown, self._readings, _SCAN_STEP // 2), 1)
        if objective and objective.rises and survey.hopefuls:
            # Whichever way it turns out, it rules out those on one side of it.
            sure_gain = np.minimum(grid.count_below(unknown), grid.count_above(unknown))
            return dict.fromkeys(grid.lowest(unknown, -sure_gain.astype(float), 1), 1)
        # Bisect towards the best so far. Then try the edge of what is cheaper, where each miss
        # rules out most, and the far ends of that edge first.
        line = grid.line_to(survey.hopefuls[0]) if survey.hopefuls else []
        if line := [each for each in line if unknown[each]]:
            return {line[len(line) // 2]: 1}
        return dict.fromkeys(grid.spread_out(grid.uppermost(unknown), self._readings, 1), 1)

    def _confirm(self, survey: Survey) -> Step:
        return {
            leader: self._looks.after(self._readings.seeds(leader), is_promising=True)
            for leader in survey.hopefuls[:1]
            if survey.evidence.standings[leader] != Standing.MEETS
        }

    def _forgive(self, survey: Survey) -> Step:
        """A later seed may have a task that no setting can serve, as the largest would show."""
        readings, largest = self._readings, next(iter(self._readings))
        guards = [bound for bound in self._problem.bounds if bound.forgiven]
        seeds = [
            len(rows)
            for each, rows in readings.items()
            if len(rows) > readings.seeds(largest)
            and survey.first_ratios[each] <= 1
            and survey.evidence.standing(each, guards) == Standing.MISSES
            and all(rows[:, g.column].mean() <= g.limit + (g.forgiven or 0) for g in guards)
        ]
        return {largest: max(seeds)} if seeds else {}

    def _settle(self, survey: Survey) -> Step:
        """A few seeds for all. Then the nearest goes on alone, and the rest learn from it."""
        seeds = {each: self._readings.seeds(each) for each in survey.doubtful}
        fewest = min(seeds.values(), default=0)
        chosen = [each for each, count in seeds.items() if count == fewest]
        if fewest >= FEWEST_FOR_INTERVAL:
            chosen = [min(seeds, key=lambda each: (-seeds[each], survey.evidence.ratio(each)))]
        return {each: self._looks.after(seeds[each], is_promising=False) for each in chosen}

    def _compare(self, survey: Survey) -> Step:
        """More seeds for the leading settings, since a measured objective varies with the seed."""
        rivals = survey.hopefuls[:_RIVALS] if self._problem.objective else []
        least = self._looks.least
        return {each: least for each in rivals if self._readings.seeds(each) < least}

    def _check(self, survey: Survey) -> Step:
        """Try some of the settings that were ruled out unseen: the dearest, and far and wide."""
        presumed, costs = survey.untried & survey.cheaper, self._problem.costs
        if not survey.hopefuls:
            wanted = _CHECKS_IN_VAIN if costs.ndim == 1 else _MOST_CHECKS
        elif costs.ndim == 1:
            wanted = _MOST_CHECKS if presumed.sum() <= _MOST_CHECKS else _MOST_CHECKS // 2
        else:
            wanted = min(max(costs.size // _SETTINGS_A_CHECK, _FEWEST_CHECKS), _MOST_CHECKS)
        if (count := wanted - self._readings.checks) <= 0:
            return {}
        if not survey.hopefuls:  # few at first, since one that meets ends the need
            count = min(count, max(self._readings.checks, 1))
        chosen = grid.lowest(presumed, -costs, count // 3)
        chosen += grid.spread_out(presumed, [*self._readings, *chosen], count - len(chosen))
        self._readings.checks += len(chosen)
        return dict.fromkeys(chosen, 1)

    def _upsets(self, survey: Survey) -> int:
        hopeful = survey.having(Standing.MEETS, Standing.LIKELY_MEETS)
        return len({each for each, ratio in survey.first_ratios.items() if ratio <= 1} ^ {*hopeful})
