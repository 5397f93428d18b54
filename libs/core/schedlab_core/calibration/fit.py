"""Choosing among sets of rules, each with its usable share, on the earlier half of a trace."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from schedlab_core.analysis.verdict import MAX_ERROR
from schedlab_core.calibration.curve import LADDER, Curve
from schedlab_core.records import Floats

Value: TypeAlias = float | str
Rules: TypeAlias = tuple[tuple[str, Value], ...]
"""The further parameters that are taken, in the order of their keys."""

_GAIN, _LEAST_GAIN, _FOLDS_WON = 1 / 3, 0.02, 5
"""A further parameter must cut the error by this share and this much, and in so many folds."""
_AS_GOOD, _MOST_OTHER_RULES = 1.2, 2
_LEAST_TOLERANCE = 0.05
_FINE_STEPS, _FINE_SEEDS = (-0.01, 0, 0.01), 3


class Model(NamedTuple):
    rules: Rules
    share: float


class Probe(NamedTuple):
    model: Model
    seed: int | None = None
    """None for the submissions as they were recorded, with no jitter."""


Evaluate: TypeAlias = Callable[[Sequence[Probe]], Sequence[Floats]]
"""Runs a trial for each, and gives its `log_ratios`."""


class Candidate(NamedTuple):
    model: Model
    errors: Floats
    """For each fold, on time that the share was not fitted to."""
    is_ceiling: bool
    """Whether the share is read from the record, and not fitted."""

    @property
    def error(self) -> float:
        return float(self.errors.mean())


class Fit(NamedTuple):
    models: list[Model]
    """The best, and those that fit about as well."""
    tried: list[Candidate]


class Fitter:
    def __init__(
        self, evaluate: Evaluate, seeds: Sequence[int], units: int, ceiling: float
    ) -> None:
        """`seeds` are those that differ. A share is a whole number of the cluster's `units`, its
        cores or GPUs. `ceiling` is the most of them that the record has in use."""
        self._evaluate, self._seeds, self._units = evaluate, seeds[:_FINE_SEEDS], units
        self._ceiling = self._in_units(ceiling, decimals=9)
        self._probed: set[Probe] = set()
        self._curves: dict[Rules, Curve] = defaultdict(Curve)
        self._tried: dict[Rules, Candidate] = {}

    def fit(self, choices: Mapping[str, Sequence[Value]]) -> Fit:
        """`choices` are the other values of each further parameter. It takes one at a time."""
        rules: Rules = ()
        while True:
            others = [
                tuple(sorted([*rules, (key, value)]))
                for key, values in choices.items()
                if key not in dict(rules)
                for value in values
            ]
            best, *rivals = self._try([rules, *others])
            if not (helping := [each for each in rivals if _helps(each.errors, best.errors)]):
                return Fit(self._about_as_good(best), list(self._tried.values()))
            rules = min(helping, key=lambda each: each.error).model.rules

    def _try(self, sets: Sequence[Rules]) -> list[Candidate]:
        """All go down the ladder together, so that a step has trials for several cores."""
        new = [rules for rules in sets if rules not in self._tried]
        while models := [
            Model(rules, share) for rules in new if (share := self._curves[rules].next_rung())
        ]:
            self._run([Probe(model) for model in models])
        ceilings = [Model(rules, self._ceiling) for rules in new]
        self._run([Probe(model) for model in (*map(self._fitted, new), *ceilings)])
        for ceiling in ceilings:
            curve = self._curves[ceiling.rules]
            read = Candidate(ceiling, curve.fold_errors(ceiling.share), is_ceiling=True)
            fitted = Candidate(self._fitted(ceiling.rules), curve.fold_errors(), is_ceiling=False)
            # Waits need not fall with every core, so a smooth curve can miss an exact share.
            is_exact = read.error < _LEAST_GAIN or _helps(read.errors, fitted.errors)
            self._tried[ceiling.rules] = read if is_exact else fitted
        return [self._tried[rules] for rules in sets]

    def _about_as_good(self, best: Candidate) -> list[Model]:
        """The best first. Its own error on time that it was not fitted to is the tolerance."""
        rules, most = best.model.rules, best.error * _AS_GOOD + _LEAST_GAIN
        others = [each for each in self._tried.values() if each is not best and each.error <= most]
        others.sort(key=lambda each: each.error)
        models = [best.model]
        if not best.is_ceiling:
            self._refine(rules)
            self._refine(rules)  # its first points may have moved it
            tolerance = float(np.clip(best.error, _LEAST_TOLERANCE, np.log1p(MAX_ERROR)))
            models = [self._fitted(rules, ratio) for ratio in (0, tolerance, -tolerance)]
        return list(dict.fromkeys(models + [each.model for each in others[:_MOST_OTHER_RULES]]))

    def _refine(self, rules: Rules) -> None:
        share = self._curves[rules].share()
        models = [Model(rules, self._in_units(share + step)) for step in _FINE_STEPS]
        self._run([Probe(model, seed) for model in models for seed in (None, *self._seeds)])

    def _fitted(self, rules: Rules, ratio: float = 0) -> Model:
        return Model(rules, self._in_units(self._curves[rules].share(ratio=ratio)))

    def _run(self, wanted: Sequence[Probe]) -> None:
        if probes := [probe for probe in dict.fromkeys(wanted) if probe not in self._probed]:
            self._probed.update(probes)
            for (model, _), ratios in zip(probes, self._evaluate(probes), strict=True):
                self._curves[model.rules].add(model.share, ratios)

    def _in_units(self, share: float, decimals: int = 3) -> float:
        """With no more decimals than tell one unit from the next."""
        units = max(round(float(np.clip(share, LADDER[-1], 1)) * self._units), 1)
        return round(units / self._units, min(len(str(self._units)), decimals))


def _helps(errors: Floats, without: Floats) -> bool:
    gain = without.mean() - errors.mean()
    wins = np.count_nonzero(errors < without)
    return bool(gain >= max(_GAIN * without.mean(), _LEAST_GAIN) and wins >= _FOLDS_WON)
