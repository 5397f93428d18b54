"""How many rows a task's workers take, in a scheduler, in a reply and among the placements.

Consecutive workers share a row if they are on one node, hold the same amounts, and hold no GPU.
"""

import numpy as np

from schedlab_core.model.uneven import are_uneven
from schedlab_core.protocol.opening import Opening
from schedlab_core.records import UNLIMITED, Ints
from schedlab_core.units import MILLI

_ROWS_A_NODE = 2
"""One worker of an exclusive job holds what the others leave of the node."""


def rows_limit(nodes: int, *, fills: bool) -> int | None:
    """The most rows of a task that asks for no GPU, or None if only its workers limit them.

    `fills`: its workers move on to another node only when the last is full.
    """
    return _ROWS_A_NODE * nodes if fills or nodes == 1 else None


def most_rows(workers: Ints, gpus: Ints, limit: int | None) -> Ints:
    """Of tasks with up to so many workers, each of which asks for so much GPU."""
    return workers if limit is None else np.where(gpus, workers, np.minimum(workers, limit))


def most_workers(opening: Opening) -> Ints:
    """By request. One that is elastic gets no more than the cluster holds."""
    requests, nodes = opening.requests, opening.nodes
    gpus = requests["gpus"] * requests["gpu_share"] * (opening.gpu_shortfall == "forbid")
    room = np.minimum(
        room_for(requests["cpu"], int(nodes["cpu"].sum())),
        room_for(gpus, int(nodes["gpus"].sum()) * MILLI),
    )
    room[are_uneven(requests)] = UNLIMITED  # its workers may each hold less
    workers: Ints = np.maximum(requests["workers"], np.minimum(requests["max_workers"], room))
    return workers


def room_for(amounts: Ints, capacity: int) -> Ints:
    return np.where(amounts, capacity // np.maximum(amounts, 1), UNLIMITED)
