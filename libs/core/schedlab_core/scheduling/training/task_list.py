"""A list of the tasks that wait or run, which a compiled scheduler sorts and runs in order.

Such a scheduler works through a window like this:

    while next_decision(tasks):
        ...  # set `keys`, and `sort`
        run(tasks)
        wake_at(tasks, ...)

A round in which nothing happened would decide as the last one did, so there is no timer for it.
"""

import numpy as np

from schedlab_core.compiled import Hook, Struct, array, fire, integer, kernel, nested
from schedlab_core.compiled.stopping import FAILED
from schedlab_core.protocol.decisions import WAKE
from schedlab_core.records import NONE, Floats, Ints
from schedlab_core.scheduling.parts.in_order_state import TASKS
from schedlab_core.scheduling.parts.planner import is_joint, job_end, leader_of
from schedlab_core.scheduling.parts.tasks import AWAY, WAITING
from schedlab_core.scheduling.parts.view import View, set_timer
from schedlab_core.scheduling.python.commands import NEXT_INSTANT, REJECT_WAITING, RUN_IN_ORDER
from schedlab_core.scheduling.python.state import Commands
from schedlab_core.units import NEVER


class TaskList(Struct):
    view: View = nested(View)
    commands: Commands = nested(Commands)
    obey: Hook = nested(Hook)  # carries them out, so that they are compiled once for all
    numbers: Ints = array()
    count: int = integer()
    keys: Floats = array(np.float64)  # by task
    seen: Ints = array()  # by task: the last decision at which it was in the list
    entered: Ints = array()  # by a job's leader: the last at which the job had its turn
    decision: int = integer()  # counts them, from 1
    round: int = integer()  # with no rounds, 1 µs
    rejects: int = integer()
    needs_room: int = integer()  # whether it stopped within a window, for a longer reply

    def __init__(self, commands: Commands, obey: Hook, round_length: int, *, rejects: bool) -> None:
        tasks = len(commands.view.tasks.rows)
        commands.in_order.entries = np.full((3, tasks), NONE)
        super().__init__(
            view=commands.view,
            commands=commands,
            obey=obey,
            numbers=np.empty(tasks, np.int64),
            keys=np.zeros(tasks),
            seen=np.full(tasks, NONE),
            entered=np.zeros(len(commands.planner.components), np.int64),
            round=round_length,
            rejects=int(rejects),
        )


@kernel
def next_decision(tasks: TaskList) -> bool:
    """Go on to the next instant that begins a round. Arrivals then join the list's end."""
    view = tasks.view
    while True:
        tasks.needs_room = view.decision_count + tasks.commands.most_rows > len(view.decisions)
        if tasks.needs_room or not _command(tasks, NEXT_INSTANT):
            return False
        if view.now % tasks.round == 0:
            _update(tasks)
            return True
        wake_at(tasks, view.now)


@kernel
def sort(tasks: TaskList) -> None:
    """By `keys`, stably. By insertion, since few tasks are out of place."""
    for at in range(1, tasks.count):
        if tasks.keys[tasks.numbers[at]] < tasks.keys[tasks.numbers[at - 1]]:
            _insert(tasks, at)


@kernel
def move_to_end(tasks: TaskList, number: int) -> None:
    numbers, carried = tasks.numbers, number
    for at in range(tasks.count - 1, -1, -1):
        numbers[at], carried = carried, numbers[at]
        if carried == number:
            return


@kernel
def run(tasks: TaskList) -> None:
    """Run the list in order. A job that has not started takes the place of its first component."""
    if not _any_waits(tasks):
        return
    planner, in_order, count = tasks.commands.planner, tasks.commands.in_order, 0
    for number in tasks.numbers[: tasks.count]:
        leader = leader_of(planner, number)
        if is_joint(planner, number):
            if tasks.entered[leader] == tasks.decision:
                continue
            tasks.entered[leader] = tasks.decision
        for component in range(leader, job_end(planner, leader)):
            in_order.entries[TASKS, count] = component
            count += 1
    in_order.entry_count = count
    if _command(tasks, RUN_IN_ORDER) and tasks.rejects:
        _command(tasks, REJECT_WAITING)


@kernel
def wake_at(tasks: TaskList, time: int) -> None:
    """Decide again in the first round from then on, or sooner if a downtime ends."""
    view, downtime = tasks.view, tasks.commands.planner.downtime
    if downtime.all_ends[downtime.passed] < time and _any_waits(tasks):
        time = downtime.all_ends[downtime.passed]
    time = max(time, view.now + 1)
    time = min(time + -time % tasks.round, NEVER)
    if time != view.cursor.agenda.timer:
        set_timer(view, WAKE, time)


@kernel
def _update(tasks: TaskList) -> None:
    count = 0
    tasks.decision += 1
    for number in tasks.numbers[: tasks.count]:
        if tasks.view.tasks.rows[number]["state"] != AWAY:
            tasks.numbers[count], tasks.seen[number] = number, tasks.decision
            count += 1
    for number in tasks.commands.active[: tasks.commands.active_count]:
        if tasks.seen[number] != tasks.decision:
            tasks.numbers[count], tasks.seen[number] = number, tasks.decision
            count += 1
    tasks.count = count


@kernel
def _insert(tasks: TaskList, at: int) -> None:
    numbers, number = tasks.numbers, tasks.numbers[at]
    while at and tasks.keys[number] < tasks.keys[numbers[at - 1]]:
        numbers[at] = numbers[at - 1]
        at -= 1
    numbers[at] = number


@kernel
def _any_waits(tasks: TaskList) -> bool:
    waiting = 0
    for number in tasks.commands.active[: tasks.commands.active_count]:
        waiting += tasks.view.tasks.rows[number]["state"] == WAITING
    return waiting > 0


@kernel
def _command(tasks: TaskList, command: int) -> bool:
    tasks.commands.command = command
    outcome = fire(tasks.obey)
    tasks.view.placer.failed |= outcome == FAILED
    return outcome > 0
