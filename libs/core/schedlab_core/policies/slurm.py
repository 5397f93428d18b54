"""Slurm's node choice, for a scheduler that asks about one worker at a time."""

import numpy as np

from schedlab_core.compiled import Struct, array, entry, kernel, nested
from schedlab_core.model.fit import room
from schedlab_core.model.model_room import at_size
from schedlab_core.policies.base import BuiltIn, Choice, Scorer
from schedlab_core.policies.slurm_selection import Selection, select
from schedlab_core.protocol.opening import Opening
from schedlab_core.records import Ints


class Gang(Struct):
    choice: Choice = nested(Choice)
    selection: Selection = nested(Selection)
    turns: Ints = array()  # by node: when it is to be taken, from 1; 0 if it was not chosen


@entry
def score_slurm(gang: Gang) -> int:
    choice = gang.choice
    if choice.worker == 0:
        _choose_for_all(gang)
    for at in range(choice.count):
        turn = gang.turns[choice.candidates[at]]
        choice.scores[at] = 1 / turn if turn else 0.0
    return 0


@kernel
def _choose_for_all(gang: Gang) -> None:
    choice, selection, cluster = gang.choice, gang.selection, gang.choice.cluster
    request, total = at_size(cluster, cluster.requests[choice.request], choice.workers), 0
    for at in range(selection.chosen_count):
        gang.turns[selection.offers[selection.chosen[at]]["node"]] = 0
    for at in range(choice.count):
        offer = selection.offers[at]
        offer["node"] = choice.candidates[at]
        offer["units"] = room(cluster, offer["node"], request)
        total += offer["units"]
    selection.count = selection.max_nodes = choice.count
    selection.units = min(request["workers"], total)
    select(selection)
    for at in range(selection.chosen_count):
        gang.turns[selection.offers[selection.chosen[at]]["node"]] = at + 1


def _prepare(choice: Choice, opening: Opening, params: object) -> Scorer:
    gang = Gang(
        choice=choice,
        selection=Selection(opening.nodes["weight"]),
        turns=np.zeros(len(opening.nodes), np.int64),
    )
    return Scorer(score_slurm.bind(gang))


POLICY = BuiltIn(
    "As Slurm: the lowest weight, then the shortest run of neighbours that suffices.",
    score_slurm,
    _prepare,
    fills=True,
)
