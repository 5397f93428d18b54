"""Questions about downtime, and about tasks that are not *plain*.

A task is plain unless it is uneven, has to be kept to one GPU model, is planned at another size
than it asks for, or is *joint*: a component of a heterogeneous job that has not started yet. A
*job* here is those components, named by their leader, or else one task.

`answers` works the questions out behind a hook, so that only trials that need it compile it.
"""

import numpy as np

from schedlab_core.compiled import (
    Hook,
    Struct,
    array,
    fire,
    inline_kernel,
    integer,
    kernel,
    nested,
)
from schedlab_core.model.uneven import is_uneven
from schedlab_core.records import NONE, Flags, Ints, Records, record
from schedlab_core.scheduling.parts.downtime import Downtime, may_meet
from schedlab_core.scheduling.parts.placement import plan
from schedlab_core.scheduling.parts.tasks import WAITING
from schedlab_core.scheduling.parts.view import View

(
    PASS_TIME,  # first thing in each instant
    WAKE_UP,  # at the next end of a downtime
    ADMIT,  # a task that has just been submitted: whether its job may now wait
    REJECT_JOB,  # as it cannot start now
    WITHIN_MAX,
    WITHIN_MIN,  # whether it has a whole claim
    LEAVES_MAX,  # whether the job `other` stays within its maximum if this one starts
    PLAN,  # answers with an outcome
    PLAN_ONE,  # one task of any kind, at its size and around `placer.taken`
    PLAN_REST,  # the others of a component that has a plan
    IS_CLEAR,  # whether a task's plan keeps out of downtime
    HAS_ROOM,  # within the maximum, and clear of downtime. This and the next two take a place
    CLOSE,  # put out of service the nodes that are closed to a task; answers how many changed
    REOPEN,
) = range(14)
PLANNED, NO_ROOM, DECLINED = range(3)
NOW, OTHER, IDLE = range(3)
"""Places: the view's cluster, a second one that the scheduler keeps, and an idle one."""

QUESTION = record("kind task other place time answer")
COMPONENT = record(
    "leader size"  # NONE and 1 unless it is joint
    " turn"  # the components' rows list them in the order in which they were planned
)


class Planner(Struct):
    view: View = nested(View)
    downtime: Downtime = nested(Downtime)
    components: Records = array(COMPONENT)  # by task; empty if there are none
    picks_model: Flags = array(np.bool_)  # by request: whether a plan must see to its GPU model
    enabled: int = integer()
    question: Records = array(QUESTION)  # one row
    hook: Hook = nested(Hook)


def list_components(leaders: Ints) -> Records:
    components = np.zeros(len(leaders), COMPONENT)
    sizes = np.bincount(leaders + 1)[leaders + 1]
    is_joint = (leaders != NONE) & (sizes > 1)
    components["leader"] = np.where(is_joint, leaders, NONE)
    components["size"] = np.where(is_joint, sizes, 1)
    components["turn"] = np.arange(len(leaders))
    return components


@kernel
def ask_about(planner: Planner, kind: int, number: int, place: int, time: int) -> int:
    """Ask about that place, for a start at that time."""
    question = planner.question[0]
    question["kind"], question["task"], question["answer"] = kind, number, 0
    question["place"], question["time"] = place, time
    if fire(planner.hook) != 0:
        planner.view.placer.failed = 1
    answer: int = question["answer"]
    return answer


@kernel
def ask(planner: Planner, kind: int, number: int) -> int:
    return ask_about(planner, kind, number, NOW, planner.view.now)


@inline_kernel
def is_joint(planner: Planner, number: int) -> bool:
    joint: bool = len(planner.components) > 0 and planner.components[number]["leader"] != NONE
    return joint


@inline_kernel
def is_plain(planner: Planner, number: int) -> bool:
    return not planner.enabled or _is_plain(planner, number)


@kernel
def _is_plain(planner: Planner, number: int) -> bool:
    task = planner.view.tasks.rows[number]
    request = planner.view.cluster.requests[task["request"]]
    if task["workers"] != request["workers"] or task["model"] != NONE:
        return False
    return not (
        planner.picks_model[task["request"]] or is_uneven(request) or is_joint(planner, number)
    )


@inline_kernel
def leader_of(planner: Planner, number: int) -> int:
    leader: int = planner.components[number]["leader"] if is_joint(planner, number) else number
    return leader


@inline_kernel
def job_end(planner: Planner, leader: int) -> int:
    """The number after that of the job's last task."""
    size: int = planner.components[leader]["size"] if len(planner.components) else 1
    return leader + size


@inline_kernel
def take_turn(planner: Planner, number: int) -> int:
    """The task to start in this one's place, which is then no longer joint.

    Where a worker may hold fewer GPUs than it asks for, plans hold only in their own order.
    """
    if not len(planner.components):
        return number
    component = planner.components[number]
    turn: int = component["turn"]
    component["leader"], component["size"], component["turn"] = NONE, 1, number
    return turn


@inline_kernel
def needs_planner(planner: Planner, number: int) -> bool:
    """False if the job is one plain task, and no node is closed to it."""
    if not planner.enabled:
        return False
    task = planner.view.tasks.rows[number]
    length = task["setup"] + task["estimate"]
    return may_meet(planner.downtime, length) or not _is_plain(planner, number)


@inline_kernel
def admit(planner: Planner, number: int) -> bool:
    """Whether the job of a task that has just been submitted is now to join the queue."""
    if is_plain(planner, number):
        return bool(planner.view.tasks.rows[number]["state"] == WAITING)
    return ask(planner, ADMIT, number) != 0


@kernel
def plan_job(planner: Planner, leader: int) -> bool:
    """Like `plan`, for any job."""
    if needs_planner(planner, leader):
        return ask(planner, PLAN, leader) == PLANNED and not planner.view.placer.failed
    return plan(planner.view, leader)
