"""The placement that takes the least from what the node could still serve.

A node's worth, in thousandths of a GPU, is judged from the workload profile alone:

- the value of each device's free part (`hole_values`),
- less what it lacks the CPU or the memory to use,
- plus a little for the demand that could use each device, and its empty devices together.

Devices cost more on a node that is `scarce`. Every task, with GPUs or not, also pays a toll that
rises along `node_order` and with the node's empty devices, so that whole nodes come free. Near-ties
go to the fuller node. The default weights are those that benchmarks/tune_least_waste.py finds.
"""

import math
from typing import Annotated

import numpy as np
from pydantic import Field

from schedlab_core.compiled import Struct, array, entry, inline_kernel, nested, real, small_kernel
from schedlab_core.compiled.bits import bit_count
from schedlab_core.model.fit import devices_taken, free_devices, is_mixed, pick_devices
from schedlab_core.model.fragmentation import (
    Demand,
    cpu_level,
    usable_on_device,
    usable_on_mixed,
    usable_together,
)
from schedlab_core.policies.base import BuiltIn, Choice, Scorer, is_a_choice
from schedlab_core.policies.hole_values import hole_values, price_shares
from schedlab_core.policies.node_order import node_order
from schedlab_core.policies.scarcity import scarcity
from schedlab_core.protocol.opening import Opening
from schedlab_core.records import NONE, Floats, Record
from schedlab_core.settings.section import Section
from schedlab_core.units import MILLI

DOUBT, DOUBT_PER_GPU = 30.0, 0.2  # how softly "too little" sets in
MISSING_GPU = 10 * MILLI  # a GPU that the task must run without is the greatest loss of all

Factor = Annotated[float, Field(ge=0, le=10)]
Toll = Annotated[float, Field(ge=0, le=5)]  # in GPUs


class Params(Section):
    hole_discount: Annotated[float, Field(ge=0, le=1)] = 0.0053  # a part may never be filled
    cpu_weight: Factor = 0.91
    memory_weight: Factor = 0.12
    cpu_reach: Factor = 1.3  # the GPUs that it can feed, over the profile's mean
    memory_reach: Factor = 0.95
    device_weight: Factor = 0.017
    together_weight: Factor = 0.02
    scarcity_weight: Factor = 0.33
    order_toll: Toll = 0.17  # on the last node
    empty_toll: Toll = 0.097  # more, if that is one of the largest and all its devices are empty
    free_gpu_weight: Factor = 0.0023
    free_cpu_weight: Factor = 5.9e-05


class LeastWaste(Struct):
    choice: Choice = nested(Choice)
    demand: Demand = nested(Demand)
    holes: Floats = array(np.float64)  # by free share
    prices: Floats = array(np.float64, 2)  # [node, device], or [node, 0] if no node is mixed
    tolls: Floats = array(np.float64, 2)  # [node, empty devices]
    gpu_per_cpu: float = real()
    gpu_per_memory: float = real()
    cpu_weight: float = real()
    memory_weight: float = real()
    device_weight: float = real()
    together_weight: float = real()
    free_gpu_weight: float = real()
    free_cpu_weight: float = real()


@inline_kernel
def _excess(gpu: float, fed: float) -> float:
    """max(0, gpu − fed), with the corner rounded off."""
    excess, doubt = gpu - min(fed, 1e9), DOUBT + DOUBT_PER_GPU * gpu
    return (excess + math.sqrt(excess * excess + doubt * doubt)) / 2


@inline_kernel
def _stranded(state: LeastWaste, gpu: float, cpu: int, memory: int) -> float:
    for_cpu = _excess(gpu, cpu * state.gpu_per_cpu)
    return state.cpu_weight * for_cpu + state.memory_weight * _excess(
        gpu, memory * state.gpu_per_memory
    )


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
            + state.device_weight * (had_on_devices - on_devices) / demand.rows
            + state.together_weight * (had_together - together) / demand.rows
            + (request["gpus"] - bit_count(devices)) * MISSING_GPU
        )
        if loss < least:
            least, choice.devices[at] = loss, wish
    least -= _stranded(state, value, node["free_cpu"], node["free_memory"])
    least += state.free_gpu_weight * node["free_gpu"] + state.free_cpu_weight * node["free_cpu"]
    choice.scores[at] = -math.floor(least + state.tolls[index, node["empty_gpus"]])


@entry
def score_least_waste(state: LeastWaste) -> int:
    choice, demand, holes = state.choice, state.demand, state.holes
    cluster = choice.cluster
    request = cluster.requests[choice.request]
    share = request["gpu_share"]
    by_device, together = state.device_weight / demand.rows, state.together_weight / demand.rows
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
            + state.tolls[index, empty]
            + state.free_gpu_weight * node["free_gpu"]
            + state.free_cpu_weight * node["free_cpu"]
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


def _tolls(opening: Opening, params: Params) -> Floats:
    emptiness = np.linspace(0, 1, int(opening.nodes["gpus"].max()) + 1)
    by_empty = params.order_toll + params.empty_toll * emptiness * emptiness
    return np.outer(node_order(opening), MILLI * by_empty)


def _prepare(choice: Choice, opening: Opening, params: Params) -> Scorer:
    classes = opening.profile[opening.profile["gpus"] > 0]
    holes = hole_values(classes)
    holes[:MILLI] *= 1 - params.hole_discount
    asked = classes["count"] * classes["gpus"] * classes["gpu_share"]
    cpu, memory = (max(int((classes["count"] * classes[n]).sum()), 1) for n in ("cpu", "memory"))
    classes["count"] = asked
    state = LeastWaste(
        choice=choice,
        demand=Demand(opening, classes),
        holes=holes,
        prices=1 + params.scarcity_weight * scarcity(opening),
        tolls=_tolls(opening, params),
        gpu_per_cpu=params.cpu_reach * int(asked.sum()) / cpu,
        gpu_per_memory=params.memory_reach * int(asked.sum()) / memory,
        cpu_weight=params.cpu_weight,
        memory_weight=params.memory_weight,
        device_weight=params.device_weight,
        together_weight=params.together_weight,
        free_gpu_weight=params.free_gpu_weight,
        free_cpu_weight=params.free_cpu_weight,
    )
    return Scorer(score_least_waste.bind(state), local=True, picks_device=True)


POLICY = BuiltIn(
    "The least loss of GPU share that likely tasks could still use.",
    score_least_waste,
    _prepare,
    Params,
    helpers=(price_shares,),
)
