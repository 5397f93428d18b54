"""The sizes and GPU models at which each task could run, and how fast."""

import numpy as np

from schedlab_core.plugins.views import Nodes
from schedlab_core.records import NONE, Floats, Ints
from schedlab_core.scheduling.python.cluster import Cluster

_SIZES = np.unique(np.arange(1, 33)[:, None] << np.arange(24))
"""Every size up to 32, and then 16 to each doubling."""


class Options:
    """Speeds have a column for each GPU model, and a last for tasks that keep to none."""

    def __init__(self, task_count: int, nodes: Nodes) -> None:
        self._tables: dict[int, Floats] = {}  # a row for each size: that size, then its speeds
        self._top, self._top_per_share = np.zeros((2, task_count))
        self._totals = np.maximum([nodes.gpus.sum(), nodes.cpu.sum(), nodes.memory_mib.sum()], 1)

    def update(self, cluster: Cluster) -> None:
        numbers = cluster.tasks.number
        if len(self._tables) > 2 * len(numbers):
            known = self._tables
            self._top[list(known.keys() - set(numbers.tolist()))] = 0
            self._tables = {n: known[n] for n in numbers.tolist() if n in known}
        for row in np.flatnonzero(self._top[numbers] == 0).tolist():
            self._add(cluster, row)

    def on_a_share(self, numbers: Ints, sharers: Floats | int) -> Floats:
        """About the most speed that each could have of an equal share, by turns if need be."""
        return np.minimum(self._top[numbers], self._top_per_share[numbers] / sharers)

    def of(self, numbers: Ints) -> tuple[Ints, Ints, Floats]:
        """For each size of each task: the task's place in `numbers`, the size, and its speeds."""
        tables = [self._tables[number] for number in numbers.tolist()]
        rows, owners = np.concatenate(tables), np.arange(len(tables)).repeat([*map(len, tables)])
        return owners, rows[:, 0].astype(np.int64), rows[:, 1:]

    def _add(self, cluster: Cluster, row: int) -> None:
        tasks, models = cluster.tasks, [*range(len(cluster.gpu_models)), NONE]
        least, asked, most = tasks.min_workers[row], tasks.workers[row], tasks.max_workers[row]
        between = _SIZES[_SIZES.searchsorted(least) : _SIZES.searchsorted(most)]
        sizes = np.array(sorted({least, asked, most, *between}))
        speeds = cluster.speed(row, sizes[:, None], models)
        if tasks.gpus[row] and speeds[:, :-1].any():
            speeds[:, -1] = 0
        else:
            speeds[:, :-1], speeds[:, -1] = 0, np.where(speeds.any(), speeds[:, -1], sizes == asked)
        is_useful = np.diff(np.maximum.accumulate(speeds), axis=0, prepend=0).any(axis=1)
        number, supply = int(tasks.number[row]), np.maximum([*cluster.gpus, 1], 1)
        self._tables[number] = np.column_stack([sizes, speeds])[is_useful]
        typical = mean_speed(speeds[is_useful], supply)
        self._top[number] = typical.max()
        share = ([tasks.gpus[row], tasks.cpu[row], tasks.memory_mib[row]] / self._totals).max()
        self._top_per_share[number] = (
            (typical / sizes[is_useful]).max() / share if share else np.inf
        )


def mean_speed(speeds: Floats, supply: Ints) -> Floats:
    """Each row's mean speed over the GPUs that can run it."""
    total = weight = np.zeros(len(speeds))
    for column, gpus in zip(speeds.T, supply.tolist(), strict=True):
        total, weight = total + column * gpus, weight + (column > 0) * gpus
    return total / weight
