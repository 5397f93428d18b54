"""Planning a task's workers with the policy, and starting it as planned."""

from schedlab_core.compiled import inline_kernel, kernel
from schedlab_core.model.cluster import hold
from schedlab_core.model.run_time import finish_time, note_image, segment_times
from schedlab_core.protocol.agenda import FINISH, add, cancel
from schedlab_core.protocol.decisions import START
from schedlab_core.records import NONE
from schedlab_core.scheduling.parts.placer import choose_node, note_change, occupy, workers_at_once
from schedlab_core.scheduling.parts.tasks import RUNNING, add_workers
from schedlab_core.scheduling.parts.view import View, decide, occupy_task, time_held


@kernel
def present(view: View, number: int) -> None:
    """Make this the task that a policy is asked about."""
    choice, task = view.placer.choice, view.tasks.rows[number]
    choice.task, choice.request, choice.now = number, task["request"], view.now
    choice.submit, choice.estimate, choice.workers = (
        task["submit"],
        task["estimate"],
        task["workers"],
    )
    choice.waited = view.now - task["submit"] - time_held(view, number)


@kernel
def plan(view: View, number: int) -> bool:
    """Fill in where the policy would put each worker. The cluster is left as it was."""
    placer, task = view.placer, view.tasks.rows[number]
    request = view.cluster.requests[task["request"]]
    present(view, number)
    task["end_row"], left, placed = task["first_row"], task["workers"], placer.choice.placed
    while True:
        placer.choice.worker = task["workers"] - left
        node = choose_node(placer)
        count = 1 if left == 1 or node == NONE else workers_at_once(placer, node, left)
        if node == NONE or count == left:  # nothing is asked after the last, so they need no trial
            break
        add_workers(view.tasks, task, request, node, placer.devices, count)
        hold(view.cluster, node, request, placer.devices, count)
        note_change(placer, node)
        placer.taken[node] = request["spread"]
        placer.choice.placed += count
        left -= count
    for row in range(task["first_row"], task["end_row"]):
        worker = view.tasks.workers[row]
        occupy(placer, request, worker, -1)
        placer.taken[worker["node"]] = 0
    placer.choice.placed = placed
    if node != NONE:
        add_workers(view.tasks, task, request, node, placer.devices, left)
    return node != NONE


@kernel
def estimated_end(view: View, number: int) -> int:
    """If the task starts now as planned."""
    work_start, factor = pace(view, number)
    return finish_time(work_start, view.tasks.rows[number]["estimate"], factor, 0.0)


@kernel
def pace(view: View, number: int) -> tuple[int, float]:
    """When its work would begin if the task started now as planned, and its time over its work."""
    cluster, task = view.cluster, view.tasks.rows[number]
    request = cluster.requests[task["request"]]
    rows = view.tasks.workers[task["first_row"] : task["end_row"]]
    return segment_times(cluster, request, rows, task["workers"], view.now, task["setup"])


@kernel
def start_as_planned(view: View, number: int) -> None:
    cluster, task = view.cluster, view.tasks.rows[number]
    request, finish = cluster.requests[task["request"]], _foresee(view, number)
    for row in range(task["first_row"], task["end_row"]):
        worker, decision = view.tasks.workers[row], decide(view, START, number)
        decision["node"], decision["devices"] = worker["node"], worker["devices"]
        decision["cpu"], decision["memory"] = worker["cpu"], worker["memory"]
        decision["finish"] = finish
        if worker["count"] > 1:
            decision["count"] = worker["count"]
        if task["workers"] != request["workers"]:
            decision["workers"] = task["workers"]
        note_image(cluster, worker["node"], request, view.now)
    occupy_task(view, number, 1)
    task["state"], task["time_held"] = RUNNING, task["time_held"] - view.now
    view.placer.choice.placed += task["workers"]
    task["work"] = 0  # only the engine knows what a resumption has left


@inline_kernel
def _foresee(view: View, number: int) -> int:
    """Return when a task that starts now will finish, and run ahead over that. Or else return 0,
    and stop before it could."""
    task, cursor = view.tasks.rows[number], view.cursor
    if not (task["work"] and view.now + task["bound"] < cursor.end):
        view.horizon = min(view.horizon, view.now + task["bound"])
        return 0
    work_start, factor = pace(view, number)
    finish = finish_time(work_start, task["work"], factor, 0.0)
    cancel(cursor.agenda, number)  # a window from a network could have it start twice
    add(cursor.agenda, FINISH, number, finish)
    return finish


@kernel
def restrict(view: View, barred: int) -> None:
    """Bar every node to the policy (1), or none (0)."""
    view.placer.restricted = barred
    for index in range(len(view.placer.taken)):
        view.placer.taken[index] = barred
