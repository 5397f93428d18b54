"""Sparing a walk the requests that did not fit, and still cannot.

Such a request sleeps in line, marked with how much of one scarce resource it asks for. Only a node
that was freed since the last pass can newly fit it, so a walk meets only the sleepers that ask
for no more than the best of those nodes has left.
"""

from schedlab_core.compiled import inline_kernel, kernel
from schedlab_core.compiled.forest import set_value
from schedlab_core.scheduling.basic.state import BY_GPU, NO_SLEEP, SchedulerState
from schedlab_core.scheduling.parts.placer import SHORTEST_LOG, freed_node
from schedlab_core.scheduling.parts.waiting import ANY_LENGTH, AWAKE
from schedlab_core.units import MILLI

EVERYONE = ANY_LENGTH


@kernel
def reach(state: SchedulerState) -> int:
    """The greatest mark of a sleeper that could fit now."""
    if state.sleep == NO_SLEEP or state.placer.freed - state.passed_at > SHORTEST_LOG:
        return EVERYONE
    most = AWAKE
    for entry in range(state.passed_at, state.placer.freed):
        node = state.cluster.nodes[freed_node(state.placer, entry)]
        gpu = max(node["empty_gpus"] * MILLI, node["widest_share"])
        most = max(most, 1 + (gpu if state.sleep == BY_GPU else node["free_cpu"]))
    return most


@inline_kernel
def catch_up(state: SchedulerState, number: int) -> None:
    """A sleeper that the walk meets need not look at the nodes for which it was skipped."""
    if state.waiting.lines.links[number]["value"] != AWAKE:
        known = state.placer.rooms[state.tasks.rows[number]["request"]]
        known["seen"] = max(known["seen"], state.passed_at)


@kernel
def set_asleep(state: SchedulerState, number: int, asleep: bool) -> None:
    mark = AWAKE
    if asleep and state.sleep != NO_SLEEP:
        request = state.cluster.requests[state.tasks.rows[number]["request"]]
        gpu = request["gpus"] * request["gpu_share"]
        mark = 1 + (gpu if state.sleep == BY_GPU else request["cpu"])
    if state.waiting.lines.links[number]["value"] != mark:
        set_value(state.waiting.lines, number, mark)
