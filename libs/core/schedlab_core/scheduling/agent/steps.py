"""Working through a window, with a stop wherever the agent has a task that it could start."""

from schedlab_core.compiled import entry, inline_kernel, kernel
from schedlab_core.compiled.forest import insert, remove
from schedlab_core.model.fit import FITS, why_not, within_max
from schedlab_core.model.uneven import charged_workers
from schedlab_core.protocol.events import (
    GPU_FAILED,
    GPU_REPAIRED,
    LINK_FAILED,
    LINK_REPAIRED,
    NODE_FAILED,
    NODE_REPAIRED,
    TASK_FINISHED,
    TASK_INTERRUPTED,
    TASK_SUBMITTED,
)
from schedlab_core.protocol.reasons import BLOCKED
from schedlab_core.records import NONE, Record
from schedlab_core.scheduling.agent.fit_cache import fits_now
from schedlab_core.scheduling.agent.observation import observe
from schedlab_core.scheduling.agent.slots import add_waiting, fill_slots, remove_waiting
from schedlab_core.scheduling.agent.state import CPU, GPU, MEMORY, AgentState
from schedlab_core.scheduling.parts.placement import estimated_end, start_as_planned
from schedlab_core.scheduling.parts.planner import (
    HAS_ROOM,
    PASS_TIME,
    REJECT_JOB,
    WAKE_UP,
    admit,
    ask,
    is_plain,
    job_end,
    leader_of,
    needs_planner,
    plan_job,
    take_turn,
)
from schedlab_core.scheduling.parts.view import (
    begin_window,
    last_event,
    next_event,
    next_instant,
    reject,
)
from schedlab_core.units import NEVER


@entry
def advance(agent: AgentState) -> int:
    """Carry out the action if one was asked for, and go on to the next choice.

    Unless `is_asking` is set afterwards, the view's reply is complete.
    """
    view = agent.view
    if not agent.is_asking:
        begin_window(view)
    elif _act(agent) and _ask(agent):
        return 0
    else:
        _end_instant(agent)
    while next_instant(view):
        agent.instant += 1
        _count_time(agent)
        if agent.planner.enabled:
            ask(agent.planner, PASS_TIME, NONE)
        while next_event(view):
            _note_event(agent, last_event(view))
        if _ask(agent):
            return 0
        _end_instant(agent)
    return 0


@entry
def conclude(agent: AgentState) -> int:
    """Count the time up to the view's clock, which is at the trial's end, and observe that."""
    _count_time(agent)
    fill_slots(agent.slots)
    for action in range(len(agent.mask)):
        agent.mask[action] = action == len(agent.slots.tasks)
    observe(agent)
    return 0


@kernel
def _ask(agent: AgentState) -> bool:
    """Fill the slots and the mask. Returns whether some task in a slot can start."""
    view, slots = agent.view, agent.slots
    fill_slots(slots)
    choices = 0
    for slot in range(len(slots.tasks)):
        can_start = slot < slots.count and _can_start(agent, slots.tasks[slot])
        agent.mask[slot] = can_start
        choices += can_start
    if not choices or view.bad_event or view.placer.failed:
        return False
    # Waiting for nothing would end the trial, and with it the cost of every waiting task.
    is_more_to_come = agent.ending_count > 0 or view.tasks.unseen_rows > 0
    agent.mask[len(slots.tasks)] = is_more_to_come or agent.rejects != 0 or agent.mask[0] == 0
    agent.is_asking = 1
    observe(agent)
    return True


@kernel
def _can_start(agent: AgentState, number: int) -> bool:
    cluster, request = agent.view.cluster, agent.view.tasks.rows[number]["request"]
    planner = agent.planner
    return (
        agent.declined_in[number] != agent.instant
        and within_max(cluster, cluster.requests[request])
        and (not is_plain(planner, number) or fits_now(agent.fit_cache, request))
        and (not needs_planner(planner, number) or ask(planner, HAS_ROOM, number) != 0)
    )


@kernel
def _act(agent: AgentState) -> bool:
    """Returns False if the agent waits, which ends the instant."""
    view, slot, wait = agent.view, agent.action, len(agent.slots.tasks)
    if slot == wait or not agent.mask[slot]:
        if agent.mask[wait]:
            return False
        slot = 0
    number = agent.slots.tasks[slot]
    if plan_job(agent.planner, number):
        _stop_waiting(agent, number)
        for place in range(number, job_end(agent.planner, number)):
            task = take_turn(agent.planner, place)
            insert(agent.running, 0, task, estimated_end(view, task), 0)
            start_as_planned(view, task)
            _count_running(agent, task, 1)
    else:
        agent.declined_in[number] = agent.instant
    return True


@kernel
def _end_instant(agent: AgentState) -> None:
    agent.is_asking = 0
    if agent.rejects:
        for tree in range(len(agent.slots.heads)):
            while agent.slots.heads[tree] != NONE:
                _reject(agent, agent.slots.heads[tree])
    if agent.planner.enabled and agent.slots.waiting_count:
        ask(agent.planner, WAKE_UP, NONE)


@kernel
def _reject(agent: AgentState, number: int) -> None:
    view = agent.view
    if is_plain(agent.planner, number):
        reason = why_not(view.cluster, view.cluster.requests[view.tasks.rows[number]["request"]])
        reject(view, number, BLOCKED if reason == FITS else reason)
    else:
        ask(agent.planner, REJECT_JOB, number)
    _stop_waiting(agent, number)
    agent.rejected += _measured_in_job(agent, number)


@kernel
def _note_event(agent: AgentState, event: Record) -> None:
    kind, number = event["kind"], event["task"]
    if kind == TASK_SUBMITTED:
        if admit(agent.planner, number):
            leader = leader_of(agent.planner, number)
            add_waiting(agent.slots, leader)
            agent.measured_waiting += _measured_in_job(agent, leader)
    elif kind in (TASK_FINISHED, TASK_INTERRUPTED):
        remove(agent.running, 0, number)
        _count_running(agent, number, -1)
    elif kind in (NODE_FAILED, GPU_FAILED, LINK_FAILED):
        agent.failed_count += 1
    elif kind in (NODE_REPAIRED, GPU_REPAIRED, LINK_REPAIRED):
        agent.failed_count -= 1


@kernel
def _stop_waiting(agent: AgentState, number: int) -> None:
    remove_waiting(agent.slots, number)
    agent.measured_waiting -= _measured_in_job(agent, number)


@kernel
def _count_running(agent: AgentState, number: int, sign: int) -> None:
    """Count a task that starts (sign 1), or no longer one that stops (sign -1)."""
    task = agent.view.tasks.rows[number]
    request = agent.view.cluster.requests[task["request"]]
    workers = sign * charged_workers(request, task["workers"])
    agent.running_count += sign
    agent.ending_count += sign * (task["bound"] < NEVER)
    agent.measured_running += sign * _is_measured(agent, number)
    agent.held[CPU] += workers * request["cpu"]
    agent.held[MEMORY] += workers * request["memory"]
    agent.held[GPU] += workers * request["gpus"] * request["gpu_share"]


@inline_kernel
def _is_measured(agent: AgentState, number: int) -> int:
    return int(agent.measured_from <= agent.view.tasks.rows[number]["submit"] <= agent.measured_to)


@inline_kernel
def _measured_in_job(agent: AgentState, leader: int) -> int:
    return _is_measured(agent, leader) * (job_end(agent.planner, leader) - leader)


@inline_kernel
def _count_time(agent: AgentState) -> None:
    passed = float(agent.view.now - agent.counted_until)
    agent.time_waiting += agent.measured_waiting * passed
    agent.time_running += agent.measured_running * passed
    agent.counted_until = agent.view.now
