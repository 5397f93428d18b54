"""How much each node is needed by the tasks that accept only some GPU models."""

import numpy as np

from schedlab_core.model.cluster import accepted_models
from schedlab_core.protocol.opening import Opening
from schedlab_core.records import Floats

ROUNDS = 50
STEEPNESS = 0.28


def scarcity(opening: Opening) -> Floats:
    """From 0 to 1. It rises along a model's nodes, so that its last ones are kept longest."""
    models, gpus = opening.nodes["gpu_model"] + 1, opening.nodes["gpus"]
    pressure = _pressure(opening)[models]
    later = np.ones(len(models))  # the share of its model's GPUs that come after a node's middle
    for model in np.unique(models[gpus > 0]):
        own = gpus[models == model]
        later[models == model] = (own[::-1].cumsum()[::-1] - own / 2) / own.sum()
    scarce: Floats = pressure / np.maximum(pressure + STEEPNESS * later, 1e-12)
    return scarce


def _pressure(opening: Opening) -> Floats:
    """By model: the part of it that those tasks take when the cluster is full, spread evenly."""
    profile, accepts = opening.profile, accepted_models(opening)
    capacity = np.bincount(opening.nodes["gpu_model"] + 1, opening.nodes["gpus"], accepts.shape[1])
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
