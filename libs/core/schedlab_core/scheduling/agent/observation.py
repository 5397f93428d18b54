"""What the agent sees: TASK_FEATURES for each slot, then CLUSTER_FEATURES, each from 0 to 1."""

import math

from schedlab_core.compiled import inline_kernel, kernel
from schedlab_core.compiled.forest import first
from schedlab_core.records import NONE
from schedlab_core.scheduling.agent.state import CPU, GPU, MEMORY, TASK_WIDTH, AgentState
from schedlab_core.units import MICROS

DECADES = 7
"""The span of the scale of counts and seconds."""


@inline_kernel
def _on_log_scale(amount: float) -> float:
    return min(math.log10(1.0 + amount) / DECADES, 1.0)


@kernel
def observe(agent: AgentState) -> None:
    view, slots, seen = agent.view, agent.slots, agent.observation
    for slot in range(slots.count):
        task, at = view.tasks.rows[slots.tasks[slot]], slot * TASK_WIDTH
        request = view.cluster.requests[task["request"]]
        seen[at] = 1
        seen[at + 1] = agent.mask[slot]
        seen[at + 2] = min(request["cpu"] / agent.largest[CPU], 1.0)
        seen[at + 3] = min(request["memory"] / agent.largest[MEMORY], 1.0)
        seen[at + 4] = min(request["gpus"] * request["gpu_share"] / agent.largest[GPU], 1.0)
        seen[at + 5] = _on_log_scale(request["workers"])
        seen[at + 6] = _on_log_scale((task["setup"] + task["estimate"]) / MICROS)
        seen[at + 7] = _on_log_scale((view.now - task["submit"]) / MICROS)
    at = len(slots.tasks) * TASK_WIDTH
    for unused in range(slots.count * TASK_WIDTH, at):
        seen[unused] = 0
    for resource in range(len(agent.held)):
        seen[at + resource] = min(max(agent.held[resource] / agent.capacity[resource], 0.0), 1.0)
    seen[at + 3] = _on_log_scale(agent.failed_count)
    seen[at + 4] = _on_log_scale(slots.waiting_count)
    seen[at + 5] = _on_log_scale(agent.running_count)
    soonest = first(agent.running, 0)
    left = 0 if soonest == NONE else max(agent.running.links[soonest]["key"] - view.now, 0)
    seen[at + 6] = _on_log_scale(left / MICROS)
