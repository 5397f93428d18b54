"""A scheduler's view of its trial: it applies events, and records decisions.

Invariant: once an instant's events are applied, and after each decision, `cluster` equals the
engine's own at that point. A scheduler works through a window like this:

    begin_window(view)
    while next_instant(view):
        while next_event(view):
            ...  # last_event(view) has been applied
        ...  # decide
"""

import numpy as np

from schedlab_core.compiled import Struct, array, inline_kernel, integer, kernel, nested
from schedlab_core.model.cluster import Cluster, change_node, charge_workers
from schedlab_core.model.uneven import charged_workers
from schedlab_core.policies.base import Choice, Scorer
from schedlab_core.protocol.agenda import Agenda, cancel, entry_at, pass_timers, replace_timer
from schedlab_core.protocol.cursor import MAX_INSTANTS, Cursor, next_time, rewind, step
from schedlab_core.protocol.decisions import DECISION, REJECT, TICK
from schedlab_core.protocol.events import (
    EVENT,
    GPU_FAILED,
    GPU_REPAIRED,
    LINK_REPAIRED,
    NODE_FAILED,
    TASK_FINISHED,
    TASK_INTERRUPTED,
    TASK_SUBMITTED,
    TIMER,
)
from schedlab_core.protocol.reasons import REFUSED
from schedlab_core.records import NONE, Ints, Record, Records
from schedlab_core.scheduling.parts.placer import Placer, note_change, note_freed, occupy
from schedlab_core.scheduling.parts.tasks import (
    AWAY,
    RUNNING,
    UNSEEN,
    WAITING,
    Tasks,
    free_rows,
    take_rows,
)
from schedlab_core.units import MILLI, NEVER


class View(Struct):
    cluster: Cluster = nested(Cluster)
    placer: Placer = nested(Placer)
    tasks: Tasks = nested(Tasks)
    failed_gpus: Ints = array()  # by node, a bit a device
    refused: Ints = array()  # by request: whether the policy could never place it
    now: int = integer()

    cursor: Cursor = nested(Cursor)  # over the window
    window: int = integer()  # counts them
    bad_event: int = integer()  # whether the last one could not be applied
    consumed: int = integer()
    horizon: int = integer()  # the first time that the decisions so far could have changed
    decisions: Records = array(DECISION)
    decision_count: int = integer()

    def __init__(self, tasks: Tasks, choice: Choice, scorer: Scorer, refused: Ints) -> None:
        no_arrivals = np.empty(0, np.int64)
        super().__init__(
            cluster=choice.cluster,
            placer=Placer(choice, scorer),
            tasks=tasks,
            failed_gpus=np.zeros(len(choice.cluster.nodes), np.int64),
            refused=refused,
            cursor=Cursor(Agenda(len(tasks.rows), no_arrivals, no_arrivals), np.empty(0, EVENT)),
            # In one window a task has at most two turns: the one under way, and a new one.
            # Each instant may also set a timer.
            decisions=np.empty(2 * (len(tasks.workers) + len(tasks.rows)) + MAX_INSTANTS, DECISION),
        )


@inline_kernel
def begin_window(view: View) -> None:
    agenda = view.cursor.agenda
    while agenda.count:  # the engine lists the finishes that the last window did not reach
        cancel(agenda, entry_at(agenda, agenda.count - 1)[1])
    rewind(view.cursor, len(view.cursor.events))
    view.consumed = view.decision_count = 0
    view.horizon = NEVER
    view.window += 1


@inline_kernel
def next_instant(view: View) -> bool:
    """Move the clock to the next instant, unless the decisions so far could have changed it."""
    if view.consumed == MAX_INSTANTS or view.bad_event or view.placer.failed:
        return False
    time = next_time(view.cursor)
    view.bad_event = int(time < view.now)
    if view.bad_event or time >= view.horizon:
        return False
    view.now = time
    view.consumed += 1
    return True


@inline_kernel
def next_event(view: View) -> bool:
    """Apply the next event of this instant. Returns False if there is none, or it is invalid."""
    if not step(view.cursor, view.now):
        return False
    view.bad_event = not _apply_event(view, last_event(view))
    view.cursor.at -= view.bad_event
    return not view.bad_event


@inline_kernel
def last_event(view: View) -> Record:
    return view.cursor.event[0]


@kernel
def decide(view: View, kind: int, number: int) -> Record:
    """Add a row to the reply."""
    row = view.decisions[view.decision_count]
    view.decision_count += 1
    row["time"], row["kind"], row["task"] = view.now, kind, number
    row["node"] = row["devices"] = row["reason"] = row["workers"] = row["delay"] = 0
    row["cpu"] = row["memory"] = row["count"] = row["finish"] = 0
    return row


@kernel
def set_timer(view: View, kind: int, time: int) -> None:
    """Decide a WAKE or a TICK that is due at this time, or cancel it with NEVER."""
    delay = time - view.now if time < NEVER else 0
    decide(view, kind, 0)["delay"] = delay
    changed = replace_timer(view.cursor.agenda, kind == TICK, view.now, delay)
    if not view.cursor.end:
        view.horizon = min(view.horizon, changed)


@kernel
def reject(view: View, number: int, reason: int) -> None:
    decide(view, REJECT, number)["reason"] = reason
    view.tasks.rows[number]["state"] = AWAY


@kernel
def occupy_task(view: View, number: int, sign: int) -> None:
    """Put all of a task on the cluster (sign 1), or take it off (sign -1)."""
    task = view.tasks.rows[number]
    request = view.cluster.requests[task["request"]]
    for row in range(task["first_row"], task["end_row"]):
        occupy(view.placer, request, view.tasks.workers[row], sign)
    charge_workers(view.cluster, request, sign * charged_workers(request, task["workers"]))


@inline_kernel
def time_held(view: View, number: int) -> int:
    task = view.tasks.rows[number]
    return int(task["time_held"] + (view.now if task["state"] == RUNNING else 0))


@kernel
def release(view: View, number: int) -> None:
    """Record that a task which was taken off the cluster stays off."""
    task = view.tasks.rows[number]
    for row in range(task["first_row"], task["end_row"]):
        note_freed(view.placer, view.tasks.workers[row]["node"])
    task["state"], task["time_held"] = AWAY, task["time_held"] + view.now


@kernel
def _apply_event(view: View, event: Record) -> bool:
    """Returns whether the event is valid. It may have come over a network, and no index is checked
    later."""
    kind, number = event["kind"], event["task"]
    if NODE_FAILED <= kind <= LINK_REPAIRED:
        return _change_node(view, event)
    if kind == TIMER:
        pass_timers(view.cursor.agenda, view.now)
        return True
    if not 0 <= number < len(view.tasks.rows):
        return False
    if kind == TASK_SUBMITTED:
        return _submit(view, event)
    if not TASK_FINISHED <= kind <= TASK_INTERRUPTED or view.tasks.rows[number]["state"] != RUNNING:
        return False
    occupy_task(view, number, -1)
    release(view, number)
    if kind == TASK_FINISHED:
        free_rows(view.tasks, number)
    return True


@kernel
def _submit(view: View, event: Record) -> bool:
    tasks, number = view.tasks, event["task"]
    task = tasks.rows[number]
    least = min(event["request"], event["setup"], event["estimate"], event["bound"] - 1)
    least = min(least, event["work"])
    most = max(event["setup"], event["estimate"], event["bound"], event["work"])
    if least < 0 or most > NEVER or event["request"] >= len(view.refused):
        return False
    request = view.cluster.requests[event["request"]]
    if task["state"] == UNSEEN and tasks.most_rows[event["request"]] <= tasks.unseen_rows:
        task["request"], task["submit"] = event["request"], view.now
        take_rows(tasks, task)
    elif task["state"] != AWAY or task["request"] != event["request"]:
        return False
    elif task["window"] >= view.window:
        return False  # it has finished, or the reply has no room for further turns
    task["setup"], task["estimate"], task["work"] = event["setup"], event["estimate"], event["work"]
    task["bound"], task["window"], task["state"] = event["bound"], view.window, WAITING
    task["workers"], task["model"] = request["workers"], NONE
    if view.refused[task["request"]]:
        reject(view, number, REFUSED)
    return True


@kernel
def _change_node(view: View, event: Record) -> bool:
    cluster, index, gpu = view.cluster, event["node"], event["gpu"]
    if not 0 <= index < len(cluster.nodes):
        return False
    if GPU_FAILED <= event["kind"] <= GPU_REPAIRED:
        if not 0 <= gpu < cluster.nodes[index]["gpus"]:
            return False
        failed, failing = view.failed_gpus[index] >> gpu & 1, event["kind"] == GPU_FAILED
        if failed == failing or (failing and cluster.shares[index, gpu] != MILLI):
            return False
        view.failed_gpus[index] ^= 1 << gpu
    change_node(cluster, event)
    note_change(view.placer, index)
    note_freed(view.placer, index)
    return True
