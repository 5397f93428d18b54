"""Tasks of one kind together; a kind is "shared", or a number of whole devices.

75 if the node runs the task's kind alone, 50 if with others, 25 if it runs no GPU task, else 0;
plus up to 25 for a fuller node. A task with no GPU scores 0 everywhere. As the simulator of Weng
et al. (USENIX ATC 2023) scores it, after Gandiva (Xiao et al., 2018).
"""

import math

from schedlab_core.compiled import entry
from schedlab_core.model.cluster import gpu_kind
from schedlab_core.policies.base import AMOUNTS
from schedlab_core.policies.largest import Largest, scaled_by_largest


@entry
def score_gpu_clustering(largest: Largest) -> int:
    choice = largest.choice
    cluster = choice.cluster
    request = cluster.requests[choice.request]
    kind = gpu_kind(cluster, request)
    for at in range(choice.count):
        index = choice.candidates[at]
        alike = cluster.gpu_kinds[index, kind]
        others = -alike
        for other in range(cluster.gpu_kinds.shape[1]):
            others += cluster.gpu_kinds[index, other]
        base = (50 if others else 75) if alike else (0 if others else 25)
        fullness = 25 * (largest.gpu - cluster.nodes[index]["free_gpu"]) / largest.gpu
        choice.scores[at] = base + math.floor(fullness) if request["gpus"] else 0
    return 0


POLICY = scaled_by_largest(
    "Keeps tasks with like GPU requests together.", score_gpu_clustering, AMOUNTS
)
