"""What a bid asks for: its time, its TRES, its nodes, and whether limits allow them."""

from schedlab_core.compiled import inline_kernel, kernel, small_kernel
from schedlab_core.model.fit import within_max
from schedlab_core.records import NONE, UNLIMITED
from schedlab_core.scheduling.slurm.closures import close_nodes
from schedlab_core.scheduling.slurm.limits import over_limit
from schedlab_core.scheduling.slurm.offers import chosen, set_demand
from schedlab_core.scheduling.slurm.state import (
    QUEUE_MAXIMUM,
    State,
    job_of,
    request_of,
    rows_of,
    terms_of,
)
from schedlab_core.scheduling.slurm.tres import (
    CPU,
    FIRST_MODEL,
    GPUS,
    MEMORY,
    NODES,
    begin_tally,
    bill,
    tally_workers,
)
from schedlab_core.units import MICROS, MILLI, NEVER

YEAR = 365 * 86400 * MICROS
"""What Slurm plans with for a job that has no time limit."""


@inline_kernel
def own_limit(state: State, number: int) -> int:
    task = state.view.tasks.rows[number]
    limit: int = task["estimate"] + task["setup"] + state.view.cluster.decision_delay
    return limit if state.jobs.rows[number]["limited"] and task["estimate"] < NEVER else YEAR


@small_kernel
def time_limit_of(state: State, bid: int) -> int:
    limit: int = min(
        own_limit(state, state.jobs.bids[bid]["task"]), terms_of(state, bid)["max_time"]
    )
    return max(limit, 1)


@small_kernel
def take_in_hand(state: State, bid: int) -> None:
    number = state.jobs.bids[bid]["task"]
    set_demand(state.offers, request_of(state, number), job_of(state, bid), terms_of(state, bid))


@small_kernel
def find_permitted(state: State, bid: int) -> None:
    """Set `usable` to the nodes that the bid could ever have."""
    labels = request_of(state, state.jobs.bids[bid]["task"])["label_set"]
    partition, confined = terms_of(state, bid)["partition"], job_of(state, bid)["nodes"]
    for word in range(len(state.usable)):
        nodes = state.partition_nodes[partition, word] & state.labelled_nodes[labels, word]
        state.usable[word] = nodes & state.jobs.node_sets[confined, word]


@small_kernel
def find_in_service(state: State, bid: int) -> None:
    """Likewise, less those that are down or that its earlier components have."""
    find_permitted(state, bid)
    is_gang = state.offers.selection.max_nodes > 1
    for word in range(len(state.usable)):
        state.usable[word] &= state.rooms.up[word] & (state.rooms.linked[word] if is_gang else -1)
        state.usable[word] &= ~state.with_fellows[word]


@small_kernel
def find_usable(state: State, bid: int, start: int) -> int:
    """Likewise, less those that are closed to it if it starts then. Return when some reopen."""
    find_in_service(state, bid)
    end = start + time_limit_of(state, bid)
    return close_nodes(state.closures, state.usable, job_of(state, bid)["reservation"], start, end)


@small_kernel
def tally_asked(state: State, bid: int) -> None:
    request, amounts = request_of(state, state.jobs.bids[bid]["task"]), state.tally.amounts
    workers, model = request["workers"], state.sole_model[request["model_set"]]
    begin_tally(state.tally)
    amounts[CPU] = request["total_cpu"] or workers * request["cpu"]
    amounts[MEMORY] = request["total_memory"] or workers * request["memory"]
    amounts[NODES] = request["min_workers"] or workers if request["spread"] else 1
    amounts[GPUS] = (request["total_gpus"] or workers * request["gpus"]) * request["gpu_share"]
    if model != NONE:
        amounts[FIRST_MODEL + model] = amounts[GPUS]
    bill(state.tally, terms_of(state, bid)["partition"])


@small_kernel
def tally_held(state: State, bid: int) -> float:
    """Return what the job is billed, with its workers as they are placed."""
    number = state.jobs.bids[bid]["task"]
    request, workers = request_of(state, number), state.workers[rows_of(state, number)]
    begin_tally(state.tally)
    for row in range(len(workers)):
        is_new = row == 0 or workers[row]["node"] != workers[row - 1]["node"]
        tally_workers(state.tally, request, workers[row], is_new)
    return bill(state.tally, terms_of(state, bid)["partition"])


(
    ALONE,  # on arrival, with the least that the offers of the idle cluster would give it
    BEFORE_PLACING,  # its nodes may yet be ones that count already
    UNPLACED,
    CHOSEN,
    PLACED,
) = range(5)


@kernel
def limit_reached(state: State, bid: int, stage: int) -> int:
    """Return the reason if the bid would pass a limit, or else NONE."""
    number, terms = state.jobs.bids[bid]["task"], state.jobs.bids[bid]["terms"]
    request, span = request_of(state, number), state.limits.spans[terms]
    if stage != ALONE and not within_max(state.view.cluster, request):
        return QUEUE_MAXIMUM
    if span["first_check"] == span["stop_check"]:
        return NONE
    amounts, workers, now = (
        state.tally.amounts,
        state.workers[rows_of(state, number)],
        state.view.now,
    )
    if stage == PLACED:
        tally_held(state, bid)
        # A limit on a GPU model binds only the jobs that name it.
        for model in range(len(amounts) - FIRST_MODEL):
            amounts[FIRST_MODEL + model] *= model == state.sole_model[request["model_set"]]
    else:
        tally_asked(state, bid)
    if stage == CHOSEN or (stage == ALONE and _size_depends_on_nodes(state)):
        _tally_nodes(state, bid, stage == ALONE)
    end, placed = now + time_limit_of(state, bid), workers[: len(workers) * (stage == PLACED)]
    return over_limit(
        state.limits, terms, amounts, now, end, placed, stage == ALONE, stage != BEFORE_PLACING
    )


@small_kernel
def _size_depends_on_nodes(state: State) -> bool:
    return state.offers.exclusive != 0 or state.offers.most_units > 1


@small_kernel
def _tally_nodes(state: State, bid: int, at_least: bool) -> None:
    """Correct the tally for the nodes that the job in hand chose, or for the smallest on offer."""
    offers, amounts, selection = state.offers, state.tally.amounts, state.offers.selection
    amounts[NODES] = count = selection.chosen_count
    cpu, gpus, most_units = UNLIMITED, UNLIMITED, 1
    if at_least:
        for at in range(selection.count):
            node = state.view.cluster.nodes[selection.offers[at]["node"]]
            cpu, gpus = min(cpu, node["cpu"]), min(gpus, node["gpus"])
            most_units = max(most_units, selection.offers[at]["units"])
        amounts[NODES] = count = max(selection.min_nodes, -(-selection.units // most_units))
        cpu, gpus = cpu * count, gpus * count
    else:
        cpu = gpus = 0
        for at in range(count):
            node = state.view.cluster.nodes[chosen(offers, at)["node"]]
            cpu, gpus = cpu + node["cpu"], gpus + node["gpus"]
    if offers.exclusive:
        amounts[CPU], amounts[GPUS] = cpu, gpus * MILLI
        bill(state.tally, terms_of(state, bid)["partition"])
