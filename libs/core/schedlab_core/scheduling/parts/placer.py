"""The scheduler's mirror of the cluster, and the choice of a node for a worker.

Two logs keep this cheap. Only a node that was freed can newly fit a request, and under a local
policy only a node that changed needs a new score. Both facts are kept by shape.

Invariants:
- A shape has room for at most `most` workers, apart from the nodes freed after its entry `seen`.
- A slot's scores are right for its shape, apart from the nodes changed after its entry `seen`.
"""

import numpy as np

from schedlab_core.compiled import (
    Hook,
    Struct,
    array,
    fire,
    inline_kernel,
    integer,
    kernel,
    nested,
    small_kernel,
)
from schedlab_core.model.cluster import SLOW, Cluster
from schedlab_core.model.fit import amounts_room, fits, pick_devices, room, total_room
from schedlab_core.policies.base import REFUSAL, Choice, Scorer
from schedlab_core.records import NONE, Floats, Ints, Record, Records, record
from schedlab_core.scheduling.parts.shapes import FIELDS, SHAPE, classify
from schedlab_core.scheduling.parts.tasks import hold_workers, share_a_row

BLOCK_BITS = 6
"""Cached scores are searched in blocks of 64 nodes."""
CACHED_SCORES, CACHED_REQUESTS = 8_000_000, 4096
SHORTEST_LOG = 16

ROOM = record("most seen")  # at most this many workers fit, as of this entry in the freed log
SLOT = record("shape seen")  # whose scores it holds, as of this entry in the change log


class Placer(Struct):
    cluster: Cluster = nested(Cluster)
    choice: Choice = nested(Choice)
    policy: Hook = nested(Hook)
    picks_device: int = integer()
    fills: int = integer()
    may_decline: int = integer()
    failed: int = integer()  # a plugin raised, or a score was NaN

    freed_log: Ints = array()  # a ring, whose length is a power of two
    freed: int = integer()
    shapes: Ints = array()  # by request
    rooms: Records = array(ROOM)  # by shape

    change_log: Ints = array()  # a ring like that
    changed: int = integer()
    last_change: Ints = array()  # by node
    slots: Records = array(SLOT)  # none unless the policy is local
    scores: Floats = array(np.float64, 2)  # [slot, node]
    block_scores: Floats = array(np.float64, 2)  # [slot, block]: the highest
    block_nodes: Ints = array(ndim=2)  # the first node with that score

    taken: Ints = array()  # by node: 1 while a spread task that is being placed has a worker there
    restricted: int = integer()  # whether `taken` also bars nodes, so that no cached score holds
    accepted: Ints = array()  # by layout: what the task accepts, while it is kept to one model
    devices: int = integer()  # of the node last chosen

    def __init__(self, choice: Choice, scorer: Scorer) -> None:
        cluster = choice.cluster
        shapes = classify(cluster.requests, FIELDS if scorer.reads_whole_request else SHAPE)
        nodes, count = len(cluster.nodes), int(shapes.max(initial=NONE)) + 1
        ring = max(1 << nodes.bit_length(), SHORTEST_LOG)
        slots = min(count, max(CACHED_SCORES // nodes, 1), CACHED_REQUESTS) if scorer.local else 0
        blocks = ((nodes - 1) >> BLOCK_BITS) + 1
        rooms = np.zeros(count, ROOM)
        rooms["most"][shapes] = cluster.requests["workers"]
        super().__init__(
            cluster=cluster,
            choice=choice,
            policy=scorer.hook,
            picks_device=int(scorer.picks_device),
            fills=int(scorer.fills),
            may_decline=int(scorer.may_decline),
            freed_log=np.empty(ring, np.int64),
            shapes=shapes,
            rooms=rooms,
            change_log=np.empty(ring, np.int64),
            last_change=np.zeros(nodes, np.int64),
            slots=np.full(2 * slots, NONE).view(SLOT),
            scores=np.empty((slots, nodes)),
            block_scores=np.empty((slots, blocks)),
            block_nodes=np.empty((slots, blocks), np.int64),
            taken=np.zeros(nodes, np.int64),
            accepted=np.zeros(cluster.layouts, np.int64),
        )


@inline_kernel
def note_change(placer: Placer, index: int) -> None:
    placer.change_log[placer.changed & (len(placer.change_log) - 1)] = index
    placer.last_change[index] = placer.changed
    placer.changed += 1


@inline_kernel
def note_freed(placer: Placer, index: int) -> None:
    placer.freed_log[placer.freed & (len(placer.freed_log) - 1)] = index
    placer.freed += 1


@inline_kernel
def freed_node(placer: Placer, entry: int) -> int:
    index: int = placer.freed_log[entry & (len(placer.freed_log) - 1)]
    return index


@small_kernel
def occupy(placer: Placer, request: Record, worker: Record, sign: int) -> None:
    """Put a row's workers on their node (sign 1), or take them off (sign -1)."""
    hold_workers(placer.cluster, request, worker, sign)
    note_change(placer, worker["node"])


@kernel
def may_fit(placer: Placer, number: int) -> bool:
    """False if the request cannot fit. True for a gang means that it does."""
    cluster, known = placer.cluster, placer.rooms[placer.shapes[number]]
    request = cluster.requests[number]
    workers = request["workers"]
    if placer.freed - known["seen"] > len(placer.freed_log):
        known["most"] = workers
    while known["seen"] < placer.freed and known["most"] < workers:
        index = freed_node(placer, known["seen"])
        if fits(cluster, cluster.nodes[index], request):
            if workers == 1:
                return True  # and look here again next time, since another task may take it
            known["most"] += room(cluster, index, request)
        known["seen"] += 1
    known["seen"] = placer.freed
    if workers > 1 and known["most"] >= workers:
        if workers * request["cpu"] > cluster.free_cpu:
            return False
        known["most"] = total_room(cluster, request, workers)
    enough: bool = known["most"] >= workers
    return enough


@inline_kernel
def note_no_room(placer: Placer, number: int) -> None:
    """Record that no node fits a request for which `may_fit` has just held."""
    placer.rooms[placer.shapes[number]]["most"] = 0


@kernel
def choose_node(placer: Placer) -> int:
    """The node for one worker of the choice's request, or NONE. Sets `devices`."""
    choice = placer.choice
    request = placer.cluster.requests[choice.request]
    best = 0
    if _uses_cache(placer):
        index = _best_cached(placer, request)
        if index == NONE:
            return NONE
        if placer.picks_device:
            choice.candidates[0], choice.count = index, 1
            _ask_policy(placer)
    else:
        _list_fitting(placer, request)
        _ask_policy(placer)
        best = _first_highest(choice.scores, 0, choice.count)
        if best == NONE or placer.failed:
            return NONE
        index = choice.candidates[best]
    wish = choice.devices[best] if placer.picks_device else NONE
    placer.devices = pick_devices(placer.cluster, index, request, wish)
    return index


@small_kernel
def workers_at_once(placer: Placer, index: int, left: int) -> int:
    """How many of the workers that are left would go, one by one, to the node just chosen."""
    request = placer.cluster.requests[placer.choice.request]
    if share_a_row(request) and (placer.fills or _is_only_choice(placer, index)):
        return amounts_room(placer.cluster.nodes[index], request, left)
    return 1


@inline_kernel
def _uses_cache(placer: Placer) -> bool:
    return len(placer.slots) > 0 and not placer.restricted


@small_kernel
def _is_only_choice(placer: Placer, index: int) -> bool:
    """Whether no other node fitted, and the policy takes this one for as long as it does."""
    if placer.may_decline:
        return False
    if not _uses_cache(placer):
        return placer.choice.count == 1
    slot, own = placer.shapes[placer.choice.request] % len(placer.slots), index >> BLOCK_BITS
    for block in range(placer.block_scores.shape[1]):
        if block != own and placer.block_scores[slot, block] > REFUSAL:
            return False
    for other in range(own << BLOCK_BITS, min((own + 1) << BLOCK_BITS, len(placer.taken))):
        if other != index and placer.scores[slot, other] > REFUSAL:
            return False
    return True


@kernel
def _list_fitting(placer: Placer, request: Record) -> None:
    cluster, candidates, taken = placer.cluster, placer.choice.candidates, placer.taken
    # Three quick tests rule out most nodes of a busy cluster.
    cpu, memory = request["cpu"], request["memory"]
    share = 0 if cluster.shortfall == SLOW else request["gpu_share"]
    likely = 0
    for index in range(len(cluster.nodes)):
        node = cluster.nodes[index]
        candidates[likely] = index
        likely += (
            (node["free_cpu"] >= cpu)
            & (node["free_memory"] >= memory)
            & (node["widest_share"] >= share)
        )
    count = 0
    for at in range(likely):
        index = candidates[count] = candidates[at]
        count += fits(cluster, cluster.nodes[index], request) & (taken[index] == 0)
    placer.choice.count = count


@kernel
def _ask_policy(placer: Placer) -> None:
    choice = placer.choice
    if choice.count:
        failed = fire(placer.policy) != 0
        for at in range(choice.count):
            failed |= choice.scores[at] != choice.scores[at]
        if failed:
            placer.failed = 1


@inline_kernel
def _first_highest(scores: Floats, start: int, stop: int) -> int:
    best, highest = NONE, REFUSAL
    for at in range(start, stop):
        if scores[at] > highest:
            best, highest = at, scores[at]
    return best


@kernel
def _best_cached(placer: Placer, request: Record) -> int:
    shape = placer.shapes[placer.choice.request]
    slot = shape % len(placer.slots)
    owner = placer.slots[slot]
    behind = placer.changed - owner["seen"]
    if owner["shape"] != shape or 2 * behind > len(placer.cluster.nodes):
        _score_all(placer, slot, request)
    else:
        _score_changed(placer, slot, request)
    owner["shape"], owner["seen"] = shape, placer.changed
    block = _first_highest(placer.block_scores[slot], 0, placer.block_scores.shape[1])
    return NONE if block == NONE or placer.failed else placer.block_nodes[slot, block]


@kernel
def _score_all(placer: Placer, slot: int, request: Record) -> None:
    choice, scores = placer.choice, placer.scores[slot]
    _list_fitting(placer, request)
    _ask_policy(placer)
    for index in range(len(scores)):
        scores[index] = REFUSAL
    for at in range(choice.count):
        scores[choice.candidates[at]] = choice.scores[at]
    for block in range(placer.block_scores.shape[1]):
        _search_block(placer, slot, block)


@kernel
def _score_changed(placer: Placer, slot: int, request: Record) -> None:
    cluster, choice = placer.cluster, placer.choice
    count = 0
    for entry in range(placer.slots[slot]["seen"], placer.changed):
        index = placer.change_log[entry & (len(placer.change_log) - 1)]
        if placer.last_change[index] != entry:
            continue
        if fits(cluster, cluster.nodes[index], request) and not placer.taken[index]:
            choice.candidates[count] = index
            count += 1
        else:
            _store(placer, slot, index, REFUSAL)
    choice.count = count
    _ask_policy(placer)
    for at in range(count):
        _store(placer, slot, choice.candidates[at], choice.scores[at])


@inline_kernel
def _store(placer: Placer, slot: int, index: int, score: float) -> None:
    block = index >> BLOCK_BITS
    highest, leader = placer.block_scores[slot, block], placer.block_nodes[slot, block]
    placer.scores[slot, index] = score
    if score > highest or (score == highest and index < leader):
        placer.block_scores[slot, block], placer.block_nodes[slot, block] = score, index
    elif index == leader and score < highest:
        _search_block(placer, slot, block)


@small_kernel
def _search_block(placer: Placer, slot: int, block: int) -> None:
    scores, start = placer.scores[slot], block << BLOCK_BITS
    best = _first_highest(scores, start, min(start + (1 << BLOCK_BITS), len(scores)))
    placer.block_nodes[slot, block] = best
    placer.block_scores[slot, block] = REFUSAL if best == NONE else scores[best]
