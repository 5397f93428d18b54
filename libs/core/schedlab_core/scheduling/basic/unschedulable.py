"""Whether a whole group of waiting tasks is unschedulable for lack of room.

It is if its least request does not fit. Where any task may evict, that request is given the group's
highest priority, and the room of all tasks below it. A node that is closed even to the group's
shortest task has no room. Tasks that keep to one GPU model need all their room on one.

Invariant: a group's least request had no room when the log of freed nodes was `unfit_at` long, and
only the nodes in later entries can have gained any. The same then holds of the group's halves.
"""

from schedlab_core.compiled import inline_kernel, kernel
from schedlab_core.model.fit import room
from schedlab_core.model.gpu_models import devices_of
from schedlab_core.records import NONE
from schedlab_core.scheduling.basic.running import room_by_evicting
from schedlab_core.scheduling.basic.state import BasicState
from schedlab_core.scheduling.parts.downtime import soonest_end
from schedlab_core.scheduling.parts.placer import freed_node, may_fit
from schedlab_core.scheduling.parts.waiting import ANY_MODELS, UNEVEN


@kernel
def group_may_fit(state: BasicState) -> bool:
    """False if no task of the current group has room."""
    waiting, placer = state.waiting, state.placer
    group = waiting.groups[waiting.group]
    if group["odd"] & UNEVEN:
        return True
    if group["kind"] != NONE:  # then the placer knows, and it remembers longer
        fits = may_fit(placer, group["kind"])
        if not (state.drains if fits else state.any_may_evict):
            return fits
    state.until = soonest_end(state.planner.downtime, group["length"]) if state.drains else 0
    if group["parent"] != NONE:
        group["unfit_at"] = max(group["unfit_at"], waiting.groups[group["parent"]]["unfit_at"])
    spans = group["models"] == ANY_MODELS
    if placer.freed - group["unfit_at"] <= len(placer.freed_log):
        while group["unfit_at"] < placer.freed:
            if _room(state, freed_node(placer, group["unfit_at"])):
                break
            group["unfit_at"] += 1
        if group["unfit_at"] == placer.freed:
            return False
        if spans and state.cluster.requests[waiting.least]["workers"] == 1:
            return True
    for model in range(1 if spans else state.cluster.models):
        if group["models"] >> model & 1 and _has_room(state, NONE if spans else model):
            return True
    group["unfit_at"] = placer.freed
    return False


@kernel
def _has_room(state: BasicState, model: int) -> bool:
    """On the nodes that have this model, or on all for NONE."""
    cluster, group = state.cluster, state.waiting.groups[state.waiting.group]
    workers = asked = cluster.requests[state.waiting.least]["workers"]
    index, nodes = group["witness"], len(cluster.nodes)  # a node that had room last time
    for _ in range(nodes):
        found = _room(state, index) if model == NONE or devices_of(cluster, index, model) else 0
        if found:
            workers -= found
            if workers <= 0:
                return True
        index = index + 1 if index + 1 < nodes else 0
        if workers == asked:
            group["witness"] = index
    return False


@inline_kernel
def _room(state: BasicState, index: int) -> int:
    requests, waiting = state.cluster.requests, state.waiting
    if state.until and state.planner.downtime.open_until[index] < state.until:
        return 0
    workers = room(state.cluster, index, requests[waiting.least])
    if state.any_may_evict and workers < requests[waiting.least]["workers"]:
        priority = requests[waiting.most]["priority"]
        workers = room_by_evicting(state.running, index, requests[waiting.least], priority)
    return workers
