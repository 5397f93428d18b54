"""Which GPUs are of one model.

A *model* is an index into the opening's `gpu_models`. GPUs with no name are of the one after those.
"""

import numpy as np

from schedlab_core.compiled import inline_kernel, kernel, small_kernel
from schedlab_core.model.cluster import Cluster
from schedlab_core.model.fit import is_mixed
from schedlab_core.records import NONE, Ints, Record, Records


@small_kernel
def devices_of(cluster: Cluster, index: int, model: int) -> int:
    """A bit for each of the node's GPUs of that model."""
    node = cluster.nodes[index]
    devices: int = ~(-1 << node["gpus"])
    if is_mixed(cluster, node):
        return int(devices & cluster.model_devices[model, node["gpu_model"] - cluster.first_layout])
    own = cluster.first_layout if node["gpu_model"] == NONE else node["gpu_model"]
    return devices if own == model else 0


def model_columns(cluster: Cluster) -> Ints:
    """By model: its column of `accepts`."""
    return np.arange(1, cluster.models + 1) % (cluster.first_layout + 1)


@inline_kernel
def accepts_model(cluster: Cluster, request: Record, model: int) -> bool:
    column = 0 if model == cluster.first_layout else model + 1
    return bool(cluster.accepts[request["model_set"], column])


@kernel
def model_of(cluster: Cluster, index: int, devices: int) -> int:
    """That of the first of these devices of the node, or NONE if there are none."""
    for model in range(cluster.models):
        if devices_of(cluster, index, model) & devices & -devices:
            return model
    return NONE


@kernel
def are_all_on(cluster: Cluster, rows: Records, model: int) -> bool:
    """Whether these workers' nodes have the model, and they hold no GPU of another."""
    for at in range(len(rows)):
        devices = 0 if model == NONE else devices_of(cluster, rows[at]["node"], model)
        if not devices or rows[at]["devices"] & ~devices:
            return False
    return True
