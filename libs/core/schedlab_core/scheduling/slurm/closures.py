"""Reservations and downtime: stretches of time in which some nodes are closed to most jobs."""

import numpy as np

from schedlab_core.compiled import Struct, array, integer, small_kernel
from schedlab_core.protocol.node_rows import members_of
from schedlab_core.protocol.opening import Opening
from schedlab_core.records import NONE, Ints, Records, record
from schedlab_core.scheduling.slurm.node_sets import node_sets
from schedlab_core.settings.slurm import Site
from schedlab_core.units import NEVER, to_micros

CLOSURE = record("start end reservation flex nodes")  # downtime has the reservation NONE


class Closures(Struct):
    rows: Records = array(CLOSURE)  # by start
    node_sets: Ints = array(ndim=2)
    first: int = integer()  # those before it are over
    openings: Ints = array()  # when nodes open to some job, in order, and then NEVER
    opened: int = integer()

    def __init__(self, opening: Opening, site: Site) -> None:
        self.reservations = list(dict.fromkeys(each.name for each in site.reservations))
        places = {name: place for place, name in enumerate(self.reservations)}
        down: dict[tuple[int, int], list[tuple[int, int]]] = {}
        for node, start, end in opening.downtime.tolist():
            down.setdefault((start, end), []).append((node, node + 1))
        listed = [(start, end, NONE, False, runs) for (start, end), runs in down.items()]
        listed += [
            (to_micros(each.from_s), to_micros(each.to_s), places[each.name], each.flex, each.nodes)
            for each in site.reservations
        ]
        sets: dict[tuple[tuple[int, int], ...], int] = {}
        rows = [(*each[:4], sets.setdefault(tuple(each[4]), len(sets))) for each in sorted(listed)]
        openings = {NEVER, *(row[1] for row in rows), *(row[0] for row in rows if row[2] != NONE)}
        count = len(opening.nodes)
        super().__init__(
            rows=np.array(rows, CLOSURE),
            node_sets=node_sets((members_of(runs, count) for runs in sets), count),
            openings=np.array(sorted(openings)),
        )


@small_kernel
def pass_closures(closures: Closures, now: int) -> None:
    while closures.openings[closures.opened] <= now:
        closures.opened += 1
    rows, begun = closures.rows, closures.first
    while begun < len(rows) and rows[begun]["start"] <= now:
        begun += 1
    # Move up those that go on, so that a long one keeps no others in view.
    first = begun
    for at in range(begun - 1, closures.first - 1, -1):
        if rows[at]["end"] > now:
            first -= 1
            rows[first] = rows[at]
    closures.first = first


@small_kernel
def occurrence(closures: Closures, reservation: int, time: int) -> int:
    """The first of a reservation's that is not over by then, or NONE.

    A job that has missed them all runs like any other, where Slurm would hold it for good.
    """
    for at in range(closures.first, len(closures.rows) if reservation != NONE else 0):
        if closures.rows[at]["reservation"] == reservation and closures.rows[at]["end"] > time:
            return at
    return NONE


@small_kernel
def close_nodes(closures: Closures, nodes: Ints, reservation: int, start: int, end: int) -> int:
    """Take out the nodes that a job may not use in this time. Return when some reopen, or NEVER."""
    own, reopens = occurrence(closures, reservation, start), NEVER
    if own != NONE and not closures.rows[own]["flex"]:
        row = closures.rows[own]
        for word in range(len(nodes)):
            nodes[word] &= closures.node_sets[row["nodes"], word] * (row["start"] <= start)
        reopens = row["start"] if row["start"] > start else row["end"]
    for at in range(closures.first, len(closures.rows)):
        row = closures.rows[at]
        if row["start"] >= end:
            break
        if row["end"] > start and (reservation == NONE or row["reservation"] != reservation):
            for word in range(len(nodes)):
                closed = nodes[word] & closures.node_sets[row["nodes"], word]
                if own != NONE and row["reservation"] != NONE:  # reservations may overlap
                    closed &= ~closures.node_sets[closures.rows[own]["nodes"], word]
                nodes[word] ^= closed
                reopens = min(reopens, row["end"]) if closed else reopens
    return reopens
