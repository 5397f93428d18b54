"""A partly used device first, then a partly used node, then an empty one.

On a partly used device with g thousandths free, 100 − ⌊g / 100⌋; if it opens j empty devices,
max(50 − j, 33); on a node whose G devices are all empty, max(33 − G, G). A task with no GPU scores
0 everywhere. As the simulator of Weng et al. (USENIX ATC 2023) scores it.
"""

from schedlab_core.compiled import entry, kernel
from schedlab_core.model.cluster import Cluster
from schedlab_core.model.fit import devices_taken, fullest_device
from schedlab_core.policies.base import AMOUNTS, Choice, node_by_node
from schedlab_core.records import Record
from schedlab_core.units import MILLI


@kernel
def _score(cluster: Cluster, index: int, request: Record) -> int:
    node = cluster.nodes[index]
    gpus: int = node["gpus"]
    taken = devices_taken(cluster, node, request)
    if taken == 0:
        return 0
    if node["empty_gpus"] == gpus:
        return max(33 - gpus, gpus)
    free: int = cluster.shares[index, fullest_device(cluster, index, request)]
    return max(50 - taken, 33) if free == MILLI else 100 - free // 100


@entry
def score_gpu_packing(choice: Choice) -> int:
    request = choice.cluster.requests[choice.request]
    for at in range(choice.count):
        choice.scores[at] = _score(choice.cluster, choice.candidates[at], request)
    return 0


POLICY = node_by_node(
    "Fills used GPUs and nodes before empty ones.", score_gpu_packing, AMOUNTS, fills=True
)
