"""What a scheduler knows of each task."""

import numpy as np

from schedlab_core.compiled import Struct, array, integer
from schedlab_core.records import Records, record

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
