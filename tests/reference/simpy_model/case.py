"""What the model is given. Units: microseconds, millicores, MiB and thousandths of a GPU."""

import math
from dataclasses import dataclass, field

SECOND = 1_000_000


@dataclass(frozen=True)
class Node:
    name: str
    cpu: int
    memory: int | None = None  # None: unlimited
    disk: int | None = None
    gpus: int = 0
    gpu_model: str = ""
    labels: tuple[str, ...] = ()
    zone: str = ""
    bandwidth_mbps: float = 1000
    price: float = 0
    mixed: tuple[str, ...] = ()  # the model of each device, in place of `gpu_model`

    @property
    def device_models(self):
        return self.mixed or (self.gpu_model,) * self.gpus


@dataclass(frozen=True)
class Task:
    name: str
    submit: int
    duration: float  # math.inf: it never ends
    cpu: int
    memory: int = 0
    disk: int = 0
    gpu: int = 0  # under 1,000 a share of one device
    gpu_models: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    workers: int = 1
    min_workers: int = 0  # 0: as many as `workers`
    max_workers: int = 0
    shrunk: bool = False  # it asked for more workers than this
    spread: bool = False
    transmit: int = 0
    estimate: int | None = None
    queue: str = "default"
    priority: int = 0
    image: str = ""
    image_mib: int = 0
    data_zone: str = ""
    data_mib: int = 0


@dataclass(frozen=True)
class Queue:
    """Limits by resource: cpu, memory, disk or gpu."""

    min: dict[str, int] = field(default_factory=dict)
    max: dict[str, int] = field(default_factory=dict)
    weight: float = 1


@dataclass(frozen=True)
class Link:
    zones: tuple[str, str]
    latency: int
    bandwidth_mbps: float


@dataclass(frozen=True)
class Fault:
    time: int
    kind: str
    node: str
    gpu: int = 0
    repair: int = 0


@dataclass(frozen=True)
class Downtime:
    row: int
    start: int
    end: int


@dataclass(frozen=True)
class Checkpoints:
    interval: int
    cost: int
    restart: int = 0


@dataclass(frozen=True)
class Case:
    nodes: tuple[Node, ...]
    tasks: tuple[Task, ...]
    policy: str = "lrp"
    when_full: str = "wait"
    order: str = "fifo"
    backfill: str = "greedy"
    preemption: str = "none"
    queues: dict[str, Queue] = field(default_factory=dict)
    gpu_sharing: bool = True
    gpu_shortfall: str = "forbid"
    slowdown: float = 3.6
    decision_delay: int = 0
    resume: int = 0
    max_time: float = math.inf
    reserved: dict[str, float] = field(default_factory=dict)  # shares of cpu, memory and disk
    reserved_containers: int = 0
    links: tuple[Link, ...] = ()
    faults: tuple[Fault, ...] = ()
    downtime: tuple[Downtime, ...] = ()
    max_retries: int = 100
    checkpoints: Checkpoints | None = None
    measured: tuple[int, float] = (0, math.inf)  # from and to
    interval: int = 2 * SECOND
    idle_w_per_core: float = 4
    busy_w_per_core: float = 2
    gpu_idle_w: float = 32
    gpu_tdp_w: float = 288
    gpu_activity: float = 0.75
