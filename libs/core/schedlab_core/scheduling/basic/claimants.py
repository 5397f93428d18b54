"""Finding a queue's first claim without a walk along the backlog, for `backfill: none`.

A request's *kind* is the set of resources that it asks for and its queue's minimum names. There is
a tree for each queue, kind and resource of that kind. It holds the first waiting task of each such
request, in the order of the waiting queue, with the amount that it asks for as its value.
"""

import numpy as np

from schedlab_core.compiled import Struct, array, kernel, nested
from schedlab_core.compiled.forest import Forest, after, first, insert, precedes, remove
from schedlab_core.records import NONE, Ints
from schedlab_core.scheduling.basic.claims import Claims, has_claim, is_open
from schedlab_core.scheduling.parts.quotas import ALL, RESOURCES, asked, named, named_by, unused_min
from schedlab_core.scheduling.parts.waiting import Waiting


class Claimants(Struct):
    claims: Claims = nested(Claims)
    waiting: Waiting = nested(Waiting)
    trees: Forest = nested(Forest)  # an item is task * RESOURCES + the resource's place
    listed: Ints = array()  # by request: its task in the trees, or NONE

    def __init__(self, claims: Claims, waiting: Waiting, tasks: int) -> None:
        super().__init__(
            claims=claims,
            waiting=waiting,
            trees=Forest(len(claims.queues) * (ALL + 1) * RESOURCES, tasks * RESOURCES),
            listed=np.full(len(waiting.heads), NONE),
        )


@kernel
def _tree(queue: int, kind: int, place: int) -> int:
    return (queue * (ALL + 1) + kind) * RESOURCES + place


@kernel
def relist(claimants: Claimants, number: int) -> None:
    """Call this when a task with this request has joined or left the waiting queue."""
    cluster, waiting = claimants.claims.cluster, claimants.waiting
    old, new = claimants.listed[number], waiting.heads[number]
    request = cluster.requests[number]
    kind = named(cluster, request)
    claimants.listed[number] = new
    for place in range(RESOURCES):
        if old != new and kind >> place & 1:
            tree = _tree(request["queue"], kind, place)
            if old != NONE:
                remove(claimants.trees, tree, old * RESOURCES + place)
            if new != NONE:
                key = waiting.alike.links[new]["key"]
                amount = request["workers"] * asked(request, 1 << place)
                insert(claimants.trees, tree, new * RESOURCES + place, key, amount)


@kernel
def first_claim(claimants: Claimants) -> int:
    """The first waiting task that has a claim, or NONE."""
    claims, best = claimants.claims, NONE
    for queue in range(len(claims.queues)):
        names = named_by(claims.cluster.queues[queue])
        kind = names if is_open(claims, queue) else 0
        while kind:
            places = _trees_to_search(claimants, queue, kind)
            for place in range(RESOURCES):
                if places >> place & 1:
                    best = _search(claimants, queue, kind, place, best)
            kind = (kind - 1) & names  # the next subset
    return best


@kernel
def _trees_to_search(claimants: Claimants, queue: int, kind: int) -> int:
    """A claim is within the minimum of some resource: of all in which its queue is held at its
    maximum, and of one that the blocked task lacks, if it asks for any."""
    trees, within = claimants.trees, 0
    for place in range(RESOURCES):
        root = trees.roots[_tree(queue, kind, place)]
        left = unused_min(claimants.claims.cluster, queue, 1 << place)
        if root != NONE and trees.links[root]["least"] <= left:
            within |= 1 << place
    needed: int = kind & claimants.claims.queues[queue]["over_max"]
    if needed & ~within:
        return 0
    while needed & (needed - 1):  # any one of these trees has every claim
        needed &= needed - 1
    if needed:
        return needed
    contested: int = kind & claimants.claims.short
    return within & contested if contested else within


@kernel
def _search(claimants: Claimants, queue: int, kind: int, place: int, best: int) -> int:
    """The tree's first task with a claim, if that comes before `best`; or else `best`."""
    trees, waiting = claimants.trees, claimants.waiting
    left = unused_min(claimants.claims.cluster, queue, 1 << place)
    item = first(trees, _tree(queue, kind, place))
    while item != NONE:
        task = item // RESOURCES
        if best != NONE and not _comes_before(waiting, task, best):
            break
        if has_claim(claimants.claims, waiting.places[task]["request"]):
            return task
        item = after(trees, item, left)
    return best


@kernel
def _comes_before(waiting: Waiting, task: int, other: int) -> bool:
    line, other_line = waiting.places[task]["line"], waiting.places[other]["line"]
    earlier: bool = waiting.ranks[line] < waiting.ranks[other_line]
    if waiting.ranks[line] == waiting.ranks[other_line]:
        earlier = precedes(waiting.alike, task, other)
    return earlier
