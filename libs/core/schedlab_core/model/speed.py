"""How fast a task runs on a GPU model, at a size, over a number of nodes.

Its *speed* is 1 at its reference rate, at which it takes its duration. A task with rates keeps all
its workers on one model. Any other goes as fast as it has workers.
"""

import numpy as np

from schedlab_core.compiled import inline_kernel, kernel
from schedlab_core.model.cluster import Cluster
from schedlab_core.model.gpu_models import accepts_model, devices_of, model_of
from schedlab_core.model.rates import curve_rows, rate_at, rate_range
from schedlab_core.records import NONE, Record, Records


@inline_kernel
def has_rates(request: Record) -> bool:
    return bool(request["speed"] != 0)


@kernel
def speed_on(cluster: Cluster, request: Record, workers: int, model: int, nodes: int) -> float:
    """For a task with rates; 0 if it cannot run so, which never depends on `nodes`."""
    reference = cluster.rates.speeds[request["speed"]]["reference"]
    if model == NONE or not reference or not accepts_model(cluster, request, model):
        return 0.0
    first, end = curve_rows(cluster.rates, request["speed"], model)
    gpus = workers * request["gpus"] * request["gpu_share"]
    return float(rate_at(cluster.rates, first, end, gpus, nodes) / reference)


@inline_kernel
def can_run(cluster: Cluster, request: Record, workers: int, model: int) -> bool:
    return speed_on(cluster, request, workers, model, 1) > 0


@kernel
def speed_as_placed(cluster: Cluster, request: Record, rows: Records, workers: int) -> float:
    """The rows give its workers' `node` and `devices`."""
    nodes = 0
    for at in range(len(rows)):
        nodes += not cluster.is_counted[rows[at]["node"]]
        cluster.is_counted[rows[at]["node"]] = True
    for at in range(len(rows)):
        cluster.is_counted[rows[at]["node"]] = False
    model = model_of(cluster, rows[0]["node"], rows[0]["devices"])
    return speed_on(cluster, request, workers, model, nodes)


@kernel
def top_speed_at(cluster: Cluster, request: Record, workers: int, index: int) -> float:
    """That of a task with rates which has a worker on this node, if the others lie at best.

    It is 1 if the task cannot run there.
    """
    top = 0.0
    for model in range(cluster.models):
        if devices_of(cluster, index, model) and can_run(cluster, request, workers, model):
            top = max(top, speed_range(cluster, request, workers, workers, model)[1])
    return top or 1.0


@kernel
def speed_range(
    cluster: Cluster, request: Record, least: int, most: int, model: int
) -> tuple[float, float]:
    """The lowest and highest speed of a task with rates at these sizes, on a model or on any.

    Both are 1 if it cannot run so.
    """
    rates, gpus = cluster.rates, request["gpus"] * request["gpu_share"]
    lowest, highest = np.inf, 0.0
    for each in range(cluster.models):
        if model in (NONE, each) and accepts_model(cluster, request, each):
            first, end = curve_rows(rates, request["speed"], each)
            low, high = rate_range(rates, first, end, least * gpus, most * gpus, most)
            lowest, highest = min(lowest, low), max(highest, high)
    reference = rates.speeds[request["speed"]]["reference"]
    return (lowest / reference, highest / reference) if highest and reference else (1.0, 1.0)
