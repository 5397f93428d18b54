"""The compiled side of a Python scheduler. Its commands share one entry, to be compiled once."""

import numpy as np

from schedlab_core.compiled import Struct, array, entry, inline_kernel, integer, kernel, nested
from schedlab_core.model.cluster import Cluster, change_node, layout_devices
from schedlab_core.model.fit import FITS, fits, pick_devices, why_not, within_max_at
from schedlab_core.protocol.decisions import PREEMPT
from schedlab_core.protocol.events import (
    LINK_REPAIRED,
    TASK_FINISHED,
    TASK_INTERRUPTED,
    TASK_SUBMITTED,
)
from schedlab_core.protocol.opening import Opening
from schedlab_core.protocol.reasons import BLOCKED, GIVEN_UP
from schedlab_core.records import NONE, Ints, Record, Records
from schedlab_core.scheduling.parts.in_order import InOrder, run_in_order
from schedlab_core.scheduling.parts.placement import plan
from schedlab_core.scheduling.parts.placer import occupy
from schedlab_core.scheduling.parts.service import Service, close_segment, start_segment, suspend
from schedlab_core.scheduling.parts.tasks import AWAY, RUNNING, WAITING, WORKER
from schedlab_core.scheduling.parts.view import (
    View,
    decide,
    next_event,
    next_instant,
    occupy_task,
    reject,
    release,
)

NEXT_INSTANT, PLACE, SUSPEND_TASK, EVICT, REJECT_TASK, REJECT_WAITING, RUN_IN_ORDER = range(7)


class Commands(Struct):
    view: View = nested(View)
    service: Service = nested(Service)
    in_order: InOrder = nested(InOrder)
    active: Ints = array()  # the tasks that waited or ran once this instant's events were applied
    active_count: int = integer()
    last_progress: int = integer()  # when a task last arrived, finished or was found to save work

    command: int = integer()
    task: int = integer()
    workers: int = integer()  # PLACE: how many
    nodes: Ints = array()  # PLACE: a node for each of them, or none to ask the policy
    model: int = integer()  # PLACE: the one GPU model that will do, or NONE
    before: Records = array(WORKER)  # PLACE: where a running task's workers were
    model_devices: Ints = array(ndim=2)  # [model, layout]: a bit for each device of that model
    accepted: Ints = array(ndim=2)  # the cluster's, which `model` narrows for a while

    def __init__(self, view: View, opening: Opening, empty: Cluster) -> None:
        service = Service(view, opening.resume_cost)
        super().__init__(
            view=view,
            service=service,
            in_order=InOrder(service, empty),
            active=np.empty(len(view.tasks.rows), np.int64),
            nodes=np.empty(0, np.int64),
            before=np.empty(len(view.tasks.workers), WORKER),
            model_devices=layout_devices(opening, [(model,) for model in opening.gpu_models]),
            accepted=view.cluster.accepted.copy(),
        )


@entry
def obey(commands: Commands) -> int:
    """Returns whether there was a next instant, or a place for the task."""
    view, command, number = commands.view, commands.command, commands.task
    if command == NEXT_INSTANT:
        return _next_instant(commands)
    if command == PLACE:
        return _place(commands, number)
    if command == RUN_IN_ORDER:
        run_in_order(commands.in_order, commands.active[: commands.active_count])
    elif command == REJECT_TASK:
        reject(view, number, GIVEN_UP)
    elif command == REJECT_WAITING:
        for number in commands.active[: commands.active_count]:
            waits = view.tasks.rows[number]["state"] == WAITING
            if waits and not commands.service.rows[number]["suspended"]:
                _reject_as_full(view, number)
    else:
        occupy_task(view, number, -1)
        release(view, number)
        if command == SUSPEND_TASK:
            suspend(commands.service, number)
        else:
            close_segment(commands.service, number)
            decide(view, PREEMPT, number)
            view.horizon = view.now + 1
    return 1


@kernel
def _next_instant(commands: Commands) -> bool:
    view, active = commands.view, commands.active
    if not next_instant(view):
        return False
    while next_event(view):
        event = view.events[view.at_event - 1]
        if event["kind"] == TASK_SUBMITTED:
            _list(commands, event["task"])
            row = commands.service.rows[event["task"]]
            if not row["bound"] or event["bound"] < row["bound"]:
                commands.last_progress = view.now
            row["estimate"], row["bound"] = event["estimate"], event["bound"]
        elif event["kind"] <= TASK_INTERRUPTED:
            close_segment(commands.service, event["task"])
            if event["kind"] == TASK_FINISHED:
                commands.last_progress = view.now
        elif event["kind"] <= LINK_REPAIRED:
            change_node(commands.in_order.granted, event)
    count = 0
    for at in range(commands.active_count):
        active[count] = active[at]
        count += view.tasks.rows[active[at]]["state"] != AWAY
    commands.active_count = count
    return not view.bad_event


@kernel
def _list(commands: Commands, number: int) -> None:
    """Keep `active` in order of number. A task that returns may still be in it."""
    active, place = commands.active, commands.active_count
    while place and active[place - 1] > number:
        place -= 1
    if not place or active[place - 1] != number:
        for at in range(commands.active_count, place, -1):
            active[at] = active[at - 1]
        active[place] = number
        commands.active_count += 1


@kernel
def _reject_as_full(view: View, number: int) -> None:
    reason = why_not(view.cluster, view.cluster.requests[view.tasks.rows[number]["request"]])
    reject(view, number, BLOCKED if reason == FITS else reason)


@kernel
def _place(commands: Commands, number: int) -> bool:
    """Start a waiting task, or move or resize a running one. With no room, nothing changes."""
    view, task = commands.view, commands.view.tasks.rows[number]
    runs, held = task["state"] == RUNNING, task["workers"]
    if runs:
        occupy_task(view, number, -1)
        _swap_workers(commands, task["first_worker"], held)
    task["workers"] = commands.workers
    planned = _plan(commands, number)
    if runs:
        same = held == commands.workers and _is_as_before(commands, task["first_worker"], held)
        task["workers"] = held
        _swap_workers(commands, task["first_worker"], held)
        if same or not planned:
            occupy_task(view, number, 1)
            return planned
        release(view, number)
        suspend(commands.service, number)
        _swap_workers(commands, task["first_worker"], held)
        task["workers"] = commands.workers
    if planned:
        start_segment(commands.service, number)
    return planned


@kernel
def _swap_workers(commands: Commands, first: int, count: int) -> None:
    for row in range(first, first + count):
        worker, other = commands.view.tasks.workers[row], commands.before[row]
        worker["node"], other["node"] = other["node"], worker["node"]
        worker["devices"], other["devices"] = other["devices"], worker["devices"]


@kernel
def _is_as_before(commands: Commands, first: int, count: int) -> bool:
    for row in range(first, first + count):
        worker, other = commands.view.tasks.workers[row], commands.before[row]
        if worker["node"] != other["node"] or worker["devices"] != other["devices"]:
            return False
    return True


@kernel
def _plan(commands: Commands, number: int) -> bool:
    view, task = commands.view, commands.view.tasks.rows[number]
    cluster, placer = view.cluster, view.placer
    request = cluster.requests[task["request"]]
    if not within_max_at(cluster, request, task["workers"]):
        return False
    grown_to_a_gang = request["workers"] == 1 and task["workers"] > 1
    placer.restricted = int(commands.model != NONE or grown_to_a_gang)
    if placer.restricted:
        for index in range(len(cluster.nodes)):
            node = cluster.nodes[index]
            other_model = commands.model != NONE and not _has_model(commands, node)
            placer.taken[index] = other_model or (grown_to_a_gang and not node["link_up"])
    accepted = cluster.accepted[request["model_set"]]
    for layout in range(cluster.layouts if commands.model != NONE else 0):
        accepted[layout] &= commands.model_devices[commands.model, layout]
    planned = _plan_on_nodes(commands, number) if len(commands.nodes) else plan(view, number)
    if placer.restricted:
        placer.restricted = 0
        for layout in range(cluster.layouts):
            accepted[layout] = commands.accepted[request["model_set"], layout]
        for index in range(len(cluster.nodes)):
            placer.taken[index] = 0
    return planned


@inline_kernel
def _has_model(commands: Commands, node: Record) -> bool:
    layout = node["gpu_model"] - commands.view.cluster.first_layout
    if layout < 0:
        return bool(node["gpu_model"] == commands.model)
    return bool(commands.model_devices[commands.model, layout] != 0)


@kernel
def _plan_on_nodes(commands: Commands, number: int) -> bool:
    view, task = commands.view, commands.view.tasks.rows[number]
    cluster, placer = view.cluster, view.placer
    request, count = cluster.requests[task["request"]], 0
    for index in commands.nodes:
        if placer.taken[index] or not fits(cluster, cluster.nodes[index], request):
            break
        worker = view.tasks.workers[task["first_worker"] + count]
        worker["node"], worker["devices"] = index, pick_devices(cluster, index, request, NONE)
        occupy(placer, request, worker, 1)
        count += 1
    for row in range(task["first_worker"], task["first_worker"] + count):
        occupy(placer, request, view.tasks.workers[row], -1)
    return count == len(commands.nodes)
