"""The error of one set of rules against the usable share, and the share that removes it."""

from collections import defaultdict

import numpy as np
from scipy.optimize import brentq, isotonic_regression

from schedlab_core.calibration.waits import FOLDS, WHOLE
from schedlab_core.records import Floats

LADDER = (1, 0.97, 0.94, 0.9, 0.85, 0.8, 0.74, 0.68, 0.6, 0.52, 0.44, 0.36, 0.28, 0.2, 0.15, 0.1)
"""The shares that are tried first. Waits are steep in the share on a full cluster, near the top."""
_FAR_ENOUGH = np.log(2)
"""Waits of twice the record's: the share of any one part is unlikely to be lower still."""


class Curve:
    """One trial is chaotic, so the share is read from a falling curve through all of them."""

    def __init__(self) -> None:
        self._ratios: dict[float, list[Floats]] = defaultdict(list)

    def add(self, share: float, ratios: Floats) -> None:
        """`ratios` are a trial's `log_ratios`."""
        self._ratios[share].append(ratios)

    def next_rung(self) -> float | None:
        """The share to try next, or None once the waits are well past the record's."""
        if self._ratios and self._table()[1][0, WHOLE].mean() > _FAR_ENOUGH:
            return None
        return next((share for share in LADDER if share not in self._ratios), None)

    def share(self, part: int = WHOLE, ratio: float = 0) -> float:
        """Where this part's log ratio, as a mean of the two statistics, is `ratio`."""
        shares, ratios, counts = self._table()
        smooth = isotonic_regression(
            ratios[:, part].mean(axis=1), weights=counts, increasing=False
        ).x
        if smooth[-1] >= ratio or smooth[0] <= ratio:
            return float(shares[-1] if smooth[-1] >= ratio else shares[0])
        return float(brentq(lambda at: np.interp(at, shares, smooth) - ratio, *shares[[0, -1]]))

    def _error(self, share: float, part: int) -> float:
        """The mean size of the two log ratios."""
        shares, ratios, _ = self._table()
        return float(np.mean([abs(np.interp(share, shares, each)) for each in ratios[:, part].T]))

    def fold_errors(self, share: float | None = None) -> Floats:
        """On each fold's tested time: at this share, or else at that fitted to its other time."""
        return np.array(
            [self._error(share or self.share(fitted), tested) for fitted, tested in FOLDS]
        )

    def _table(self) -> tuple[Floats, Floats, Floats]:
        """The shares in rising order, with the mean and the count of their trials."""
        shares = sorted(self._ratios)
        trials = [self._ratios[share] for share in shares]
        means = np.array([np.mean(each, axis=0) for each in trials])
        return np.array(shares, float), means, np.array([len(each) for each in trials], float)
