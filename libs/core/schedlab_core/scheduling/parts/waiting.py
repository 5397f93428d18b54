"""The waiting queue, kept so that a `walk` along it in order can skip whole groups of tasks.

Waiting tasks are the leaves of a crit-bit tree over their codes, so a subtree is a *group* of tasks
with similar requests. A group knows its first task in the queue's order, and the least and the
most that its tasks ask for.

Invariants:
- A group's `head`, lengths, `odd`, `models`, `kind` and bounds are exactly those of its tasks.
- During a walk, each task that has been neither met nor skipped is below exactly one of `coming`
  and the groups in `heap`. Only a task of the current group may leave, and none may join.
- Tasks go by their queue's rank, then their key, then their number. Keys are read in place: call
  `resort` after a change that alters the order of waiting tasks.
"""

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
from schedlab_core.model.cluster import Cluster
from schedlab_core.protocol.opening import REQUEST
from schedlab_core.records import NONE, Floats, Ints, Records, record
from schedlab_core.scheduling.parts.shapes import FIELDS, as_matrix, classify, varying_fields
from schedlab_core.scheduling.parts.task_codes import lay_out, length_code
from schedlab_core.units import NEVER

UNKNOWN = -NEVER
_BOUNDED = (
    *("cpu", "memory", "disk", "gpus", "gpu_share", "model_set", "label_set"),
    *("workers", "spread", "queue", "priority"),
)

GROUP = record(
    "head queue"  # its first task, and that task's queue
    " left right"  # NONE for a single task
    " length"  # the least set-up time plus estimate
    " longest"  # and the most, if the queue `keeps_longest`
    " odd"  # whether it has tasks that are not plain, of which its bounds do not tell all
    " models"  # a bit for each GPU model that its tasks may keep to; ANY_MODELS if one need not
    " kind"  # a request that stands for all its tasks, or NONE if they are not alike
    " unfit_at witness"  # for `unschedulable`; UNKNOWN again whenever the bounds widen
    " parent"  # of an unused group: the next unused one
    " code bit"  # codes to the right have this bit set, and all share the bits above it
)
JOINT, UNEVEN, PICKS_MODEL = 1, 2, 4
ANY_MODELS = -1
PASSED = record("walk longest")


class Waiting(Struct):
    cluster: Cluster = nested(Cluster)
    keys: Ints = array()  # by task
    ranks: Floats = array(np.float64)  # by queue
    kinds: Ints = array()  # by request: one that stands for all which fare like it
    codes: Ints = array()  # by request
    length_mask: int = integer()
    queue_shift: int = integer()
    keeps_longest: int = integer()

    groups: Records = array(GROUP)
    leaves: Ints = array()  # by task: the group that holds it alone
    columns: Ints = array()  # the fields of a request that are bounded
    bounds: Ints = array(ndim=2)  # [group]: the least of each, then the most of each
    root: int = integer()
    count: int = integer()  # of tasks
    used: int = integer()  # groups from this one on have never been used
    unused: int = integer()  # the first of those that were, and are free again

    visits: int = integer()  # to groups, by all walks: a measure of their cost
    walk: int = integer()  # counts them
    coming: int = integer()  # a group that precedes all in the heap, or NONE
    heap: Ints = array()
    heap_size: int = integer()
    passed: Records = array(PASSED)  # by kind: in that walk, longer tasks are skipped
    group: int = integer()  # the one that the walk is at
    least: int = integer()  # two spare rows of the cluster's requests, for that group's bounds
    most: int = integer()
    matrix: Ints = array(ndim=2)  # the cluster's requests, as a matrix

    def __init__(
        self, cluster: Cluster, keys: Ints, alike: tuple[str, ...], *, by_length: bool
    ) -> None:
        """Tasks that are equal in the fields `alike` fare alike. Adds to `cluster.requests`."""
        requests, tasks = cluster.requests, len(keys)
        classes = classify(requests, alike)
        examples = np.empty(len(requests), np.int64)
        examples[classes] = np.arange(len(requests))
        codes = lay_out(requests, alike, tasks, by_length)
        bounded = [name for name in varying_fields(requests) if name in alike and name in _BOUNDED]
        spare = requests[:1] if len(requests) else np.zeros(1, REQUEST)
        matrix = np.concatenate([as_matrix(each) for each in (requests, spare, spare)])
        cluster.requests = matrix.reshape(-1).view(REQUEST)
        _add_lenient_sets(cluster)
        super().__init__(
            cluster=cluster,
            keys=keys,
            ranks=np.zeros(len(cluster.queues)),
            kinds=examples[classes],
            codes=codes.of_requests,
            length_mask=codes.length_mask,
            queue_shift=codes.queue_shift,
            groups=np.empty(2 * tasks, GROUP),
            leaves=np.empty(tasks, np.int64),
            columns=np.array([FIELDS.index(name) for name in bounded], np.int64),
            bounds=np.empty((2 * tasks, 2 * len(bounded)), np.int64),
            root=NONE,
            unused=NONE,
            heap=np.empty(2 * tasks, np.int64),
            passed=np.zeros(len(requests), PASSED),
            least=len(requests),
            most=len(requests) + 1,
            matrix=matrix,
        )


def _add_lenient_sets(cluster: Cluster) -> None:
    """Add a last set of models, and of labels, that finds room wherever any set does."""
    # Where any model fits, one that is not accepted gives more room: a worker holds no GPU there.
    models = np.full((1, cluster.accepts.shape[1]), bool(cluster.needs_model))
    cluster.accepts = np.concatenate([cluster.accepts, models])
    cluster.accepted = np.concatenate([cluster.accepted, np.full((1, cluster.layouts), -1)])
    cluster.carries = np.concatenate(
        [cluster.carries, np.ones((1, cluster.carries.shape[1]), bool)]
    )


@kernel
def join(waiting: Waiting, task: int, request: int, length: int, odd: int, models: int) -> None:
    """A JOINT task stands for its job, and so is like no other."""
    groups, code = waiting.groups, waiting.codes[request] | task
    if waiting.length_mask:
        code |= length_code(length, waiting.length_mask)
    leaf = waiting.leaves[task] = _new_group(waiting)
    group, width = groups[leaf], len(waiting.columns)
    group["head"], group["queue"] = task, waiting.cluster.requests[request]["queue"]
    group["left"] = group["right"] = group["parent"] = NONE
    group["length"], group["longest"] = length, length * waiting.keeps_longest
    group["odd"], group["kind"] = odd, NONE if odd & JOINT else waiting.kinds[request]
    group["code"], group["bit"], group["models"] = code, 0, models
    for at in range(width):
        value = waiting.matrix[request, waiting.columns[at]]
        waiting.bounds[leaf, at] = waiting.bounds[leaf, width + at] = value
    waiting.count += 1
    sibling = waiting.root
    if sibling == NONE:
        waiting.root = leaf
        return
    while code ^ groups[sibling]["code"] < 2 * groups[sibling]["bit"]:
        above = groups[sibling]
        sibling = above["right"] if code & above["bit"] else above["left"]
    _fork(waiting, sibling, leaf)


@small_kernel
def _new_group(waiting: Waiting) -> int:
    number: int = waiting.unused
    if number == NONE:
        number = waiting.used
        waiting.used += 1
    else:
        waiting.unused = waiting.groups[number]["parent"]
    waiting.groups[number]["unfit_at"], waiting.groups[number]["witness"] = UNKNOWN, 0
    return number


@small_kernel
def _fork(waiting: Waiting, sibling: int, leaf: int) -> None:
    """Put a new group of these two where the first was."""
    groups, number = waiting.groups, _new_group(waiting)
    fork, code = groups[number], groups[leaf]["code"]
    bit = code ^ groups[sibling]["code"]
    for step in range(6):
        bit |= bit >> (1 << step)
    fork["code"], fork["bit"] = code, bit - (bit >> 1)
    fork["left"], fork["right"] = (sibling, leaf) if code & fork["bit"] else (leaf, sibling)
    _replace(waiting, sibling, number)
    groups[sibling]["parent"] = groups[leaf]["parent"] = number
    _gather_head(waiting, number)
    _gather_bounds(waiting, number)
    number = fork["parent"]
    while number != NONE and _gather_bounds(waiting, number):
        groups[number]["unfit_at"] = UNKNOWN
        number = groups[number]["parent"]
    number = fork["parent"]
    while number != NONE and _precedes(waiting, leaf, number):
        _take_head(waiting, number, leaf)
        number = groups[number]["parent"]


@kernel
def leave(waiting: Waiting, task: int) -> None:
    """Take out a task of the current group. Any others in that group are still to come."""
    groups, leaf = waiting.groups, waiting.leaves[task]
    fork = groups[leaf]["parent"]
    waiting.count -= 1
    if fork == NONE:
        clear(waiting)
        return
    sibling = groups[fork]["left"] + groups[fork]["right"] - leaf
    _replace(waiting, fork, sibling)
    number = groups[fork]["parent"]
    while number != NONE and _gather_bounds(waiting, number):
        number = groups[number]["parent"]
    number = groups[fork]["parent"]
    while number != NONE and groups[number]["head"] == task:
        _gather_head(waiting, number)
        number = groups[number]["parent"]
    groups[fork]["parent"], waiting.unused = waiting.unused, leaf  # the leaf points to the fork
    if leaf != waiting.group:
        push(waiting, sibling if fork == waiting.group else waiting.group)


@inline_kernel
def clear(waiting: Waiting) -> None:
    waiting.root = waiting.unused = NONE
    waiting.count = waiting.used = 0


@inline_kernel
def _replace(waiting: Waiting, old: int, new: int) -> None:
    parent = waiting.groups[new]["parent"] = waiting.groups[old]["parent"]
    if parent == NONE:
        waiting.root = new
    elif waiting.groups[parent]["left"] == old:
        waiting.groups[parent]["left"] = new
    else:
        waiting.groups[parent]["right"] = new


@small_kernel
def _gather_bounds(waiting: Waiting, number: int) -> bool:
    """Set all that a group knows of its halves, but the head. Returns whether any changed."""
    group, bounds, width = waiting.groups[number], waiting.bounds, len(waiting.columns)
    left, right = group["left"], group["right"]
    length = min(waiting.groups[left]["length"], waiting.groups[right]["length"])
    kind = waiting.groups[left]["kind"]
    if kind != waiting.groups[right]["kind"]:
        kind = NONE
    longest = max(waiting.groups[left]["longest"], waiting.groups[right]["longest"])
    odd = waiting.groups[left]["odd"] | waiting.groups[right]["odd"]
    models = waiting.groups[left]["models"] | waiting.groups[right]["models"]
    changed: bool = (length != group["length"]) | (kind != group["kind"])
    changed |= (longest != group["longest"]) | (odd != group["odd"]) | (models != group["models"])
    group["models"] = models
    group["length"], group["longest"], group["odd"], group["kind"] = length, longest, odd, kind
    for at in range(width):
        least = min(bounds[left, at], bounds[right, at])
        most = max(bounds[left, width + at], bounds[right, width + at])
        changed |= (least != bounds[number, at]) | (most != bounds[number, width + at])
        bounds[number, at], bounds[number, width + at] = least, most
    return bool(changed)


@small_kernel
def _gather_head(waiting: Waiting, number: int) -> None:
    left, right = waiting.groups[number]["left"], waiting.groups[number]["right"]
    _take_head(waiting, number, left if _precedes(waiting, left, right) else right)


@inline_kernel
def _take_head(waiting: Waiting, number: int, source: int) -> None:
    waiting.groups[number]["head"] = waiting.groups[source]["head"]
    waiting.groups[number]["queue"] = waiting.groups[source]["queue"]


@small_kernel
def _precedes(waiting: Waiting, number: int, other: int) -> bool:
    """Whether one group's first task comes before another's."""
    ours, theirs = waiting.groups[number], waiting.groups[other]
    rank, other_rank = waiting.ranks[ours["queue"]], waiting.ranks[theirs["queue"]]
    key, other_key = waiting.keys[ours["head"]], waiting.keys[theirs["head"]]
    by_key = (key < other_key) | ((key == other_key) & (ours["head"] < theirs["head"]))
    earlier: bool = (rank < other_rank) | ((rank == other_rank) & by_key)
    return earlier


@kernel
def resort(waiting: Waiting) -> None:
    """Find every group's first task anew, in linear time. No walk may be under way."""
    groups, listed, count = waiting.groups, waiting.heap, int(waiting.count > 1)
    listed[0] = waiting.root
    for at in range(waiting.count - 1):  # every fork, and each before its halves
        for half in (groups[listed[at]]["left"], groups[listed[at]]["right"]):
            listed[count] = half
            count += groups[half]["bit"] != 0
    for at in range(count - 1, -1, -1):
        _gather_head(waiting, listed[at])


@kernel
def set_rank(waiting: Waiting, queue: int, rank: float) -> None:
    """Move a whole queue in the order. `queue` must be among the fields `alike`."""
    waiting.ranks[queue] = rank
    groups, code = waiting.groups, queue << waiting.queue_shift
    number, below = NONE, waiting.root
    while below != NONE and groups[below]["bit"] >> waiting.queue_shift:
        number = below
        below = groups[below]["right"] if code & groups[below]["bit"] else groups[below]["left"]
    while number != NONE:
        _gather_head(waiting, number)
        number = groups[number]["parent"]
    for at in range(waiting.heap_size // 2 - 1, -1, -1):
        sift_down(waiting, at, waiting.heap[at])


@inline_kernel
def first_task(waiting: Waiting) -> int:
    task: int = NONE if waiting.root == NONE else waiting.groups[waiting.root]["head"]
    return task


@small_kernel
def push(waiting: Waiting, number: int) -> None:
    at = waiting.heap_size
    waiting.heap_size += 1
    while at and _precedes(waiting, number, waiting.heap[(at - 1) >> 1]):
        waiting.heap[at] = waiting.heap[(at - 1) >> 1]
        at = (at - 1) >> 1
    waiting.heap[at] = number


@small_kernel
def sift_down(waiting: Waiting, at: int, number: int) -> None:
    heap = waiting.heap
    while 2 * at + 1 < waiting.heap_size:
        child = 2 * at + 1
        if child + 1 < waiting.heap_size and _precedes(waiting, heap[child + 1], heap[child]):
            child += 1
        if not _precedes(waiting, heap[child], number):
            break
        heap[at], at = heap[child], child
    heap[at] = number
