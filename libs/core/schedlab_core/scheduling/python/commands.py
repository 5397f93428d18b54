"""The compiled side of a Python scheduler. Its commands share one entry, to be compiled once."""

from schedlab_core.compiled import entry, kernel
from schedlab_core.model.cluster import change_node
from schedlab_core.model.fit import FITS, why_not
from schedlab_core.protocol.decisions import PREEMPT
from schedlab_core.protocol.events import (
    LINK_REPAIRED,
    TASK_FINISHED,
    TASK_INTERRUPTED,
    TASK_SUBMITTED,
)
from schedlab_core.protocol.reasons import BLOCKED, GIVEN_UP
from schedlab_core.records import NONE
from schedlab_core.scheduling.parts.in_order import run_in_order
from schedlab_core.scheduling.parts.planner import (
    ADMIT,
    PASS_TIME,
    REJECT_JOB,
    Planner,
    ask,
    is_plain,
    job_end,
    leader_of,
)
from schedlab_core.scheduling.parts.service import (
    close_segment,
    suspend,
)
from schedlab_core.scheduling.parts.tasks import AWAY, WAITING
from schedlab_core.scheduling.parts.view import (
    decide,
    last_event,
    next_event,
    next_instant,
    occupy_task,
    reject,
    release,
)
from schedlab_core.scheduling.python.placing import place
from schedlab_core.scheduling.python.state import Commands

NEXT_INSTANT, PLACE, SUSPEND_TASK, EVICT, REJECT_TASK, REJECT_WAITING, RUN_IN_ORDER = range(7)


@entry
def obey(commands: Commands) -> int:
    """Returns whether there was a next instant, or a place for the task."""
    view, command, number = commands.view, commands.command, commands.task
    if command == NEXT_INSTANT:
        return _next_instant(commands)
    if command == PLACE:
        return place(commands, number)
    if command == RUN_IN_ORDER:
        run_in_order(commands.in_order, commands.active[: commands.active_count])
    elif command == REJECT_TASK:
        leader = leader_of(commands.planner, number)
        for component in range(leader, job_end(commands.planner, leader)):
            if view.tasks.rows[component]["state"] == WAITING:
                reject(view, component, GIVEN_UP)
    elif command == REJECT_WAITING:
        for number in commands.active[: commands.active_count]:
            waits = view.tasks.rows[number]["state"] == WAITING
            if waits and not commands.service.rows[number]["suspended"]:
                _reject_as_full(commands.planner, number)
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
    if commands.planner.enabled:
        ask(commands.planner, PASS_TIME, NONE)
    while next_event(view):
        event = last_event(view)
        if event["kind"] == TASK_SUBMITTED:
            _list(commands, event["task"])
            row = commands.service.rows[event["task"]]
            if not row["bound"] or event["bound"] < row["bound"]:
                commands.last_progress = view.now
            row["estimate"], row["bound"] = event["estimate"], event["bound"]
            if not is_plain(commands.planner, event["task"]):
                ask(commands.planner, ADMIT, event["task"])
        elif event["kind"] <= TASK_INTERRUPTED:
            close_segment(commands.service, event["task"])
            if event["kind"] == TASK_FINISHED:
                commands.last_progress = view.now
        elif event["kind"] <= LINK_REPAIRED:
            change_node(commands.in_order.granted, event)
            commands.node_changes += 1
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
def _reject_as_full(planner: Planner, number: int) -> None:
    view = planner.view
    if not is_plain(planner, number):
        ask(planner, REJECT_JOB, leader_of(planner, number))
        return
    reason = why_not(view.cluster, view.cluster.requests[view.tasks.rows[number]["request"]])
    reject(view, number, BLOCKED if reason == FITS else reason)
