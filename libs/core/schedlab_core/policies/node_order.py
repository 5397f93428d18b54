"""The order in which to fill nodes, so that those that wide tasks need are left to drain.

A wide task asks for several GPUs on one node. It starts only once other tasks have left the node,
which they never all do if new ones are spread over the cluster.
"""

import numpy as np

from schedlab_core.model.cluster import accepted_models, device_models
from schedlab_core.protocol.opening import Opening
from schedlab_core.records import Floats

MOST_CLASSES = 256  # each costs a pass over the nodes


def node_order(opening: Opening) -> Floats:
    """By node, from 0 to 1: the share of the cluster's GPUs to fill before it.

    The most needed nodes come last, and equal ones keep the cluster's order. It is 0 for a node
    that no wide task could use.
    """
    need = _need(opening)
    order = np.argsort(need, kind="stable")
    gpus = opening.nodes["gpus"][order]
    places = np.zeros(len(order))
    places[order] = (gpus.cumsum() - gpus / 2) / max(gpus.sum(), 1)
    return np.where(need > 0, places, 0.0)


def _need(opening: Opening) -> Floats:
    """By node: the wide tasks' demand for each of its GPUs, if spread over all that hold them."""
    nodes, wide = opening.nodes, opening.profile[opening.profile["gpus"] > 1]
    wide = wide[np.argsort(-wide["count"] * wide["gpus"], kind="stable")[:MOST_CLASSES]]
    cpu, memory = (nodes[name] - nodes[f"reserved_{name}"] for name in ("cpu", "memory"))
    accepts, models = accepted_models(opening), device_models(opening) + 1
    present = np.arange(models.shape[1]) < nodes["gpus"][:, None]
    need = np.zeros(len(nodes))
    for model_set in np.unique(wide["model_set"]):
        gpus = (accepts[model_set][models] & present).sum(axis=1)
        for task in wide[wide["model_set"] == model_set]:
            holds = (gpus >= task["gpus"]) & (cpu >= task["cpu"]) & (memory >= task["memory"])
            need += holds * (task["count"] * task["gpus"] / max(gpus[holds].sum(), 1))
    return need
