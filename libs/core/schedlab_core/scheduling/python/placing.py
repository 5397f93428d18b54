"""Starting, moving or resizing one task, where a Python scheduler or the policy says."""

from schedlab_core.compiled import kernel
from schedlab_core.model.cluster import hold
from schedlab_core.model.fit import fits, pick_devices, within_max_at
from schedlab_core.model.gpu_models import devices_of
from schedlab_core.model.speed import can_run, has_rates
from schedlab_core.model.uneven import charged_workers, is_uneven
from schedlab_core.records import NONE
from schedlab_core.scheduling.parts.one_model import keep_to, lift, may_stand
from schedlab_core.scheduling.parts.placement import plan, restrict
from schedlab_core.scheduling.parts.placer import occupy
from schedlab_core.scheduling.parts.planner import (
    IS_CLEAR,
    PLAN_ONE,
    PLAN_REST,
    ask,
    is_joint,
    leader_of,
    plan_job,
)
from schedlab_core.scheduling.parts.service import (
    count_progress,
    start_job,
    suspend,
)
from schedlab_core.scheduling.parts.tasks import RUNNING, add_workers, are_the_same
from schedlab_core.scheduling.parts.view import (
    occupy_task,
    release,
)
from schedlab_core.scheduling.python.state import Commands
from schedlab_core.units import NEVER


@kernel
def place(commands: Commands, number: int) -> bool:
    """Start a waiting task, or move or resize a running one. With no room, nothing changes."""
    view, task = commands.view, commands.view.tasks.rows[number]
    runs, held, held_end = task["state"] == RUNNING, task["workers"], task["end_row"]
    if runs:
        occupy_task(view, number, -1)
        _swap_workers(commands, task["first_row"], held_end)
    task["workers"], task["model"] = commands.workers, commands.model
    setup, estimate = task["setup"], task["estimate"]
    if runs and commands.planner.downtime.soonest < NEVER:
        count_progress(commands.service, number)
    planned = _plan_job(commands, number)
    task["setup"], task["estimate"], task["model"] = setup, estimate, NONE
    if runs:
        size, end = task["workers"], task["end_row"]
        same = held_end == end and _is_as_before(commands, task["first_row"], held_end)
        task["workers"], task["end_row"] = held, held_end
        _swap_workers(commands, task["first_row"], held_end)
        if same or not planned:
            occupy_task(view, number, 1)
            return planned
        release(view, number)
        suspend(commands.service, number)
        _swap_workers(commands, task["first_row"], held_end)
        task["workers"], task["end_row"] = size, end
    if planned:
        start_job(commands.service, commands.planner, leader_of(commands.planner, number))
    return planned


@kernel
def _swap_workers(commands: Commands, first: int, end: int) -> None:
    for row in range(first, end):
        worker, other = commands.view.tasks.workers[row], commands.before[row]
        worker["node"], other["node"] = other["node"], worker["node"]
        worker["devices"], other["devices"] = other["devices"], worker["devices"]
        worker["cpu"], other["cpu"] = other["cpu"], worker["cpu"]
        worker["memory"], other["memory"] = other["memory"], worker["memory"]
        worker["count"], other["count"] = other["count"], worker["count"]


@kernel
def _is_as_before(commands: Commands, first: int, end: int) -> bool:
    for row in range(first, end):
        if not are_the_same(commands.view.tasks.workers[row], commands.before[row]):
            return False
    return True


@kernel
def _plan_job(commands: Commands, number: int) -> bool:
    """What the command says of nodes and size is for this task, and not the rest of its job."""
    planner, task = commands.planner, commands.view.tasks.rows[number]
    if not is_joint(planner, number):
        return _plan(commands, number)
    asked = commands.view.cluster.requests[task["request"]]["workers"]
    if commands.workers == asked and commands.model == NONE and not len(commands.nodes):
        return plan_job(planner, leader_of(planner, number))
    return _plan(commands, number) and ask(planner, PLAN_REST, number) != 0


@kernel
def _plan(commands: Commands, number: int) -> bool:
    view, task = commands.view, commands.view.tasks.rows[number]
    cluster, planner = view.cluster, commands.planner
    request = cluster.requests[task["request"]]
    if not within_max_at(cluster, request, charged_workers(request, task["workers"])):
        return False
    if not len(commands.nodes):
        return ask(planner, PLAN_ONE, number) != 0 if planner.enabled else plan(view, number)
    if is_uneven(request):
        return _plan_among_nodes(commands, number)
    if not has_rates(request):
        return _plan_on_nodes(commands, number, commands.model)
    for model in range(cluster.models):
        is_there = commands.model in (NONE, model) and devices_of(cluster, commands.nodes[0], model)
        can = is_there and can_run(cluster, request, task["workers"], model)
        if can and _plan_on_nodes(commands, number, model):
            return True
    return False


@kernel
def _plan_among_nodes(commands: Commands, number: int) -> bool:
    placer = commands.view.placer
    restrict(commands.view, 1)
    for index in commands.nodes:
        placer.taken[index] = 0
    planned = ask(commands.planner, PLAN_ONE, number) != 0
    restrict(commands.view, 0)
    return planned


@kernel
def _plan_on_nodes(commands: Commands, number: int, model: int) -> bool:
    view, task = commands.view, commands.view.tasks.rows[number]
    cluster, placer = view.cluster, view.placer
    request, count = cluster.requests[task["request"]], 0
    task["end_row"] = task["first_row"]
    keep_to(view, number, model)
    for index in commands.nodes:
        if placer.taken[index] or not fits(cluster, cluster.nodes[index], request):
            break
        devices = pick_devices(cluster, index, request, NONE)
        add_workers(view.tasks, task, request, index, devices, 1)
        hold(cluster, index, request, devices, 1)
        count += 1
    for row in range(task["first_row"], task["end_row"]):
        occupy(placer, request, view.tasks.workers[row], -1)
    lift(view, number)
    planner = commands.planner
    if count < len(commands.nodes) or not may_stand(view, number, model):
        return False
    return not planner.enabled or ask(planner, IS_CLEAR, number) != 0
