"""The running tasks, as a search for victims needs them.

Invariant: under preemption `by_priority` holds exactly the running tasks, and so do `by_queue` and
the lists by node, if they are kept. From its last task backwards, `by_priority` gives victims in
their order: the lowest priority first, then the latest start.
"""

import numpy as np

from schedlab_core.compiled import Struct, array, integer, kernel, nested
from schedlab_core.compiled.forest import Forest, after, first, insert, remove
from schedlab_core.model.cluster import SLOW, Cluster
from schedlab_core.model.fit import room, within_max
from schedlab_core.records import NONE, Ints, Record, Records, record
from schedlab_core.scheduling.parts.tasks import Tasks, hold_workers, most_held

ON_NODE = record("request next previous")
_LEVEL = 1 << 32
"""More than the instants at which tasks start, for which a trial's history has no room."""


class Running(Struct):
    cluster: Cluster = nested(Cluster)
    tasks: Tasks = nested(Tasks)
    levels: Ints = array()  # by request: the rank of its priority
    last_start: int = integer()
    instants: int = integer()  # counts those at which a task started
    by_priority: Forest = nested(Forest)
    by_queue: Forest = nested(Forest)  # a tree a queue, keyed by priority
    first_on_node: Ints = array()  # by node: a row of workers, or NONE
    on_node: Records = array(ON_NODE)  # by such a row

    def __init__(
        self, cluster: Cluster, tasks: Tasks, *, kept: bool, by_queue: bool, by_node: bool
    ) -> None:
        priorities = cluster.requests["priority"][: len(cluster.requests) * kept]
        super().__init__(
            cluster=cluster,
            tasks=tasks,
            levels=np.unique(priorities, return_inverse=True)[1],
            by_priority=Forest(1, len(tasks.rows) * kept),
            by_queue=Forest(len(cluster.queues), len(tasks.rows) * by_queue),
            first_on_node=np.full(len(cluster.nodes) * by_node, NONE),
            on_node=np.empty(len(tasks.workers) * by_node, ON_NODE),
        )


@kernel
def add_task(running: Running, number: int, now: int) -> None:
    task = running.tasks.rows[number]
    request = running.cluster.requests[task["request"]]
    running.instants += now != running.last_start
    running.last_start = now
    key = running.instants - running.levels[task["request"]] * _LEVEL
    insert(running.by_priority, 0, number, key, 0)
    if len(running.by_queue.links):
        insert(running.by_queue, request["queue"], number, request["priority"], 0)
    if len(running.on_node):
        for row in range(task["first_row"], task["end_row"]):
            index, link = running.tasks.workers[row]["node"], running.on_node[row]
            link["request"], link["previous"] = task["request"], NONE
            link["next"], running.first_on_node[index] = running.first_on_node[index], row
            if link["next"] != NONE:
                running.on_node[link["next"]]["previous"] = row


@kernel
def remove_task(running: Running, number: int) -> None:
    task = running.tasks.rows[number]
    remove(running.by_priority, 0, number)
    if len(running.by_queue.links):
        remove(running.by_queue, running.cluster.requests[task["request"]]["queue"], number)
    if len(running.on_node):
        for row in range(task["first_row"], task["end_row"]):
            link = running.on_node[row]
            if link["next"] != NONE:
                running.on_node[link["next"]]["previous"] = link["previous"]
            if link["previous"] == NONE:
                running.first_on_node[running.tasks.workers[row]["node"]] = link["next"]
            else:
                running.on_node[link["previous"]]["next"] = link["next"]


@kernel
def within_max_by_evicting(running: Running, request: Record, priority: int) -> bool:
    """Whether the request would be within its queue's maximum without all of a lower priority."""
    cluster, tree = running.cluster, running.by_queue
    if within_max(cluster, request):
        return True
    usage, queue = cluster.usage[request["queue"]], cluster.queues[request["queue"]]
    cpu, memory, disk, gpu = _totals(request)
    cpu += usage["cpu"] - queue["max_cpu"]
    memory += usage["memory"] - queue["max_memory"]
    disk += usage["disk"] - queue["max_disk"]
    gpu += usage["gpu"] - queue["max_gpu"]
    task = first(tree, request["queue"])
    while task != NONE and tree.links[task]["key"] < priority:
        freed = _totals(cluster.requests[running.tasks.rows[task]["request"]])
        cpu, memory, disk, gpu = cpu - freed[0], memory - freed[1], disk - freed[2], gpu - freed[3]
        if max(cpu, memory, disk, gpu) <= 0:
            return True
        task = after(tree, task, 0)
    return False


@kernel
def _totals(request: Record) -> tuple[int, int, int, int]:
    workers, gpu = request["workers"], request["gpus"] * request["gpu_share"]
    return (
        workers * request["cpu"],
        workers * request["memory"],
        workers * request["disk"],
        workers * gpu,
    )


@kernel
def room_by_evicting(running: Running, index: int, request: Record, priority: int) -> int:
    """The node's room for the request's workers without all tasks of a lower priority."""
    cluster, row = running.cluster, running.first_on_node[index]
    node = cluster.nodes[index]
    cpu, memory, gpu = node["free_cpu"], node["free_memory"], node["free_gpu"]
    while row != NONE:
        other = cluster.requests[running.on_node[row]["request"]]
        if other["priority"] < priority:
            held = most_held(other, running.tasks.workers[row])
            cpu, memory, gpu = cpu + held[0], memory + held[1], gpu + held[2]
        row = running.on_node[row]["next"]
    if cpu < request["cpu"] or memory < request["memory"]:
        return 0
    if gpu < request["gpus"] * request["gpu_share"] and cluster.shortfall != SLOW:
        return 0
    _shift_lower(running, index, priority, -1)
    workers = room(cluster, index, request)
    _shift_lower(running, index, priority, 1)
    return workers


@kernel
def _shift_lower(running: Running, index: int, priority: int, sign: int) -> None:
    row = running.first_on_node[index]
    while row != NONE:
        other = running.cluster.requests[running.on_node[row]["request"]]
        if other["priority"] < priority:
            hold_workers(running.cluster, other, running.tasks.workers[row], sign)
        row = running.on_node[row]["next"]
