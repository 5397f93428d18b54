"""What a scheduler knows of each task."""

import numpy as np

from schedlab_core.compiled import Struct, array, inline_kernel, integer
from schedlab_core.model.cluster import Cluster, hold_amounts
from schedlab_core.model.fit import device_count
from schedlab_core.records import Record, Records, record
from schedlab_core.units import MILLI

UNSEEN, WAITING, RUNNING, AWAY = range(4)

TASK = record(
    "state request submit setup estimate bound"
    " time_held"  # for which it has held resources; while it runs, less the present time
    " workers"  # how many it has or is planned with; as it asks, unless it is resized
    " first_worker"  # its first row among the workers
    " window"  # in which it was last submitted
)
WORKER = record("node devices cpu memory")  # the amounts are 0 where they are the request's


class Tasks(Struct):
    rows: Records = array(TASK)
    workers: Records = array(WORKER)
    worker_count: int = integer()

    def __init__(self, tasks: int, workers: int) -> None:
        super().__init__(rows=np.zeros(tasks, TASK), workers=np.zeros(workers, WORKER))


@inline_kernel
def hold_worker(cluster: Cluster, request: Record, worker: Record, sign: int) -> None:
    """Put a worker on its node (sign 1), or take it off (sign -1)."""
    cpu, memory = worker["cpu"] or request["cpu"], worker["memory"] or request["memory"]
    hold_amounts(cluster, worker["node"], request, worker["devices"], sign, cpu, memory)


@inline_kernel
def most_held(request: Record, worker: Record) -> tuple[int, int, int]:
    """The CPU and the memory that a worker holds, and the most that it does of GPUs."""
    gpu = request["gpus"] * request["gpu_share"]
    if request["total_gpus"]:
        gpu = device_count(worker["devices"]) * MILLI
    return worker["cpu"] or request["cpu"], worker["memory"] or request["memory"], gpu
