"""Heterogeneous jobs: their components start together, each on nodes of its own if it can."""

from schedlab_core.compiled import kernel, small_kernel
from schedlab_core.model.fit import within_max
from schedlab_core.records import NONE
from schedlab_core.scheduling.parts.view import occupy_task
from schedlab_core.scheduling.slurm.demands import (
    ALONE,
    BEFORE_PLACING,
    PLACED,
    find_in_service,
    find_permitted,
    limit_reached,
    take_in_hand,
    time_limit_of,
)
from schedlab_core.scheduling.slurm.limits import add_component, forget_components
from schedlab_core.scheduling.slurm.node_sets import put
from schedlab_core.scheduling.slurm.offers import Offers, choose, chosen, gather
from schedlab_core.scheduling.slurm.placing import place
from schedlab_core.scheduling.slurm.runs import count_job, fits_now, start
from schedlab_core.scheduling.slurm.state import BAD_CONSTRAINTS, State, job_of, request_of, rows_of


@small_kernel
def bid_of_component(state: State, first_bid: int, turn: int) -> int:
    """That of the component which chooses its nodes in this turn.

    It is at the same place among its partitions as `first_bid`, or else the first that is open.
    """
    bids, first = state.jobs.bids, job_of(state, first_bid)
    offset = (turn + bids[first_bid]["first_turn"]) % first["components"]
    job = state.jobs.rows[bids[first_bid]["task"] + offset]
    bid: int = job["first_bid"] + first_bid - first["first_bid"]
    if bid >= job["stop_bid"] or not bids[bid]["is_open"]:
        bid = job["first_bid"]
    while not bids[bid]["is_open"]:
        bid += 1
    return bid


@small_kernel
def forget_fellows(state: State, first_bid: int) -> None:
    """Undo what its components were supposed to take, of nodes and of limits."""
    for offset in range(job_of(state, first_bid)["components"]):
        bid = bid_of_component(state, first_bid, offset)
        forget_components(state.limits, state.jobs.bids[bid]["terms"])
    for word in range(len(state.with_fellows)):
        state.with_fellows[word] = 0


@small_kernel
def keep_fellows_off(state: State) -> None:
    """Close the `taken` nodes to the further components of the job in hand."""
    for word in range(len(state.with_fellows)):
        state.with_fellows[word] |= state.taken[word]


@kernel
def refusal_together(state: State, first_bid: int) -> int:
    """Return Slurm's reason if the components could never run all at once, or else NONE.

    Also find an order in which they fit, on nodes of their own if any allows that.
    """
    row, count = state.jobs.bids[first_bid], job_of(state, first_bid)["components"]
    for attempt in range(2 * count):
        row["may_share"], row["first_turn"] = attempt // count, attempt % count
        refusal = _refusal_when_idle(state, first_bid)
        if refusal != BAD_CONSTRAINTS:
            return refusal
    return BAD_CONSTRAINTS


@kernel
def _refusal_when_idle(state: State, first_bid: int) -> int:
    idle, saved, refusal = state.rooms.idle, state.without_victims.rooms, NONE
    for node in range(len(idle)):
        saved[node] = idle[node]
    for turn in range(job_of(state, first_bid)["components"]):
        bid = bid_of_component(state, first_bid, turn)
        take_in_hand(state, bid)
        find_permitted(state, bid)
        if not (gather(state.offers, state.usable, True, False) and choose(state.offers)):
            refusal = BAD_CONSTRAINTS
            break
        limit_reached(state, bid, ALONE)  # which tallies the least that it would hold
        terms = state.jobs.bids[bid]["terms"]
        refusal = add_component(state.limits, terms, state.tally.amounts, True)
        if refusal != NONE:
            break
        _take_from_idle(state.offers, state.jobs.bids[first_bid]["may_share"] != 0)
    for node in range(len(idle)):
        idle[node] = saved[node]
    forget_fellows(state, first_bid)
    return refusal


@small_kernel
def _take_from_idle(offers: Offers, may_share: bool) -> None:
    """Take what the job in hand chose out of the idle cluster, or else all of those nodes."""
    count, left = offers.selection.chosen_count, offers.selection.units
    gpus_left = offers.selection.gpus
    for at in range(count):
        offer, rest = chosen(offers, at), count - 1 - at
        room, units = offers.rooms.idle[offer["node"]], max(min(offer["units"], left - rest), 1)
        workers = units if offers.is_packed else 1
        gpus = max(min(offer["gpus"], gpus_left - rest * offers.gpus), offers.gpus * workers)
        left, gpus_left = left - units, gpus_left - gpus
        room["cpu"] = room["cpu"] - units * offers.cpu if may_share and not offers.exclusive else -1
        room["memory"] -= units * offers.memory + offers.node_memory
        room["disk"] -= workers * offers.disk
        room["workers"] += workers
        for _ in range(gpus):
            free = room["devices"] & offers.accepted[offers.model_set, offer["node"]]
            room["devices"] ^= free & -free
            room["widest"] -= 0 if room["devices"] else offers.share


@kernel
def start_together(state: State, first_bid: int) -> bool:
    """Start all of a job's components, or none. If it `was_running`, no limit holds it back."""
    bids, job, now, placed = state.jobs.bids, job_of(state, first_bid), state.view.now, 0
    count, was_running = job["components"], job["was_running"]
    while placed < count:
        bid = bid_of_component(state, first_bid, placed)
        if not (_place_again(state, bid) if was_running else _place_anew(state, bid)):
            break
        occupy_task(state.view, bids[bid]["task"], 1)
        count_job(state, bid, now + time_limit_of(state, bid), 1)
        workers = state.workers[rows_of(state, bids[bid]["task"])]
        for row in range(0 if was_running or bids[first_bid]["may_share"] else len(workers)):
            put(state.with_fellows, workers[row]["node"], True)
        placed += 1
    forget_fellows(state, first_bid)
    for turn in range(placed):
        bid = bid_of_component(state, first_bid, turn)
        occupy_task(state.view, bids[bid]["task"], -1)
        count_job(state, bid, now + time_limit_of(state, bid), -1)
    for turn in range(count if placed == count else 0):
        bid = bid_of_component(state, first_bid, turn)
        job_of(state, bid)["eligible"] = job["eligible"]
        start(state, bid)
    return bool(placed == count)


@kernel
def _place_anew(state: State, bid: int) -> bool:
    return (
        limit_reached(state, bid, BEFORE_PLACING) == NONE
        and fits_now(state, bid)
        and place(state, state.jobs.bids[bid]["task"])
        and limit_reached(state, bid, PLACED) == NONE
    )


@kernel
def _place_again(state: State, bid: int) -> bool:
    number = state.jobs.bids[bid]["task"]
    take_in_hand(state, bid)
    find_in_service(state, bid)
    fits = gather(state.offers, state.usable, False, False) and choose(state.offers)
    return (
        fits and within_max(state.view.cluster, request_of(state, number)) and place(state, number)
    )
