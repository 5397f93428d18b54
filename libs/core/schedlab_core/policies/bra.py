"""Balanced allocation: the smallest gap between CPU and memory utilisation, after placing.

This is `NodeResourcesBalancedAllocation` of Kubernetes, for two resources.
"""

from schedlab_core.compiled import entry
from schedlab_core.model.cluster import used_share
from schedlab_core.policies.base import Choice, node_by_node


@entry
def score_bra(choice: Choice) -> int:
    nodes, candidates, scores = choice.cluster.nodes, choice.candidates, choice.scores
    request = choice.cluster.requests[choice.request]
    for at in range(choice.count):
        node = nodes[candidates[at]]
        cpu = used_share(node["free_cpu"] - request["cpu"], node["cpu"])
        memory = used_share(node["free_memory"] - request["memory"], node["memory"])
        scores[at] = -abs(cpu - memory)
    return 0


POLICY = node_by_node("The node whose CPU and memory use would be most alike.", score_bra)
