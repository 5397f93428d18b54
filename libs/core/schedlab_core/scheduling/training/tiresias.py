"""Discretised least attained service: Tiresias-L of Gu et al., "Tiresias", NSDI 2019.

There is one list more than there are thresholds, and arrivals join the first. A task whose service
reaches its list's threshold goes to the end of the next. Tasks run in order, list by list; then, in
each list, those that wait move behind those that run. With `promote_after`, a task that has waited
so many times as long as it ran returns to the first list, and both counts start again. Its wait in
the first list does not count.

The authors' simulator decides at every event. The one that decides in rounds, of Qiao et al.,
"Pollux", OSDI 2021, leaves each list in order of joining, and so by default does `round_s`.

Service includes start-up. `running_first` overrides whether waiting tasks move behind running ones.
"""

import math
from itertools import pairwise
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, field_validator

from schedlab_core.compiled import (
    Struct,
    array,
    entry,
    inline_kernel,
    integer,
    nested,
    real,
    small_kernel,
)
from schedlab_core.protocol.opening import Opening
from schedlab_core.records import Ints, Records, record
from schedlab_core.scheduling.parts.service import asked_gpus
from schedlab_core.scheduling.parts.tasks import RUNNING, WAITING
from schedlab_core.scheduling.parts.view import time_held
from schedlab_core.scheduling.training.list_scheduler import ListScheduler
from schedlab_core.scheduling.training.task_list import (
    TaskList,
    move_to_end,
    next_decision,
    run,
    sort,
    wake_at,
)
from schedlab_core.settings.section import Section
from schedlab_core.units import MILLI, NEVER, PositiveSeconds, to_micros


class Params(Section):
    by: Literal["gpu_time", "time"] = "gpu_time"
    thresholds: list[PositiveSeconds] = Field([3250, 7200])  # as in the authors' simulator
    promote_after: Annotated[float, Field(gt=0, strict=True)] | None = None
    round_s: PositiveSeconds | None = None
    running_first: bool | None = None  # by default, only without rounds

    @field_validator("thresholds", mode="before")
    @classmethod
    def _listed(cls, given: Any) -> Any:
        return [given] if isinstance(given, str | int | float) else given

    @field_validator("thresholds")
    @classmethod
    def _rising(cls, thresholds: list[float]) -> list[float]:
        for low, high in pairwise(thresholds):
            if to_micros(low) >= to_micros(high):
                raise ValueError(f"they must rise, but {high:.12g} s follows {low:.12g} s")
        return thresholds


STANDING = record(
    "level"  # its list, from 0
    " ran_before waited_before"  # what does not count, of its time on nodes and in the queue
)


class TiresiasState(Struct):
    tasks: TaskList = nested(TaskList)
    standings: Records = array(STANDING)  # by task
    thresholds: Ints = array()
    by_gpus: int = integer()
    running_first: int = integer()
    promote_after: float = real()  # 0 for never


@entry
def decide_by_tiresias(state: TiresiasState) -> int:
    tasks, view = state.tasks, state.tasks.view
    while next_decision(tasks):
        for number in tasks.commands.active[: tasks.count]:  # by submission
            _change_list(state, number)
            tasks.keys[number] = state.standings[number]["level"]
        sort(tasks)
        run(tasks)
        delay = NEVER
        for number in tasks.numbers[: tasks.count]:
            if view.tasks.rows[number]["state"] == RUNNING:
                _excuse_start_up(state, number)
                delay = min(delay, _until_demotion(state, number))
            else:
                tasks.keys[number] += 0.5 * state.running_first  # to the end of its list
                delay = min(delay, _until_promotion(state, number))
        sort(tasks)
        wake_at(tasks, view.now + delay)
    return 0


@inline_kernel
def _change_list(state: TiresiasState, number: int) -> None:
    standing = state.standings[number]
    while _until_demotion(state, number) <= 0:
        if not standing["level"]:
            standing["waited_before"] += _waited(state, number)
        standing["level"] += 1
        move_to_end(state.tasks, number)
    if _until_promotion(state, number) <= 0:
        standing["ran_before"] += _ran(state, number)
        standing["level"] = 0
        move_to_end(state.tasks, number)


@inline_kernel
def _until_demotion(state: TiresiasState, number: int) -> int:
    """For how much longer it may run in its list."""
    level = state.standings[number]["level"]
    if level == len(state.thresholds):
        return NEVER
    # A task with no GPU counts as one, or it would never leave the first list.
    gpus = (asked_gpus(state.tasks.view, number) or MILLI) if state.by_gpus else MILLI
    return _rounded_up(float(state.thresholds[level]) * MILLI / gpus) - _ran(state, number)


@inline_kernel
def _until_promotion(state: TiresiasState, number: int) -> int:
    waits = state.tasks.view.tasks.rows[number]["state"] == WAITING
    if not (state.promote_after and waits and state.standings[number]["level"]):
        return NEVER
    return _rounded_up(state.promote_after * _ran(state, number)) - _waited(state, number)


@inline_kernel
def _excuse_start_up(state: TiresiasState, number: int) -> None:
    """Or else promoted tasks whose start-up outlasts the first list would take turns for ever."""
    standing, now = state.standings[number], state.tasks.view.now
    segment = state.tasks.commands.service.rows[number]
    is_promoted = standing["ran_before"] and not standing["level"]
    start_up = segment["work_start"] - now
    if is_promoted and segment["since"] == now and start_up >= _until_demotion(state, number):
        standing["ran_before"] += start_up


@small_kernel
def _ran(state: TiresiasState, number: int) -> int:
    ran: int = time_held(state.tasks.view, number) - state.standings[number]["ran_before"]
    return ran


@small_kernel
def _waited(state: TiresiasState, number: int) -> int:
    view = state.tasks.view
    waited: int = view.now - view.tasks.rows[number]["submit"] - time_held(view, number)
    return waited - int(state.standings[number]["waited_before"])


@small_kernel
def _rounded_up(micros: float) -> int:
    return math.ceil(min(micros, float(NEVER)))


class Tiresias(ListScheduler):
    """The tasks that have had the least service, in a few steps, run first; needs no estimates."""

    params = Params
    entries = (*ListScheduler.entries, decide_by_tiresias)

    def __init__(self, opening: Opening) -> None:
        params = Params.model_validate(opening.scheduler_params)
        super().__init__(opening, params.round_s)
        first = not params.round_s if params.running_first is None else params.running_first
        self._state = TiresiasState(
            tasks=self._tasks,
            standings=np.zeros(opening.task_count, STANDING),
            thresholds=np.array([*map(to_micros, params.thresholds)], np.int64),
            by_gpus=int(params.by == "gpu_time"),
            running_first=int(first),
            promote_after=params.promote_after or 0.0,
        )
        self._rule = decide_by_tiresias.bind(self._state)

    def _behind(self, task: int) -> str:
        level, lists = self._state.standings[task]["level"] + 1, len(self._state.thresholds) + 1
        return f"in list {level} of {lists}, behind tasks that run"
