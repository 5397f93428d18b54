"""The compiled side of a fault: finding the tasks that it hits, and stopping them."""

from schedlab_core.compiled import Struct, array, entry, integer, kernel, nested
from schedlab_core.compiled.forest import insert
from schedlab_core.engine.attempts import end_attempt
from schedlab_core.engine.state import FAILED, INTERRUPTED, EngineState
from schedlab_core.model.cluster import change_node
from schedlab_core.protocol.events import EVENT
from schedlab_core.protocol.reasons import TOO_MANY_RETRIES
from schedlab_core.records import NONE, Ints, Records


class Strike(Struct):
    state: EngineState = nested(EngineState)
    max_retries: int = integer()
    fault: int = integer()
    node: int = integer()
    gpu: int = integer()  # NONE: anywhere on the node
    only_one: int = integer()
    only_spanning: int = integer()
    victims: Ints = array()
    change: Records = array(EVENT)  # one failure or repair


@entry
def interrupt_tasks(strike: Strike) -> int:
    """Stop the tasks that the fault hits, list them in `victims`, and return how many."""
    state, count = strike.state, 0
    for place in range(state.running.count):
        number = state.running.heap[place]["task"]
        if _is_hit(strike, number):
            if strike.only_one and count:
                strike.victims[0] = min(strike.victims[0], number)
            else:
                strike.victims[count] = number
                count += 1
    for at in range(count):
        _interrupt(strike, strike.victims[at])
    return count


@kernel
def _is_hit(strike: Strike, number: int) -> bool:
    state = strike.state
    task = state.tasks[number]
    here = elsewhere = False
    for worker in range(state.cluster.requests[task["request"]]["workers"]):
        row = state.placements[task["placement"] + worker]
        if row["node"] != strike.node:
            elsewhere = True
        elif strike.gpu == NONE or row["devices"] >> strike.gpu & 1:
            here = True
    return here and (elsewhere or not strike.only_spanning)


@kernel
def _interrupt(strike: Strike, number: int) -> None:
    state = strike.state
    task = state.tasks[number]
    end_attempt(state, number, INTERRUPTED)
    for worker in range(state.cluster.requests[task["request"]]["workers"]):
        state.placements[task["placement"] + worker]["fault"] = strike.fault
    task["interruptions"] += 1
    if task["interruptions"] > strike.max_retries:
        task["state"], task["reason"] = FAILED, TOO_MANY_RETRIES
    else:
        insert(state.returning, 0, number, state.now, 0)


@entry
def apply_change(strike: Strike) -> int:
    change_node(strike.state.cluster, strike.change[0])
    return 0
