"""Unless backfill is greedy, a task over its queue's maximum holds back the rest of that queue."""

from schedlab_core.compiled import inline_kernel, kernel
from schedlab_core.records import NONE
from schedlab_core.scheduling.basic.state import BasicState
from schedlab_core.scheduling.parts.quotas import over_max
from schedlab_core.scheduling.parts.walk import pass_over


@inline_kernel
def is_held(state: BasicState, queue: int) -> bool:
    """Whether this walk has met such a task in the queue."""
    held: bool = state.held_in[queue] == state.waiting.walk
    return held


@kernel
def hold_back(state: BasicState, number: int) -> None:
    """Pass a task with this request, which is over its queue's maximum or behind one that is."""
    request = state.cluster.requests[number]
    if not is_held(state, request["queue"]):
        state.held_in[request["queue"]] = state.waiting.walk
        state.claims.queues[request["queue"]]["over_max"] = over_max(state.cluster, request)
    pass_over(state.waiting, number, NONE)
