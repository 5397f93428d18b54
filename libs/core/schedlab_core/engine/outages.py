"""Faults and repairs as they fall due. They are rare, so this part is plain Python."""

import heapq
from collections import Counter
from typing import NamedTuple

import numpy as np

from schedlab_core.engine.fault_stream import Fault, fault_stream
from schedlab_core.engine.interruptions import Impact, apply_change, interrupt_tasks
from schedlab_core.engine.state import EngineState
from schedlab_core.errors import TrialError
from schedlab_core.model.cluster import Cluster
from schedlab_core.protocol.events import (
    EVENT,
    GPU_FAILED,
    GPU_REPAIRED,
    LINK_FAILED,
    LINK_REPAIRED,
    NODE_FAILED,
    NODE_REPAIRED,
    TASK_INTERRUPTED,
)
from schedlab_core.protocol.opening import Opening
from schedlab_core.records import NONE, Records
from schedlab_core.settings.faults import EFFECTS, Faults
from schedlab_core.units import MILLI, NEVER

MAX_FAULTS = 1_000_000
_FAILURES = {
    "node": NODE_FAILED,
    "gpu": GPU_FAILED,
    "link": LINK_FAILED,
}
_REPAIRS = {
    "node": NODE_REPAIRED,
    "gpu": GPU_REPAIRED,
    "link": LINK_REPAIRED,
}


class Part(NamedTuple):
    """What a fault takes out of service."""

    kind: str
    node: int
    gpu: int


class FaultRecord(NamedTuple):
    fault: Fault
    repaired: int
    victims: list[int]


class Outages:
    def __init__(self, faults: Faults, opening: Opening, state: EngineState) -> None:
        self.records: list[FaultRecord] = []
        start = int(state.tasks["submit"][0]) if len(state.tasks) else 0
        usable = state.cluster.nodes["gpus"]  # a GPU that is withheld can hit no task
        coming = fault_stream(faults, opening, start)
        self._stream = (fault for fault in coming if fault.gpu < usable[fault.node])
        self._coming = next(self._stream, None)
        self._repairs: list[tuple[int, Part]] = []
        self._causes: Counter[Part] = Counter()  # a part is out until its last repair ends
        self._events: list[tuple[int, ...]] = []
        self._impact = Impact(
            state=state,
            max_retries=faults.max_retries,
            victims=np.empty(len(state.tasks), np.int64),
            change=np.zeros(1, EVENT),
        )
        self._interrupt_tasks = interrupt_tasks.bind(self._impact).run
        self._apply_change = apply_change.bind(self._impact).run

    @property
    def next_time(self) -> int:
        repair = self._repairs[0][0] if self._repairs else NEVER
        return min(repair, self._coming.time if self._coming else NEVER)

    @property
    def under_repair(self) -> bool:
        return bool(self._repairs)

    @property
    def last_repair(self) -> int:
        """When every part that is out now will be back."""
        return max(self._repairs)[0]

    def apply(self, now: int) -> Records:
        """Make the repairs, then the faults, of this instant, and return their events."""
        self._events = []
        while self._repairs and self._repairs[0][0] == now:
            _, part = heapq.heappop(self._repairs)
            self._causes[part] -= 1
            if not self._causes[part]:
                del self._causes[part]
                self._change(now, _REPAIRS[part.kind], part)
        while self._coming and self._coming.time == now:
            self._apply_fault(self._coming)
            self._coming = next(self._stream, None)
        return np.array(self._events, EVENT)

    def repair_all(self, cluster: Cluster) -> None:
        """Put every part back in service, in a copy of the trial's cluster."""
        cluster.nodes["up"] = cluster.nodes["link_up"] = 1
        for part in self._causes:
            if part.kind == "gpu":
                cluster.shares[part.node, part.gpu] = MILLI
                cluster.nodes["widest_share"][part.node] = MILLI
                cluster.nodes["empty_gpus"][part.node] += 1

    def _apply_fault(self, fault: Fault) -> None:
        if len(self.records) == MAX_FAULTS:
            raise TrialError(
                f"the trial met more than {MAX_FAULTS:,} faults; "
                "lower faults.per_1000_node_days, or set model.max_time_s"
            )
        effect = EFFECTS[fault.kind]
        victims = self._stop_tasks(fault) if effect.stops != "nothing" else []
        self._events += [_event(fault.time, TASK_INTERRUPTED, task) for task in victims]
        repaired = fault.time
        if effect.disables != "nothing" and fault.repair:
            repaired += fault.repair
            part = Part(effect.disables, fault.node, fault.gpu if effect.disables == "gpu" else 0)
            heapq.heappush(self._repairs, (repaired, part))
            self._causes[part] += 1
            if self._causes[part] == 1:
                self._change(fault.time, _FAILURES[part.kind], part)
        self.records.append(FaultRecord(fault, repaired, victims))

    def _stop_tasks(self, fault: Fault) -> list[int]:
        impact, stops = self._impact, EFFECTS[fault.kind].stops
        impact.fault, impact.node = len(self.records), fault.node
        impact.gpu = fault.gpu if stops in ("one_on_gpu", "all_on_gpu") else NONE
        impact.only_one = stops == "one_on_gpu"
        impact.only_spanning = stops == "spanning"
        return sorted(impact.victims[: self._interrupt_tasks()].tolist())

    def _change(self, now: int, kind: int, part: Part) -> None:
        event = _event(now, kind, 0, part.node, part.gpu)
        self._impact.change[0] = event
        self._apply_change()
        self._events.append(event)


def _event(time: int, kind: int, task: int, node: int = 0, gpu: int = 0) -> tuple[int, ...]:
    return time, kind, task, node, gpu, 0, 0, 0, 0, 0  # the rest is for submissions
