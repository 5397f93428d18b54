"""The compiled side of a fault: finding the tasks that it hits, and stopping them."""

from schedlab_core.compiled import Struct, array, entry, integer, kernel, nested
from schedlab_core.engine.segments import end_segment
from schedlab_core.engine.state import FAILED, INTERRUPTED, EngineState
from schedlab_core.model.cluster import change_node
from schedlab_core.protocol.agenda import FINISH, RETURN, add, entry_at
from schedlab_core.protocol.events import EVENT
from schedlab_core.protocol.reasons import TOO_MANY_RETRIES
from schedlab_core.records import NONE, Ints, Records


class Impact(Struct):
    """Where one fault falls, and which of the tasks there it stops."""

    state: EngineState = nested(EngineState)
    max_retries: int = integer()
    fault: int = integer()
    node: int = integer()
    gpu: int = integer()  # NONE: anywhere on the node
    only_one: int = integer()  # whether it stops the lowest-numbered of those tasks alone
    only_spanning: int = integer()  # whether it spares tasks that are wholly on the node
    victims: Ints = array()
    change: Records = array(EVENT)  # one failure or repair


@entry
def interrupt_tasks(impact: Impact) -> int:
    """Stop the tasks that the fault hits, list them in `victims`, and return how many."""
    state, count = impact.state, 0
    for place in range(state.agenda.count):
        source, number = entry_at(state.agenda, place)
        if source == FINISH and _is_hit(impact, number):
            if impact.only_one and count:
                impact.victims[0] = min(impact.victims[0], number)
            else:
                impact.victims[count] = number
                count += 1
    for at in range(count):
        _interrupt(impact, impact.victims[at])
    return count


@kernel
def _is_hit(impact: Impact, number: int) -> bool:
    state = impact.state
    first = state.tasks[number]["placement"]
    here = elsewhere = False
    for at in range(first, first + state.placements[first]["rows"]):
        row = state.placements[at]
        if row["node"] != impact.node:
            elsewhere = True
        elif impact.gpu == NONE or row["devices"] >> impact.gpu & 1:
            here = True
    return here and (elsewhere or not impact.only_spanning)


@kernel
def _interrupt(impact: Impact, number: int) -> None:
    state = impact.state
    task = state.tasks[number]
    end_segment(state, number, INTERRUPTED)
    for row in range(state.placements[task["placement"]]["rows"]):
        state.placements[task["placement"] + row]["fault"] = impact.fault
    task["interruptions"] += 1
    if task["interruptions"] > impact.max_retries:
        task["state"], task["reason"] = FAILED, TOO_MANY_RETRIES
    else:
        add(state.agenda, RETURN, number, state.now)


@entry
def apply_change(impact: Impact) -> int:
    change_node(impact.state.cluster, impact.change[0])
    return 0
