"""How much each node is needed by the tasks that accept only some GPU models."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from schedlab_core.model.cluster import accepted_models, device_models
from schedlab_core.protocol.opening import Opening
from schedlab_core.records import Floats

ROUNDS = 50
STEEPNESS = 0.28


def scarcity(opening: Opening) -> Floats:
    """[node, device], or [node, 0] if no node is mixed: from 0 to 1.

    It rises along a model's nodes, so that its last ones are kept longest.
    """
    nodes = opening.nodes
    if opening.gpu_layouts:
        models = device_models(opening) + 1
        gpus = (np.arange(models.shape[1]) < nodes["gpus"][:, None]).astype(np.int64)
    else:
        models, gpus = nodes["gpu_model"][:, None] + 1, nodes["gpus"][:, None]
    capacity = np.bincount(models.ravel(), gpus.ravel(), len(opening.gpu_models) + 1)
    pressure = _pressure(opening, capacity)[models]
    later = np.ones(models.shape)  # the share of its model's GPUs that come after a node's middle
    for model in np.flatnonzero(capacity):
        rows, devices = np.nonzero(models == model)
        own = np.bincount(rows, gpus[rows, devices])
        later[rows, devices] = ((own[::-1].cumsum()[::-1] - own / 2) / own.sum())[rows]
    scarce: Floats = pressure / np.maximum(pressure + STEEPNESS * later, 1e-12)
    return scarce


def _pressure(opening: Opening, capacity: NDArray[Any]) -> Floats:
    """By model: the part of it that those tasks take when the cluster is full, spread evenly."""
    profile, accepts = opening.profile, accepted_models(opening)
    asked = profile["gpus"] * profile["gpu_share"] * profile["count"]
    demand = np.bincount(profile["model_set"], asked, len(accepts))
    demand = demand / max(demand.sum(), 1) * capacity.sum()
    present = accepts[:, capacity > 0]
    choosy = present.any(axis=1) & ~present.all(axis=1) & (demand > 0)
    pull, pressure = capacity, np.zeros(len(capacity))
    for _ in range(ROUNDS if choosy.any() else 0):
        split = accepts[choosy] * pull
        load = (split * (demand[choosy] / split.sum(axis=1))[:, None]).sum(axis=0)
        pressure = load / np.maximum(capacity, 1)
        pull = pull / np.sqrt(pressure + 1e-3)
    return pressure
