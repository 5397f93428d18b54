"""Groups of nodes by size, then a weighted rank within the first group that has room.

A task tries the groups upward from the first whose smallest node could hold it, then the smaller
ones downward. In a group, the nodes of an accepted GPU model are ranked by min-max scaled
[1 / (1 s + image pull + data transfer), GPU, CPU, memory utilisation]. After ScheduleSimPy's
policy of this name, whose weights come from the best-worst method.

With `rank: false` the first node that fits wins. It takes no other GPU model under any
`gpu_shortfall`, so a task that only another could hold is rejected on arrival.
"""

import math
from typing import Annotated

import numpy as np
from pydantic import Field

from schedlab_core.compiled import Struct, array, entry, inline_kernel, integer, kernel, nested
from schedlab_core.model.fit import accepts
from schedlab_core.model.run_time import fetch_time
from schedlab_core.policies.base import REFUSAL, BuiltIn, Choice, Scorer, Weight
from schedlab_core.policies.size_groups import group_by_size
from schedlab_core.protocol.opening import Opening
from schedlab_core.records import Floats, Ints, Record, Records, record
from schedlab_core.settings.section import Section
from schedlab_core.units import MICROS

GROUP = record("cpu memory start stop")  # its smallest node, and its part of `members`
WEIGHTS = (0.5, 0.27, 0.14, 0.09)
Range = tuple[float, float]


class Params(Section):
    groups: Annotated[int, Field(ge=1, le=100)] = 3
    rank: bool = True
    weights: Annotated[tuple[Weight, ...], Field(min_length=4, max_length=4)] = WEIGHTS


class Rccs(Struct):
    choice: Choice = nested(Choice)
    groups: Records = array(GROUP)
    group_of: Ints = array()  # by node
    members: Ints = array()
    rank: int = integer()
    weights: Floats = array(np.float64)


@entry
def score_rccs(state: Rccs) -> int:
    choice = state.choice
    request = choice.cluster.requests[choice.request]
    group = _first_group_with_room(state, request)
    for at in range(choice.count):
        choice.scores[at] = 0.0 if state.group_of[choice.candidates[at]] == group else REFUSAL
    if state.rank:
        _rank(state, state.groups[group], request)
    return 0


@kernel
def _first_group_with_room(state: Rccs, request: Record) -> int:
    count, start = len(state.groups), 0
    while start < count and (
        state.groups[start]["cpu"] < request["cpu"]
        or state.groups[start]["memory"] < request["memory"]
    ):
        start += 1
    upward, downward = count, 0
    for at in range(state.choice.count):
        group = state.group_of[state.choice.candidates[at]]
        if group >= start:
            upward = min(upward, group)
        else:
            downward = max(downward, group)
    return upward if upward < count else downward


@inline_kernel
def _speed(choice: Choice, index: int, request: Record) -> float:
    fetch = fetch_time(choice.cluster, index, request, choice.now)
    return 1 / (1 + fetch / MICROS) if fetch else 1.0


@inline_kernel
def _with(span: Range, value: float) -> Range:
    least, greatest = span
    return value if value < least else least, value if value > greatest else greatest


@inline_kernel
def _scaled(span: Range, value: float) -> float:
    least, greatest = span
    return (value - least) / (greatest - least) if greatest > least else 0.0


@kernel
def _rank(state: Rccs, group: Record, request: Record) -> None:
    choice, weights = state.choice, state.weights
    cluster = choice.cluster
    speed = gpu = cpu = memory = (math.inf, -math.inf)
    for member in range(group["start"], group["stop"]):
        index = state.members[member]
        node = cluster.nodes[index]
        if node["up"] and accepts(cluster, node, request):
            speed, gpu = _with(speed, _speed(choice, index, request)), _with(gpu, node["gpu_util"])
            cpu, memory = _with(cpu, node["cpu_util"]), _with(memory, node["memory_util"])
    for at in range(choice.count):
        if choice.scores[at] != REFUSAL:
            index = choice.candidates[at]
            node = cluster.nodes[index]
            choice.scores[at] = (
                weights[0] * _scaled(speed, _speed(choice, index, request))
                + weights[1] * _scaled(gpu, node["gpu_util"])
                + weights[2] * _scaled(cpu, node["cpu_util"])
                + weights[3] * _scaled(memory, node["memory_util"])
            )


def _prepare(choice: Choice, opening: Opening, params: Params) -> Scorer:
    cpu, memory = opening.nodes["cpu"], opening.nodes["memory"]
    group_of = group_by_size(cpu, memory, params.groups)
    members = np.lexsort((memory, cpu, group_of))
    sizes = np.bincount(group_of)
    groups = np.zeros(len(sizes), GROUP)
    groups["stop"] = sizes.cumsum()
    groups["start"] = groups["stop"] - sizes
    smallest = members[groups["start"]]
    groups["cpu"], groups["memory"] = cpu[smallest], memory[smallest]
    state = Rccs(
        choice=choice,
        groups=groups,
        group_of=group_of,
        members=members,
        rank=int(params.rank),
        weights=np.array(params.weights, np.float64),
    )
    return Scorer(score_rccs.bind(state))


POLICY = BuiltIn(
    "Groups nodes by size, and ranks those of an accepted GPU model in the best group.",
    score_rccs,
    _prepare,
    Params,
    accepted_models_only=True,
)
