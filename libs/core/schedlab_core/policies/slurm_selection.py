"""Slurm's choice among nodes with room, for the policy `slurm` and for the scheduler's plans.

Nodes fall into runs of neighbours with equal weight. It takes from a run of the lowest weight: the
smallest that suffices, or else the largest, from its first node on. That repeats until the job has
enough. What a node offers is counted in *units*: workers, or the tasks of an uneven job.
"""

import numpy as np

from schedlab_core.compiled import Struct, array, integer, kernel, small_kernel
from schedlab_core.records import NONE, Floats, Ints, Record, Records, record

OFFER = record("node units gpus free_cpu")
_RUN = record("first stop units gpus", "weight size")


class Selection(Struct):
    weights: Floats = array(np.float64)  # by node
    offers: Records = array(OFFER)  # the first `count`, in the order of their nodes
    count: int = integer()
    units: int = integer()  # that the job needs in all
    gpus: int = integer()  # likewise, if it may take them from any of its nodes
    min_nodes: int = integer()
    max_nodes: int = integer()
    least_loaded: int = integer()  # take the nodes with most free CPUs, wherever they are
    cpus_spread: int = integer()  # the job's CPUs may lie unevenly, as with `sbatch -n`
    runs: Records = array(_RUN)
    chosen: Ints = array()  # places among the offers
    chosen_count: int = integer()

    def __init__(self, weights: Floats) -> None:
        super().__init__(
            weights=np.ascontiguousarray(weights),
            offers=np.zeros(len(weights), OFFER),
            runs=np.zeros(len(weights), _RUN),
            chosen=np.zeros(len(weights), np.int64),
        )


@kernel
def select(selection: Selection) -> bool:
    """Fill `chosen`. If that takes too many nodes, try again without those that offer least."""
    while _take_runs(selection, _find_runs(selection)):
        if selection.chosen_count <= selection.max_nodes:
            return True
        _drop_smallest(selection)
    return False


@small_kernel
def _find_runs(selection: Selection) -> int:
    count, neighbour = 0, NONE
    for at in range(selection.count):
        offer = selection.offers[at]
        weight = selection.weights[offer["node"]]
        if offer["node"] != neighbour or weight != selection.runs[count - 1]["weight"]:
            run = selection.runs[count]
            run["first"], run["weight"], run["size"] = at, weight, offer["free_cpu"]
            run["units"] = run["gpus"] = 0
            count += 1
        run = selection.runs[count - 1]
        run["stop"] = at + 1
        run["units"] += offer["units"]
        run["gpus"] += offer["gpus"]
        if not selection.least_loaded:
            run["size"], neighbour = run["units"], offer["node"] + 1
    return count


@small_kernel
def _take_runs(selection: Selection, count: int) -> bool:
    units, gpus, nodes = selection.units, selection.gpus, selection.min_nodes
    selection.chosen_count = 0
    while units > 0 or gpus > 0 or nodes > 0:
        best, best_suffices = NONE, False
        for at in range(count):
            run = selection.runs[at]
            length = run["stop"] - run["first"]
            suffices = run["units"] >= units and run["gpus"] >= gpus and length >= nodes
            suffices = suffices and not selection.least_loaded
            if length and (
                best == NONE or _is_better(run, suffices, selection.runs[best], best_suffices)
            ):
                best, best_suffices = at, suffices
        if best == NONE:
            return False
        run = selection.runs[best]
        if selection.cpus_spread and nodes <= 1 and _take_tightest(selection, run, units, gpus):
            return True
        while run["first"] < run["stop"] and (units > 0 or gpus > 0 or nodes > 0):
            offer = selection.offers[run["first"]]
            units, gpus, nodes = units - offer["units"], gpus - offer["gpus"], nodes - 1
            selection.chosen[selection.chosen_count] = run["first"]
            selection.chosen_count += 1
            run["first"] += 1
    return True


@small_kernel
def _take_tightest(selection: Selection, run: Record, units: int, gpus: int) -> bool:
    """Take the run's node with the fewest free CPUs that has all that is missing, if any has."""
    offers, best = selection.offers, NONE
    for at in range(run["first"], run["stop"]):
        suffices = offers[at]["units"] >= units and offers[at]["gpus"] >= gpus
        if suffices and (best == NONE or offers[at]["free_cpu"] < offers[best]["free_cpu"]):
            best = at
    if best == NONE:
        return False
    selection.chosen[selection.chosen_count] = best
    selection.chosen_count += 1
    return True


@small_kernel
def _is_better(run: Record, suffices: bool, best: Record, best_suffices: bool) -> bool:
    if run["weight"] != best["weight"]:
        return bool(run["weight"] < best["weight"])
    if suffices != best_suffices:
        return suffices
    return bool(run["size"] < best["size"] if suffices else run["size"] > best["size"])


@small_kernel
def _drop_smallest(selection: Selection) -> None:
    """By units, or by GPUs if the nodes that it may have did not hold enough of those."""
    offers, gpus = selection.offers, 0
    for at in range(selection.max_nodes):
        gpus += offers[selection.chosen[at]]["gpus"]
    by_gpus = gpus < selection.gpus
    least = offers[0]["gpus"] if by_gpus else offers[0]["units"]
    for at in range(selection.count):
        least = min(least, offers[at]["gpus"] if by_gpus else offers[at]["units"])
    # The last of them stay at first, in case the larger nodes alone are too few.
    smallest = kept = 0
    for at in range(selection.count):
        smallest += (offers[at]["gpus"] if by_gpus else offers[at]["units"]) == least
    spared = max(selection.max_nodes - (selection.count - smallest), 0)
    for at in range(selection.count):
        if (offers[at]["gpus"] if by_gpus else offers[at]["units"]) == least and smallest > spared:
            smallest -= 1
        else:
            offers[kept] = offers[at]
            kept += 1
    selection.count = kept
