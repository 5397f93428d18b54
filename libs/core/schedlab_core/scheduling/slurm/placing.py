"""From the nodes that a job would take to what each of its workers holds."""

from schedlab_core.compiled import kernel, small_kernel
from schedlab_core.model.fit import pick_devices
from schedlab_core.records import NONE, Record
from schedlab_core.scheduling.parts.placement import plan
from schedlab_core.scheduling.parts.placer import occupy
from schedlab_core.scheduling.parts.tasks import add_row
from schedlab_core.scheduling.slurm.node_sets import has, put
from schedlab_core.scheduling.slurm.offers import Offers, chosen
from schedlab_core.scheduling.slurm.state import State, request_of
from schedlab_core.units import MILLI


@kernel
def place(state: State, number: int) -> bool:
    """Fill in the workers of the job in hand, which fits now. False if the policy declines."""
    offers, view, request = state.offers, state.view, request_of(state, number)
    task = view.tasks.rows[number]
    is_uneven = request["total_cpu"] != 0 or request["total_gpus"] != 0
    if state.rules.asks_policy and not is_uneven and not offers.exclusive:
        return _ask_policy(state, number)
    count, task["workers"], task["end_row"] = offers.selection.chosen_count, 0, task["first_row"]
    units_left, gpus_left = offers.selection.units, offers.selection.gpus
    for at in range(count):
        # Each node takes all that it can, and leaves the least that the rest must have.
        offer, rest = chosen(offers, at), count - 1 - at
        units = max(min(offer["units"], units_left - rest), 1)
        gpus = max(min(offer["gpus"], gpus_left - rest * offers.gpus), offers.gpus)
        units_left, gpus_left = units_left - units, gpus_left - gpus
        left = units if offers.is_packed else 1
        task["workers"] += left
        while left:
            alike = 1 if request["gpus"] else max(left - int(offers.exclusive != 0), 1)
            worker = add_row(view.tasks, task, offer["node"], 0, alike)
            left -= alike
            if is_uneven:
                worker["cpu"] = units * offers.cpu
                worker["memory"] = units * offers.memory + offers.node_memory
            if request["total_gpus"]:
                worker["devices"] = _first_devices(offers, offer["node"], gpus)
            else:
                worker["devices"] = pick_devices(view.cluster, offer["node"], request, NONE)
            if offers.exclusive and not left:
                _take_the_rest(state, worker)
            occupy(view.placer, request, worker, 1)
    for held in range(task["first_row"], task["end_row"]):
        occupy(view.placer, request, view.tasks.workers[held], -1)
    return True


@small_kernel
def _first_devices(offers: Offers, node: int, count: int) -> int:
    free: int = offers.rooms.now[node]["devices"] & offers.accepted[offers.model_set, node]
    left = free
    for _ in range(count):
        left &= left - 1
    return free ^ left


@small_kernel
def _take_the_rest(state: State, worker: Record) -> None:
    """An exclusive job holds all of a node's CPUs and GPUs, but only the memory that it asks."""
    cluster, node = state.view.cluster, worker["node"]
    worker["cpu"] = cluster.nodes[node]["free_cpu"]
    for device in range(cluster.nodes[node]["gpus"]):
        worker["devices"] |= int(cluster.shares[node, device] == MILLI) << device


@kernel
def _ask_policy(state: State, number: int) -> bool:
    placer = state.view.placer
    for node in range(len(placer.taken)):
        placer.taken[node] = not has(state.offers.offering, node)
    placer.restricted = 1
    return plan(state.view, number)


@small_kernel
def mark_taken(state: State) -> None:
    """Set `taken` to the nodes that were chosen."""
    for word in range(len(state.taken)):
        state.taken[word] = 0
    for at in range(state.offers.selection.chosen_count):
        put(state.taken, chosen(state.offers, at)["node"], True)
