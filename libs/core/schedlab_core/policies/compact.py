"""A gang as a whole, on the fewest nodes.

It fills the roomiest nodes, until one can take all the workers that are left. Among equals the one
with the fewest free GPUs wins, and then that with the least free CPU.
"""

import numpy as np

from schedlab_core.compiled import Struct, array, entry, integer, kernel, nested
from schedlab_core.model.model_room import at_size, room_on
from schedlab_core.model.speed import can_run, has_rates
from schedlab_core.policies.base import BuiltIn, Choice, Scorer
from schedlab_core.protocol.opening import Opening
from schedlab_core.records import NONE, UNLIMITED, Ints, Record


class Compact(Struct):
    choice: Choice = nested(Choice)
    filling: int = integer()  # the node of the task's last worker
    rooms: Ints = array()  # by candidate


@entry
def score_compact(compact: Compact) -> int:
    choice, best = compact.choice, NONE
    for at in range(choice.count):
        choice.scores[at] = 0.0
        if choice.worker and choice.candidates[at] == compact.filling:
            best = at
    if best == NONE:
        best = _next_node(compact)
    choice.scores[best], compact.filling = 1.0, choice.candidates[best]
    return 0


@kernel
def _next_node(compact: Compact) -> int:
    choice, cluster = compact.choice, compact.choice.cluster
    left = choice.workers - choice.worker
    request = at_size(cluster, cluster.requests[choice.request], left)
    if left == 1 or choice.worker or cluster.models == 1 or not has_rates(request):
        _list_rooms(compact, request, NONE)
        return _roomiest(compact, left)
    # The first worker settles the model of all.
    best, fewest = 0, UNLIMITED
    for model in range(cluster.models):
        if can_run(cluster, request, left, model):
            _list_rooms(compact, request, model)
            first, nodes = _roomiest(compact, left), _nodes_needed(compact, left)
            if nodes < fewest or (nodes == fewest and _is_fuller(choice, first, best)):
                best, fewest = first, nodes
    return best


@kernel
def _list_rooms(compact: Compact, request: Record, model: int) -> None:
    choice = compact.choice
    for at in range(choice.count):
        compact.rooms[at] = room_on(choice.cluster, choice.candidates[at], request, model)


@kernel
def _roomiest(compact: Compact, left: int) -> int:
    best = 0
    for at in range(1, compact.choice.count):
        more = min(compact.rooms[at], left) - min(compact.rooms[best], left)
        if more > 0 or (more == 0 and _is_fuller(compact.choice, at, best)):
            best = at
    return best


@kernel
def _nodes_needed(compact: Compact, left: int) -> int:
    """How many nodes `left` workers take, or UNLIMITED. It uses up `rooms`."""
    nodes = 0
    while left > 0:
        at = _roomiest(compact, left)
        if not compact.rooms[at]:
            return UNLIMITED
        left, compact.rooms[at], nodes = left - compact.rooms[at], 0, nodes + 1
    return nodes


@kernel
def _is_fuller(choice: Choice, at: int, other: int) -> bool:
    nodes = choice.cluster.nodes
    node, rival = nodes[choice.candidates[at]], nodes[choice.candidates[other]]
    if node["free_gpu"] != rival["free_gpu"]:
        return bool(node["free_gpu"] < rival["free_gpu"])
    return bool(node["free_cpu"] < rival["free_cpu"])


def _prepare(choice: Choice, opening: Opening, params: object) -> Scorer:
    compact = Compact(choice=choice, rooms=np.zeros(len(opening.nodes), np.int64))
    return Scorer(score_compact.bind(compact))


POLICY = BuiltIn("A gang as a whole, on the fewest nodes.", score_compact, _prepare, fills=True)
