"""A job's submission: the partitions that admit it, or its refusal."""

from schedlab_core.compiled import kernel, small_kernel
from schedlab_core.protocol.reasons import NOT_PERMITTED, OVER_TIME_LIMIT
from schedlab_core.records import NONE
from schedlab_core.scheduling.parts.tasks import WAITING
from schedlab_core.scheduling.parts.view import reject
from schedlab_core.scheduling.slurm.components import refusal_together, start_together
from schedlab_core.scheduling.slurm.demands import (
    ALONE,
    find_permitted,
    limit_reached,
    take_in_hand,
)
from schedlab_core.scheduling.slurm.holds import advance, end_job
from schedlab_core.scheduling.slurm.jobs import ANY_NODES, ARRIVED, FOLLOWING, UNSEEN
from schedlab_core.scheduling.slurm.offers import fits_when_idle
from schedlab_core.scheduling.slurm.rules import REFUSE
from schedlab_core.scheduling.slurm.state import (
    BAD_CONSTRAINTS,
    NODE_LIMIT,
    State,
    terms_of,
)


@kernel
def admit(state: State, first: int) -> None:
    """Take in a job that has just arrived, with its other components if it has any."""
    rows, view = state.jobs.rows, state.view
    for number in range(state.seen, first):
        if rows[number]["state"] == UNSEEN:  # it fits no node, so the engine rejected it
            end_job(state, number)
    state.seen = max(state.seen, first + 1)
    count, reason = max(rows[first]["components"], 1), 0
    if _carry_on(state, first):
        return
    for number in range(first, first + count):
        if rows[number]["was_running"]:
            rows[number]["was_running"], rows[number]["nodes"] = 0, ANY_NODES
        is_here = view.tasks.rows[number]["state"] == WAITING
        reason = reason or (_open_bids(state, number) if is_here else NOT_PERMITTED)
    if count > 1 and not reason:
        reason = _keep_joint_bids(state, first)
    for number in range(first, first + count):
        if not reason:
            rows[number]["state"] = FOLLOWING
        elif rows[number]["state"] == ARRIVED:
            if view.tasks.rows[number]["state"] == WAITING:
                reject(view, number, reason)
            end_job(state, number)
    if not reason:
        advance(state, first)


@kernel
def _carry_on(state: State, first: int) -> bool:
    """Start a job that was running when the trial began, whatever the limits."""
    rows = state.jobs.rows
    if not rows[first]["was_running"] or not rows[first]["components"]:
        return False
    for number in range(first, first + rows[first]["components"]):
        if state.view.tasks.rows[number]["state"] != WAITING:
            return False
        state.jobs.bids[rows[number]["first_bid"]]["is_open"] = 1
    return start_together(state, rows[first]["first_bid"])


@kernel
def _open_bids(state: State, number: int) -> int:
    """Return 0, or the code of its rejection.

    It bids where its time limit is allowed. Only if that is nowhere is the limit lowered.
    """
    job, bids = state.jobs.rows[number], state.jobs.bids
    is_admitted = has_time = False
    for bid in range(job["first_bid"], job["stop_bid"]):
        refusal = _refusal(state, bid)
        bids[bid]["is_open"] = refusal == NONE
        is_admitted |= refusal == NONE
        has_time |= refusal == NONE and _has_time(state, bid)
        job["refusal"] = state.refusals[bids[bid]["terms"], 1] if refusal == NONE else refusal
    for bid in range(job["first_bid"], job["stop_bid"] if has_time else 0):
        bids[bid]["is_open"] &= _has_time(state, bid)
    if not is_admitted:
        return NOT_PERMITTED
    if not has_time and state.rules.over_time_limit == REFUSE:
        return OVER_TIME_LIMIT
    job["refusal"] = NONE
    return 0


@kernel
def _keep_joint_bids(state: State, first: int) -> int:
    """Close a heterogeneous job's bids in which not all of it could run. Returns as above."""
    job, bids = state.jobs.rows[first], state.jobs.bids
    refusal, is_admitted = NONE, False
    for bid in range(job["first_bid"], job["stop_bid"]):
        if bids[bid]["is_open"]:
            refusal = refusal_together(state, bid)
            bids[bid]["is_open"] = refusal == NONE
            is_admitted |= refusal == NONE
    for number in range(first, first + job["components"]):
        state.jobs.rows[number]["refusal"] = NONE if is_admitted else refusal
    return 0 if is_admitted else NOT_PERMITTED


@small_kernel
def _has_time(state: State, bid: int) -> bool:
    number = state.jobs.bids[bid]["task"]
    asked = state.view.tasks.rows[number]["estimate"] * state.jobs.rows[number]["limited"]
    return bool(asked <= terms_of(state, bid)["max_time"])


@kernel
def _refusal(state: State, bid: int) -> int:
    """Return Slurm's reason if the bid could never start, or else NONE."""
    terms, selection = terms_of(state, bid), state.offers.selection
    refusal: int = state.refusals[state.jobs.bids[bid]["terms"], 0]
    if refusal != NONE:
        return refusal
    take_in_hand(state, bid)
    if selection.min_nodes > terms["max_nodes"] or selection.max_nodes < terms["min_nodes"]:
        return NODE_LIMIT
    find_permitted(state, bid)
    if not fits_when_idle(state.offers, state.usable):
        return BAD_CONSTRAINTS
    return limit_reached(state, bid, ALONE)
