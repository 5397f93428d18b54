"""The paths that data takes between zones."""

from collections.abc import Sequence

import numpy as np

from schedlab_core.errors import InputError
from schedlab_core.protocol.opening import ROUTE
from schedlab_core.records import Records
from schedlab_core.settings.trial import Link
from schedlab_core.units import to_micros


def find_routes(
    links: Sequence[Link], zones: list[str], data_zones: set[str], node_zones: set[str]
) -> Records:
    """The least-latency path from each zone with data to each other zone with nodes."""
    pairs = [(a, b) for a in sorted(data_zones) for b in sorted(node_zones) if a != b]
    if not pairs:
        return np.empty(0, ROUTE)
    from scipy.sparse.csgraph import csgraph_from_dense, dijkstra

    place = {zone: index for index, zone in enumerate(zones)}
    latency = np.full((len(zones),) * 2, np.inf)
    mbps = np.zeros_like(latency)
    # Of parallel links the quickest comes last, and so stays.
    for link in sorted(links, key=lambda link: (-link.latency_s, link.bandwidth_mbps)):
        ends = [place[zone] for zone in link.zones]
        latency[ends, ends[::-1]] = to_micros(link.latency_s)
        mbps[ends, ends[::-1]] = link.bandwidth_mbps
    graph = csgraph_from_dense(latency, null_value=np.inf)
    distance, previous = dijkstra(graph, return_predecessors=True)
    routes = []
    for source_name, target_name in pairs:
        source, target = place[source_name], place[target_name]
        if np.isinf(distance[source, target]):
            where = f"the zone {target_name!r}" if target_name else "the nodes that have no zone"
            raise InputError(
                f"cluster.links: no path leads from the data in the zone {source_name!r} to "
                f"{where}; give every node a zone, and link the zones"
            )
        narrowest, hop = np.inf, target
        while hop != source:
            narrowest = min(narrowest, mbps[previous[source, hop], hop])
            hop = previous[source, hop]
        routes.append((source, target, distance[source, target], narrowest))
    return np.array(routes, ROUTE)
