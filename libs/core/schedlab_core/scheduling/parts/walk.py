"""A walk along the waiting queue, in order.

If even the least that a group asks for cannot start, the walk skips the group:

    rewind(waiting, waiting.root)
    while next_group(waiting):
        if ...:  # a task between `waiting.least` and `waiting.most` might start
            task = open_group(waiting)  # NONE unless the group is one task
"""

from schedlab_core.compiled import inline_kernel, kernel, small_kernel
from schedlab_core.records import NONE
from schedlab_core.scheduling.parts.waiting import Waiting, push, sift_down


@inline_kernel
def rewind(waiting: Waiting, group: int) -> None:
    """Begin a walk along this group's tasks."""
    waiting.walk += 1
    waiting.coming, waiting.heap_size = group, 0


@inline_kernel
def end_walk(waiting: Waiting) -> None:
    waiting.coming, waiting.heap_size = NONE, 0


@kernel
def next_group(waiting: Waiting) -> bool:
    """Go to the group whose first task is the earliest that is left. False at the end."""
    while True:
        number, waiting.coming = waiting.coming, NONE
        if number == NONE:
            if waiting.heap_size == 0:
                return False
            number = waiting.heap[0]
            waiting.heap_size -= 1
            sift_down(waiting, 0, waiting.heap[waiting.heap_size])
        group = waiting.groups[number]
        passed = waiting.passed[max(group["kind"], 0)]
        if group["kind"] == NONE or passed["walk"] != waiting.walk:
            break
        if group["length"] <= passed["longest"]:
            break
    waiting.visits += 1
    look_at(waiting, number)
    return True


@small_kernel
def look_at(waiting: Waiting, number: int) -> None:
    """Make this the current group, and write its bounds as the requests `least` and `most`."""
    cluster, width = waiting.cluster, len(waiting.columns)
    waiting.group = number
    for at in range(width):
        waiting.matrix[waiting.least, waiting.columns[at]] = waiting.bounds[number, at]
        waiting.matrix[waiting.most, waiting.columns[at]] = waiting.bounds[number, width + at]
    least, most = cluster.requests[waiting.least], cluster.requests[waiting.most]
    if least["model_set"] != most["model_set"]:
        least["model_set"] = cluster.accepts.shape[0] - 1
    if least["label_set"] != most["label_set"]:
        least["label_set"] = cluster.carries.shape[0] - 1


@inline_kernel
def only_queue(waiting: Waiting) -> int:
    """The queue of all tasks in the current group, or NONE if they have several."""
    queue: int = waiting.cluster.requests[waiting.least]["queue"]
    return queue if queue == waiting.cluster.requests[waiting.most]["queue"] else NONE


@small_kernel
def open_group(waiting: Waiting) -> int:
    """The current group's task, if it has just one. Or else NONE: its halves are still to come."""
    groups = waiting.groups
    group = groups[waiting.group]
    task: int = group["head"]
    if group["bit"] == 0:
        return task
    early, late = group["left"], group["right"]
    if groups[late]["head"] == task:
        early, late = late, early
    waiting.coming = early
    push(waiting, late)
    return NONE


@inline_kernel
def stay(waiting: Waiting) -> None:
    """Let the current group come again, unopened."""
    waiting.coming = waiting.group


@inline_kernel
def pass_over(waiting: Waiting, request: int, longest: int) -> None:
    """Of the tasks like this request, meet only those no longer than this: none for NONE."""
    passed = waiting.passed[waiting.kinds[request]]
    passed["walk"], passed["longest"] = waiting.walk, longest
