"""A job's way into the queue: past its dependency, its begin time and its array."""

from schedlab_core.compiled import inline_kernel, kernel, small_kernel
from schedlab_core.records import NONE, Record
from schedlab_core.scheduling.parts.view import reject
from schedlab_core.scheduling.slurm.closures import occurrence
from schedlab_core.scheduling.slurm.demands import tally_asked
from schedlab_core.scheduling.slurm.jobs import (
    BEGIN,
    DEPENDENT,
    ENDED,
    FOLLOWING,
    HELD,
    IN_ARRAY,
    NO_ALARM,
    QUEUED,
)
from schedlab_core.scheduling.slurm.limits import is_used_up
from schedlab_core.scheduling.slurm.line import insert, remove
from schedlab_core.scheduling.slurm.priority import fix_priority, note_end, queue_key
from schedlab_core.scheduling.slurm.state import State, note_change, terms_of
from schedlab_core.units import NEVER


@small_kernel
def set_alarm(state: State, number: int, purpose: int, time: int) -> None:
    job = state.jobs.rows[number]
    if job["alarm"] != NO_ALARM:
        remove(state.alarms, number)
    job["alarm"] = purpose if time < NEVER else NO_ALARM
    if job["alarm"] != NO_ALARM:
        job["alarm_time"] = time
        insert(state.alarms, number, -float(time))


@small_kernel
def note_submission(state: State, number: int) -> None:
    """Record the time of submission, which orders jobs of equal priority."""
    job = state.jobs.rows[number]
    for bid in range(job["first_bid"], job["stop_bid"]):
        state.queue.ties[bid] = state.view.now


@kernel
def advance(state: State, number: int) -> None:
    """Take a job that waits outside the queue as far as it can go now."""
    job, now = state.jobs.rows[number], state.view.now
    condition = state.jobs.conditions[job["condition"]]
    if condition["missing"] > 0:
        job["state"] = DEPENDENT
        return
    begin, own = (
        max(job["begin"], condition["time"]),
        occurrence(state.closures, job["reservation"], now),
    )
    if own != NONE and not state.closures.rows[own]["flex"]:
        begin = max(begin, state.closures.rows[own]["start"])
    if begin > now:
        job["state"] = HELD
        set_alarm(state, number, BEGIN, begin)
        return
    job["eligible"] = now
    if job["array"] == NONE:
        _enqueue(state, number)
        return
    array = state.jobs.arrays[job["array"]]
    if array["first_waiting"] == NONE:
        array["first_waiting"] = number
    else:
        state.jobs.rows[array["last_waiting"]]["next_in_array"] = number
    job["state"], job["next_in_array"], array["last_waiting"] = IN_ARRAY, NONE, number
    _refill(state, array)


@small_kernel
def _refill(state: State, array: Record) -> None:
    """Keep in the queue no more of an array's tasks than one pass could try in vain."""
    while array["first_waiting"] != NONE and array["queued"] <= state.rules.bf_max_job_array_resv:
        number = array["first_waiting"]
        array["first_waiting"] = state.jobs.rows[number]["next_in_array"]
        array["queued"] += 1
        _enqueue(state, number)


@small_kernel
def _enqueue(state: State, number: int) -> None:
    job = state.jobs.rows[number]
    job["state"], job["queued_in"] = QUEUED, state.passes
    for bid in range(job["first_bid"], job["stop_bid"]):
        if state.jobs.bids[bid]["is_open"]:
            fix_priority(state, bid)
            insert(state.queue, bid, queue_key(state, bid))
            state.partitions[terms_of(state, bid)["partition"]]["queued"] += 1
            _note_least(state, bid)
            terms_of(state, bid)["queued"] += 1
    note_change(state)


@small_kernel
def _note_least(state: State, bid: int) -> None:
    terms, least, amounts = state.jobs.bids[bid]["terms"], state.limits.least, state.tally.amounts
    tally_asked(state, bid)
    for tres in range(len(amounts)):
        if amounts[tres] < least[terms, tres] or not state.terms[terms]["queued"]:
            least[terms, tres] = amounts[tres]


@small_kernel
def all_are_stuck(state: State, bid: int) -> bool:
    """Of a bid that a pass cannot start: whether limits are now known to hold back all the queue.

    Else one user's thousands of jobs would be looked at whenever one of them ends.
    """
    terms, this_round = terms_of(state, bid), state.passes + state.rooms.changes
    if state.stuck_in != this_round:
        state.stuck_in, state.stuck = this_round, 0
    if terms["stuck_in"] != this_round:
        terms["stuck_in"] = this_round
        state.stuck += terms["queued"] * is_used_up(state.limits, state.jobs.bids[bid]["terms"])
    return state.skips != 0 and state.stuck == state.queue.length


@small_kernel
def leave_queue(state: State, number: int) -> None:
    job = state.jobs.rows[number]
    if job["state"] != QUEUED:
        return
    for bid in range(job["first_bid"], job["stop_bid"]):
        if state.jobs.bids[bid]["is_open"]:
            remove(state.queue, bid)
            state.partitions[terms_of(state, bid)["partition"]]["queued"] -= 1
            terms_of(state, bid)["queued"] -= 1
    if job["array"] != NONE:
        state.jobs.arrays[job["array"]]["queued"] -= 1
        _refill(state, state.jobs.arrays[job["array"]])


@inline_kernel
def is_throttled(state: State, job: Record) -> bool:
    if job["array"] == NONE:
        return False
    array = state.jobs.arrays[job["array"]]
    return bool(0 < array["throttle"] <= array["running"])


@inline_kernel
def is_passed_over(state: State, job: Record) -> bool:
    """Whether its array is at its throttle, or has had its turn in this pass."""
    if job["array"] == NONE:
        return False
    return is_throttled(state, job) or state.jobs.arrays[job["array"]]["closed_in"] == state.passes


@inline_kernel
def pass_over_array(state: State, job: Record) -> None:
    # With several partitions, its next bid may yet start.
    if job["array"] != NONE and job["stop_bid"] - job["first_bid"] == 1:
        state.jobs.arrays[job["array"]]["closed_in"] = state.passes


@kernel
def tell_dependents(state: State, number: int, has_ended: bool) -> None:
    """Of a job's first start, or of its end. One that ends without a start counts as both."""
    jobs, is_first = state.jobs, not state.jobs.rows[number]["has_started"]
    for at in range(jobs.first_edges[number], jobs.first_edges[number + 1]):
        edge = jobs.edges[at]
        if is_first if edge["on_start"] else has_ended:
            condition, time = jobs.conditions[edge["condition"]], state.view.now + edge["delay"]
            is_sooner = condition["is_any"] and time < condition["time"]
            if condition["missing"] > 0 or is_sooner:
                condition["time"] = time if condition["is_any"] else max(condition["time"], time)
                condition["missing"] -= 1
                if condition["missing"] <= 0:
                    _release(state, condition)


@small_kernel
def _release(state: State, condition: Record) -> None:
    for at in range(condition["first_job"], condition["stop_job"]):
        number = state.jobs.dependents[at]
        if state.jobs.rows[number]["state"] in (DEPENDENT, HELD):
            set_alarm(state, number, NO_ALARM, NEVER)
            advance(state, number)


@kernel
def end_job(state: State, number: int) -> None:
    note_end(state, number)
    state.jobs.rows[number]["state"] = ENDED
    tell_dependents(state, number, True)


@kernel
def give_up(state: State, number: int, reason: int) -> None:
    """Reject a job that waits, with the components that follow it."""
    leave_queue(state, number)
    for each in range(number, number + max(state.jobs.rows[number]["components"], 1)):
        if each == number or state.jobs.rows[each]["state"] == FOLLOWING:
            reject(state.view, each, reason)
            end_job(state, each)
