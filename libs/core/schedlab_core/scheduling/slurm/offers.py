"""What nodes offer the job in hand, and which of them it would take."""

import numpy as np

from schedlab_core.compiled import (
    Struct,
    array,
    inline_kernel,
    integer,
    kernel,
    nested,
    small_kernel,
)
from schedlab_core.compiled.bits import bit_count
from schedlab_core.model.cluster import accepted_models, device_models
from schedlab_core.model.run_time import size_range
from schedlab_core.policies.slurm_selection import OFFER, Selection, select
from schedlab_core.protocol.opening import Opening
from schedlab_core.records import UNLIMITED, Ints, Record, Records
from schedlab_core.scheduling.slurm.node_sets import BITS, has, lowest_bit, put
from schedlab_core.scheduling.slurm.rooms import Rooms, level_of
from schedlab_core.units import MILLI


class Offers(Struct):
    rooms: Rooms = nested(Rooms)
    selection: Selection = nested(Selection)
    accepted: Ints = array(ndim=2)  # [model set, node]: a bit for each device that will do

    # The job in hand. One unit takes `cpu` and `memory`; a node's first takes `node_memory` more.
    cpu: int = integer()
    memory: int = integer()
    node_memory: int = integer()
    disk: int = integer()
    gpus: int = integer()  # the fewest on a node
    share: int = integer()
    model_set: int = integer()
    most_units: int = integer()  # on one node
    is_packed: int = integer()  # each unit is a worker, with GPUs and disk of its own
    exclusive: int = integer()
    cpu_level: int = integer()
    gpu_level: int = integer()

    by_node: Records = array(OFFER)  # valid for the nodes in `offering`
    offering: Ints = array()
    total_nodes: int = integer()
    total_units: int = integer()
    total_gpus: int = integer()

    def __init__(self, opening: Opening, rooms: Rooms) -> None:
        models = device_models(opening)
        present = np.arange(models.shape[1]) < opening.nodes["gpus"][:, None]
        bits = 1 << np.arange(models.shape[1])
        accepted = [(present & accepts[models + 1]) @ bits for accepts in accepted_models(opening)]
        super().__init__(
            rooms=rooms,
            selection=Selection(opening.nodes["weight"]),
            accepted=np.array(accepted, np.int64),
            by_node=np.zeros(len(opening.nodes), OFFER),
            offering=np.zeros_like(rooms.up),
        )


@small_kernel
def set_demand(offers: Offers, request: Record, job: Record, terms: Record) -> None:
    """Make this the job in hand."""
    selection, workers = offers.selection, request["workers"]
    offers.cpu, offers.memory, offers.node_memory = request["cpu"], request["memory"], 0
    offers.disk, offers.gpus, offers.share = request["disk"], request["gpus"], request["gpu_share"]
    offers.model_set, offers.exclusive = request["model_set"], job["exclusive"] | terms["exclusive"]
    offers.most_units, offers.is_packed = 1, 0
    selection.units = selection.min_nodes = selection.max_nodes = workers
    selection.gpus, selection.least_loaded = request["total_gpus"], terms["least_loaded"]
    selection.cpus_spread = int(request["total_cpu"] != 0)
    if request["total_cpu"] or request["total_gpus"]:
        selection.min_nodes, selection.max_nodes = size_range(request)
        selection.units = selection.min_nodes
        if request["total_cpu"]:
            offers.cpu = min(job["step_cpu"], request["cpu"])
            offers.most_units = selection.units = -(-request["total_cpu"] // offers.cpu)
        if request["total_memory"]:
            offers.memory = -(-request["total_memory"] // selection.units)
        else:
            offers.memory, offers.node_memory = 0, request["memory"]
        if request["total_gpus"]:
            offers.gpus = int(request["total_gpus"] >= workers)
    elif workers > 1 and not request["spread"]:
        offers.most_units, offers.is_packed, selection.min_nodes = workers, 1, 1
    offers.cpu_level = level_of(offers.cpu // MILLI)
    offers.gpu_level = level_of(offers.gpus * offers.share // MILLI)
    if selection.min_nodes < selection.max_nodes:
        selection.min_nodes = min(max(selection.min_nodes, terms["min_nodes"]), selection.max_nodes)
        selection.max_nodes = max(min(selection.max_nodes, terms["node_cap"]), selection.min_nodes)


@inline_kernel
def has_room(offers: Offers, node: int, room: Record) -> bool:
    """Whether the node could take one unit."""
    if (
        (room["cpu"] < offers.cpu)
        | (room["memory"] < offers.memory + offers.node_memory)
        | (room["disk"] < offers.disk)
        | ((room["workers"] != 0) & (offers.exclusive != 0))
    ):
        return False
    if offers.gpus == 0:
        return True
    accepted = offers.accepted[offers.model_set, node]
    if offers.share < MILLI:
        return bool(accepted != 0 and room["widest"] >= offers.share)
    return bit_count(room["devices"] & accepted) >= offers.gpus


@small_kernel
def add_offer(offers: Offers, node: int, room: Record, is_present: bool) -> None:
    """Enter, or raise, what a node that `has_room` offers."""
    accepted, units = offers.accepted[offers.model_set, node], offers.most_units
    gpus = bit_count(room["devices"] & accepted)
    if units > 1:
        units = min(units, _times(room["cpu"], offers.cpu))
        units = min(units, _times(room["memory"] - offers.node_memory, offers.memory))
    if offers.is_packed:
        units = min(units, _times(room["disk"], offers.disk))
    if offers.gpus and offers.share < MILLI:
        shares = max(gpus * (MILLI // offers.share), 1)
        shares = _free_shares(offers, node, accepted) if is_present else shares
        units = min(units, shares) if offers.is_packed or not shares else units
    elif offers.gpus and offers.is_packed:
        units = min(units, gpus // offers.gpus)
    if not units:
        return
    offer = offers.by_node[node]
    if not has(offers.offering, node):
        put(offers.offering, node, True)
        offer["node"], offer["units"], offer["gpus"] = node, 0, 0
        offers.total_nodes += 1
    offers.total_units += units - offer["units"]
    offers.total_gpus += gpus - offer["gpus"]
    offer["units"], offer["gpus"], offer["free_cpu"] = units, gpus, room["cpu"]


@inline_kernel
def _times(free: int, each: int) -> int:
    return free // each if each else UNLIMITED


@small_kernel
def _free_shares(offers: Offers, node: int, accepted: int) -> int:
    shares, count = offers.rooms.cluster.shares, 0
    for device in range(shares.shape[1]):
        count += (accepted >> device & 1) * (shares[node, device] // offers.share)
    return count


@inline_kernel
def may_suffice(offers: Offers) -> bool:
    selection = offers.selection
    return (
        offers.total_nodes >= selection.min_nodes
        and offers.total_units >= selection.units
        and offers.total_gpus >= selection.gpus
    )


@inline_kernel
def likely_nodes(offers: Offers, word: int) -> int:
    """A word of the set of nodes that may have room now."""
    rooms = offers.rooms
    nodes: int = rooms.with_cpu[offers.cpu_level, word] & rooms.with_gpus[offers.gpu_level, word]
    return nodes & rooms.empty[word] if offers.exclusive else nodes


@kernel
def gather(offers: Offers, nodes: Ints, when_idle: bool, just_enough: bool) -> bool:
    """Start afresh with what these nodes offer, and return whether that may suffice."""
    rooms = offers.rooms.idle if when_idle else offers.rooms.now
    offers.total_nodes = offers.total_units = offers.total_gpus = 0
    for word in range(len(nodes)):
        offers.offering[word] = 0
    for word in range(len(nodes)):
        bits = nodes[word] if when_idle else nodes[word] & likely_nodes(offers, word)
        while bits:
            node = word * BITS + lowest_bit(bits)
            bits &= bits - 1
            if has_room(offers, node, rooms[node]):
                add_offer(offers, node, rooms[node], not when_idle)
                if just_enough and may_suffice(offers):
                    return True
    return may_suffice(offers)


@kernel
def choose(offers: Offers) -> bool:
    """Fill the selection from the offers so far, and return whether the job fits."""
    selection, count = offers.selection, 0
    if not may_suffice(offers):
        return False
    for word in range(len(offers.offering)):
        bits = offers.offering[word]
        while bits:
            selection.offers[count] = offers.by_node[word * BITS + lowest_bit(bits)]
            bits &= bits - 1
            count += 1
    selection.count = count
    return select(selection)


@kernel
def fits_when_idle(offers: Offers, nodes: Ints) -> bool:
    is_plain = offers.most_units == 1 and not offers.selection.gpus and not offers.exclusive
    return gather(offers, nodes, True, is_plain) and (is_plain or choose(offers))


@inline_kernel
def chosen(offers: Offers, at: int) -> Record:
    return offers.selection.offers[offers.selection.chosen[at]]
