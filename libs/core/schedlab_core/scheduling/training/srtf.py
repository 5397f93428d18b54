"""Shortest remaining time first: a baseline of Gu et al., "Tiresias", NSDI 2019.

The previous list, with the arrivals at its end, is sorted by the estimate of what is left, and run
in order. The sort is stable. By `gpu_time` this is their shortest remaining service first.

By `gpu_time`, a task with no GPU goes first.
"""

from typing import Literal

import numpy as np

from schedlab_core.compiled import Struct, entry, integer, nested
from schedlab_core.protocol.opening import Opening
from schedlab_core.scheduling.parts.service import asked_gpus, work_left
from schedlab_core.scheduling.training.list_scheduler import ListScheduler
from schedlab_core.scheduling.training.task_list import TaskList, next_decision, run, sort, wake_at
from schedlab_core.settings.section import Section
from schedlab_core.units import NEVER, PositiveSeconds


class Params(Section):
    by: Literal["time", "gpu_time"] = "time"
    round_s: PositiveSeconds | None = None


class SrtfState(Struct):
    tasks: TaskList = nested(TaskList)
    by_gpus: int = integer()


@entry
def decide_by_srtf(state: SrtfState) -> int:
    tasks = state.tasks
    while next_decision(tasks):
        for number in tasks.numbers[: tasks.count]:
            left = work_left(tasks.commands.service, number)
            weight = asked_gpus(tasks.view, number) if state.by_gpus else 1
            tasks.keys[number] = float(left) * weight if left < NEVER else np.inf
        sort(tasks)
        run(tasks)
        wake_at(tasks, NEVER)
    return 0


class Srtf(ListScheduler):
    """The tasks with the least time left, by their estimates, run first and suspend the others."""

    params = Params
    entries = (*ListScheduler.entries, decide_by_srtf)

    def __init__(self, opening: Opening) -> None:
        params = Params.model_validate(opening.scheduler_params)
        super().__init__(opening, params.round_s)
        self._state = SrtfState(tasks=self._tasks, by_gpus=int(params.by == "gpu_time"))
        self._rule = decide_by_srtf.bind(self._state)

    def _behind(self, task: int) -> str:
        return f"behind tasks with no more {'GPU time' if self._state.by_gpus else 'time'} left"
