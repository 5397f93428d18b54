"""The waiting tasks, and the first few of them, among which the agent picks.

Tasks are listed in order of submission. One that would take its queue over its maximum is held,
with all behind it in that queue, and held tasks are listed after the rest. So the first slot
holds the task that `fifo` with no backfill would try.
"""

import numpy as np

from schedlab_core.compiled import Struct, array, integer, kernel, nested
from schedlab_core.compiled.forest import Forest, after, first, insert, remove
from schedlab_core.model.fit import within_max
from schedlab_core.records import NONE, UNLIMITED, Ints
from schedlab_core.scheduling.parts.quotas import RESOURCE_NAMES
from schedlab_core.scheduling.parts.view import View


class Slots(Struct):
    view: View = nested(View)
    waiting: Forest = nested(Forest)  # a tree for each queue with a maximum, and one for the rest
    trees: Ints = array()  # by queue
    heads: Ints = array()  # by tree: its first task, or NONE
    waiting_count: int = integer()
    tasks: Ints = array()  # by slot
    keys: Ints = array()  # by slot, rising
    count: int = integer()  # of slots that hold a task

    def __init__(self, view: View, slots: int) -> None:
        queues = view.cluster.queues
        limited = np.any([queues[f"max_{name}"] < UNLIMITED for name in RESOURCE_NAMES], axis=0)
        super().__init__(
            view=view,
            waiting=Forest(1 + int(limited.sum()), len(view.tasks.rows)),
            trees=limited.cumsum() * limited,
            heads=np.full(1 + limited.sum(), NONE),
            tasks=np.zeros(slots, np.int64),
            keys=np.zeros(slots, np.int64),
        )


@kernel
def add_waiting(slots: Slots, number: int) -> None:
    tree = _tree_of(slots, number)
    insert(slots.waiting, tree, number, 0, 0)
    slots.heads[tree] = first(slots.waiting, tree)
    slots.waiting_count += 1


@kernel
def remove_waiting(slots: Slots, number: int) -> None:
    tree = _tree_of(slots, number)
    remove(slots.waiting, tree, number)
    slots.heads[tree] = first(slots.waiting, tree)
    slots.waiting_count -= 1


@kernel
def _tree_of(slots: Slots, number: int) -> int:
    view = slots.view
    tree: int = slots.trees[view.cluster.requests[view.tasks.rows[number]["request"]]["queue"]]
    return tree


@kernel
def fill_slots(slots: Slots) -> None:
    cluster, rows = slots.view.cluster, slots.view.tasks.rows
    slots.count = 0
    last = len(slots.tasks) - 1
    for tree in range(len(slots.heads)):
        number, is_held = slots.heads[tree], False
        while number != NONE and (slots.count <= last or number < slots.keys[last]):
            if not within_max(cluster, cluster.requests[rows[number]["request"]]):
                is_held = True
            if not _put_in_slot(slots, number, number + len(rows) * is_held):
                break
            number = after(slots.waiting, number, 0)


@kernel
def _put_in_slot(slots: Slots, number: int, key: int) -> bool:
    """Insert a task among those listed so far. Returns False if all slots hold earlier ones."""
    if slots.count < len(slots.tasks):
        slots.count += 1
    elif key > slots.keys[slots.count - 1]:
        return False
    at = slots.count - 1
    while at and slots.keys[at - 1] > key:
        slots.tasks[at], slots.keys[at] = slots.tasks[at - 1], slots.keys[at - 1]
        at -= 1
    slots.tasks[at], slots.keys[at] = number, key
    return True
