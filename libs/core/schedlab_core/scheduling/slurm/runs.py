"""Starting and stopping jobs, and what becomes of one that is preempted or out of time."""

from schedlab_core.compiled import kernel, small_kernel
from schedlab_core.model.fit import within_max
from schedlab_core.protocol.decisions import PREEMPT, SUSPEND
from schedlab_core.protocol.reasons import CANCELLED, OVER_TIME_LIMIT
from schedlab_core.records import NONE
from schedlab_core.scheduling.parts.placement import estimated_end, pace, start_as_planned
from schedlab_core.scheduling.parts.placer import occupy
from schedlab_core.scheduling.parts.tasks import WAITING
from schedlab_core.scheduling.parts.view import decide, occupy_task, release
from schedlab_core.scheduling.slurm.demands import (
    find_usable,
    take_in_hand,
    tally_held,
    time_limit_of,
)
from schedlab_core.scheduling.slurm.holds import (
    advance,
    give_up,
    is_throttled,
    leave_queue,
    note_submission,
    set_alarm,
    tell_dependents,
)
from schedlab_core.scheduling.slurm.jobs import (
    ANY_NODES,
    LOWERED_LIMIT,
    NO_ALARM,
    OWN_LIMIT,
    RUNNING,
    STOPPED,
    SUSPENDED,
)
from schedlab_core.scheduling.slurm.limits import charge
from schedlab_core.scheduling.slurm.line import insert, item_at, remove
from schedlab_core.scheduling.slurm.offers import choose, gather
from schedlab_core.scheduling.slurm.plans import drop_planned, seek
from schedlab_core.scheduling.slurm.priority import charge_stopped
from schedlab_core.scheduling.slurm.rooms import refresh
from schedlab_core.scheduling.slurm.rules import CHAIN
from schedlab_core.scheduling.slurm.state import (
    State,
    call_main_pass,
    note_change,
    request_of,
    rows_of,
    terms_of,
)
from schedlab_core.scheduling.slurm.terms import CANCEL, SUSPEND_MODE
from schedlab_core.units import MICROS, NEVER

_CLEAN_UP = MICROS
"""From killing a job to the pass that can use its nodes."""


@kernel
def start(state: State, bid: int) -> None:
    """Start a job whose workers are placed."""
    view, number = state.view, state.jobs.bids[bid]["task"]
    job, now, first_row = state.jobs.rows[number], view.now, view.decision_count
    eligible = job["eligible"]
    if job["array"] != NONE and not job["has_started"]:  # a throttle holds it, but lets it age
        eligible = max(eligible, state.jobs.arrays[job["array"]]["opened"])
    leave_queue(state, number)
    job["bid"], job["start"], job["end"] = bid, now, now + time_limit_of(state, bid)
    job["work_start"], own_end = pace(view, number)[0], estimated_end(view, number)
    most = now + terms_of(state, bid)["max_time"]
    if not job["was_running"] and most < (own_end if job["limited"] else NEVER):
        set_alarm(state, number, LOWERED_LIMIT, max(most, now + 1))
    elif job["limited"]:
        job["end"] = own_end if own_end < NEVER else job["end"]
        set_alarm(state, number, OWN_LIMIT, NEVER if job["recorded"] else own_end)
    start_as_planned(view, number)
    for row in range(first_row, view.decision_count):
        view.decisions[row]["delay"] = eligible - job["entered"]
    job["rate"] = count_job(state, bid, job["end"], 1) * terms_of(state, bid)["usage_factor"]
    insert(state.running, number, -float(job["end"]))
    job["state"], job["age"] = RUNNING, 0
    if job["was_running"]:
        job["was_running"], job["nodes"] = 0, ANY_NODES
    if job["array"] != NONE:
        state.jobs.arrays[job["array"]]["running"] += 1
    tell_dependents(state, number, False)
    job["has_started"] = 1
    note_change(state)


@small_kernel
def count_job(state: State, bid: int, end: int, sign: int) -> float:
    """Follow a job onto the cluster or off it, and return what it is billed."""
    workers, billed = (
        state.workers[rows_of(state, state.jobs.bids[bid]["task"])],
        tally_held(state, bid),
    )
    charge(state.limits, state.jobs.bids[bid]["terms"], state.tally.amounts, end, workers, sign)
    for row in range(len(workers)):
        refresh(state.rooms, workers[row]["node"])
    return billed


@kernel
def note_stop(state: State, number: int) -> None:
    """Record that a job has left the cluster."""
    job, now = state.jobs.rows[number], state.view.now
    count_job(state, job["bid"], job["end"], -1)
    charge_stopped(state, job)
    remove(state.running, number)
    set_alarm(state, number, NO_ALARM, NEVER)
    job["state"], job["entered"], job["eligible"], job["components"] = STOPPED, now, now, 1
    if job["array"] != NONE:
        array = state.jobs.arrays[job["array"]]
        array["opened"] = now if is_throttled(state, job) else array["opened"]
        array["running"] -= 1


@small_kernel
def _stop(state: State, number: int, kind: int) -> None:
    view, job, task = state.view, state.jobs.rows[number], state.view.tasks.rows[number]
    occupy_task(view, number, -1)
    release(view, number)
    decide(view, kind, number)
    view.horizon = view.now + 1
    if kind == SUSPEND:
        task["state"], task["bound"] = WAITING, max(task["bound"] - (view.now - job["start"]), 1)
        if job["alarm"] == OWN_LIMIT and job["alarm_time"] <= view.now:
            task["estimate"] = job["asked_time"]
        else:
            done = max(view.now - job["work_start"], 0) if task["estimate"] < NEVER else 0
            task["estimate"] = max(task["estimate"] - done, 1)
    note_stop(state, number)


@kernel
def preempt_job(state: State, number: int) -> None:
    job = state.jobs.rows[number]
    mode = terms_of(state, job["bid"])["preempt_mode"]
    _stop(state, number, SUSPEND if mode == SUSPEND_MODE else PREEMPT)
    if mode == SUSPEND_MODE:
        job["state"] = SUSPENDED
        insert(state.suspended, number, 0.0)
        _count_suspended(state, number, 1)
    elif mode == CANCEL:
        job["no_requeue"] = 1
    call_main_pass(state, state.view.now + _CLEAN_UP)


@small_kernel
def _count_suspended(state: State, number: int, sign: int) -> None:
    """Count a suspended job toward limits and its array's throttle: it resumes unchecked."""
    job = state.jobs.rows[number]
    count_job(state, job["bid"], job["end"], sign)
    if job["array"] != NONE:
        state.jobs.arrays[job["array"]]["running"] += sign


@kernel
def requeue(state: State, number: int) -> None:
    """Deal with a job that is back after a preemption or a fault."""
    job = state.jobs.rows[number]
    job["entered"], job["begin"] = state.view.now, job["entered"] + state.rules.requeue_delay
    if job["no_requeue"]:
        give_up(state, number, CANCELLED)
    else:
        advance(state, number)


@kernel
def reach_time_limit(state: State, number: int) -> None:
    """It goes on as a new job, with its work so far, or it is given up."""
    _stop(state, number, SUSPEND)
    state.view.tasks.rows[number]["workers"] = request_of(state, number)["workers"]
    if state.rules.over_time_limit == CHAIN:
        note_submission(state, number)
        advance(state, number)
    else:
        give_up(state, number, OVER_TIME_LIMIT)
    call_main_pass(state, state.view.now)


@kernel
def resume_suspended(state: State) -> None:
    """A suspended job goes on where it was, as soon as that is free, ahead of the queue."""
    at = 0
    while at < state.suspended.length:
        number = item_at(state.suspended, at)
        if _has_its_room(state, number):
            remove(state.suspended, number)
            _count_suspended(state, number, -1)
            start(state, state.jobs.rows[number]["bid"])
        else:
            at += 1


@kernel
def _has_its_room(state: State, number: int) -> bool:
    cluster, request, workers = (
        state.view.cluster,
        request_of(state, number),
        state.workers[rows_of(state, number)],
    )
    is_free, is_alone = within_max(cluster, request), state.view.tasks.rows[number]["workers"] == 1
    for row in range(len(workers)):
        worker, node = workers[row], cluster.nodes[workers[row]["node"]]
        is_free &= node["up"] != 0 and (node["link_up"] != 0 or is_alone)
        occupy(state.view.placer, request, worker, 1)
        is_free &= min(node["free_cpu"], node["free_memory"], node["free_disk"]) >= 0
        for device in range(node["gpus"]):
            is_free &= cluster.shares[worker["node"], device] >= 0
    for row in range(len(workers)):
        occupy(state.view.placer, request, workers[row], -1)
    return is_free


@kernel
def fits_now(state: State, bid: int) -> bool:
    """Choose nodes for a bid among those that are open and planned for nobody else."""
    now = state.view.now
    take_in_hand(state, bid)
    find_usable(state, bid, now)
    for word in range(len(state.usable)):
        state.usable[word] &= state.open_nodes[word]
    seek(state.plans, now)
    drop_planned(state.plans, state.usable, now + time_limit_of(state, bid), state.usable, 0)
    return gather(state.offers, state.usable, False, False) and choose(state.offers)
