"""The backfill pass: each job in turn starts, or gets a plan that later ones must keep clear of.

A job that cannot start is planned for when running jobs' limits leave it room. If a plan or a
reservation frees nodes sooner, it tries again from then. If it clashes with a plan, it tries again
from the start that it found.

Plans last for one pass, so they matter only while a job further back could still start. The pass
keeps one such job in view, its *hope*, and ends when there is none.
"""

from schedlab_core.compiled import inline_kernel, kernel, small_kernel
from schedlab_core.records import NONE, UNLIMITED
from schedlab_core.scheduling.slurm.components import (
    bid_of_component,
    forget_fellows,
    keep_fellows_off,
    start_together,
)
from schedlab_core.scheduling.slurm.demands import (
    BEFORE_PLACING,
    CHOSEN,
    UNPLACED,
    find_usable,
    limit_reached,
    take_in_hand,
    time_limit_of,
)
from schedlab_core.scheduling.slurm.forecast import begin_forecast, earliest_fit, find_ready
from schedlab_core.scheduling.slurm.holds import all_are_stuck, is_passed_over, pass_over_array
from schedlab_core.scheduling.slurm.limits import add_component, over_job_count
from schedlab_core.scheduling.slurm.line import item_at, rank_of
from schedlab_core.scheduling.slurm.main_pass import (
    BLOCKED,
    SKIPPED,
    STARTED,
    begin_pass,
    count_in,
    may_reserve,
    start_chosen,
)
from schedlab_core.scheduling.slurm.node_sets import common_count
from schedlab_core.scheduling.slurm.offers import choose, gather, likely_nodes
from schedlab_core.scheduling.slurm.placing import mark_taken
from schedlab_core.scheduling.slurm.plans import (
    add_plan,
    clashes,
    drop_planned,
    next_chance,
    rounded,
    seek,
)
from schedlab_core.scheduling.slurm.preemption import hunter_of, make_room
from schedlab_core.scheduling.slurm.state import State, job_of, terms_of
from schedlab_core.units import NEVER


@kernel
def backfill_pass(state: State) -> None:
    rules, queue = state.rules, state.queue
    begin_pass(state)
    rank, hope, tests, starts = 0, NONE, rules.bf_max_job_test, rules.bf_max_job_start
    while rank < queue.length and tests > 0 and starts > 0:
        if state.skips and (hope < rank or state.witness_end == NONE):
            hope = _next_hope(state, max(hope, rank), tests)
            if hope == NONE:
                return
        bid = item_at(queue, rank)
        rank += 1
        if not _is_candidate(state, bid) or not _count_test(state, bid):
            continue
        tests -= 1
        changes = state.rooms.changes
        outcome = _try(state, bid)
        if outcome == STARTED:
            rank, starts = rank_of(queue, bid), starts - 1
        else:
            _note_turn(state, bid, outcome == BLOCKED)
        if state.rooms.changes != changes:
            hope = NONE


@inline_kernel
def _is_candidate(state: State, bid: int) -> bool:
    """Whether backfill tries this bid. One that it does not try counts toward no depth."""
    if is_passed_over(state, job_of(state, bid)):
        return False
    return over_job_count(state.limits, state.jobs.bids[bid]["terms"]) == NONE


@small_kernel
def _count_test(state: State, bid: int) -> bool:
    """Count it for its user, its partition and its association, unless one has had its share."""
    rules, terms, tested = state.rules, terms_of(state, bid), state.tested
    places = (
        terms["by_user"],
        terms["by_user_partition"],
        terms["by_partition"],
        terms["by_association"],
    )
    most = (
        rules.bf_max_job_user,
        rules.bf_max_job_user_part,
        rules.bf_max_job_part,
        rules.bf_max_job_assoc,
    )
    for at in range(4):
        if tested[places[at], 0] != state.passes:
            tested[places[at], 0], tested[places[at], 1] = state.passes, 0
        if tested[places[at], 1] >= most[at]:
            return False
    for at in range(4):
        tested[places[at], 1] += 1
    return True


@small_kernel
def _note_turn(state: State, bid: int, is_planned: bool) -> None:
    """An array's turn lasts while its tasks get plans, up to bf_max_job_array_resv."""
    job = job_of(state, bid)
    if job["array"] != NONE:
        array = state.jobs.arrays[job["array"]]
        array["plans"] = array["plans"] * (array["planned_in"] == state.passes) + 1
        array["planned_in"] = state.passes
        if not is_planned or array["plans"] >= state.rules.bf_max_job_array_resv:
            pass_over_array(state, job)


@kernel
def _next_hope(state: State, first: int, tests: int) -> int:
    """Return the rank of a bid from `first` on that may yet start in this pass, or NONE."""
    rules = state.rules
    shares = min(rules.bf_max_job_user, rules.bf_max_job_user_part, rules.bf_max_job_part)
    all_count = min(shares, rules.bf_max_job_assoc) == UNLIMITED
    state.witness_end, stop = 0, min(first + 4 * tests, state.queue.length)
    for at in range(first, stop):
        bid = item_at(state.queue, at)
        if _is_candidate(state, bid):
            if _could_start(state, bid):
                return at
            tests -= all_count and job_of(state, bid)["array"] == NONE
            if tests == 0:
                return NONE
        elif all_are_stuck(state, bid):
            return NONE
    return NONE if stop == state.queue.length else stop


@kernel
def _could_start(state: State, bid: int) -> bool:
    """False only if it cannot. Sets the `witness`: a plan that keeps off it leaves that so."""
    offers, now, nodes = state.offers, state.view.now, state.usable
    if limit_reached(state, bid, BEFORE_PLACING) != NONE:
        return False
    end, hunter = now + time_limit_of(state, bid), hunter_of(state, bid)
    take_in_hand(state, bid)
    find_usable(state, bid, now)
    if hunter:
        begin_forecast(state, hunter)
        find_ready(state, now)
    for word in range(len(nodes)):
        nodes[word] &= state.forecast.ready[word] if hunter else likely_nodes(offers, word)
    seek(state.plans, now)
    if not drop_planned(state.plans, nodes, end, nodes, offers.selection.min_nodes):
        return False
    if not hunter and not gather(offers, nodes, False, True):
        return False
    for word in range(len(nodes)):
        state.witness[word] = nodes[word] if hunter else offers.offering[word]
    state.witness_end = end
    return True


@kernel
def _try(state: State, bid: int) -> int:
    """Return STARTED, BLOCKED if it has a plan, or else why not."""
    now = state.view.now
    if limit_reached(state, bid, BEFORE_PLACING) != NONE:
        return SKIPPED
    partition = state.partitions[terms_of(state, bid)["partition"]]
    reserves = not terms_of(state, bid)["no_reserve"] and may_reserve(state, bid)
    reserves &= count_in(state, partition, 0) < state.rules.bf_job_part_count_reserve
    if job_of(state, bid)["components"] > 1:
        if start_together(state, bid):
            return STARTED
        if hunter_of(state, bid) and _fit_without_prey(state, bid, False):
            _fit_without_prey(state, bid, True)
            if start_together(state, bid):
                return STARTED
        return _plan_together(state, bid) if reserves else SKIPPED
    time = _find_start(state, bid, now, reserves)
    if time == now:
        fits = gather(state.offers, state.usable, False, False) and choose(state.offers)
        if fits or make_room(state, bid, bid):
            return start_chosen(state, bid)
    if time == NEVER or not reserves or limit_reached(state, bid, UNPLACED) != NONE:
        return SKIPPED
    count_in(state, partition, 1)
    _reserve(state, bid, time)
    return BLOCKED


@kernel
def _find_start(state: State, bid: int, start: int, may_wait: bool) -> int:
    """Return the bid's planned start, from `start` on, with its nodes in `taken`; or NEVER."""
    plans, now, limit = state.plans, state.view.now, time_limit_of(state, bid)
    last, is_retry = now + state.rules.bf_window if may_wait else now, False
    take_in_hand(state, bid)
    begin_forecast(state, hunter_of(state, bid))
    while start <= last:
        chance = find_usable(state, bid, start)
        seek(plans, start)
        chance = min(chance, next_chance(plans, state.usable, start + limit))
        latest, among = min(chance, last), state.usable
        if is_retry and state.skips:  # most retries fail, and counting nodes shows that sooner
            find_ready(state, latest)
            among = state.forecast.ready
        is_retry, time = True, NEVER
        if drop_planned(
            plans, state.usable, start + limit, among, state.offers.selection.min_nodes
        ):
            time = earliest_fit(state, latest)
        if time == NEVER:
            start = chance
            continue
        mark_taken(state)
        if time <= start:
            return start
        if not clashes(plans, state.taken, rounded(plans, time), rounded(plans, time + limit)):
            return time
        start = time
    return NEVER


@small_kernel
def _reserve(state: State, bid: int, time: int) -> None:
    plans = state.plans
    start = rounded(plans, time)
    add_plan(plans, state.taken, start, rounded(plans, time + time_limit_of(state, bid)))
    if start <= state.witness_end and common_count(state.taken, state.witness):
        state.witness_end = NONE


@kernel
def _fit_without_prey(state: State, first_bid: int, preempts: bool) -> bool:
    """Whether all of a job's components could start now, on nodes of their own, by preempting."""
    count, now, fitted = job_of(state, first_bid)["components"], state.view.now, 0
    fits = True
    while fits and fitted < count:
        bid = bid_of_component(state, first_bid, fitted)
        fits = _find_start(state, bid, now, False) == now
        fits = fits and limit_reached(state, bid, CHOSEN) == NONE
        terms = state.jobs.bids[bid]["terms"]
        fits = fits and add_component(state.limits, terms, state.tally.amounts, False) == NONE
        if fits:
            keep_fellows_off(state)
            for word in range(len(state.usable)):
                state.usable[word] = state.taken[word]
            if preempts and not (
                gather(state.offers, state.usable, False, False) and choose(state.offers)
            ):
                make_room(state, bid, first_bid)
        fitted += 1
    forget_fellows(state, first_bid)
    return fits


@kernel
def _plan_together(state: State, first_bid: int) -> int:
    """Plan a heterogeneous job's components from when the last of them could start."""
    count, start = job_of(state, first_bid)["components"], state.view.now
    for turn in range(2 * count):
        bid = bid_of_component(state, first_bid, turn % count)
        time = _find_start(state, bid, start, True)
        if time == NEVER or limit_reached(state, bid, UNPLACED) != NONE:
            return SKIPPED
        if turn < count:
            start = time
        else:
            _reserve(state, bid, time)
    return BLOCKED
