"""The size and the hourly cost of the cluster at every setting, worked out without a trial."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from schedlab_core.experiment.cluster import Cluster
from schedlab_core.experiment.document import KeyPath
from schedlab_core.experiment.nodes import draw_nodes
from schedlab_core.inputs import random_stream
from schedlab_core.records import Floats
from schedlab_core.search.keys import Key
from schedlab_core.units import MILLI

SIZES = ("hourly_cost", "gpus", "cores", "nodes")
"""In the order in which a search prefers them as its objective."""
_EDGE_SAMPLE = 1000


def axes_of(keys: Sequence[Key]) -> list[Floats]:
    """Each key's value at every setting."""
    return list(np.meshgrid(*(np.array(key.values, float) for key in keys), indexing="ij"))


def sizes_of(cluster: Cluster, listed: pa.Table | None, keys: Sequence[Key]) -> dict[str, Floats]:
    """`listed` holds the nodes of `cluster.file`. Nodes that a seed draws count at their mean."""
    axes = dict(zip((key.path for key in keys), axes_of(keys), strict=True))
    shape = tuple(len(key.values) for key in keys)

    def value(own: float | None, *path: str | int) -> Floats:
        where: KeyPath = ("cluster", *path)
        return axes.get(where, np.full(shape, own or 0, float))

    rows, edge = 0 if listed is None else listed.num_rows, _EDGE_SAMPLE * bool(cluster.edge)
    pools = [pool.model_copy(update={"count": 1}) for pool in cluster.pools]
    one_of_each = {"first": None, "sample": None, "shuffle": False, "edge": edge, "pools": pools}
    nodes = draw_nodes(cluster.model_copy(update=one_of_each), listed, random_stream(1, "cluster"))
    amounts = {
        "hourly_cost": np.asarray(nodes["hourly_cost"].fill_null(0)),
        "gpus": np.asarray(nodes["gpus"]),
        "cores": np.asarray(nodes["cpu_milli"]) / MILLI,
        "nodes": np.ones(nodes.num_rows),
    }
    first = np.minimum(value(cluster.first or rows, "first"), rows).astype(int)
    sample, sizes = value(cluster.sample, "sample"), {}
    for name, each in amounts.items():
        total = np.append(0.0, each[:rows].cumsum())[first]
        total = np.where(sample, total / np.maximum(first, 1) * sample, total)
        if edge:
            total += value(cluster.edge, "edge") * each[rows : rows + edge].mean()
        for number, pool in enumerate(cluster.pools):
            own = value(each[rows + edge + number], "pools", number, name.replace("cores", "cpu"))
            total += value(pool.count, "pools", number, "count") * own
        sizes[name] = total.round(9)  # so that 3 × 0.1 costs what 0.3 does
    return sizes
