"""The service that each task has attained, and what suspending it leaves to be done.

Invariant: a task's `gpu_time` covers its closed segments. Its `setup`, `estimate` and `bound` in
the view are as of the start of the segment under way, or else of the next.
"""

import numpy as np

from schedlab_core.compiled import Struct, array, inline_kernel, integer, kernel, nested
from schedlab_core.model.run_time import unpaid_setup, work_until
from schedlab_core.protocol.decisions import SUSPEND
from schedlab_core.records import Records, record
from schedlab_core.scheduling.parts.placement import pace, start_as_planned
from schedlab_core.scheduling.parts.planner import Planner, job_end, take_turn
from schedlab_core.scheduling.parts.tasks import RUNNING, WAITING
from schedlab_core.scheduling.parts.view import View, decide
from schedlab_core.units import MILLI, NEVER

ATTAINED = record(
    "estimate bound"  # that it last joined the queue with
    " suspended"  # whether it waits with work kept
    " since work_start",  # of the segment under way
    "gpu_time"  # the time for which it held resources, by the thousandths of a GPU held
    " gpus factor",  # of the segment under way; `factor` is time over work
)


class Service(Struct):
    view: View = nested(View)
    rows: Records = array(ATTAINED)  # by task
    resume_cost: int = integer()

    def __init__(self, view: View, resume_cost: int) -> None:
        rows = np.zeros(len(view.tasks.rows), ATTAINED)
        super().__init__(view=view, rows=rows, resume_cost=resume_cost)


@inline_kernel
def asked_gpus(view: View, number: int) -> int:
    """In thousandths, at the size that it has or is planned with."""
    task = view.tasks.rows[number]
    request = view.cluster.requests[task["request"]]
    even = task["workers"] * request["gpus"] * request["gpu_share"]
    return int(request["total_gpus"] * MILLI or even)


@inline_kernel
def work_left(service: Service, number: int) -> int:
    """By its estimate, which a running task may have outlived."""
    task, row = service.view.tasks.rows[number], service.rows[number]
    left: int = task["estimate"]
    if task["state"] == RUNNING and left < NEVER:
        left -= min(work_until(service.view.now, row["work_start"], row["factor"], 0.0)[0], left)
    return left


@kernel
def start_job(service: Service, planner: Planner, leader: int) -> None:
    for number in range(leader, job_end(planner, leader)):
        start_segment(service, take_turn(planner, number))


@kernel
def start_segment(service: Service, number: int) -> None:
    """Start or resume a task as planned."""
    view, row = service.view, service.rows[number]
    row["work_start"], row["factor"] = pace(view, number)
    row["since"], row["suspended"] = view.now, 0
    row["gpus"] = asked_gpus(view, number)
    start_as_planned(view, number)


@kernel
def close_segment(service: Service, number: int) -> None:
    row = service.rows[number]
    row["gpu_time"] += (service.view.now - row["since"]) * row["gpus"]


@kernel
def count_progress(service: Service, number: int) -> None:
    """Make a running task's `setup` and `estimate` those of a segment that would start now."""
    view, row = service.view, service.rows[number]
    task = view.tasks.rows[number]
    if task["estimate"] < NEVER:
        done, _ = work_until(view.now, row["work_start"], row["factor"], 0.0)
        task["estimate"] = max(task["estimate"] - done, 1)
    unpaid = unpaid_setup(view.now, row["work_start"], task["setup"] - service.resume_cost)
    task["setup"] = service.resume_cost + unpaid


@kernel
def suspend(service: Service, number: int) -> None:
    """Suspend a task that is already off the cluster."""
    view, row = service.view, service.rows[number]
    task = view.tasks.rows[number]
    close_segment(service, number)
    count_progress(service, number)
    task["bound"] = max(task["bound"] - (view.now - row["since"]), 1)
    task["state"], row["suspended"] = WAITING, 1
    decide(view, SUSPEND, number)
    view.horizon = view.now + 1
