"""Whether a request fits now, found without a scan of the cluster at every asking.

Invariant, for each request: a node that has room for one of its workers is among its `nodes`, or
is in the placer's freed log from `seen` on, or is numbered `scanned` or higher.
"""

import numpy as np

from schedlab_core.compiled import Struct, array, integer, kernel, nested
from schedlab_core.model.cluster import SLOW, Cluster
from schedlab_core.model.fit import room
from schedlab_core.records import Ints, Record, Records, record
from schedlab_core.scheduling.parts.placer import Placer, freed_node

RECENT = 8
"""A new search begins with this many of the nodes last freed, which are the likeliest."""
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
    if placer.freed - search["seen"] > min(search["scanned"] + RECENT, len(placer.freed_log)):
        # To scan again is less work than to catch up, or the log has lost entries.
        search["seen"], search["scanned"] = placer.freed - RECENT, 0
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
            node = _next_likely(cluster, request, search["scanned"])
            search["scanned"] = node + 1
        else:
            return False
        workers = room(cluster, node, request)
        if workers and cache.counted_in[node] != cache.asking:
            cache.counted_in[node] = cache.asking
            cache.nodes[search["first"] + search["count"]] = node
            search["count"] += 1
            total += workers
    return True


@kernel
def _next_likely(cluster: Cluster, request: Record, start: int) -> int:
    """The first node from `start` on that passes three quick tests, or else the last node."""
    cpu, memory = request["cpu"], request["memory"]
    share = 0 if cluster.shortfall == SLOW else request["gpu_share"]
    for index in range(start, len(cluster.nodes)):
        node = cluster.nodes[index]
        has_cpu_and_memory = (node["free_cpu"] >= cpu) & (node["free_memory"] >= memory)
        if has_cpu_and_memory & (node["widest_share"] >= share):
            return index
    return len(cluster.nodes) - 1
