"""The sections of an experiment that rule a trial once its nodes and tasks are drawn."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from schedlab_core.settings.activity import Telemetry
from schedlab_core.settings.faults import Checkpoints, Faults
from schedlab_core.settings.hardware import GpuOverride, NodePower
from schedlab_core.settings.section import Section
from schedlab_core.units import Cores, Mib, PositiveSeconds, Seconds

BASIC = "basic"
UNLISTED = "*"
"""The key of `queues` for every queue that is not listed."""

GpuShortfall = Literal["forbid", "slow", "slow_on_mismatch"]
WhenFull = Literal["wait", "reject"]
Backfill = Literal["greedy", "none", "easy"]
Preemption = Literal["none", "priority", "reclaim"]
Share = Annotated[float, Field(ge=0, lt=1)]


class Model(Section):
    """How tasks fit and run."""

    gpu_sharing: bool = True
    """Whether tasks may share a device. If not, a share takes a whole one."""
    gpu_shortfall: GpuShortfall = "forbid"
    """What happens on a node that lacks the GPUs that a task asks for."""
    slowdown: Annotated[float, Field(ge=1, le=1000)] = 3.6
    """The factor on the duration of a task that runs with none of its GPUs."""
    decision_delay_s: Seconds = 0
    """Time added to every start."""
    resume_s: Seconds = 0
    """What a task pays each time that it starts, resumes, moves or is resized."""
    decision_time_scale: Annotated[float, Field(ge=0, le=1e6)] = 0
    """Adds the policy's measured wall time, times this, to every start. Not reproducible."""
    max_time_s: PositiveSeconds | None = None
    """The simulated time at which a trial ends at the latest."""
    max_history_mib: Annotated[Mib, Field(ge=1)] = 2048
    """The memory that the record of restarts and faults may take. Past it, the trial fails."""
    power: NodePower = NodePower()
    gpus: dict[str, GpuOverride] = Field(default_factory=dict)
    """Figures of GPU models, over the built-in ones."""


class OrderChoice(Section):
    """A plugin's queue order and its parameters."""

    name: str
    params: dict[str, Any] = Field(default_factory=dict)


def _name_if_plain(order: str | OrderChoice) -> str | OrderChoice:
    return order.name if isinstance(order, OrderChoice) and not order.params else order


class BasicParams(Section):
    """The parameters of the scheduler `basic`."""

    order: Annotated[str | OrderChoice, AfterValidator(_name_if_plain)] = "fifo"
    """The order of the waiting queue, built in or from a plugin. Ties go by submission."""
    backfill: Backfill = "greedy"
    """Which tasks may pass a first one that cannot start."""
    preemption: Preemption = "none"
    """Whom a waiting task may evict."""

    @property
    def order_name(self) -> str:
        return self.order if isinstance(self.order, str) else self.order.name

    @property
    def order_params(self) -> dict[str, Any]:
        return {} if isinstance(self.order, str) else self.order.params


class Scheduling(BasicParams):
    """When tasks start. The policy chooses where. Only `basic` reads more than `when_full`."""

    when_full: WhenFull = "wait"
    """Whether a task that cannot start at once waits or is rejected."""


class Resources(Section):
    """Amounts over all of a queue's running tasks."""

    cpu: Cores | None = None
    memory_mib: Mib | None = None
    disk_mib: Mib | None = None
    gpus: Annotated[float, Field(ge=0, le=1e9)] | None = None


class Queue(Section):
    """A team's share of the cluster."""

    min: Resources = Resources()
    """What the queue may take back from others under `preemption: reclaim`."""
    max: Resources = Resources()
    """What the queue never exceeds."""
    weight: Annotated[float, Field(gt=0)] = 1
    """Its weight under `order: fair`."""

    @model_validator(mode="after")
    def _min_within_max(self) -> Self:
        for name in Resources.model_fields:
            low, high = getattr(self.min, name), getattr(self.max, name)
            if low is not None and high is not None and low > high:
                raise ValueError(
                    f"min.{name} ({low:g}) is above max.{name} ({high:g}); "
                    "lower the one or raise the other"
                )
        return self


class Reserved(Section):
    """Background load that never leaves, as shares of each node's capacity."""

    cpu: Share = 0
    memory: Share = 0
    disk: Share = 0
    containers: Annotated[int, Field(ge=0, le=1_000_000)] = 0


class Link(Section):
    """A two-way link between two zones."""

    zones: tuple[str, str]
    latency_s: Seconds = 0
    bandwidth_mbps: Annotated[float, Field(ge=0.001)] = 1000


class Measure(Section):
    """The part of a trial that is measured."""

    from_s: Seconds | None = None
    """Tasks submitted earlier, and earlier time, are left out of the measures."""
    to_s: Seconds | None = None
    """Tasks submitted later, and later time, are left out of the measures."""
    interval_s: PositiveSeconds | None = None
    """The step of the timeline. By default a round value that gives some hundreds of points."""

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.to_s is not None and self.to_s <= (self.from_s or 0):
            raise ValueError(f"to_s ({self.to_s:g}) must be after from_s ({self.from_s or 0:g})")
        return self


class Policy(Section):
    """A policy and its parameters."""

    name: str
    label: str = ""
    """What results call it; by default its name."""
    params: dict[str, Any] = Field(default_factory=dict)


class SchedulerChoice(Section):
    """A scheduler and its parameters."""

    name: str = BASIC
    label: str = ""
    """What results call it; by default its name."""
    params: dict[str, Any] = Field(default_factory=dict)


class Settings(Section):
    """The sections that an experiment passes to each trial as they are."""

    model: Model = Model()
    scheduling: Scheduling = Scheduling()
    queues: dict[str, Queue] = Field(default_factory=dict)
    """Limits by queue. `"*"` is each of the others; without it, every task's queue is listed."""
    faults: Faults | None = None
    checkpoints: Checkpoints | None = None
    measure: Measure = Measure()
    telemetry: Telemetry | None = None

    @property
    def listed_queues(self) -> list[str]:
        return [name for name in self.queues if name != UNLISTED]

    @property
    def allows_unlisted_queues(self) -> bool:
        return not self.queues or UNLISTED in self.queues

    def limits_of(self, queue: str) -> Queue:
        return self.queues.get(queue) or self.queues.get(UNLISTED) or Queue()
