"""All that is kept of a trial on an agent's behalf."""

import numpy as np
from numpy.typing import NDArray

from schedlab_core.compiled import Struct, array, integer, nested, real
from schedlab_core.compiled.forest import Forest
from schedlab_core.records import UNLIMITED, Floats, Ints
from schedlab_core.scheduling.agent.fit_cache import FitCache
from schedlab_core.scheduling.agent.slots import Slots
from schedlab_core.scheduling.parts.planner import Planner
from schedlab_core.scheduling.parts.view import View

TASK_FEATURES = ("present", "can_start", "cpu", "memory", "gpus", "workers", "estimate", "age")
CLUSTER_FEATURES = ("cpu", "memory", "gpus", "failed", "waiting", "running", "next_finish")
TASK_WIDTH = len(TASK_FEATURES)
CPU, MEMORY, GPU = range(3)


def observation_size(slots: int) -> int:
    return slots * TASK_WIDTH + len(CLUSTER_FEATURES)


class AgentState(Struct):
    view: View = nested(View)
    planner: Planner = nested(Planner)
    slots: Slots = nested(Slots)
    fit_cache: FitCache = nested(FitCache)
    rejects: int = integer()  # under `when_full: reject`

    is_asking: int = integer()  # whether it has stopped within an instant, for an action
    action: int = integer()  # a slot, or the number of slots to wait
    mask: NDArray[np.int8] = array(np.int8)  # by action
    observation: NDArray[np.float32] = array(np.float32)

    instant: int = integer()  # counts them
    declined_in: Ints = array()  # by task: the last instant in which the policy refused it
    running: Forest = nested(Forest)  # one tree, by estimated end
    running_count: int = integer()
    ending_count: int = integer()  # of the running tasks, those that will ever end
    failed_count: int = integer()  # nodes, GPUs and links that are out of service
    held: Floats = array(np.float64)  # by CPU, MEMORY and GPU, like the next two
    capacity: Floats = array(np.float64)
    largest: Floats = array(np.float64)  # the most that an idle node has

    # The rest is of the tasks that were submitted in the measured span, ends included.
    measured_from: int = integer()
    measured_to: int = integer()
    measured_waiting: int = integer()
    measured_running: int = integer()
    rejected: int = integer()
    counted_until: int = integer()
    time_waiting: float = real()  # microseconds, summed over tasks
    time_running: float = real()

    def __init__(self, planner: Planner, slots: int, *, rejects: bool) -> None:
        view = planner.view
        nodes, tasks = view.cluster.nodes, len(view.tasks.rows)
        free = np.array([nodes["free_cpu"], nodes["free_memory"], nodes["free_gpu"]], np.float64)
        free[free >= UNLIMITED] = np.inf
        super().__init__(
            view=view,
            planner=planner,
            slots=Slots(view, slots),
            fit_cache=FitCache(view.placer),
            rejects=int(rejects),
            mask=np.zeros(slots + 1, np.int8),
            observation=np.zeros(observation_size(slots), np.float32),
            declined_in=np.zeros(tasks, np.int64),
            running=Forest(1, tasks),
            held=np.zeros(len(free)),
            capacity=free.sum(axis=1).clip(1),
            largest=free.max(axis=1).clip(1),
        )
