"""A job's trackable resources (TRES) as one row of integers, and what it is billed for them."""

import numpy as np

from schedlab_core.compiled import Struct, array, integer, small_kernel
from schedlab_core.model.cluster import device_models
from schedlab_core.protocol.opening import Opening
from schedlab_core.records import NONE, Floats, Ints, Record
from schedlab_core.settings.slurm import Site, Tres
from schedlab_core.units import MILLI

# CPUs and GPUs are in thousandths. A place for each GPU model follows.
JOBS, CPU, MEMORY, NODES, BILLING, GPUS, FIRST_MODEL = range(7)


class Tally(Struct):
    amounts: Ints = array()  # of the job in hand
    models: Ints = array(ndim=2)  # [node, device]
    billing_weights: Floats = array(np.float64, 2)  # [partition, TRES]
    max_tres: int = integer()  # bill the dearest resource, and not the sum

    def __init__(self, opening: Opening, site: Site) -> None:
        weights = [each.billing_weights or {"cpu": 1} for each in site.partitions]
        super().__init__(
            amounts=np.zeros(FIRST_MODEL + len(opening.gpu_models), np.int64),
            models=device_models(opening),
            billing_weights=np.array([tres_row(opening, each) for each in weights])
            / scales(opening),
            max_tres=int(site.priority.max_tres),
        )


def tres_names(opening: Opening) -> list[str]:
    models = [f"gres/gpu:{model}" for model in opening.gpu_models]
    return ["jobs", "cpu", "mem", "node", "billing", "gres/gpu", *models]


def scales(opening: Opening) -> Ints:
    """What a row holds for each of Slurm's units."""
    return np.array([1, MILLI, 1, 1, 1, MILLI] + [MILLI] * len(opening.gpu_models))


def tres_row(opening: Opening, values: Tres) -> Floats:
    return np.array([values.get(name, 0) for name in tres_names(opening)], float)


@small_kernel
def begin_tally(tally: Tally) -> None:
    for at in range(len(tally.amounts)):
        tally.amounts[at] = 0
    tally.amounts[JOBS] = 1


@small_kernel
def tally_workers(tally: Tally, request: Record, worker: Record, is_on_new_node: bool) -> None:
    amounts, share = tally.amounts, request["gpu_share"] or MILLI
    amounts[CPU] += worker["count"] * (worker["cpu"] or request["cpu"])
    amounts[MEMORY] += worker["count"] * (worker["memory"] or request["memory"])
    amounts[NODES] += is_on_new_node
    devices, device = worker["devices"], 0
    while devices >> device:
        if devices >> device & 1:
            amounts[GPUS] += share
            if tally.models[worker["node"], device] != NONE:
                amounts[FIRST_MODEL + tally.models[worker["node"], device]] += share
        device += 1


@small_kernel
def bill(tally: Tally, partition: int) -> float:
    """Return what a second of the job costs, and enter its whole part as the TRES `billing`."""
    total = 0.0
    for at in range(len(tally.amounts)):
        cost = 0.0 if at == BILLING else tally.amounts[at] * tally.billing_weights[partition, at]
        total = max(total, cost) if tally.max_tres else total + cost
    tally.amounts[BILLING] = int(total + 1e-6)
    return total
