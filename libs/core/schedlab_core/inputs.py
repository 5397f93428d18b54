"""All that one trial depends on."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pyarrow as pa

from schedlab_core.protocol.opening import DOWNTIME
from schedlab_core.records import Records
from schedlab_core.settings.slurm import Site
from schedlab_core.settings.trial import Link, Policy, Reserved, SchedulerChoice, Settings
from schedlab_core.speed_table import SpeedTable

Stream = Literal["cluster", "workload", "faults", "policy", "telemetry", "scheduler"]
_STREAMS: tuple[Stream, ...] = ("cluster", "workload", "faults", "policy", "telemetry", "scheduler")


def random_stream(seed: int, stream: Stream) -> np.random.Generator:
    """Separate streams, so that every policy meets the same nodes, tasks and faults."""
    return np.random.default_rng([seed, _STREAMS.index(stream)])


@dataclass(frozen=True)
class TrialInputs:
    nodes: pa.Table
    """NODE_SCHEMA, in the order that settles ties."""
    tasks: pa.Table
    """TASK_SCHEMA, each with a submission time and a duration. Row order settles ties."""
    policy: Policy
    seed: int = 1
    settings: Settings = field(default_factory=Settings)
    reserved: Reserved = field(default_factory=Reserved)
    links: tuple[Link, ...] = ()
    profile: pa.Table | None = None
    """TASK_SCHEMA: the rows that the workload profile is counted from; by default `tasks`."""
    scheduler: SchedulerChoice = field(default_factory=SchedulerChoice)
    downtime: Records = field(default_factory=lambda: np.zeros(0, DOWNTIME))
    site: Site | None = None
    """The Slurm that the scheduler `slurm` is to be."""
    usable: float = 1
    """The share of the nodes' capacity that tasks can get."""
    speeds: SpeedTable | None = None
