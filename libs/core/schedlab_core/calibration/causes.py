"""Why a fitted model may have missed the waits of the time that it was not fitted to."""

from collections.abc import Iterator

import numpy as np

from schedlab_core.analysis.idle import idle_share
from schedlab_core.analysis.measures import MEAN_WAIT, percent
from schedlab_core.calibration.curve import LADDER
from schedlab_core.calibration.history import History
from schedlab_core.calibration.score import Score

_MOSTLY_IDLE = 0.75
_FEW_USERS = 3
_FEW_TASKS, _FEW_SPELLS = 1000, 20


def likely_cause(earlier: History, later: History, share: float, fitted: Score, held: Score) -> str:
    return next(_causes(earlier, later, share, fitted, held))


def _causes(
    earlier: History, later: History, share: float, fitted: Score, held: Score
) -> Iterator[str]:
    """Likely causes of a poor fit, in words, the plainest first."""
    if held.lacks_tasks:
        yield (
            "The cluster or its limits are not the real ones. `schedlab run` says why those tasks "
            "never start."
        )
    if share == 1 and fitted.mean.is_off and fitted.mean.simulated > fitted.mean.recorded:
        yield (
            "With all of the cluster usable, the simulated waits are still the longer, even in the "
            "fitted half. So the real one was larger, or its scheduler packed tasks better."
        )
    idle, usable_idle = (
        idle_share(later.submit, later.start, later.end, later.size, capacity) or 0
        for capacity in (1, share)
    )
    if idle >= _MOSTLY_IDLE:
        waited = np.sort(np.bincount(later.user, later.wait))[::-1]
        few = waited[:_FEW_USERS].sum() / waited.sum()
        is_telling = bool(few >= 0.5 and np.count_nonzero(waited) > 2 * _FEW_USERS)
        users = f", and {percent(few)} of it fell on {_FEW_USERS} users" * is_telling
        # Capacity that is simply lost looks idle too, and the share does stand for that.
        if is_telling or usable_idle >= _MOSTLY_IDLE:
            yield (
                f"{idle:.0%} of the later half's recorded waiting was beside idle capacity{users}. "
                "That points to limits on users, partitions, dependencies or holds, which no share "
                "of capacity stands for. Give them as `queues`, or give Slurm's own settings."
            )
    if share <= LADDER[-1]:
        yield (
            f"Even with {percent(share)} of the cluster usable, the simulated waits are too short. "
            "The trace may hold only a part of the cluster's tasks."
        )
    span = float(np.ptp(earlier.submit))
    if len(earlier) < _FEW_TASKS or span < _FEW_SPELLS * fitted.p95.recorded:
        yield (
            f"The trace is short for its waits: the fitted half has {len(earlier):,} tasks over "
            f"{MEAN_WAIT.text(span)}, so a few busy spells decide the fit. Give a longer one."
        )
    yield (
        "The cluster or its rules changed, or no one share stands for what it loses. From the "
        "earlier half to the later, the load went from "
        f"{percent(earlier.load)} to {percent(later.load)}, and the recorded mean wait from "
        f"{MEAN_WAIT.text(fitted.mean.recorded)} to {MEAN_WAIT.text(held.mean.recorded)}. Try a "
        "`workload.window` in which they stayed the same."
    )
