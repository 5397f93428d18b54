"""The placement that takes the least from what the node could still serve.

A node's worth, in thousandths of a GPU, is judged from the workload profile alone:

- the value of each device's free part (`hole_values`),
- less what it lacks the CPU or the memory to use,
- plus a little for the demand that could use each device, and its empty devices together.

Devices cost more on a node that is `scarce`, and near-ties go to the fuller node. The weights were
tuned once, on the five traces whose results the FGD paper publishes.
"""

import math

import numpy as np

from schedlab_core.compiled import Struct, array, entry, inline_kernel, nested, real, small_kernel
from schedlab_core.model.fit import (
    device_count,
    devices_taken,
    free_devices,
    is_mixed,
    pick_devices,
)
from schedlab_core.model.fragmentation import (
    Demand,
    cpu_level,
    usable_on_device,
    usable_on_mixed,
    usable_together,
)
from schedlab_core.policies.base import BuiltIn, Choice, Scorer, is_a_choice
from schedlab_core.policies.hole_values import hole_values, price_shares
from schedlab_core.policies.scarcity import scarcity
from schedlab_core.protocol.opening import Opening
from schedlab_core.records import NONE, Floats, Record
from schedlab_core.units import MILLI

HOLE_DISCOUNT = 0.984  # a part of a device may never be filled
CPU_WEIGHT, MEMORY_WEIGHT = 0.7, 0.4
CPU_REACH, MEMORY_REACH = 1.15, 0.92  # the GPUs that each can feed, over the profile's mean
DOUBT, DOUBT_PER_GPU = 30.0, 0.2  # how softly "too little" sets in
DEVICE_WEIGHT, TOGETHER_WEIGHT = 0.05, 0.15
SCARCITY_WEIGHT = 0.35
FREE_GPU_WEIGHT, FREE_CPU_WEIGHT = 6e-4, 4e-5
MISSING_GPU = 10 * MILLI  # a GPU that the task must run without is the greatest loss of all


class LeastWaste(Struct):
    choice: Choice = nested(Choice)
    demand: Demand = nested(Demand)
    holes: Floats = array(np.float64)  # by free share
    prices: Floats = array(np.float64, 2)  # [node, device], or [node, 0] if no node is mixed
    gpu_per_cpu: float = real()
    gpu_per_memory: float = real()


@inline_kernel
def _excess(gpu: float, fed: float) -> float:
    """max(0, gpu − fed), with the corner rounded off."""
    excess, doubt = gpu - min(fed, 1e9), DOUBT + DOUBT_PER_GPU * gpu
    return (excess + math.sqrt(excess * excess + doubt * doubt)) / 2


@inline_kernel
def _stranded(state: LeastWaste, gpu: float, cpu: int, memory: int) -> float:
    for_cpu = _excess(gpu, cpu * state.gpu_per_cpu)
    return CPU_WEIGHT * for_cpu + MEMORY_WEIGHT * _excess(gpu, memory * state.gpu_per_memory)


@small_kernel
def _score_mixed(state: LeastWaste, at: int, request: Record) -> None:
    """The same loss, where each device has its own model and price."""
    choice, demand, holes = state.choice, state.demand, state.holes
    cluster, index, share = choice.cluster, choice.candidates[at], request["gpu_share"]
    node = cluster.nodes[index]
    cpu, memory = node["free_cpu"] - request["cpu"], node["free_memory"] - request["memory"]
    before, level = cpu_level(demand, node["free_cpu"]), cpu_level(demand, cpu)
    had_on_devices, had_together = usable_on_mixed(demand, cluster, index, before, 0, 0)
    value = 0.0
    for device in range(node["gpus"]):
        value += holes[cluster.shares[index, device]]
    wishes = free_devices(cluster, index, request) if 0 < share < MILLI else 0
    least = math.inf
    for wish in range(NONE, node["gpus"]):
        if not is_a_choice(wishes, wish):
            continue
        devices, spent, paid = pick_devices(cluster, index, request, wish), 0.0, 0.0
        for device in range(node["gpus"]):
            if devices >> device & 1:
                free = cluster.shares[index, device]
                spent += holes[free] - holes[free - share]
                paid += (holes[free] - holes[free - share]) * state.prices[index, device]
        on_devices, together = usable_on_mixed(demand, cluster, index, level, devices, share)
        loss = (
            paid
            + _stranded(state, value - spent, cpu, memory)
            + DEVICE_WEIGHT * (had_on_devices - on_devices) / demand.rows
            + TOGETHER_WEIGHT * (had_together - together) / demand.rows
            + (request["gpus"] - device_count(devices)) * MISSING_GPU
        )
        if loss < least:
            least, choice.devices[at] = loss, wish
    least -= _stranded(state, value, node["free_cpu"], node["free_memory"])
    least += FREE_GPU_WEIGHT * node["free_gpu"] + FREE_CPU_WEIGHT * node["free_cpu"]
    choice.scores[at] = -math.floor(least)


@entry
def score_least_waste(state: LeastWaste) -> int:
    choice, demand, holes = state.choice, state.demand, state.holes
    cluster = choice.cluster
    request = cluster.requests[choice.request]
    share = request["gpu_share"]
    by_device, together = DEVICE_WEIGHT / demand.rows, TOGETHER_WEIGHT / demand.rows
    for at in range(choice.count):
        index = choice.candidates[at]
        node = cluster.nodes[index]
        if is_mixed(cluster, node):
            _score_mixed(state, at, request)
            continue
        model, empty = node["gpu_model"], node["empty_gpus"]
        cpu, memory = node["free_cpu"] - request["cpu"], node["free_memory"] - request["memory"]
        before, level = cpu_level(demand, node["free_cpu"]), cpu_level(demand, cpu)

        value, lost_to_cpu = 0.0, 0
        for device in range(node["gpus"]):
            free = cluster.shares[index, device]
            value += holes[free]
            lost_to_cpu += usable_on_device(demand, model, before, free)
            lost_to_cpu -= usable_on_device(demand, model, level, free)
        on_any_device = (
            by_device * lost_to_cpu
            + together * usable_together(demand, model, before, empty)
            - _stranded(state, value, node["free_cpu"], node["free_memory"])
            + FREE_GPU_WEIGHT * node["free_gpu"]
            + FREE_CPU_WEIGHT * node["free_cpu"]
        )

        taken = devices_taken(cluster, node, request)
        picks = taken > 0 and share < MILLI
        least, best_device, tried = math.inf, NONE, NONE
        for device in range(node["gpus"] if picks else 1):
            free = cluster.shares[index, device] if picks else MILLI
            if free < share or free == tried:
                continue
            tried, spent = free, taken * (holes[free] - holes[free - share])
            usable = usable_on_device(demand, model, level, free)
            usable -= usable_on_device(demand, model, level, free - share)
            loss = (
                spent * state.prices[index, 0]
                + _stranded(state, value - spent, cpu, memory)
                + by_device * taken * usable
                - together * usable_together(demand, model, level, empty - taken * (free == MILLI))
            )
            if loss < least:
                least, best_device = loss, device
        missing = (request["gpus"] - taken) * MISSING_GPU
        choice.scores[at] = -math.floor(on_any_device + least + missing)
        choice.devices[at] = best_device
    return 0


def _prepare(choice: Choice, opening: Opening, params: object) -> Scorer:
    classes = opening.profile[opening.profile["gpus"] > 0]
    holes = hole_values(classes)
    holes[:MILLI] *= HOLE_DISCOUNT
    asked = classes["count"] * classes["gpus"] * classes["gpu_share"]
    cpu, memory = (max(int((classes["count"] * classes[n]).sum()), 1) for n in ("cpu", "memory"))
    classes["count"] = asked
    state = LeastWaste(
        choice=choice,
        demand=Demand(opening, classes),
        holes=holes,
        prices=1 + SCARCITY_WEIGHT * scarcity(opening),
        gpu_per_cpu=CPU_REACH * int(asked.sum()) / cpu,
        gpu_per_memory=MEMORY_REACH * int(asked.sum()) / memory,
    )
    return Scorer(score_least_waste.bind(state), local=True, picks_device=True)


POLICY = BuiltIn(
    "The least loss of GPU share that likely tasks could still use.",
    score_least_waste,
    _prepare,
    helpers=(price_shares,),
)
