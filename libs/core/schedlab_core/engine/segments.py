"""Beginning and ending a task's time on its nodes.

An attempt is a run of segments, each with its own workers. A suspension ends a segment and keeps
its work. A finish, a preemption or a fault ends the attempt too.

Invariants: a segment's placements are consecutive rows, which differ only in workers, node and
what they hold. A task's `saved` and `work_done` add up to the `work` of its closed segments.
"""

from schedlab_core.compiled import inline_kernel, small_kernel
from schedlab_core.engine.progress import (
    advance,
    attempt_setup,
    course_left,
    work_checkpointed,
    work_done,
)
from schedlab_core.engine.state import (
    COMPLETED,
    FINISHED,
    INTERRUPTED,
    MOVED,
    PREEMPTED,
    RESIZED,
    RETURNING,
    RUNNING,
    STILL_RUNNING,
    SUSPENDED,
    WAITING,
    EngineState,
)
from schedlab_core.model.cluster import charge_workers, hold_amounts
from schedlab_core.model.run_time import (
    finish_time,
    note_image,
    segment_times,
    stretch,
    time_factor,
)
from schedlab_core.model.speed import has_rates
from schedlab_core.model.uneven import charged_workers
from schedlab_core.protocol.agenda import FINISH, add, cancel
from schedlab_core.records import NONE, Record
from schedlab_core.units import NEVER


@inline_kernel
def set_state(state: EngineState, task: Record, new: int) -> None:
    """Change a task's state now, and keep the counts of waiting tasks."""
    change = int(new == WAITING) - int(task["state"] == WAITING)
    state.waiting += change
    state.waiting_finite += change * int(task["duration"] < NEVER)
    state.last_change = state.now
    task["state"] = new


@small_kernel
def begin_segment(state: EngineState, number: int, first: int, workers: int) -> None:
    """Start or resume a task whose workers are in the placements from row `first` on."""
    cluster, task, rows = state.cluster, state.tasks[number], state.placements
    request, previous = cluster.requests[task["request"]], NONE
    if task["segments"]:
        previous = task["placement"]
        _name_change(state, previous, workers)
    else:
        _begin_attempt(state, task)
    setup = state.measured_delay + state.resume_cost + task["unpaid"]
    own = rows[first : state.placed]
    work_start, factor = segment_times(cluster, request, own, workers, state.now, setup)
    for at in range(first, state.placed):
        row = rows[at]
        row["task"], row["attempt"], row["segment"] = number, task["attempts"] - 1, task["segments"]
        row["rows"], row["previous"] = len(own), previous
        row["start"], row["work_start"], row["factor"] = state.now, work_start, factor
        row["outcome"], row["fault"] = STILL_RUNNING, NONE
        note_image(cluster, row["node"], request, state.now)
    task["placement"] = first
    task["segments"] += 1
    task["slowed"] |= not has_rates(request) and factor > time_factor(request, workers, 1.0)
    task["finish"] = finish_time(work_start, course_left(state, task), factor, task["fraction"])
    set_state(state, task, RUNNING)
    charge_workers(cluster, request, charged_workers(request, workers))
    add(state.agenda, FINISH, number, task["finish"])


@inline_kernel
def _begin_attempt(state: EngineState, task: Record) -> None:
    task["unpaid"], task["slowed"] = attempt_setup(state, task), 0
    task["last_start"] = state.now
    if task["attempts"] == 0:
        task["first_start"] = state.now
    task["attempts"] += 1


@small_kernel
def _name_change(state: EngineState, first: int, workers: int) -> None:
    """Record a segment that was suspended in this very instant as moved or resized."""
    lead = state.placements[first]
    if lead["end"] == state.now:
        outcome = MOVED if workers == _size(state, first) else RESIZED
        for at in range(first, first + lead["rows"]):
            state.placements[at]["outcome"] = outcome


@inline_kernel
def _size(state: EngineState, first: int) -> int:
    """Return the number of workers in the segment that begins at this row."""
    last = state.placements[first + state.placements[first]["rows"] - 1]
    workers: int = last["worker"] + last["count"]
    return workers


@small_kernel
def end_segment(state: EngineState, number: int, outcome: int) -> None:
    """Close a task's segment now. Unless it is still running, its resources are free."""
    cluster, task = state.cluster, state.tasks[number]
    request, first = cluster.requests[task["request"]], task["placement"]
    lead, earlier = state.placements[first], work_done(state, task)
    if outcome == FINISHED:
        work = task["duration"] - task["saved"] - earlier
        _note_advance(state)
    else:
        _stop_early(state, task, lead)
        work = work_done(state, task) - earlier
    kept = stretch(work, lead["factor"])
    for at in range(first, first + lead["rows"]):
        row = state.placements[at]
        row["end"], row["outcome"], row["work"], row["kept"] = state.now, outcome, work, kept
        if outcome != STILL_RUNNING:
            count, cpu, memory = row["count"], row["cpu"], row["memory"]
            if count > 1:
                cpu, memory = cpu // count, memory // count
            hold_amounts(cluster, row["node"], request, row["devices"], -count, cpu, memory)
    cancel(state.agenda, number)
    if outcome == STILL_RUNNING:
        return
    charge_workers(cluster, request, -charged_workers(request, _size(state, first)))
    if outcome in (PREEMPTED, INTERRUPTED):
        _fall_back(state, task)
        set_state(state, task, RETURNING)
    else:
        set_state(state, task, WAITING if outcome == SUSPENDED else COMPLETED)


@small_kernel
def has_advanced(state: EngineState, task: Record) -> bool:
    """Return whether a running task has done work that counts in its segment."""
    since = state.placements[task["placement"]]["work_start"] - task["unpaid"]
    advanced: bool = state.now > since and (task["finish"] < NEVER or state.has_time_limit != 0)
    return advanced


@inline_kernel
def _note_advance(state: EngineState) -> None:
    state.idle_wakes = state.cut_short = 0
    state.last_advance = state.now


@small_kernel
def _stop_early(state: EngineState, task: Record, lead: Record) -> None:
    state.cut_short = 1
    if has_advanced(state, task):
        _note_advance(state)
    advance(state, task, lead["work_start"], lead["factor"])


@small_kernel
def _fall_back(state: EngineState, task: Record) -> None:
    """End an attempt at its last checkpoint, and take later work from the segments that did it."""
    saved = work_checkpointed(state, task)
    lost, first = work_done(state, task) - saved, task["placement"]
    while lost:
        lead = state.placements[first]
        work = max(lead["work"] - lost, 0)
        lost -= lead["work"] - work
        for at in range(first, first + lead["rows"]):
            state.placements[at]["work"] = work
            state.placements[at]["kept"] = stretch(work, lead["factor"])
        first = lead["previous"]
    task["saved"] += saved
    task["segments"] = task["done"] = 0
    task["fraction"] = 0.0
