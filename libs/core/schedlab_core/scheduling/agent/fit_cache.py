"""Whether a request fits now, found without a scan of the cluster at every asking.

Invariant, for each request: a node that has room for one of its workers is among its `nodes`, or
is in the placer's freed log from `seen` on, or is numbered `scanned` or higher.
"""

import numpy as np

from schedlab_core.compiled import Struct, array, integer, kernel, nested
from schedlab_core.model.fit import room
from schedlab_core.records import Ints, Records, record
from schedlab_core.scheduling.parts.placer import Placer, freed_node

SEARCH = record("seen scanned first count")  # `first` and `count` are its part of `nodes`


class FitCache(Struct):
    placer: Placer = nested(Placer)
    searches: Records = array(SEARCH)  # by request
    nodes: Ints = array()  # those that had room when a request was last asked about
    counted_in: Ints = array()  # by node: the last asking that counted its room
    asking: int = integer()

    def __init__(self, placer: Placer) -> None:
        cluster = placer.cluster
        most = np.minimum(cluster.requests["workers"], len(cluster.nodes))
        searches = np.zeros(len(most), SEARCH)
        searches["first"] = most.cumsum() - most
        super().__init__(
            placer=placer,
            searches=searches,
            nodes=np.empty(most.sum(), np.int64),
            counted_in=np.zeros(len(cluster.nodes), np.int64),
        )


@kernel
def fits_now(cache: FitCache, number: int) -> bool:
    """Whether the nodes have room for all the workers of that request."""
    placer, search = cache.placer, cache.searches[number]
    cluster = placer.cluster
    request = cluster.requests[number]
    if placer.freed - search["seen"] > len(placer.freed_log):
        search["seen"], search["scanned"] = placer.freed, 0
    cache.asking += 1
    at, end = search["first"], search["first"] + search["count"]
    total = search["count"] = 0
    while at < end or total < request["workers"]:
        if at < end:
            node = cache.nodes[at]
            at += 1
        elif search["seen"] < placer.freed:
            node = freed_node(placer, search["seen"])
            search["seen"] += 1
        elif search["scanned"] < len(cluster.nodes):
            node = search["scanned"]
            search["scanned"] += 1
        else:
            return False
        workers = room(cluster, node, request)
        if workers and cache.counted_in[node] != cache.asking:
            cache.counted_in[node] = cache.asking
            cache.nodes[search["first"] + search["count"]] = node
            search["count"] += 1
            total += workers
    return True
