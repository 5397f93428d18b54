"""Sets of nodes by their rows: as a `Site`'s runs, and as the text of the column `slurm_nodes`."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray


def members_of(runs: Iterable[tuple[int, int]], nodes: int) -> NDArray[np.bool_]:
    """Each run is a first row, and the row after the last."""
    members = np.zeros(nodes, bool)
    for first, stop in runs:
        members[first:stop] = True
    return members


def rows_text(allowed: NDArray[np.bool_]) -> str:
    """Such as `0-3,8`. It is blank for all nodes, and `-` for none."""
    if allowed.all():
        return ""
    edges = np.flatnonzero(np.diff(allowed, prepend=False, append=False)).reshape(-1, 2)
    runs = (str(first) if end == first + 1 else f"{first}-{end - 1}" for first, end in edges)
    return ",".join(runs) or "-"


def named_in(text: str, nodes: int) -> NDArray[np.bool_]:
    """The reverse: which of so many nodes the text names."""
    mask = np.full(nodes, not text)
    for run in filter(None, text.strip("-").split(",")):
        first, _, last = run.partition("-")
        mask[int(first) : int(last or first) + 1] = True
    return mask
