"""TOPSIS (Hwang and Yoon, 1981): closeness to the ideal node, over weighted criteria.

The rows are the nodes that are up and whose CPU and memory capacity could hold the task. Each
column is divided by its Euclidean norm and multiplied by its signed weight. With distances a to
the best value of every column and b to the worst, a node scores b / (a + b).
"""

import math

import numpy as np

from schedlab_core.compiled import Struct, array, entry, inline_kernel, nested
from schedlab_core.model.cluster import Cluster
from schedlab_core.model.run_time import pull_time
from schedlab_core.policies.base import Choice, Scorer
from schedlab_core.records import Floats, Record
from schedlab_core.units import MICROS, MILLI

CRITERIA = ("cpu", "memory", "disk", "containers", "bandwidth", "power", "pull")
EPSILON = 1e-6

Column = tuple[float, float, float]
"""While rows are read: the sum of squares, the least and the greatest. Then: the scale, the best
and the worst."""


class Topsis(Struct):
    choice: Choice = nested(Choice)
    weights: Floats = array(np.float64)  # by criterion


def topsis(choice: Choice, **weights: float) -> Scorer:
    row = np.array([weights.get(name, 0.0) for name in CRITERIA])
    return Scorer(score_topsis.bind(Topsis(choice=choice, weights=row)))


@inline_kernel
def _criteria(cluster: Cluster, index: int, request: Record, now: int) -> tuple[float, ...]:
    node = cluster.nodes[index]
    cores = (node["cpu"] - node["free_cpu"]) * (1 / MILLI)
    return (
        node["cpu_util"] * 100,
        node["memory_util"] * 100,
        node["disk_util"] * 100,
        float(node["containers"]),
        node["bandwidth_mbps"],
        node["idle_w"] + node["core_w"] * cores + node["gpu_w"] * node["gpu_util"] * node["gpus"],
        pull_time(cluster, index, request, now) * (1 / MICROS),
    )


@inline_kernel
def _with(column: Column, value: float) -> Column:
    squares, least, greatest = column
    return (
        squares + value * value,
        value if value < least else least,
        value if value > greatest else greatest,
    )


@inline_kernel
def _weighted(column: Column, weight: float) -> Column:
    squares, least, greatest = column
    scale = weight / (math.sqrt(squares) + EPSILON)
    return (scale, greatest, least) if weight >= 0 else (scale, least, greatest)


@entry
def score_topsis(state: Topsis) -> int:
    choice, weights = state.choice, state.weights
    cluster, now = choice.cluster, choice.now
    request = cluster.requests[choice.request]
    # Named columns stay in registers, where an array of them would not.
    cpu = memory = disk = containers = bandwidth = power = pull = (0.0, math.inf, -math.inf)
    for index in range(len(cluster.nodes)):
        node = cluster.nodes[index]
        if node["up"] and node["cpu"] >= request["cpu"] and node["memory"] >= request["memory"]:
            row = _criteria(cluster, index, request, now)
            cpu, memory, disk = _with(cpu, row[0]), _with(memory, row[1]), _with(disk, row[2])
            containers, bandwidth = _with(containers, row[3]), _with(bandwidth, row[4])
            power, pull = _with(power, row[5]), _with(pull, row[6])
    columns = (
        _weighted(cpu, weights[0]),
        _weighted(memory, weights[1]),
        _weighted(disk, weights[2]),
        _weighted(containers, weights[3]),
        _weighted(bandwidth, weights[4]),
        _weighted(power, weights[5]),
        _weighted(pull, weights[6]),
    )
    for at in range(choice.count):
        row = _criteria(cluster, choice.candidates[at], request, now)
        to_best = to_worst = 0.0
        for criterion in range(len(columns)):
            scale, best, worst = columns[criterion]
            to_best += ((row[criterion] - best) * scale) ** 2
            to_worst += ((row[criterion] - worst) * scale) ** 2
        to_best, to_worst = math.sqrt(to_best), math.sqrt(to_worst)
        choice.scores[at] = to_worst / (to_best + to_worst + EPSILON)
    return 0
