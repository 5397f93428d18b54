"""Whom a claim may evict.

Reclaiming ends. A task that evicts within its minimum is never a victim, so it does that once. A
task that evicts while it borrows is a victim of such claims only, which are thus finite.
"""

from schedlab_core.compiled import kernel
from schedlab_core.compiled.forest import after, before, first, last
from schedlab_core.records import NONE
from schedlab_core.scheduling.basic.claims import others_borrow
from schedlab_core.scheduling.basic.state import SchedulerState
from schedlab_core.scheduling.parts.quotas import borrowed, named, named_by
from schedlab_core.scheduling.parts.shortage import short_on_node
from schedlab_core.scheduling.parts.victims import begin, put_back, suffice, take

# How much of what a running task holds is within its queue's minimum, if it may be a victim at all.
EXEMPT, NOTHING, PART, EVERYTHING = 0, 1, 2, 4


@kernel
def take_borrowers(state: SchedulerState, number: int) -> bool:
    """For a request with a claim. Returns whether it began a search."""
    victims, request = state.victims, state.cluster.requests[number]
    beyond = borrowed(state.cluster, request, True)
    may_displace = beyond == 0 and named(state.cluster, request) & state.claims.unnamed != 0
    if not may_displace and not others_borrow(state.claims, request["queue"]):
        return False
    begin(victims, number, beyond)
    left = _sweep_borrowers(state)
    if left and victims.count and not suffice(victims):
        # What the queues can give up may have been spent on too many nodes to free any one.
        put_back(victims, 0)
        _take_node_by_node(state)
    if may_displace and not suffice(victims):
        put_back(victims, 0)
        _sweep_borrowers(state)
        _take_holders_of_the_unnamed(state)
    return True


@kernel
def _sweep_borrowers(state: SchedulerState) -> int:
    left = _sweep(state, NOTHING)
    return _sweep(state, PART) if left & PART else left


@kernel
def _take_holders_of_the_unnamed(state: SchedulerState) -> None:
    """A minimum of GPUs is no right to the CPU that another queue is guaranteed."""
    for level in range(len(state.by_start.roots)):
        task = last(state.by_start, level)
        while task != NONE and not suffice(state.victims):
            if _holds_the_unnamed(state, task):
                take(state.victims, task)
            task = before(state.by_start, task)


@kernel
def _holds_the_unnamed(state: SchedulerState, number: int) -> bool:
    """Whether, on one of its nodes, only the claim's minimum names anything that is short."""
    cluster, task = state.cluster, state.tasks.rows[number]
    request, claimant = cluster.requests[task["request"]], cluster.requests[state.victims.request]
    if state.victims.taken[number] or request["queue"] == claimant["queue"]:
        return False
    if task["guaranteed"] and task["evicted"]:
        return False
    its = named(cluster, request)
    ours_alone = named(cluster, claimant) & ~named_by(cluster.queues[request["queue"]])
    for row in range(task["first_worker"], task["first_worker"] + request["workers"]):
        short = short_on_node(cluster, state.tasks.workers[row]["node"], claimant)
        if short & ours_alone and not short & its:
            return True
    return False


@kernel
def _sweep(state: SchedulerState, wanted: int) -> int:
    """Take tasks of that standing until they suffice. Returns the standings of those it left."""
    victims, left = state.victims, 0
    for level in range(len(state.by_start.roots)):  # the lowest priority first
        task = last(state.by_start, level)  # then the latest start
        while task != NONE:
            standing = _standing(state, task)
            if standing == wanted and (wanted == NOTHING or _in_the_way_anywhere(state, task)):
                take(victims, task)
                if suffice(victims):
                    return 0
            else:
                left |= standing
            task = before(state.by_start, task)
    return left


@kernel
def _standing(state: SchedulerState, number: int) -> int:
    cluster, victims, task = state.cluster, state.victims, state.tasks.rows[number]
    if task["guaranteed"] or victims.taken[number]:
        return EXEMPT
    request = cluster.requests[task["request"]]
    if request["queue"] == cluster.requests[victims.request]["queue"]:
        return EXEMPT
    if task["evicted"] and victims.borrowed:
        return EXEMPT
    beyond = borrowed(cluster, request, False)
    if beyond == named(cluster, request):
        return NOTHING
    return PART if beyond else EVERYTHING


@kernel
def _in_the_way_anywhere(state: SchedulerState, number: int) -> bool:
    task = state.tasks.rows[number]
    workers = state.cluster.requests[task["request"]]["workers"]
    for row in range(task["first_worker"], task["first_worker"] + workers):
        if _in_the_way(state, number, state.tasks.workers[row]["node"]):
            return True
    return False


@kernel
def _in_the_way(state: SchedulerState, number: int, index: int) -> bool:
    """Whether the task borrows what is short on the node. If its queue's minimum names none of
    that: whether it borrows what the claim is for."""
    cluster = state.cluster
    request = cluster.requests[state.tasks.rows[number]["request"]]
    claimant = cluster.requests[state.victims.request]
    contested = short_on_node(cluster, index, claimant)
    if contested and not contested & named(cluster, request):
        contested = named(cluster, claimant) & ~state.victims.borrowed
    return contested & borrowed(cluster, request, False) != 0


@kernel
def _take_node_by_node(state: SchedulerState) -> None:
    """Keep only the victims up to the last that made room for a worker."""
    victims = state.victims
    _list_by_node(state)
    for index in range(len(state.first_on_node)):
        keep = victims.count
        for wanted in range(NOTHING, PART + 1):
            row = state.first_on_node[index]
            while row != NONE:
                task, unmet = state.on_node[row]["task"], victims.unmet
                if _standing(state, task) == wanted and (
                    wanted == NOTHING or _in_the_way(state, task, index)
                ):
                    take(victims, task)
                    if suffice(victims):
                        return
                    if victims.unmet < unmet:
                        keep = victims.count
                row = state.on_node[row]["next"]
        put_back(victims, keep)


@kernel
def _list_by_node(state: SchedulerState) -> None:
    """Link each node's workers that could be evicted, in the order in which victims are taken."""
    for index in range(len(state.first_on_node)):
        state.first_on_node[index] = NONE
    for level in range(len(state.by_start.roots) - 1, -1, -1):
        number = first(state.by_start, level)
        while number != NONE:
            if _standing(state, number) in (NOTHING, PART):
                task = state.tasks.rows[number]
                workers = state.cluster.requests[task["request"]]["workers"]
                for row in range(task["first_worker"], task["first_worker"] + workers):
                    index, link = state.tasks.workers[row]["node"], state.on_node[row]
                    link["task"], link["next"] = number, state.first_on_node[index]
                    state.first_on_node[index] = row
            number = after(state.by_start, number, 0)
