"""An attempt is a task's time on its nodes: how it begins, ends and keeps its work."""

from schedlab_core.compiled import small_kernel
from schedlab_core.engine.finishes import expect, withdraw
from schedlab_core.engine.state import (
    COMPLETED,
    FINISHED,
    RETURNING,
    RUNNING,
    STILL_RUNNING,
    EngineState,
)
from schedlab_core.model.cluster import charge, hold
from schedlab_core.model.fit import device_count
from schedlab_core.model.run_time import fetch_time, later, note_image, slowdown_factor, stretch
from schedlab_core.records import Record
from schedlab_core.units import NEVER


@small_kernel
def setup_time(state: EngineState, task: Record) -> int:
    setup: int = task["transmit"] + (state.restart_cost if task["attempts"] else 0)
    return setup


@small_kernel
def work_left(state: EngineState, task: Record, total: int) -> int:
    """What remains of `total`, with a pause for each checkpoint but none at the end."""
    if total >= NEVER:
        return NEVER
    work: int = max(total - task["saved"], 1)
    if task["interval"]:
        pauses = (work - 1) // task["interval"]
        work += min(pauses, NEVER // (state.checkpoint_cost + 1)) * state.checkpoint_cost
    return min(work, NEVER)


@small_kernel
def run_time_bound(state: EngineState, task: Record) -> int:
    fixed = state.cluster.decision_delay + setup_time(state, task)
    return later(fixed, work_left(state, task, task["duration"]))


@small_kernel
def begin_attempt(state: EngineState, number: int) -> None:
    """Start a task whose workers are the last rows of the placements."""
    cluster, task = state.cluster, state.tasks[number]
    request = cluster.requests[task["request"]]
    task["placement"] = state.placed - request["workers"]
    fetch, factor = 0, 1.0
    for row in range(task["placement"], state.placed):
        worker = state.placements[row]
        fetch = max(fetch, fetch_time(cluster, worker["node"], request, state.now))
        factor = max(factor, slowdown_factor(cluster, request, device_count(worker["devices"])))
        note_image(cluster, worker["node"], request, state.now)
    delay = cluster.decision_delay + state.measured_delay + setup_time(state, task)
    task["work_start"] = later(state.now + delay, fetch)
    work = stretch(work_left(state, task, task["duration"]), factor)
    task["finish"] = later(task["work_start"], work)
    task["factor"] = factor
    task["state"] = RUNNING
    task["last_start"] = state.now
    if task["attempts"] == 0:
        task["first_start"] = state.now
    task["attempts"] += 1
    charge(cluster, request, 1)
    expect(state.running, number, task["finish"])


@small_kernel
def end_attempt(state: EngineState, number: int, outcome: int) -> None:
    """Close a task's attempt now. Unless it is still running, its resources are free."""
    cluster, task = state.cluster, state.tasks[number]
    request = cluster.requests[task["request"]]
    work = _work_kept(state, task, outcome)
    task["saved"] += work
    for row in range(task["placement"], task["placement"] + request["workers"]):
        worker = state.placements[row]
        worker["end"], worker["outcome"] = state.now, outcome
        worker["work_start"] = task["work_start"]
        worker["kept"] = stretch(work, task["factor"])
        if outcome != STILL_RUNNING:
            hold(cluster, worker["node"], request, worker["devices"], -1)
    withdraw(state.running, number)
    if outcome != STILL_RUNNING:
        charge(cluster, request, -1)
        task["state"] = COMPLETED if outcome == FINISHED else RETURNING


@small_kernel
def _work_kept(state: EngineState, task: Record, outcome: int) -> int:
    remaining: int = task["duration"] - task["saved"]
    if outcome == FINISHED:
        return remaining
    elapsed = int(max(state.now - task["work_start"], 0) / task["factor"])
    interval: int = task["interval"]
    if interval == 0:
        return elapsed if outcome == STILL_RUNNING else 0
    cycle = interval + state.checkpoint_cost
    checkpoints = min(elapsed // cycle, (remaining - 1) // interval)
    unsaved = min(elapsed - checkpoints * cycle, interval)
    return checkpoints * interval + (unsaved if outcome == STILL_RUNNING else 0)
