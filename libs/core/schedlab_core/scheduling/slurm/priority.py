"""Multifactor priority. Age and fair share are those of the last periodic calculation."""

from schedlab_core.compiled import inline_kernel, kernel, small_kernel
from schedlab_core.records import NONE, Record
from schedlab_core.scheduling.slurm.demands import (
    find_permitted,
    take_in_hand,
    tally_asked,
    time_limit_of,
)
from schedlab_core.scheduling.slurm.fair_share import CLASSIC, decay, rank, rank_user
from schedlab_core.scheduling.slurm.jobs import RUNNING, UNSEEN
from schedlab_core.scheduling.slurm.line import insert, item_at, remove, sort_with_ties
from schedlab_core.scheduling.slurm.offers import chosen, fits_when_idle
from schedlab_core.scheduling.slurm.state import State, job_of, terms_of
from schedlab_core.scheduling.slurm.tres import CPU, NODES
from schedlab_core.units import MICROS

_PRIORITIES = 1 << 32
_PRECEDENCES = 1 << 20


@small_kernel
def age_part(state: State, bid: int) -> float:
    job, weights = job_of(state, bid), state.weights
    since = job["entered"] if weights.accrue_always else job["eligible"]
    age: int = state.timers.last_calc - since + job["age"]
    return weights.age * min(max(age, 0) / weights.max_age, 1.0)


@small_kernel
def fair_share_part(state: State, bid: int) -> float:
    """Under the classic algorithm a user's factor is fixed when a period first needs it."""
    shares, index = state.shares, terms_of(state, bid)["association"]
    if not state.is_ranked and state.weights.fair_share:
        rank(shares)
        state.is_ranked = 1
    if shares.algorithm == CLASSIC and state.fixed_at[index] != state.timers.last_calc:
        state.fixed_at[index] = state.timers.last_calc
        rank_user(shares, index, shares.rows[index]["own"] + state.accrued[index], state.all_usage)
    factor: float = shares.rows[index]["factor"]
    return state.weights.fair_share * factor


@small_kernel
def size_parts(state: State, bid: int) -> tuple[float, float]:
    """Return the parts for the job's size and for its TRES."""
    amounts, tres = state.tally.amounts, 0.0
    tally_asked(state, bid)
    for at in range(len(amounts)):
        tres += amounts[at] * state.weights.tres[terms_of(state, bid)["partition"], at]
    return _size_part(state, bid, amounts[NODES], amounts[CPU]), tres


@small_kernel
def _size_part(state: State, bid: int, nodes: int, cpu: int) -> float:
    weights = state.weights
    of_nodes, of_cpus = nodes / weights.all_nodes, cpu / weights.all_cpus
    size = (of_nodes + of_cpus) / 2
    if weights.small_relative_to_time:
        size = max(of_nodes, of_cpus) / max(time_limit_of(state, bid) / (60 * MICROS), 1.0)
    size = min(size, 1.0)
    return weights.job_size * (1 - size if weights.favor_small else size)


@kernel
def _whole_node_cpu(state: State, bid: int) -> int:
    """The CPUs of the nodes that an exclusive job would take on the idle cluster."""
    offers, cpu = state.offers, 0
    take_in_hand(state, bid)
    find_permitted(state, bid)
    if fits_when_idle(offers, state.usable):
        for at in range(offers.selection.chosen_count):
            cpu += state.view.cluster.nodes[chosen(offers, at)["node"]]["cpu"]
    return cpu


@inline_kernel
def whole_node_part(state: State, bid: int) -> float:
    """An exclusive job's size counts all its nodes' CPUs once backfill has had time to plan it."""
    job = job_of(state, bid)
    waited = state.timers.last_calc - job["eligible"] + job["age"]
    return state.jobs.bids[bid]["once_planned"] if waited >= state.rules.bf_interval else 0.0


@kernel
def fix_priority(state: State, bid: int) -> None:
    """Add up the parts that do not change while it waits."""
    state.jobs.bids[bid]["precedence"] = terms_of(state, bid)["precedence"]
    if state.weights.multifactor:
        terms, (size, tres) = terms_of(state, bid), size_parts(state, bid)
        given = terms["association_priority"] + terms["partition_priority"] + terms["qos_priority"]
        state.jobs.bids[bid]["fixed_priority"] = size + tres + given - job_of(state, bid)["nice"]
        is_exclusive = job_of(state, bid)["exclusive"] or terms["exclusive"]
        if is_exclusive and state.weights.job_size and state.rules.backfill:
            whole = _size_part(state, bid, state.tally.amounts[NODES], _whole_node_cpu(state, bid))
            state.jobs.bids[bid]["once_planned"] = whole - size


@small_kernel
def priority_of(state: State, bid: int) -> int:
    total = age_part(state, bid) + fair_share_part(state, bid) + whole_node_part(state, bid)
    return int(min(max(total + state.jobs.bids[bid]["fixed_priority"], 1.0), _PRIORITIES - 1.0))


@small_kernel
def queue_key(state: State, bid: int) -> float:
    """Jobs in a reservation come first, then precedence, then priority."""
    in_reservation = job_of(state, bid)["reservation"] != NONE
    precedence = state.jobs.bids[bid]["precedence"] + _PRECEDENCES * in_reservation
    return float(precedence * _PRIORITIES + priority_of(state, bid))


@small_kernel
def put_ahead(state: State, bid: int, precedence: int) -> None:
    """Put a queued bid before jobs like its victim, which would else take the room that it made."""
    if state.jobs.bids[bid]["precedence"] <= precedence:
        remove(state.queue, bid)
        state.jobs.bids[bid]["precedence"] = precedence + 1
        insert(state.queue, bid, queue_key(state, bid))


@small_kernel
def note_arrival(state: State, number: int) -> None:
    if state.shares.algorithm == CLASSIC:
        insert(state.present, number, 0.0)
        _fix_factors(state, state.jobs.rows[number])


@small_kernel
def note_end(state: State, number: int) -> None:
    if state.shares.algorithm == CLASSIC and state.jobs.rows[number]["state"] != UNSEEN:
        remove(state.present, number)


@small_kernel
def _fix_factors(state: State, job: Record) -> None:
    for bid in range(job["first_bid"], job["stop_bid"]):
        fair_share_part(state, bid)


@small_kernel
def _usage(state: State, job: Record, since: int) -> float:
    """What a job has used from then until now. Slurm decays all of it from its beginning."""
    seconds: float = (state.view.now - max(job["start"], since)) / MICROS
    usage: float = job["rate"] * seconds * decay(state.shares, seconds)
    return usage


@small_kernel
def charge_stopped(state: State, job: Record) -> None:
    usage = _usage(state, job, state.timers.last_calc)
    state.accrued[terms_of(state, job["bid"])["association"]] += usage
    state.all_usage += usage


@kernel
def recalculate(state: State) -> bool:
    """Bring usage and priorities up to now, and return whether the queue's order has changed."""
    queue, since = state.queue, state.timers.last_calc
    state.timers.last_calc = state.view.now
    if state.weights.fair_share:
        _update_usage(state, since)
    for at in range(queue.length):
        queue.keys[item_at(queue, at)] = queue_key(state, item_at(queue, at))
    stop = queue.head + queue.length
    return sort_with_ties(queue.keys, queue.ties, queue.items, state.spare, queue.head, stop)


@kernel
def _update_usage(state: State, since: int) -> None:
    """Decay it, and charge the running jobs.

    Under the classic algorithm Slurm ranks accounts before that, and each user at its first waiting
    job, as it charges jobs in order. So those factors lag by up to a period.
    """
    shares, seconds = state.shares, (state.view.now - since) / MICROS
    left, is_classic = decay(shares, seconds), shares.algorithm == CLASSIC
    for index in range(len(shares.rows)):
        shares.rows[index]["own"] += state.accrued[index]
        state.accrued[index] = 0
    if is_classic:
        rank(shares)
    state.is_ranked, state.all_usage = is_classic, shares.rows[0]["total"] * left
    for index in range(len(shares.rows)):
        shares.rows[index]["own"] *= left
    jobs = state.present if is_classic else state.running
    for at in range(jobs.length):
        job = state.jobs.rows[item_at(jobs, at)]
        if job["state"] == RUNNING:
            is_new = job["start"] > since
            usage = _usage(state, job, since) if is_new else job["rate"] * seconds * left
            shares.rows[terms_of(state, job["bid"])["association"]]["own"] += usage
            state.all_usage += usage
        else:
            _fix_factors(state, job)
