"""Least requested: the highest mean of free CPU share and free memory share, before placing.

This is the `LeastAllocated` strategy of Kubernetes.
"""

from schedlab_core.compiled import entry
from schedlab_core.policies.base import AMOUNTS, Choice, node_by_node


@entry
def score_lrp(choice: Choice) -> int:
    nodes, candidates, scores = choice.cluster.nodes, choice.candidates, choice.scores
    for at in range(choice.count):
        node = nodes[candidates[at]]
        scores[at] = -(node["cpu_util"] + node["memory_util"])
    return 0


POLICY = node_by_node("The node with the most CPU and memory free.", score_lrp, AMOUNTS)
