"""Working through a window: each instant's events, then a pass."""

from schedlab_core.compiled import entry, fire, kernel
from schedlab_core.model.cluster import change_node
from schedlab_core.model.protocol import (
    GPU_FAILED,
    GPU_REPAIRED,
    LINK_REPAIRED,
    NODE_FAILED,
    REFUSED,
    REJECT,
    TASK_FINISHED,
    TASK_INTERRUPTED,
    TASK_SUBMITTED,
    Record,
)
from schedlab_core.scheduling.claimants import relist
from schedlab_core.scheduling.passes import make_pass
from schedlab_core.scheduling.placer import note_change, note_freed
from schedlab_core.scheduling.reservation import change_future_node
from schedlab_core.scheduling.starts import decide, forget, occupy_task, present
from schedlab_core.scheduling.state import EASY, FAIR, PLUGIN_ORDER, PRIORITY, SJF, SchedulerState
from schedlab_core.scheduling.tasks import AWAY, RUNNING, UNSEEN, WAITING
from schedlab_core.scheduling.waiting import join
from schedlab_core.units import MILLI, NEVER

DONE, POLICY_FAILED, BAD_EVENT = range(3)


@entry
def decide_window(state: SchedulerState) -> int:
    """Consume instants, up to the first that the decisions so far could have changed."""
    events = state.events
    state.at_event = state.consumed = state.decision_count = 0
    state.horizon = NEVER
    state.window += 1
    while state.at_event < len(events) and events[state.at_event]["time"] < state.horizon:
        if events[state.at_event]["time"] < state.now:
            return BAD_EVENT
        state.now = events[state.at_event]["time"]
        while state.at_event < len(events) and events[state.at_event]["time"] == state.now:
            if not _apply_event(state, events[state.at_event]):
                return BAD_EVENT
            state.at_event += 1
        make_pass(state)
        if state.placer.failed:
            return POLICY_FAILED
        state.consumed += 1
    return DONE if state.consumed else BAD_EVENT


@kernel
def _apply_event(state: SchedulerState, event: Record) -> bool:
    """Whether it made sense. It may have come over a network, and no index is checked later."""
    kind, number = event["kind"], event["task"]
    if NODE_FAILED <= kind <= LINK_REPAIRED:
        return _change_node(state, event)
    if not 0 <= number < len(state.tasks.rows):
        return False
    if kind == TASK_SUBMITTED:
        return _submit(state, event)
    if (
        not TASK_FINISHED <= kind <= TASK_INTERRUPTED
        or state.tasks.rows[number]["state"] != RUNNING
    ):
        return False
    occupy_task(state, number, -1)
    forget(state, number)
    return True


@kernel
def _submit(state: SchedulerState, event: Record) -> bool:
    tasks, number = state.tasks, event["task"]
    task = tasks.rows[number]
    least = min(event["request"], event["setup"], event["estimate"], event["bound"] - 1)
    most = max(event["setup"], event["estimate"], event["bound"])
    if least < 0 or most > NEVER or event["request"] >= len(state.cluster.requests):
        return False
    request = state.cluster.requests[event["request"]]
    if task["state"] == UNSEEN and tasks.worker_count + request["workers"] <= len(tasks.workers):
        task["request"], task["submit"] = event["request"], state.now
        task["workers"] = tasks.worker_count
        tasks.worker_count += request["workers"]
    elif task["state"] != AWAY or task["request"] != event["request"]:
        return False
    elif task["window"] == state.window:
        return False  # the reply has no room for further turns
    task["setup"], task["estimate"], task["bound"] = (
        event["setup"],
        event["estimate"],
        event["bound"],
    )
    task["window"] = state.window
    if state.refused[task["request"]]:
        decide(state, REJECT, number)["reason"] = REFUSED
        task["state"] = AWAY
        return True
    line = request["queue"] if state.order == FAIR else 0
    key = _order_key(state, number)
    join(state.waiting, number, task["request"], line, key, task["setup"] + task["estimate"])
    if state.lists_claimants:
        relist(state.claimants, task["request"])
    task["state"] = WAITING
    return True


@kernel
def _order_key(state: SchedulerState, number: int) -> int:
    task = state.tasks.rows[number]
    if state.order == SJF:
        state.order_key = task["estimate"]
    elif state.order == PRIORITY:
        state.order_key = -state.levels[task["request"]]
    elif state.order == PLUGIN_ORDER and not state.placer.failed:
        present(state, number)
        state.placer.failed = fire(state.find_key) != 0
    return state.order_key


@kernel
def _change_node(state: SchedulerState, event: Record) -> bool:
    cluster, index, gpu = state.cluster, event["node"], event["gpu"]
    if not 0 <= index < len(cluster.nodes):
        return False
    if GPU_FAILED <= event["kind"] <= GPU_REPAIRED:
        if not 0 <= gpu < cluster.nodes[index]["gpus"]:
            return False
        failed, failing = state.failed_gpus[index] >> gpu & 1, event["kind"] == GPU_FAILED
        if failed == failing or (failing and cluster.shares[index, gpu] != MILLI):
            return False
        state.failed_gpus[index] ^= 1 << gpu
    change_node(cluster, event)
    if state.backfill == EASY:
        change_future_node(state.future, event)
    note_change(state.placer, index)
    note_freed(state.placer, index)
    return True
