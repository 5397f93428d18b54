"""How far a task has come: its work, its checkpoints and its set-up.

Work is counted in microseconds at the speed 1, at which a task takes its duration. An attempt's
*course* is the work that no checkpoint has saved, with a pause after every `interval` of it.

Invariants: `saved` changes only when an attempt ends. While one lasts, 0 <= `done` < its course,
and 0 <= `fraction` < 1 is the part of a microsecond beyond `done`, so rounding never adds up.
"""

from schedlab_core.compiled import inline_kernel, small_kernel
from schedlab_core.engine.state import EngineState
from schedlab_core.model.run_time import (
    later,
    least_time,
    size_range,
    time_factor,
    unpaid_setup,
    work_until,
)
from schedlab_core.model.speed import has_rates
from schedlab_core.records import Record
from schedlab_core.units import NEVER


@inline_kernel
def attempt_setup(state: EngineState, task: Record) -> int:
    """Return the set-up that the task's next attempt pays once, however many segments it has."""
    setup: int = task["transmit"] + (state.restart_cost if task["attempts"] else 0)
    return setup


@small_kernel
def course(state: EngineState, task: Record, total: int) -> int:
    """Return the unsaved part of `total`, with a pause for each checkpoint but none at the end."""
    if total >= NEVER:
        return NEVER
    work: int = max(total - task["saved"], 1)
    if task["interval"]:
        pauses = (work - 1) // task["interval"]
        work += min(pauses, NEVER // (state.checkpoint_cost + 1)) * state.checkpoint_cost
    return min(work, NEVER)


@small_kernel
def course_left(state: EngineState, task: Record) -> int:
    whole = course(state, task, task["duration"])
    left: int = whole - task["done"] if whole < NEVER else NEVER
    return left


@small_kernel
def run_time_bound(state: EngineState, task: Record) -> int:
    """Return the least time that the task's next attempt can take, on any nodes at any size."""
    fixed = state.cluster.decision_delay + state.resume_cost + attempt_setup(state, task)
    request, factor = state.cluster.requests[task["request"]], 1.0
    if has_rates(request):
        factor = 1 / state.top_speeds[task["request"]]
    elif state.may_resize:
        factor = time_factor(request, size_range(request)[1], 1.0)
    return later(fixed, least_time(course(state, task, task["duration"]), factor))


@small_kernel
def advance(state: EngineState, task: Record, work_start: int, factor: float) -> None:
    """Credit an unfinished task with what its segment has paid and done by now."""
    task["unpaid"] = unpaid_setup(state.now, work_start, task["unpaid"])
    gained, fraction = work_until(state.now, work_start, factor, task["fraction"])
    task["fraction"] = fraction
    task["done"] = min(task["done"] + gained, course(state, task, task["duration"]) - 1)


@inline_kernel
def work_checkpointed(state: EngineState, task: Record) -> int:
    """Return the work of this attempt up to its last complete checkpoint."""
    interval: int = task["interval"]
    if interval == 0:
        return 0
    checkpoints: int = task["done"] // (interval + state.checkpoint_cost)
    return checkpoints * interval


@inline_kernel
def work_done(state: EngineState, task: Record) -> int:
    """Return the work of this attempt so far, without its pauses."""
    done: int = task["done"]
    interval: int = task["interval"]
    if interval == 0:
        return done
    return work_checkpointed(state, task) + min(done % (interval + state.checkpoint_cost), interval)
