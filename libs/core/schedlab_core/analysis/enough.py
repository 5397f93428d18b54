"""Among clusters of rising size, the smallest that keeps the wait under a round limit."""

from collections.abc import Sequence

from schedlab_core.analysis.cells import Cell
from schedlab_core.analysis.measures import FIRST_WAITS
from schedlab_core.analysis.study import Study

ROUND_WAITS = {3600: "an hour", 600: "ten minutes", 60: "a minute", 86400: "a day"}
"""The limits, in the order in which they are tried."""
_WAITS = [*FIRST_WAITS, *FIRST_WAITS.values()]


def by_size(study: Study) -> list[Cell]:
    """The contenders, the smallest cluster first; none unless their sizes are what is compared."""
    measure, cells = study.measure, study.contenders
    if measure not in _WAITS or len(cells) < 3 or study.algorithms or study.is_off:
        return []
    sizes = {cell: _size(study, cell) for cell in cells}
    has_waits = all(study.estimate(cell, measure) for cell in study.work.peers(cells, measure))
    if len(set(sizes.values())) < len(cells) or not has_waits:
        return []
    return sorted(cells, key=sizes.__getitem__)


def from_which_under(study: Study, cells: Sequence[Cell], limit: float) -> int:
    """The place from which on all did the most work and stay under the limit, or their number."""
    measure = study.measure
    tried = [cell for cell in cells if cell in study.cells]
    peers = study.work.peers(tried, measure) if tried else []
    under = [
        c in peers and bool((v := study.estimate(c, measure)) and v.mean < limit) for c in cells
    ]
    return max((place + 1 for place, is_under in enumerate(under) if not is_under), default=0)


def _size(study: Study, cell: Cell) -> tuple[int, int, float]:
    row, pools = study.trials(cell)[0], study.spec(cell).experiment.cluster.pools
    return row["gpus"], row["nodes"], sum(pool.count * pool.cpu for pool in pools)
