"""Planning a task's workers with the policy, starting it, and freeing it again."""

from schedlab_core.compiled import inline_kernel, kernel
from schedlab_core.model.cluster import charge
from schedlab_core.model.fit import device_count
from schedlab_core.model.forest import insert, remove
from schedlab_core.model.protocol import NONE, START, Record
from schedlab_core.model.run_time import fetch_time, later, note_image, slowdown_factor, stretch
from schedlab_core.scheduling.claimants import relist
from schedlab_core.scheduling.claims import count_borrower
from schedlab_core.scheduling.placer import choose_node, note_freed, occupy
from schedlab_core.scheduling.quotas import borrowed, named, weighted_share
from schedlab_core.scheduling.reservation import add_running, drop_running
from schedlab_core.scheduling.state import EASY, FAIR, NO_PREEMPTION, RECLAIM, SchedulerState
from schedlab_core.scheduling.tasks import AWAY, RUNNING
from schedlab_core.scheduling.waiting import leave


@kernel
def decide(state: SchedulerState, kind: int, number: int) -> Record:
    """A new row of the reply."""
    row = state.decisions[state.decision_count]
    state.decision_count += 1
    row["time"], row["kind"], row["task"] = state.now, kind, number
    row["node"] = row["devices"] = row["reason"] = 0
    return row


@kernel
def present(state: SchedulerState, number: int) -> None:
    """Make this the task that a policy or a queue order is asked about."""
    choice, task = state.placer.choice, state.tasks.rows[number]
    choice.task, choice.request, choice.now = number, task["request"], state.now
    choice.submit, choice.estimate = task["submit"], task["estimate"]


@kernel
def plan(state: SchedulerState, number: int) -> bool:
    """Fill in where the policy would put each worker. The cluster is left as it was."""
    placer, task = state.placer, state.tasks.rows[number]
    request = state.cluster.requests[task["request"]]
    present(state, number)
    start = row = task["workers"]
    while True:
        node = choose_node(placer)
        if node == NONE:
            break
        worker = state.tasks.workers[row]
        worker["node"], worker["devices"] = node, placer.devices
        if row == start + request["workers"] - 1:
            break
        occupy(placer, request, worker, 1)
        placer.taken[node] = request["spread"]
        placer.choice.placed += 1
        row += 1
    for held in range(start, row):
        worker = state.tasks.workers[held]
        occupy(placer, request, worker, -1)
        placer.taken[worker["node"]] = 0
        placer.choice.placed -= 1
    return node != NONE


@kernel
def estimated_end(state: SchedulerState, number: int) -> int:
    """If the task starts now as planned."""
    cluster, task = state.cluster, state.tasks.rows[number]
    request = cluster.requests[task["request"]]
    fetch, factor = 0, 1.0
    for row in range(task["workers"], task["workers"] + request["workers"]):
        worker = state.tasks.workers[row]
        fetch = max(fetch, fetch_time(cluster, worker["node"], request, state.now))
        factor = max(factor, slowdown_factor(cluster, request, device_count(worker["devices"])))
    work_start = later(state.now + cluster.decision_delay + task["setup"], fetch)
    return later(work_start, stretch(task["estimate"], factor))


@kernel
def start(state: SchedulerState, number: int, evicted: bool) -> None:
    """Start a task that stands in line, as planned. `evicted`: whether it had victims."""
    cluster, task = state.cluster, state.tasks.rows[number]
    request = cluster.requests[task["request"]]
    if state.backfill == EASY:
        add_running(state.future, number, estimated_end(state, number))
    if state.preemption != NO_PREEMPTION:
        insert(state.by_start, state.levels[task["request"]], number, state.now, 0)
        if state.evicts_at_max:
            insert(state.by_queue, request["queue"], number, state.levels[task["request"]], 0)
        if state.preemption == RECLAIM:
            _protect(state, task, evicted)
    for row in range(task["workers"], task["workers"] + request["workers"]):
        worker, decision = state.tasks.workers[row], decide(state, START, number)
        decision["node"], decision["devices"] = worker["node"], worker["devices"]
        note_image(cluster, worker["node"], request, state.now)
    occupy_task(state, number, 1)
    _rank_queue(state, request["queue"])
    stop_waiting(state, number)
    task["state"] = RUNNING
    state.placer.choice.placed += request["workers"]
    state.horizon = min(state.horizon, state.now + task["bound"])


@kernel
def _protect(state: SchedulerState, task: Record, evicted: bool) -> None:
    request = state.cluster.requests[task["request"]]
    within = named(state.cluster, request) != 0 and borrowed(state.cluster, request, True) == 0
    task["guaranteed"], task["evicted"] = within, evicted
    if not within:
        count_borrower(state.claims, request["queue"], 1)


@inline_kernel
def stop_waiting(state: SchedulerState, number: int) -> None:
    leave(state.waiting, number)
    if state.lists_claimants:
        relist(state.claimants, state.tasks.rows[number]["request"])


@kernel
def occupy_task(state: SchedulerState, number: int, sign: int) -> None:
    """Put all of a task on the cluster (sign 1), or take it off (sign -1)."""
    task = state.tasks.rows[number]
    request = state.cluster.requests[task["request"]]
    for row in range(task["workers"], task["workers"] + request["workers"]):
        occupy(state.placer, request, state.tasks.workers[row], sign)
    charge(state.cluster, request, sign)


@kernel
def forget(state: SchedulerState, number: int) -> None:
    """A task that was taken off the cluster is gone for good, or until it is submitted again."""
    task = state.tasks.rows[number]
    request = state.cluster.requests[task["request"]]
    for row in range(task["workers"], task["workers"] + request["workers"]):
        note_freed(state.placer, state.tasks.workers[row]["node"])
    if state.backfill == EASY:
        drop_running(state.future, number)
    if state.preemption != NO_PREEMPTION:
        remove(state.by_start, state.levels[task["request"]], number)
        if state.evicts_at_max:
            remove(state.by_queue, request["queue"], number)
        if state.preemption == RECLAIM and not task["guaranteed"]:
            count_borrower(state.claims, request["queue"], -1)
    _rank_queue(state, request["queue"])
    task["state"] = AWAY


@kernel
def _rank_queue(state: SchedulerState, queue: int) -> None:
    if state.order == FAIR:
        state.waiting.ranks[queue] = weighted_share(state.cluster, state.capacity[0], queue)
