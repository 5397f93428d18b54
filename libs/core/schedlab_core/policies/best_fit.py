"""⌊100 × (1 − (CPU left + GPU left) / 2)⌋, after placing, in shares of the largest node.

As the simulator of Weng et al. (USENIX ATC 2023) scores it.
"""

import math

from schedlab_core.compiled import entry
from schedlab_core.policies.base import AMOUNTS
from schedlab_core.policies.largest import Largest, scaled_by_largest


@entry
def score_best_fit(largest: Largest) -> int:
    choice = largest.choice
    request = choice.cluster.requests[choice.request]
    for at in range(choice.count):
        node = choice.cluster.nodes[choice.candidates[at]]
        cpu = (node["free_cpu"] - request["cpu"]) / largest.cpu
        gpu = (node["free_gpu"] - request["gpus"] * request["gpu_share"]) / largest.gpu
        choice.scores[at] = math.floor(100 * (1 - (0.5 * cpu + 0.5 * gpu)))
    return 0


POLICY = scaled_by_largest(
    "The node with the least CPU and GPU left over.", score_best_fit, AMOUNTS
)
