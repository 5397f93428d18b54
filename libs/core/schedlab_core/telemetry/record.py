"""A finished trial's tables, as the arrays that the telemetry model reads."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from schedlab_core.inputs import random_stream
from schedlab_core.records import Flags, Floats, Ints
from schedlab_core.settings.activity import Telemetry
from schedlab_core.settings.faults import EFFECTS
from schedlab_core.settings.trial import Settings
from schedlab_core.telemetry.noise import Hashes, mix


def column(table: pa.Table, name: str, null: float | None = None) -> NDArray[Any]:
    values = table[name] if null is None else table[name].fill_null(null)
    return np.asarray(values.to_numpy())


def matches(table: pa.Table, name: str, values: Sequence[str]) -> Flags:
    return np.asarray(pc.is_in(table[name], pa.array(values, pa.string())).to_numpy(), bool)


class Record:
    """One trial: its tables by name, its settings and its seed."""

    def __init__(self, tables: Mapping[str, pa.Table], settings: Settings, seed: int) -> None:
        self.nodes, self.tasks = tables["nodes"], tables["tasks"]
        self.placements, self.faults = tables["placements"], tables["faults"]
        self.settings = settings
        self.telemetry = settings.telemetry or Telemetry()
        self.node_names: list[str] = self.nodes["node"].to_pylist()
        self.trial: int = self.nodes["trial"][0].as_py()
        self.end_s: float = pc.max(tables["timeline"]["time_s"]).as_py()
        # Time may run out before the first submission.
        self.start_s: float = min(pc.min(self.tasks["submit_s"]).as_py() or 0.0, self.end_s)
        salts = random_stream(seed, "telemetry").integers(2**63, size=(2, 1), dtype=np.uint64)
        self.gpu_salt: Hashes = salts[0]
        self._task_salt: Hashes = salts[1]

        # By placement.
        self.task_row: Ints = column(self.placements, "task_row")
        self.node_row: Ints = column(self.placements, "node_row")
        self.worker_counts: Ints = column(self.placements, "worker_count")
        self.started_s: Floats = column(self.placements, "start_s")
        self.ended_s: Floats = column(self.placements, "end_s")
        # What still runs at the trial's end is there in the last sample.
        still_runs = matches(self.placements, "outcome", ["running"])
        self.held_until_s: Floats = np.where(still_runs, np.inf, self.ended_s)

    def task_hashes(self, placements: Ints) -> Hashes:
        return mix(self._task_salt, self.task_row[placements])

    def elapsed(self, times: Floats) -> Floats:
        """Seconds of the trial so far. Counters run for this long."""
        return np.clip(times, self.start_s, self.end_s) - self.start_s

    def faults_that_disable(self, what: str) -> pa.Table:
        kinds = [kind for kind, effect in EFFECTS.items() if effect.disables == what]
        return self.faults.filter(matches(self.faults, "kind", kinds))

    @cached_property
    def gpu_counts(self) -> Ints:
        """The devices of each placement."""
        return np.asarray(pc.list_value_length(self.placements["gpu_indexes"]), np.int64)

    @cached_property
    def gpu_indexes(self) -> Ints:
        """The devices of all placements, one after another."""
        return np.asarray(pc.list_flatten(self.placements["gpu_indexes"]), np.int64)

    @cached_property
    def segment_number(self) -> Ints:
        """For each placement, a number that the workers of one segment share, rising from 0."""
        return np.asarray(np.cumsum(self.first_workers == 0) - 1)

    @cached_property
    def segment_key(self) -> Ints:
        """For each placement, a number that tells its segment from its task's others."""
        segment, attempt = (column(self.placements, name) for name in ("segment", "attempt"))
        return np.asarray(segment << 32 | attempt)

    @cached_property
    def first_workers(self) -> Ints:
        """Of each placement. One that holds a GPU has no other worker."""
        return column(self.placements, "worker")

    def pods(self, placements: Ints, workers: Ints) -> pa.Array:
        """Name a worker of each placement: by its task, and in a gang by its number too."""
        task = self.placements["task"].take(placements).combine_chunks()
        numbered = pc.binary_join_element_wise(task, pa.array(workers).cast(pa.string()), "-")
        return pc.if_else(self._in_gang[placements], numbered, task)

    @cached_property
    def _in_gang(self) -> Flags:
        sizes = np.bincount(self.segment_number, self.worker_counts)[self.segment_number]
        return np.asarray((column(self.tasks, "workers")[self.task_row] > 1) | (sizes > 1))

    @cached_property
    def namespaces(self) -> pa.Array:
        """Each placement's queue."""
        return self.tasks["queue"].combine_chunks().take(self.task_row)
