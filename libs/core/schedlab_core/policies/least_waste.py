"""The placement with the least growth in expected waste, judged from the workload profile alone."""

import numpy as np

from schedlab_core.compiled import Struct, array, entry, inline_kernel, nested, real
from schedlab_core.model.fit import devices_taken
from schedlab_core.model.protocol import NONE, Floats, Opening
from schedlab_core.policies.base import REFUSAL, BuiltIn, Choice, Scorer
from schedlab_core.units import MILLI


class LeastWaste(Struct):
    choice: Choice = nested(Choice)
    leftover: Floats = array(np.float64)  # by free share
    gpu_per_cpu: float = real()


@inline_kernel
def _stranded(state: LeastWaste, free_gpu: int, free_cpu: int) -> float:
    return max(0.0, free_gpu - free_cpu * state.gpu_per_cpu)


@entry
def score_least_waste(state: LeastWaste) -> int:
    choice = state.choice
    cluster = choice.cluster
    request = cluster.requests[choice.request]
    share = request["gpu_share"]
    for at in range(choice.count):
        index = choice.candidates[at]
        node = cluster.nodes[index]
        taken = devices_taken(cluster, node, request)
        gpu, cpu = node["free_gpu"], node["free_cpu"]
        growth = _stranded(state, gpu - taken * share, cpu - request["cpu"])
        growth += 0.005 * gpu - _stranded(state, gpu, cpu)
        best, best_device = 0.0, NONE
        if taken and share < MILLI:
            best = REFUSAL
            for device in range(node["gpus"]):
                free = cluster.shares[index, device]
                if free >= share and state.leftover[free] - state.leftover[free - share] > best:
                    best, best_device = state.leftover[free] - state.leftover[free - share], device
        choice.scores[at], choice.devices[at] = best - growth, best_device
    return 0


def _prepare(choice: Choice, opening: Opening, params: object) -> Scorer:
    profile = opening.profile[opening.profile["gpus"] > 0]
    counts = np.bincount(profile["gpu_share"], profile["count"], MILLI + 1)
    leftover = np.arange(MILLI + 1.0)
    for free in range(1, MILLI + 1):
        if fitting := counts[1 : free + 1].sum():
            leftover[free] = counts[1 : free + 1] @ leftover[:free][::-1] / fitting
    gpu = profile["count"] @ (profile["gpus"] * profile["gpu_share"])
    gpu_per_cpu = float(gpu / max(profile["count"] @ profile["cpu"], 1))
    state = LeastWaste(choice=choice, leftover=leftover, gpu_per_cpu=gpu_per_cpu)
    return Scorer(score_least_waste.bind(state), local=True, picks_device=True)


POLICY = BuiltIn("The least growth in GPU share that will go unused.", score_least_waste, _prepare)
