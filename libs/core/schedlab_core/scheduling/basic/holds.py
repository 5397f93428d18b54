"""Unless backfill is greedy, a task over its queue's maximum holds back the rest of that queue."""

from schedlab_core.compiled import inline_kernel, kernel
from schedlab_core.records import NONE
from schedlab_core.scheduling.basic.alike import pass_alike
from schedlab_core.scheduling.basic.state import BasicState
from schedlab_core.scheduling.parts.quotas import over_max


@inline_kernel
def is_held(state: BasicState, queue: int) -> bool:
    """Whether this walk has met such a task in the queue."""
    held: bool = state.held_in[queue] == state.waiting.walk
    return held


@kernel
def hold_back(state: BasicState, number: int) -> None:
    """Pass a task that is over its queue's maximum, or behind one that is."""
    request = state.cluster.requests[state.tasks.rows[number]["request"]]
    if not is_held(state, request["queue"]):
        state.held_in[request["queue"]] = state.waiting.walk
        state.claims.queues[request["queue"]]["over_max"] = over_max(state.cluster, request)
    pass_alike(state, number, NONE)
