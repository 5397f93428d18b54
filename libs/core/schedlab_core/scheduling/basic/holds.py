"""Unless backfill is greedy, a task over its queue's maximum holds back the rest of that queue."""

from schedlab_core.compiled import inline_kernel, kernel
from schedlab_core.records import NONE, Record
from schedlab_core.scheduling.basic.state import BasicState
from schedlab_core.scheduling.parts.quotas import over_max
from schedlab_core.scheduling.parts.waiting import pass_over


@inline_kernel
def is_held(state: BasicState, queue: int) -> bool:
    """Whether this walk has met such a task in the queue."""
    held: bool = state.held_in[queue] == state.waiting.walk
    return held


@kernel
def hold_back(state: BasicState, request: Record) -> None:
    """Pass the task just met, which is over its queue's maximum or behind one that is."""
    queue = request["queue"]
    if not is_held(state, queue):
        state.held_in[queue] = state.waiting.walk
        state.claims.queues[queue]["over_max"] = over_max(state.cluster, request)
    pass_over(state.waiting, NONE)
