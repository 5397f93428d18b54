"""How fast a task would work on 1/N of the cluster, at the best of the sizes that it may have."""

import numpy as np

from schedlab_core.model.cluster import accepted_models, device_models
from schedlab_core.model.uneven import are_uneven
from schedlab_core.protocol.opening import Opening
from schedlab_core.records import UNLIMITED, Floats, Ints
from schedlab_core.results.fairness import room_for
from schedlab_core.units import MILLI


def speed_on_share(opening: Opening, requests: Ints, present: Floats) -> Floats:
    """By task, from its request and its N."""
    asked = opening.requests
    models = device_models(opening)
    models = models[np.arange(models.shape[1]) < opening.nodes["gpus"][:, None]]
    counts = np.bincount(models + 1, minlength=len(opening.gpu_models) + 1)
    accepted = (accepted_models(opening) @ counts)[asked["model_set"]]
    hosts = [(_capacity(opening, name), asked[name]) for name in ("cpu", "memory")]
    gpus = accepted * float(MILLI), asked["gpus"] * asked["gpu_share"]
    room = room_for(asked["workers"], [*hosts, gpus])
    largest = np.maximum(asked["workers"], asked["max_workers"] * ~are_uneven(asked))
    # With linear scaling, no size is better than the largest.
    workers = np.minimum(largest[requests], room[requests] / present)
    speed: Floats = workers / asked["workers"][requests]
    return speed


def _capacity(opening: Opening, resource: str) -> float:
    nodes = opening.nodes
    if (nodes[resource] >= UNLIMITED).any():
        return np.inf
    return float((nodes[resource] - nodes[f"reserved_{resource}"]).sum())
