"""Multifactor priority. Age and fair share are those of the last periodic calculation."""

from schedlab_core.compiled import kernel, small_kernel
from schedlab_core.records import NONE, Record
from schedlab_core.scheduling.slurm.demands import tally_asked, time_limit_of
from schedlab_core.scheduling.slurm.fair_share import decay, rank
from schedlab_core.scheduling.slurm.line import insert, item_at, remove, sort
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
    if not state.is_ranked and state.weights.fair_share:
        rank(state.shares)
        state.is_ranked = 1
    factor: float = state.shares.rows[terms_of(state, bid)["association"]]["factor"]
    return state.weights.fair_share * factor


@small_kernel
def size_parts(state: State, bid: int) -> tuple[float, float]:
    """Return the parts for the job's size and for its TRES."""
    weights, amounts, tres = state.weights, state.tally.amounts, 0.0
    tally_asked(state, bid)
    of_nodes, of_cpus = amounts[NODES] / weights.all_nodes, amounts[CPU] / weights.all_cpus
    size = (of_nodes + of_cpus) / 2
    if weights.small_relative_to_time:
        size = max(of_nodes, of_cpus) / max(time_limit_of(state, bid) / (60 * MICROS), 1.0)
    for at in range(len(amounts)):
        tres += amounts[at] * weights.tres[terms_of(state, bid)["partition"], at]
    size = min(size, 1.0)
    return weights.job_size * (1 - size if weights.favor_small else size), tres


@small_kernel
def fix_priority(state: State, bid: int) -> None:
    """Add up the parts that do not change while it waits."""
    state.jobs.bids[bid]["precedence"] = terms_of(state, bid)["precedence"]
    if state.weights.multifactor:
        terms, (size, tres) = terms_of(state, bid), size_parts(state, bid)
        given = terms["association_priority"] + terms["partition_priority"] + terms["qos_priority"]
        state.jobs.bids[bid]["fixed_priority"] = size + tres + given - job_of(state, bid)["nice"]


@small_kernel
def priority_of(state: State, bid: int) -> int:
    total = age_part(state, bid) + fair_share_part(state, bid)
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
def usage_since_calc(state: State, job: Record) -> float:
    seconds: float = (state.view.now - max(job["start"], state.timers.last_calc)) / MICROS
    rate: float = job["rate"]
    return rate * seconds * decay(state.shares, seconds)


@kernel
def recalculate(state: State) -> bool:
    """Decay usage, add that of running jobs, and return whether the queue's order has changed."""
    shares, queue, timers = state.shares, state.queue, state.timers
    if state.weights.fair_share:
        seconds = (state.view.now - timers.last_calc) / MICROS
        left = decay(shares, seconds)
        for index in range(len(shares.rows)):
            shares.rows[index]["own"] = (shares.rows[index]["own"] + state.accrued[index]) * left
            state.accrued[index] = 0
        for at in range(state.running.length):
            job = state.jobs.rows[item_at(state.running, at)]
            is_new = job["start"] > timers.last_calc
            usage = usage_since_calc(state, job) if is_new else job["rate"] * seconds * left
            shares.rows[terms_of(state, job["bid"])["association"]]["own"] += usage
    timers.last_calc, state.is_ranked = state.view.now, 0
    for at in range(queue.length):
        queue.keys[item_at(queue, at)] = queue_key(state, item_at(queue, at))
    return sort(queue.keys, queue.items, state.spare, queue.head, queue.head + queue.length)
