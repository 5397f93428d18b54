"""Checking and applying a START: its size, its delay, and what each worker holds."""

from schedlab_core.compiled import inline_kernel, kernel, small_kernel
from schedlab_core.compiled.bits import bit_count
from schedlab_core.engine.complaints import (
    ACCEPTED,
    CANNOT_RUN,
    MIXED_MODELS,
    NO_AMOUNTS,
    NO_FIT,
    NO_RESIZING,
    NOT_SPREAD,
    OVER_MAX,
    PARTIAL_GANG,
    SHORT_OF_TOTAL,
    TOO_LITTLE,
    UNKNOWN_NODE,
    WRONG_COUNT,
    WRONG_DELAY,
    WRONG_DEVICES,
    WRONG_FINISH,
    WRONG_SIZE,
)
from schedlab_core.engine.progress import run_time_bound
from schedlab_core.engine.segments import begin_segment
from schedlab_core.engine.state import PREEMPTED, REJECTED, EngineState
from schedlab_core.model.cluster import Cluster, hold_amounts
from schedlab_core.model.fit import (
    accepted_devices,
    amounts_room,
    devices_taken,
    fits,
    may_take,
    within_max_at,
)
from schedlab_core.model.gpu_models import are_all_on, model_of
from schedlab_core.model.run_time import size_range
from schedlab_core.model.speed import can_run, has_rates
from schedlab_core.model.uneven import charged_workers, is_uneven
from schedlab_core.protocol.decisions import START
from schedlab_core.records import NONE, Record
from schedlab_core.units import MILLI


@kernel
def start_task(state: EngineState, number: int) -> int:
    """Apply the rows from `at_decision` on that start a waiting task."""
    cluster, task, first_decision = state.cluster, state.tasks[number], state.at_decision
    asked = request = cluster.requests[task["request"]]
    size = state.decisions[first_decision]["workers"]
    delay = state.decisions[first_decision]["delay"] if state.may_hold else 0
    if delay and not 0 < delay <= state.now - _queued_since(state, task):
        return WRONG_DELAY
    if size and size != asked["workers"]:
        if not (state.may_resize or is_uneven(asked)):
            return NO_RESIZING
        least, most = size_range(asked)
        if not least <= size <= most:
            return WRONG_SIZE
        # Fit goes by the size that it is given.
        state.resized[0] = asked
        request = state.resized[0]
        request["workers"] = size
    workers, first_row = request["workers"], state.placed
    if not within_max_at(cluster, asked, charged_workers(asked, workers)):
        return OVER_MAX
    worker = 0
    while worker < workers:
        if not _is_worker_row(state, number, size):
            state.at_decision -= 1
            return PARTIAL_GANG
        count = state.decisions[state.at_decision]["count"] or 1
        if not 0 < count <= workers - worker:
            return WRONG_COUNT
        verdict = _place_workers(state, request, first_row, worker, count)
        if verdict != ACCEPTED:
            return verdict
        worker += count
        state.placements[state.placed - 1]["ineligible"] = delay if task["attempts"] else 0
    if is_uneven(asked) and not _meets_totals(state, asked, first_row):
        state.at_decision = first_decision
        return SHORT_OF_TOTAL
    verdict = _check_model(state, asked, first_row, workers) if has_rates(asked) else ACCEPTED
    if verdict != ACCEPTED:
        state.at_decision = first_decision
        return verdict
    if not task["attempts"]:
        task["submit"] += delay
        if len(state.leaders) and state.leaders[number] != NONE:
            _count_fellows(state, number, first_decision)
    foreseen = state.decisions[first_decision]["finish"] if state.cursor.end else 0
    if not (foreseen or task["segments"]):
        state.horizon = min(state.horizon, state.now + run_time_bound(state, task))
    begin_segment(state, number, first_row, workers)
    if not foreseen:
        # No event gives a resumed task a new bound, so the scheduler is held only to its finish.
        state.horizon = min(state.horizon, task["finish"])
    elif foreseen != task["finish"]:
        state.at_decision = first_decision
        return WRONG_FINISH
    return ACCEPTED


@small_kernel
def _queued_since(state: EngineState, task: Record) -> int:
    since: int = task["submit"]
    if task["attempts"]:
        last = state.placements[task["placement"]]
        since = last["end"] + (last["outcome"] == PREEMPTED)
    return since


@inline_kernel
def _is_worker_row(state: EngineState, number: int, size: int) -> bool:
    """Return whether the decision at `at_decision` places workers of the task being started."""
    if state.at_decision == state.decision_count:
        return False
    row = state.decisions[state.at_decision]
    same: bool = (row["task"] == number) & (row["time"] == state.now) & (row["workers"] == size)
    return same and row["kind"] == START


@inline_kernel
def _place_workers(
    state: EngineState, request: Record, first_row: int, worker: int, count: int
) -> int:
    cluster, decision = state.cluster, state.decisions[state.at_decision]
    node, devices = decision["node"], decision["devices"]
    cpu, memory = decision["cpu"] or request["cpu"], decision["memory"] or request["memory"]
    if not 0 <= node < len(cluster.nodes):
        return UNKNOWN_NODE
    is_spread = request["spread"] != 0 or is_uneven(request)
    if is_spread and (count > 1 or state.last_row_on[node] >= first_row):
        return NOT_SPREAD
    if state.may_set_amounts:
        verdict = _check_amounts(state, request, decision, cpu, memory)
        if verdict != ACCEPTED:
            return verdict
    elif cpu != request["cpu"] or memory != request["memory"]:
        return NO_AMOUNTS
    elif not fits(cluster, cluster.nodes[node], request):
        return NO_FIT
    elif not may_take(cluster, node, request, devices):
        return WRONG_DEVICES
    if count > 1:
        if devices:
            return WRONG_DEVICES
        if amounts_room(cluster.nodes[node], _as_held(state, request, cpu, memory), count) < count:
            return NO_FIT
    hold_amounts(cluster, node, request, devices, count, cpu, memory)
    if not (worker and not devices and _are_alike(state, node, cpu, memory)):
        row = state.placements[state.placed]
        row["node"], row["devices"], row["worker"] = node, devices, worker
        row["count"] = row["cpu"] = row["memory"] = 0
        state.last_row_on[node] = state.placed
        state.placed += 1
    row = state.placements[state.placed - 1]
    row["count"] += count
    row["cpu"] += count * cpu
    row["memory"] += count * memory
    state.at_decision += 1
    return ACCEPTED


@inline_kernel
def _are_alike(state: EngineState, node: int, cpu: int, memory: int) -> bool:
    """Return whether the last row's workers are on that node, and each hold this and no GPU."""
    row = state.placements[state.placed - 1]
    if row["node"] != node or row["devices"]:
        return False
    alike: bool = row["cpu"] // row["count"] == cpu and row["memory"] // row["count"] == memory
    return alike


@inline_kernel
def _as_held(state: EngineState, request: Record, cpu: int, memory: int) -> Record:
    state.resized[1] = request
    held = state.resized[1]
    held["cpu"], held["memory"] = cpu, memory
    return held


@small_kernel
def _check_amounts(
    state: EngineState, request: Record, decision: Record, cpu: int, memory: int
) -> int:
    """Check a worker that may hold more than it asks, or less of what has a total."""
    cluster, index = state.cluster, decision["node"]
    if cpu < (0 if request["total_cpu"] else request["cpu"]):
        return TOO_LITTLE
    if memory < (0 if request["total_memory"] else request["memory"]):
        return TOO_LITTLE
    held = _as_held(state, request, cpu, memory)
    if request["total_gpus"]:
        held["gpus"] = held["gpu_share"] = held["model_set"] = 0
    if not fits(cluster, cluster.nodes[index], held):
        return NO_FIT
    if not _are_free(cluster, index, decision["devices"], request["gpu_share"] or MILLI):
        return WRONG_DEVICES
    used = bit_count(decision["devices"] & accepted_devices(cluster, index, request))
    return ACCEPTED if used >= devices_taken(cluster, cluster.nodes[index], held) else WRONG_DEVICES


@small_kernel
def _are_free(cluster: Cluster, index: int, devices: int, share: int) -> bool:
    gpus = cluster.nodes[index]["gpus"]
    for device in range(gpus):
        if devices >> device & 1 and cluster.shares[index, device] < share:
            return False
    return not devices >> gpus


@kernel
def _check_model(state: EngineState, request: Record, first_row: int, workers: int) -> int:
    rows = state.placements[first_row : state.placed]
    model = model_of(state.cluster, rows[0]["node"], rows[0]["devices"])
    if not are_all_on(state.cluster, rows, model):
        return MIXED_MODELS
    return ACCEPTED if can_run(state.cluster, request, workers, model) else CANNOT_RUN


@kernel
def _meets_totals(state: EngineState, request: Record, first_row: int) -> bool:
    cpu, memory, gpus = request["total_cpu"], request["total_memory"], request["total_gpus"]
    for at in range(first_row, state.placed):
        row = state.placements[at]
        cpu, memory = max(cpu - row["cpu"], 0), max(memory - row["memory"], 0)
        gpus -= bit_count(row["devices"] & accepted_devices(state.cluster, row["node"], request))
    return not cpu and not memory and gpus <= 0


@kernel
def _count_fellows(state: EngineState, number: int, decision: int) -> None:
    """Keep `unstarted` at the first start of a task that has a leader."""
    leader = fellow = state.leaders[number]
    others = 0
    while fellow < len(state.leaders) and state.leaders[fellow] == leader:
        if state.tasks[fellow]["attempts"]:
            state.unstarted -= 1
            return
        others += fellow != number and state.tasks[fellow]["state"] != REJECTED
        fellow += 1
    if not state.unstarted:
        state.first_together = decision
    state.unstarted += others
