"""What a scheduler knows of each task."""

import numpy as np

from schedlab_core.compiled import Struct, array, inline_kernel, integer
from schedlab_core.compiled.bits import bit_count
from schedlab_core.errors import TrialError
from schedlab_core.model.cluster import Cluster, hold_amounts
from schedlab_core.model.rows import most_rows, most_workers, rows_limit
from schedlab_core.protocol.opening import Opening
from schedlab_core.records import NONE, Ints, Record, Records, record
from schedlab_core.units import MILLI, NEVER

UNSEEN, WAITING, RUNNING, AWAY = range(4)

TASK = record(
    "state request submit setup estimate bound"
    " work"  # as in its event, until it starts. Like `bound`, it is only for the horizon
    " time_held"  # for which it has held resources; while it runs, less the present time
    " workers"  # how many it has or is planned with; as it asks, unless it is resized
    " model"  # the one GPU model that its scheduler wants for the plan under way, or NONE
    " first_row end_row"  # where those are in `workers`
    " window"  # in which it was last submitted; NEVER once it has finished
    " next_finished"  # then: the task before it in the chain of `last_finished`
)
WORKER = record(
    "node devices"
    " cpu memory"  # of each; 0 where they are the request's
    " count"
)
"""Consecutive workers that are alike and on one node. Those that ask for GPUs have a row each."""
_MOST_ROWS = 1 << 31


class Tasks(Struct):
    """A task has rows set aside in `workers` from its submission until it finishes."""

    rows: Records = array(TASK)
    workers: Records = array(WORKER)
    used: int = integer()  # rows from this one on have never been set aside
    most_rows: Ints = array()  # by request
    last_finished: Ints = array()  # by request: a task whose rows are free again, or NONE
    unseen_rows: int = integer()  # the most that the tasks which are still to come will take

    def __init__(self, opening: Opening, *, fills: bool) -> None:
        requests, limit = opening.requests, rows_limit(len(opening.nodes), fills=fills)
        most = most_rows(most_workers(opening), requests["gpus"], limit)
        rows = opening.row_count if limit and opening.row_count else opening.worker_count
        if rows >= _MOST_ROWS:
            raise TrialError("the trial's opening has a count of workers out of range")
        super().__init__(
            rows=np.zeros(opening.task_count, TASK),
            workers=np.zeros(rows, WORKER),
            most_rows=most,
            last_finished=np.full(len(requests), NONE),
            unseen_rows=rows,
        )


@inline_kernel
def take_rows(tasks: Tasks, task: Record) -> None:
    tasks.unseen_rows -= tasks.most_rows[task["request"]]
    finished = tasks.last_finished[task["request"]]
    if finished == NONE:
        task["first_row"] = tasks.used
        tasks.used += tasks.most_rows[task["request"]]
    else:
        task["first_row"] = tasks.rows[finished]["first_row"]
        tasks.last_finished[task["request"]] = tasks.rows[finished]["next_finished"]
    task["end_row"] = task["first_row"]


@inline_kernel
def free_rows(tasks: Tasks, number: int) -> None:
    """Those of a task that has finished. They stay as they are until another is planned."""
    task = tasks.rows[number]
    task["window"], task["next_finished"] = NEVER, tasks.last_finished[task["request"]]
    tasks.last_finished[task["request"]] = number


@inline_kernel
def add_workers(
    tasks: Tasks, task: Record, request: Record, node: int, devices: int, count: int
) -> None:
    """Add to a task's plan so many workers that hold what they ask."""
    if task["end_row"] > task["first_row"] and not request["gpus"]:
        last = tasks.workers[task["end_row"] - 1]
        if last["node"] == node:
            last["count"] += count
            return
    add_row(tasks, task, node, devices, count)


@inline_kernel
def add_row(tasks: Tasks, task: Record, node: int, devices: int, count: int) -> Record:
    """Likewise in a row of their own, whose amounts the caller may set."""
    worker = tasks.workers[task["end_row"]]
    task["end_row"] += 1
    worker["node"], worker["devices"], worker["count"] = node, devices, count
    worker["cpu"] = worker["memory"] = 0
    return worker


@inline_kernel
def share_a_row(request: Record) -> bool:
    """Whether several of the task's workers may be put on a node in one step."""
    return not (request["gpus"] or request["spread"])


@inline_kernel
def are_the_same(worker: Record, other: Record) -> bool:
    same: bool = (worker["node"] == other["node"]) & (worker["devices"] == other["devices"])
    same &= (worker["cpu"] == other["cpu"]) & (worker["memory"] == other["memory"])
    same &= worker["count"] == other["count"]
    return bool(same)


@inline_kernel
def hold_workers(cluster: Cluster, request: Record, worker: Record, sign: int) -> None:
    """Put a row's workers on their node (sign 1), or take them off (sign -1)."""
    cpu, memory = worker["cpu"] or request["cpu"], worker["memory"] or request["memory"]
    count = sign * worker["count"]
    hold_amounts(cluster, worker["node"], request, worker["devices"], count, cpu, memory)


@inline_kernel
def most_held(request: Record, worker: Record) -> tuple[int, int, int]:
    """The CPU and the memory that a row's workers hold, and the most that they do of GPUs."""
    gpu = request["gpus"] * request["gpu_share"]
    if request["total_gpus"]:
        gpu = bit_count(worker["devices"]) * MILLI
    cpu, memory = worker["cpu"] or request["cpu"], worker["memory"] or request["memory"]
    return cpu * worker["count"], memory * worker["count"], gpu
