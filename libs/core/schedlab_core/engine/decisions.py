"""Checking and applying a scheduler's decisions, none of which is trusted."""

from schedlab_core.compiled import kernel
from schedlab_core.compiled.forest import insert
from schedlab_core.engine.attempts import begin_attempt, end_attempt, run_time_bound
from schedlab_core.engine.state import (
    PREEMPTED,
    REJECTED,
    RUNNING,
    STILL_RUNNING,
    WAITING,
    EngineState,
)
from schedlab_core.model.cluster import Cluster, hold
from schedlab_core.model.fit import device_count, devices_taken, fits, within_max
from schedlab_core.protocol.decisions import PREEMPT, REJECT, START
from schedlab_core.protocol.reasons import BLOCKED, NO_CPU
from schedlab_core.records import NONE, Record

(
    ACCEPTED,
    OVERRAN,
    OUT_OF_ORDER,
    UNKNOWN_KIND,
    UNKNOWN_TASK,
    UNKNOWN_NODE,
    UNKNOWN_REASON,
    NOT_WAITING,
    NOT_RUNNING,
    NO_PREEMPTION,
    PARTIAL_GANG,
    NOT_SPREAD,
    NO_FIT,
    WRONG_DEVICES,
    OVER_MAX,
) = range(15)

COMPLAINTS = {
    OUT_OF_ORDER: "its time is no consumed instant's, or is out of order",
    UNKNOWN_KIND: "there is no such kind of decision",
    UNKNOWN_TASK: "there is no such task",
    UNKNOWN_NODE: "there is no such node",
    UNKNOWN_REASON: f"its reason is not one of {NO_CPU} to {BLOCKED}",
    NOT_WAITING: "the task is not waiting",
    NOT_RUNNING: "the task is not running",
    NO_PREEMPTION: "the experiment allows no preemption",
    PARTIAL_GANG: "a task needs a row for each of its workers, one after another",
    NOT_SPREAD: "the task is spread, and has a worker on that node already",
    NO_FIT: "the worker does not fit that node",
    WRONG_DEVICES: "those GPUs are not free, or not as many as the worker takes there",
    OVER_MAX: "its queue would exceed its maximum",
}


@kernel
def apply_decision(state: EngineState) -> int:
    """Apply the decision at `at_decision` and step past it, or stay at the bad row."""
    decision = state.decisions[state.at_decision]
    number, kind = decision["task"], decision["kind"]
    if not 0 <= number < len(state.tasks):
        return UNKNOWN_TASK
    task = state.tasks[number]
    if kind == PREEMPT:
        if not state.may_preempt:
            return NO_PREEMPTION
        if task["state"] != RUNNING:
            return NOT_RUNNING
        end_attempt(state, number, PREEMPTED)
        insert(state.returning, 0, number, state.now + 1, 0)
        state.horizon = state.now + 1
    elif kind not in (START, REJECT):
        return UNKNOWN_KIND
    elif task["state"] != WAITING:
        return NOT_WAITING
    elif kind == START:
        return _start(state, number)
    elif NO_CPU <= decision["reason"] <= BLOCKED:
        task["state"], task["reason"] = REJECTED, decision["reason"]
    else:
        return UNKNOWN_REASON
    state.at_decision += 1
    return ACCEPTED


@kernel
def _start(state: EngineState, number: int) -> int:
    cluster, task = state.cluster, state.tasks[number]
    request = cluster.requests[task["request"]]
    if not within_max(cluster, request):
        return OVER_MAX
    first_row = state.placed
    for worker in range(request["workers"]):
        if state.at_decision == state.decision_count:
            state.at_decision -= 1
            return PARTIAL_GANG
        decision = state.decisions[state.at_decision]
        node, devices = decision["node"], decision["devices"]
        if decision["kind"] != START or decision["task"] != number or decision["time"] != state.now:
            state.at_decision -= 1
            return PARTIAL_GANG
        if not 0 <= node < len(cluster.nodes):
            return UNKNOWN_NODE
        if request["spread"] and state.last_row_on[node] >= first_row:
            return NOT_SPREAD
        if not fits(cluster, cluster.nodes[node], request):
            return NO_FIT
        if not _may_take(cluster, node, request, devices):
            return WRONG_DEVICES
        hold(cluster, node, request, devices, 1)
        row = state.placements[state.placed]
        row["task"], row["attempt"], row["worker"] = number, task["attempts"], worker
        row["node"], row["devices"], row["start"] = node, devices, state.now
        row["outcome"], row["fault"] = STILL_RUNNING, NONE
        state.last_row_on[node] = state.placed
        state.placed += 1
        state.at_decision += 1
    state.horizon = min(state.horizon, state.now + run_time_bound(state, task))
    begin_attempt(state, number)
    return ACCEPTED


@kernel
def _may_take(cluster: Cluster, index: int, request: Record, devices: int) -> bool:
    gpus = cluster.nodes[index]["gpus"]
    if devices < 0 or devices >> gpus:
        return False
    for device in range(gpus):
        if devices >> device & 1 and cluster.shares[index, device] < request["gpu_share"]:
            return False
    return device_count(devices) == devices_taken(cluster, cluster.nodes[index], request)
