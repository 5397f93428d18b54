"""Evicting running tasks for a waiting one: only if it then starts, and none that it can spare."""

from schedlab_core.compiled import kernel
from schedlab_core.model.cluster import charge, hold
from schedlab_core.model.fit import room, total_room
from schedlab_core.model.forest import before, last
from schedlab_core.model.protocol import NONE, PREEMPT, UNLIMITED, Record
from schedlab_core.scheduling.quotas import within_min
from schedlab_core.scheduling.starts import decide, forget, occupy_task, plan
from schedlab_core.scheduling.state import RECLAIM, SchedulerState


@kernel
def make_room(state: SchedulerState, number: int) -> bool:
    """Evict for a task that does not fit, and plan it. If that fails, nothing changes."""
    count = _find_victims(state, state.tasks.rows[number]["request"])
    for at in range(count):
        occupy_task(state, state.victims[at], -1)
    planned = count > 0 and plan(state, number)
    for at in range(count):
        if planned:
            decide(state, PREEMPT, state.victims[at])
            forget(state, state.victims[at])
            state.horizon = state.now + 1
        else:
            occupy_task(state, state.victims[at], 1)
    return planned


@kernel
def _find_victims(state: SchedulerState, number: int) -> int:
    """List them in `victims` and return how many: 0 if no eviction would do."""
    cluster, victims = state.cluster, state.victims
    request = cluster.requests[number]
    levels = state.levels[number]
    if state.preemption == RECLAIM:
        charge(cluster, request, 1)
        levels = len(state.by_start.roots) if within_min(cluster, request["queue"]) else 0
        charge(cluster, request, -1)
    if levels == 0:
        return 0
    lacking = request["workers"]
    if lacking > 1:
        lacking -= total_room(cluster, request, UNLIMITED)
    taken = 0
    for level in range(levels):  # the lowest priority first, then the latest start
        task = last(state.by_start, level)
        while task != NONE and lacking > 0:
            if state.preemption != RECLAIM or _may_reclaim(state, task, request):
                lacking -= _shift(state, task, -1, request)
                victims[taken] = task
                taken += 1
            task = before(state.by_start, task)
    for at in range(taken - 1, -1, -1):
        if lacking <= 0:
            change = _shift(state, victims[at], 1, request)
            if lacking - change <= 0:
                lacking -= change
                victims[at] = NONE  # spared
            else:
                _shift(state, victims[at], -1, request)
    count = 0
    for at in range(taken):
        if victims[at] != NONE:
            _shift(state, victims[at], 1, request)
            victims[count] = victims[at]
            count += 1
    return count if lacking <= 0 else 0


@kernel
def _may_reclaim(state: SchedulerState, number: int, request: Record) -> bool:
    task = state.tasks.rows[number]
    queue = state.cluster.requests[task["request"]]["queue"]
    if task["protected"] or queue == request["queue"]:
        return False
    return not within_min(state.cluster, queue)


@kernel
def _shift(state: SchedulerState, number: int, sign: int, wanted: Record) -> int:
    """Put a task back or take it off, on trial. Returns the change in room for `wanted`."""
    cluster, task = state.cluster, state.tasks.rows[number]
    request = cluster.requests[task["request"]]
    change = 0
    for row in range(task["workers"], task["workers"] + request["workers"]):
        worker = state.tasks.workers[row]
        change -= room(cluster, worker["node"], wanted)
        hold(cluster, worker["node"], request, worker["devices"], sign)
        change += room(cluster, worker["node"], wanted)
    charge(cluster, request, sign)
    return change
