"""What is free on each node: now, when idle, and if some running jobs were gone."""

import numpy as np

from schedlab_core.compiled import Struct, array, integer, nested, small_kernel
from schedlab_core.model.cluster import Cluster
from schedlab_core.records import Ints, Record, Records, record
from schedlab_core.scheduling.slurm.node_sets import put, word_count
from schedlab_core.units import MILLI

_LEVELS = 10

ROOM = record(
    "cpu memory disk"
    " devices widest"  # a bit for each empty GPU; the most that is free of one
    " workers"
)


class Rooms(Struct):
    cluster: Cluster = nested(Cluster)
    now: Records = array(ROOM)
    idle: Records = array(ROOM)
    background: Ints = array()  # by node: the containers that never leave
    # Sets of nodes.
    up: Ints = array()
    linked: Ints = array()
    empty: Ints = array()
    with_cpu: Ints = array(ndim=2)  # [level]: where the `level_of` the free cores is at least that
    with_gpus: Ints = array(ndim=2)  # likewise, for empty devices
    changes: int = integer()

    def __init__(self, cluster: Cluster) -> None:
        count = len(cluster.nodes)
        words = word_count(count)
        super().__init__(
            cluster=cluster,
            now=np.zeros(count, ROOM),
            idle=np.zeros(count, ROOM),
            background=cluster.nodes["containers"].copy(),
            **{name: np.zeros(words, np.int64) for name in ("up", "linked", "empty")},
            **{name: np.zeros((_LEVELS, words), np.int64) for name in ("with_cpu", "with_gpus")},
        )


class Supposed(Struct):
    """A copy of the present that is made node by node, as workers are taken off."""

    present: Rooms = nested(Rooms)
    rooms: Records = array(ROOM)
    shares: Ints = array(ndim=2)
    copied_in: Ints = array()
    round: int = integer()  # adding 1 starts afresh

    def __init__(self, present: Rooms) -> None:
        super().__init__(
            present=present,
            rooms=np.zeros_like(present.now),
            shares=np.zeros_like(present.cluster.shares),
            copied_in=np.zeros(len(present.now), np.int64),
        )


@small_kernel
def level_of(count: int) -> int:
    """Its number of binary digits. A node at a lower level than a job's has too little for it."""
    level = 0
    while count >> level > 0 and level < _LEVELS - 1:
        level += 1
    return level


@small_kernel
def refresh(rooms: Rooms, index: int) -> None:
    """Follow a change to a node of the cluster."""
    node, room, devices = rooms.cluster.nodes[index], rooms.now[index], 0
    for device in range(node["gpus"]):
        devices |= int(rooms.cluster.shares[index, device] == MILLI) << device
    room["cpu"], room["memory"] = node["free_cpu"], node["free_memory"]
    room["disk"], room["devices"], room["widest"] = node["free_disk"], devices, node["widest_share"]
    room["workers"] = node["containers"] - rooms.background[index]
    put(rooms.up, index, node["up"] != 0)
    put(rooms.linked, index, node["link_up"] != 0)
    cpu_level, gpu_level = level_of(room["cpu"] // MILLI), level_of(node["empty_gpus"])
    for level in range(_LEVELS):
        put(rooms.with_cpu[level], index, level <= cpu_level)
        put(rooms.with_gpus[level], index, level <= gpu_level)
    put(rooms.empty, index, room["workers"] == 0)
    rooms.changes += 1


@small_kernel
def take_off(supposed: Supposed, request: Record, worker: Record, may_keep: bool) -> Record:
    """Return a row's node without its workers. `may_keep`: suspended, they free only CPUs."""
    index, count = worker["node"], worker["count"]
    room = supposed.rooms[index]
    if supposed.copied_in[index] != supposed.round:
        supposed.copied_in[index] = supposed.round
        supposed.rooms[index] = supposed.present.now[index]
        for device in range(supposed.shares.shape[1]):
            supposed.shares[index, device] = supposed.present.cluster.shares[index, device]
    room["cpu"] += count * (worker["cpu"] or request["cpu"])
    room["workers"] -= count
    if may_keep:
        return room
    room["memory"] += count * (worker["memory"] or request["memory"])
    room["disk"] += count * request["disk"]
    devices, share, device = worker["devices"], request["gpu_share"] or MILLI, 0
    if devices and share == MILLI:
        room["devices"], room["widest"], devices = room["devices"] | devices, MILLI, 0
    while devices >> device:
        if devices >> device & 1:
            supposed.shares[index, device] += share
            room["widest"] = max(room["widest"], supposed.shares[index, device])
            room["devices"] |= int(supposed.shares[index, device] == MILLI) << device
        device += 1
    return room
