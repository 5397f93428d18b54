"""Fragmentation gradient descent: ⌊100 / (1 + exp(−(F before − F after) / 1000))⌋.

A share tries each device, and takes the lowest-numbered with the best score. Weng et al., "Beware
of Fragmentation" (USENIX ATC 2023). The flooring is part of the policy: it makes ties, and ties
fill the nodes in order.
"""

import math

from schedlab_core.compiled import Struct, entry, inline_kernel, nested, small_kernel
from schedlab_core.compiled.bits import bit_count
from schedlab_core.model.fit import devices_taken, free_devices, is_mixed, pick_devices
from schedlab_core.model.fragmentation import (
    Demand,
    common_classes,
    cpu_level,
    usable_on_device,
    usable_on_mixed,
    usable_on_node,
    usable_together,
)
from schedlab_core.policies.base import BuiltIn, Choice, Scorer, is_a_choice
from schedlab_core.protocol.opening import Opening
from schedlab_core.records import NONE, Record
from schedlab_core.units import MILLI


class Fgd(Struct):
    choice: Choice = nested(Choice)
    demand: Demand = nested(Demand)


@inline_kernel
def _score(demand: Demand, gain: int) -> float:
    exponent = min(-gain / demand.rows / 1000, 700.0)
    return float(math.floor(100 / (1 + math.exp(exponent))))


@inline_kernel
def device_gain(demand: Demand, node: Record, level: int, free: int, share: int, count: int) -> int:
    """The fall in F × rows when `count` devices, each with `free`, give up `share`."""
    model, empty = node["gpu_model"], node["empty_gpus"]
    gain = count * (
        share * demand.rows
        + usable_on_device(demand, model, level, free - share)
        - usable_on_device(demand, model, level, free)
    )
    if free == MILLI:
        gain += usable_together(demand, model, level, empty - count)
        gain -= usable_together(demand, model, level, empty)
    return gain


@small_kernel
def _score_mixed(state: Fgd, at: int, request: Record) -> None:
    choice, demand = state.choice, state.demand
    cluster, index, share = choice.cluster, choice.candidates[at], request["gpu_share"]
    node = cluster.nodes[index]
    before = usable_on_node(demand, cluster, index, cpu_level(demand, node["free_cpu"]))
    level = cpu_level(demand, node["free_cpu"] - request["cpu"])
    choice.scores[at] = -1.0
    wishes = free_devices(cluster, index, request) if 0 < share < MILLI else 0
    for wish in range(NONE, node["gpus"]):
        if is_a_choice(wishes, wish):
            devices = pick_devices(cluster, index, request, wish)
            on_devices, together = usable_on_mixed(demand, cluster, index, level, devices, share)
            taken = bit_count(devices) * share * demand.rows
            score = _score(demand, taken + on_devices + together - before)
            if score > choice.scores[at]:
                choice.scores[at], choice.devices[at] = score, wish


@entry
def score_fgd(state: Fgd) -> int:
    choice, demand = state.choice, state.demand
    cluster = choice.cluster
    request = cluster.requests[choice.request]
    share = request["gpu_share"]
    for at in range(choice.count):
        index = choice.candidates[at]
        node = cluster.nodes[index]
        if is_mixed(cluster, node):
            _score_mixed(state, at, request)
            continue
        before = cpu_level(demand, node["free_cpu"])
        level = cpu_level(demand, node["free_cpu"] - request["cpu"])
        cpu_gain = 0
        if level != before:
            cpu_gain = usable_on_node(demand, cluster, index, level)
            cpu_gain -= usable_on_node(demand, cluster, index, before)
        taken = devices_taken(cluster, node, request)
        best, best_device = -1.0, NONE
        if taken == 0 or share == MILLI:
            best = _score(demand, cpu_gain + device_gain(demand, node, level, MILLI, share, taken))
        else:
            most = 0
            for device in range(node["gpus"]):
                free = cluster.shares[index, device]
                if free < share:
                    continue
                gain = cpu_gain + device_gain(demand, node, level, free, share, 1)
                # The score rises with the gain, so most devices need no exponential.
                if best_device == NONE or gain > most:
                    most, score = gain, _score(demand, gain)
                    if score > best:
                        best, best_device = score, device
        choice.scores[at], choice.devices[at] = best, best_device
    return 0


def _prepare(choice: Choice, opening: Opening, params: object) -> Scorer:
    state = Fgd(choice=choice, demand=Demand(opening, common_classes(opening.profile)))
    return Scorer(
        score_fgd.bind(state), local=True, picks_device=True, monotone_in=("memory", "disk")
    )


POLICY = BuiltIn("The least growth in GPU fragmentation (Weng et al., 2023).", score_fgd, _prepare)
