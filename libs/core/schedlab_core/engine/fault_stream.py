"""A trial's faults in order of time. They depend on no policy."""

import heapq
from collections.abc import Iterator
from typing import NamedTuple

from schedlab_core.errors import InputError, suggest
from schedlab_core.inputs import random_stream
from schedlab_core.protocol.opening import Opening
from schedlab_core.records import NONE
from schedlab_core.settings.faults import FaultKind, Faults, ScriptedFault, xid_of
from schedlab_core.units import MICROS, NEVER, to_micros

MICROS_PER_1000_DAYS = 1000 * 86400 * MICROS
_BATCH = 256


class Fault(NamedTuple):
    time: int
    kind: FaultKind
    node: int
    gpu: int  # NONE unless it is an XID
    repair: int


def fault_stream(faults: Faults, opening: Opening, start: int) -> Iterator[Fault]:
    """Merge scripted and random faults. The random begin at `start`, the first submission."""
    nodes = {name: index for index, name in enumerate(opening.node_names)}
    scripted = [
        _scripted(faults, event, f"faults.events.{number}", nodes, opening)
        for number, event in enumerate(faults.events)
    ]
    scripted.sort(key=lambda fault: fault.time)
    return heapq.merge(scripted, _random(faults, opening, start), key=lambda fault: fault.time)


def _scripted(
    faults: Faults, event: ScriptedFault, key: str, nodes: dict[str, int], opening: Opening
) -> Fault:
    if event.node not in nodes:
        mend = suggest(event.node, opening.node_names)
        raise InputError(f"{key}.node: the cluster has no node {event.node!r}; {mend}")
    node, gpu = nodes[event.node], event.gpu if xid_of(event.kind) else NONE
    if gpu >= (gpus := opening.nodes["gpus"][node]):
        raise InputError(
            f"{key}.gpu: node {event.node!r} has {gpus} GPUs, counted from 0, so no GPU {gpu}"
        )
    repair_s = faults.repair_time_s(event.kind) if event.repair_s is None else event.repair_s
    return Fault(to_micros(event.time_s), event.kind, node, gpu, to_micros(repair_s))


def _random(faults: Faults, opening: Opening, start: int) -> Iterator[Fault]:
    """Draw from a Poisson process for each node. An XID on a node with no GPU is dropped."""
    gpus = opening.nodes["gpus"].tolist()
    kinds, total = list(faults.weights), sum(faults.weights.values())
    if not faults.rate or (not any(gpus) and all(map(xid_of, kinds))):
        return
    random = random_stream(opening.seed, "faults")
    chances = [weight / total for weight in faults.weights.values()]
    mean_gap = MICROS_PER_1000_DAYS / (faults.rate * len(gpus))
    time = 0.0
    while True:
        for gap, choice, node, place in zip(
            random.exponential(mean_gap, _BATCH).tolist(),
            random.choice(len(kinds), _BATCH, p=chances).tolist(),
            random.integers(len(gpus), size=_BATCH).tolist(),
            random.random(_BATCH).tolist(),
            strict=True,
        ):
            time += gap
            if start + time >= NEVER:
                return
            kind = kinds[choice]
            gpu = int(place * gpus[node]) if xid_of(kind) else NONE
            if gpu < gpus[node]:
                repair = to_micros(faults.repair_time_s(kind))
                yield Fault(start + round(time), kind, node, gpu, repair)
