"""Moving tasks that lie on more nodes than they need."""

import numpy as np

from schedlab_core.records import Floats, Ints
from schedlab_core.scheduling.python.cluster import Cluster

_LEAST_GAIN = 1.1


class Mover:
    def __init__(self, task_count: int) -> None:
        # The policy places, and may spread a task again. Then that task is left alone.
        self._moved_in_vain = np.zeros(task_count, bool)

    def gather(self, cluster: Cluster, rows: Ints, left: Floats) -> None:
        """Move those of these running tasks that would finish clearly sooner. `left` is by row."""
        tasks = cluster.tasks
        rows = rows[(tasks.held_workers[rows] > 1) & ~self._moved_in_vain[tasks.number[rows]]]
        speeds, sizes, models = tasks.speed, tasks.held_workers, tasks.gpu_model_index

        def pays(rows: Ints, nodes: int | None = None) -> Ints:
            work, quicker = left[rows], cluster.speed(rows, sizes[rows], models[rows], nodes)
            time_for_work = work / speeds[rows] / _LEAST_GAIN - cluster.resume_s
            return rows[time_for_work * quicker > work]

        spread = pays(rows)
        places = tasks.nodes if len(spread) else ()
        for row in spread.tolist():
            fewest = _fewest_nodes(cluster, places[row], tasks.gpus[row])
            if len(pays(np.array([row]), fewest)) and cluster.move(row, gpu_model=models[row]):
                self._moved_in_vain[tasks.number[row]] = tasks.speed[row] <= speeds[row]


def _fewest_nodes(cluster: Cluster, own: tuple[int, ...], gpus: float) -> int:
    """The fewest nodes whose GPUs would hold these workers, with no other task moved."""
    nodes = cluster.nodes
    is_alike = (nodes.gpu_model == nodes.gpu_model[own[0]]) & nodes.up
    room = np.bincount(own, minlength=len(nodes)) + nodes.free_gpus // gpus * is_alike
    return int(np.sort(room)[::-1].cumsum().searchsorted(len(own))) + 1
