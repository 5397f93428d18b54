"""How much of the work each contender did, and which of them may therefore be ranked together.

To reject, drop or cut short the hard tasks makes any cluster look fast. So contenders fall into
*tiers* by the work that they did, and none is ranked level with one of a higher tier, or above it.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any, TypeAlias

from schedlab_core.analysis.measures import COMPLETED, WORK, Measure
from schedlab_core.analysis.statistics import estimate, same

_Cell: TypeAlias = tuple[str, ...]
_Row: TypeAlias = dict[str, Any]

_FAIR_ANYWAY = ("work_share", "final_gpu_allocation", "gpu_fragmentation", "decision_us")
"""Measures on which less work is no advantage."""
_RESOURCES = ("core", "gpu")
_TASKS_DONE = "tasks_done"
_GIVEN = "work_given"
_ROUNDING = 1e-9
_SLIGHT = 0.01
"""Where chance bears on how much gets done, a smaller gap than this does not part two."""


class Work:
    """The tiers of a study's cells, whose rows are by seed and have had `add_shares`."""

    def __init__(self, cells: Mapping[_Cell, Mapping[int, _Row]]) -> None:
        self._cells = cells
        self._by_done: dict[_Cell, int] = {}
        self._by_given: dict[_Cell, int] = {}

    def weigh(self, rivals: Sequence[_Cell], windowed: bool, queueing: Collection[_Cell]) -> None:
        """Sort these into tiers. Cells that are never weighed are all level.

        Those in `queueing` let tasks wait, and so reject only what they could never hold.
        """
        trials = {cell: self._cells[cell].values() for cell in rivals}
        parts = [_against_the_best(trials, key) for key in (WORK.key, _TASKS_DONE)]
        done = {cell: min(part[cell] for part in parts) for cell in rivals}
        given = {cell: fmean(row[_GIVEN] for row in rows) for cell, rows in trials.items()}
        whole = {cell for cell, rows in trials.items() if all(map(_did_all, rows))}
        drained = {cell for cell in queueing if all(map(_left_nothing, trials[cell]))}
        self._by_done |= _tiers(done, whole, () if windowed else whole | drained)
        self._by_given |= _tiers(given, trials, () if windowed else trials)

    def is_short(self, cell: _Cell) -> bool:
        """Whether a rival did more work."""
        return self._by_done.get(cell, 0) > 0

    def tier(self, cell: _Cell, measure: Measure) -> int:
        """0 if no rival did more work in a way that bears on this measure."""
        if measure.key in _FAIR_ANYWAY:
            return 0
        return (self._by_given if measure == COMPLETED else self._by_done).get(cell, 0)

    def peers(self, cells: Sequence[_Cell], measure: Measure) -> list[_Cell]:
        """Those among them that did the most work."""
        top = min(self.tier(cell, measure) for cell in cells)
        return [cell for cell in cells if self.tier(cell, measure) == top]

    def leaders(self, cells: Sequence[_Cell], measure: Measure) -> list[_Cell]:
        """Those with the best mean, of those that did the most work."""
        badness = self._badness(self.peers(cells, measure), measure)
        best = min(badness.values(), default=0)
        return [cell for cell, value in badness.items() if same(value, best)]

    def flattered(self, cells: Sequence[_Cell], measure: Measure) -> list[_Cell]:
        """Those that look as good as the leader or better, but did less work; the best first."""
        peers, badness = set(self.peers(cells, measure)), self._badness(cells, measure)
        best = min((value for cell, value in badness.items() if cell in peers), default=None)
        return [
            cell
            for cell in sorted(badness, key=badness.__getitem__)
            if best is not None
            and cell not in peers
            and (badness[cell] < best or same(badness[cell], best))
        ]

    def _badness(self, cells: Sequence[_Cell], measure: Measure) -> dict[_Cell, float]:
        return {
            cell: measure.badness(value.mean)
            for cell in cells
            if (value := estimate(row[measure.key] for row in self._cells[cell].values()))
        }


def add_shares(rivals: Iterable[Mapping[int, _Row]]) -> None:
    """Give each row its shares of the most work that any rival was given in the same seed."""
    by_seed = defaultdict(list)
    for rows in rivals:
        for seed, row in rows.items():
            by_seed[seed].append(row)
    for alike in by_seed.values():
        _add_shares(alike)


def _add_shares(rivals: Sequence[_Row]) -> None:
    tasks = max(row["tasks"] for row in rivals)
    hours = {
        name: most
        for name in _RESOURCES
        if (most := max(row[f"offered_{name}_hours"] or 0 for row in rivals))
    }

    def shares(row: _Row, which: str) -> list[float]:
        own = {name: row[f"{which}_{name}_hours"] for name in hours}
        return [_whole(value / hours[name]) for name, value in own.items() if value is not None]

    for row in rivals:
        row[COMPLETED.key] = row["completed"] / row["tasks"] if row["tasks"] else None
        row[_TASKS_DONE] = row["completed"] / tasks if tasks else 1.0
        row[WORK.key] = min(shares(row, "completed"), default=row[_TASKS_DONE])
        row[_GIVEN] = min([row["tasks"] / tasks if tasks else 1.0, *shares(row, "offered")])


def _against_the_best(trials: Mapping[_Cell, Iterable[_Row]], key: str) -> dict[_Cell, float]:
    """Each cell's mean as a share of the best, so that what none of them did hides no gap."""
    means = {cell: fmean(row[key] for row in rows) for cell, rows in trials.items()}
    best = max(means.values()) or 1
    return {cell: mean / best for cell, mean in means.items()}


def _tiers(
    shares: Mapping[_Cell, float], whole: Collection[_Cell], exact: Collection[_Cell]
) -> dict[_Cell, int]:
    """`whole` did all that they were given. Any shortfall from one in `exact` counts.

    From the others a slight one does not: a change of pace moves a few tasks past the trial's end,
    or across the edges of a window.
    """
    tiers, tier = {}, 0
    ordered = sorted(shares, key=lambda cell: (-shares[cell], cell not in whole))
    first = ordered[0]
    for cell in ordered:
        margin = _ROUNDING if first in exact else _SLIGHT
        unserved = first in whole and cell not in whole
        if unserved or shares[cell] < shares[first] * (1 - margin):
            first, tier = cell, tier + 1
        tiers[cell] = tier
    return tiers


def _left_nothing(row: _Row) -> bool:
    return bool(row["completed"] + row["rejected"] == row["tasks"])


def _did_all(row: _Row) -> bool:
    """Whether a trial did all the work that it was offered, apart from tasks that never end."""
    unserved = row["rejected"] or row["failed"] or row["pending"]
    hours = [(row[f"offered_{name}_hours"], row[f"completed_{name}_hours"]) for name in _RESOURCES]
    if not any(offered for offered, _ in hours):
        return bool(row["completed"] == row["tasks"])
    return not unserved and all(offered == done for offered, done in hours)


def _whole(share: float) -> float:
    return 1.0 if share > 1 - _ROUNDING else share
