"""⌊100 × (1 − (free CPU × asked CPU + free GPU × asked GPU) / 2)⌋, in shares of the largest node.

As the simulator of Weng et al. (USENIX ATC 2023) scores it, after Tetris (Grandl et al., 2014).
"""

import math

from schedlab_core.compiled import entry
from schedlab_core.policies.largest import Largest, scaled_by_largest


@entry
def score_dot_product(largest: Largest) -> int:
    choice = largest.choice
    request = choice.cluster.requests[choice.request]
    cpu = request["cpu"] / largest.cpu
    gpu = request["gpus"] * request["gpu_share"] / largest.gpu
    for at in range(choice.count):
        node = choice.cluster.nodes[choice.candidates[at]]
        product = node["free_cpu"] / largest.cpu * cpu + node["free_gpu"] / largest.gpu * gpu
        choice.scores[at] = math.floor(100 * (1 - product / 2))
    return 0


POLICY = scaled_by_largest(
    "The least dot product of what is free and what is asked.",
    score_dot_product,
    ("memory", "disk"),
)
