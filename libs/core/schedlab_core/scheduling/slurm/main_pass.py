"""The main pass: start jobs in order, until one that does not fit closes its partition."""

from schedlab_core.compiled import kernel, small_kernel
from schedlab_core.records import NONE, Record
from schedlab_core.scheduling.slurm.components import start_together
from schedlab_core.scheduling.slurm.demands import (
    BEFORE_PLACING,
    PLACED,
    UNPLACED,
    find_usable,
    limit_reached,
    take_in_hand,
)
from schedlab_core.scheduling.slurm.holds import all_are_stuck, is_passed_over, pass_over_array
from schedlab_core.scheduling.slurm.line import item_at, rank_of
from schedlab_core.scheduling.slurm.offers import fits_when_idle
from schedlab_core.scheduling.slurm.placing import place
from schedlab_core.scheduling.slurm.plans import clear_plans
from schedlab_core.scheduling.slurm.preemption import hunter_of, make_room
from schedlab_core.scheduling.slurm.priority import priority_of
from schedlab_core.scheduling.slurm.runs import fits_now, resume_suspended, start
from schedlab_core.scheduling.slurm.state import State, job_of, terms_of
from schedlab_core.units import NEVER

STARTED, BLOCKED, OVER_LIMIT, SKIPPED = range(4)


@small_kernel
def begin_pass(state: State) -> None:
    state.passes += 1
    clear_plans(state.plans, state.view.now, state.view.now + state.rules.bf_window)
    for word in range(len(state.open_nodes)):
        state.open_nodes[word] = -1


@kernel
def main_pass(state: State, depth: int) -> None:
    rules, queue = state.rules, state.queue
    begin_pass(state)
    state.last_main = state.passes
    resume_suspended(state)
    rank = started = 0
    while rank < queue.length and depth > 0 and started < rules.sched_max_job_start:
        bid = item_at(queue, rank)
        job, partition = job_of(state, bid), state.partitions[terms_of(state, bid)["partition"]]
        rank += 1
        if is_passed_over(state, job) or count_in(state, partition, 1) > rules.partition_job_depth:
            continue
        depth -= 1
        outcome = SKIPPED if partition["closed_in"] == state.passes else _try(state, bid)
        if outcome == STARTED:
            rank, started = rank_of(queue, bid), started + 1
            continue
        if outcome == OVER_LIMIT and not rules.assoc_limit_stop and all_are_stuck(state, bid):
            return
        pass_over_array(state, job)
        if outcome == OVER_LIMIT and rules.assoc_limit_stop:
            outcome = BLOCKED
        if outcome == BLOCKED and may_reserve(state, bid) and not _close(state, bid):
            return


@small_kernel
def count_in(state: State, partition: Record, more: int) -> int:
    if partition["counted_in"] != state.passes:
        partition["counted_in"], partition["count"] = state.passes, 0
    partition["count"] += more
    return int(partition["count"])


@kernel
def _try(state: State, bid: int) -> int:
    job, rules = job_of(state, bid), state.rules
    if job["components"] > 1:
        # It is left to backfill, unless the room that it has made would go to others meanwhile.
        if rules.backfill and not rules.rejects_when_full and job["preempted_at"] == -NEVER:
            return SKIPPED
        if start_together(state, bid):
            return STARTED
        return SKIPPED if rules.backfill else _why_not(state, bid)
    if limit_reached(state, bid, BEFORE_PLACING) != NONE:
        return OVER_LIMIT
    if not fits_now(state, bid):
        outcome = _why_not(state, bid)
        if outcome != BLOCKED or not hunter_of(state, bid):
            return outcome
        fits_now(state, bid)  # for its open nodes
        if not make_room(state, bid, bid):
            return BLOCKED
    return start_chosen(state, bid)


@kernel
def start_chosen(state: State, bid: int) -> int:
    """Start the job in hand, which fits now, if its limits allow what it would hold."""
    if not place(state, state.jobs.bids[bid]["task"]):
        return SKIPPED
    if limit_reached(state, bid, PLACED) != NONE:
        return OVER_LIMIT
    start(state, bid)
    return STARTED


@kernel
def _why_not(state: State, bid: int) -> int:
    """A job for which too many nodes are down, reserved or closed holds up nobody."""
    if limit_reached(state, bid, UNPLACED) != NONE:
        return OVER_LIMIT
    take_in_hand(state, bid)
    find_usable(state, bid, state.view.now)
    for word in range(len(state.usable)):
        state.usable[word] &= state.open_nodes[word]
    return BLOCKED if fits_when_idle(state.offers, state.usable) else SKIPPED


@small_kernel
def may_reserve(state: State, bid: int) -> bool:
    """Whether nodes may be kept idle for it, by bf_min_prio_reserve and bf_min_age_reserve."""
    rules = state.rules
    if rules.bf_min_prio_reserve and priority_of(state, bid) >= rules.bf_min_prio_reserve:
        return True
    if not rules.bf_min_age_reserve:
        return not rules.bf_min_prio_reserve
    return bool(state.view.now - job_of(state, bid)["eligible"] >= rules.bf_min_age_reserve)


@small_kernel
def _close(state: State, bid: int) -> bool:
    """Close its partition, or only the nodes of its reservation. Return whether any is left."""
    index = terms_of(state, bid)["partition"]
    if job_of(state, bid)["reservation"] != NONE:
        find_usable(state, bid, state.view.now)
        for word in range(len(state.open_nodes)):
            state.open_nodes[word] &= ~state.usable[word]
        return True
    state.partitions[index]["closed_in"] = state.passes
    state.partitions[index]["blocker"] = state.jobs.bids[bid]["task"]
    for word in range(len(state.open_nodes)):
        state.open_nodes[word] &= ~state.partition_nodes[index, word]
    for other in range(len(state.partitions)):
        if (
            state.partitions[other]["queued"]
            and state.partitions[other]["closed_in"] != state.passes
        ):
            return True
    return False
