"""Evicting running tasks for a waiting one: only if it then starts, and none that it can spare."""

from schedlab_core.compiled import kernel
from schedlab_core.compiled.forest import before, first, last
from schedlab_core.model.fit import within_max
from schedlab_core.protocol.decisions import PREEMPT
from schedlab_core.records import NONE
from schedlab_core.scheduling.basic.claims import has_claim
from schedlab_core.scheduling.basic.reclaim import take_borrowers
from schedlab_core.scheduling.basic.starts import forget
from schedlab_core.scheduling.basic.state import RECLAIM, SchedulerState
from schedlab_core.scheduling.parts.placement import plan
from schedlab_core.scheduling.parts.victims import begin, conclude, suffice, take
from schedlab_core.scheduling.parts.view import decide, occupy_task, release


@kernel
def make_room(state: SchedulerState, number: int) -> bool:
    """Evict for a task that does not fit or is over its queue's maximum, and plan it.

    If that fails, nothing changes.
    """
    victims, request = state.victims, state.tasks.rows[number]["request"]
    if state.preemption == RECLAIM:
        if not has_claim(state.claims, request) or not take_borrowers(state, request):
            return False
    elif not _take_lower_priorities(state, request):
        return False
    conclude(victims)
    for at in range(victims.count):
        occupy_task(state.view, victims.chosen[at], -1)
    planned = victims.count > 0 and plan(state.view, number)
    for at in range(victims.count):
        if planned:
            decide(state.view, PREEMPT, victims.chosen[at])
            release(state.view, victims.chosen[at])
            forget(state, victims.chosen[at])
            state.view.horizon = state.view.now + 1
        else:
            occupy_task(state.view, victims.chosen[at], 1)
    return planned


@kernel
def _take_lower_priorities(state: SchedulerState, number: int) -> bool:
    """Returns whether it began a search."""
    victims, requests = state.victims, state.cluster.requests
    if not _may_outrank(state, number):
        return False
    begin(victims, number, 0)
    for level in range(state.levels[number]):  # the lowest priority first, then the latest start
        task = last(state.by_start, level)
        while task != NONE and not suffice(victims):
            queue = requests[state.tasks.rows[task]["request"]]["queue"]
            if victims.lacking > 0 or queue == requests[number]["queue"]:
                take(victims, task)
            task = before(state.by_start, task)
    return True


@kernel
def _may_outrank(state: SchedulerState, number: int) -> bool:
    """False rules out a search. Over its maximum, a request needs a victim in its own queue."""
    request, lowest = state.cluster.requests[number], 0
    if not within_max(state.cluster, request):
        task = first(state.by_queue, request["queue"])
        if task == NONE:
            return False
        lowest = state.by_queue.links[task]["key"]
    some: bool = lowest < state.levels[number]
    return some
