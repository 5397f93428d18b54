"""The `telemetry` section: how hard tasks work what they hold."""

from functools import cache
from typing import Annotated, Any, NamedTuple, Self

from pydantic import Field, model_validator

from schedlab_core.errors import suggest
from schedlab_core.settings.section import Section
from schedlab_core.units import PositiveSeconds

Ratio = Annotated[float, Field(ge=0, le=1)]
MibPerSecond = Annotated[float, Field(ge=0, le=1e7)]
DEFAULT_PROFILE = "llm-training"


class Phase(Section):
    """One part of the cycle that a task repeats. GPU figures are for a whole device."""

    seconds: PositiveSeconds
    """Its typical length."""
    power: Ratio
    """The share of (TDP − idle) that the GPU draws above idle."""
    sm: Ratio
    """The share of time that the streaming multiprocessors are active."""
    util: Ratio | None = None
    """The share of time that any kernel runs. By default 1, or 0 if `sm` is 0."""
    occupancy: Ratio = 0
    """The share of warp slots in use."""
    tensor: Ratio = 0
    """The share of time that the tensor cores are active."""
    dram: Ratio = 0
    """The share of time that the GPU's memory is read or written."""
    encoder: Ratio = 0
    """Use of the video encoder."""
    decoder: Ratio = 0
    """Use of the video decoder."""
    pcie_rx_mib_s: MibPerSecond = 0
    """Traffic from the host to the GPU."""
    pcie_tx_mib_s: MibPerSecond = 0
    """Traffic from the GPU to the host."""
    nvlink_mib_s: MibPerSecond = 0
    """Traffic of each GPU, both ways together, if the task has several on the node."""
    infiniband_mib_s: MibPerSecond = 0
    """Traffic of each GPU, each way, if the task spans nodes."""
    cpu: Ratio = 0
    """The share of the requested cores in use."""

    def level(self, name: str) -> float:
        value: float | None = getattr(self, name)
        return float(self.sm > 0) if value is None else value


class ProfileOverride(Section):
    """An activity profile. What it leaves out comes from its base."""

    base: str | None = None
    """A built-in profile. By default the one of the same name, or else llm-training."""
    phases: Annotated[list[Phase], Field(min_length=1, max_length=100)] | None = None
    """The cycle that a task repeats from its start to its end."""
    gpu_memory: tuple[Ratio, Ratio] | None = None
    """The least and the most of a GPU's memory that a task fills; each draws its own."""
    host_memory: Ratio | None = None
    """The share of the requested memory in use."""
    spread: Ratio | None = None
    """How far tasks differ from the phases' figures, either way. Power does not differ."""
    ripple: Ratio | None = None
    """How far a GPU's figures swing within a phase, either way."""

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if self.base is not None and self.base not in BUILT_IN_PROFILES:
            mend = suggest(self.base, BUILT_IN_PROFILES)
            raise ValueError(f"base {self.base!r} is not a built-in profile; {mend}")
        if self.gpu_memory and self.gpu_memory[0] > self.gpu_memory[1]:
            raise ValueError("gpu_memory is [least, most]; swap its values")
        return self


class Profile(NamedTuple):
    phases: list[Phase]
    gpu_memory: tuple[float, float]
    host_memory: float
    spread: float
    ripple: float


def _phases(**columns: list[float]) -> list[dict[str, float]]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


BUILT_IN_PROFILES: dict[str, dict[str, Any]] = {
    # Fitted to the quantiles of Acme's Kalos cluster, and of Seren for InfiniBand.
    "llm-training": {
        "phases": _phases(  # forward pass, backward pass, exchange of gradients
            seconds=[3, 5.4, 3.6],
            power=[1, 0.92, 0.11],
            sm=[0.9, 0.73, 0.28],
            util=[1, 1, 0.97],
            occupancy=[0.31, 0.21, 0.08],
            tensor=[0.31, 0.21, 0.04],
            dram=[0.4, 0.46, 0.12],
            pcie_rx_mib_s=[300, 100, 600],
            pcie_tx_mib_s=[40, 100, 600],
            nvlink_mib_s=[4000, 6000, 12000],
            infiniband_mib_s=[0, 200, 1200],
            cpu=[0.3, 0.3, 0.36],
        ),
        "gpu_memory": (0.64, 0.92),
        "host_memory": 0.2,
        "spread": 0.12,
        "ripple": 0.12,
    },
    # Assumed: no public telemetry of a serving cluster was at hand.
    "inference": {
        "phases": _phases(  # reading prompts, generating tokens, few requests
            seconds=[1, 5, 4],
            power=[0.9, 0.55, 0.05],
            sm=[0.85, 0.45, 0.03],
            util=[1, 0.9, 0.08],
            occupancy=[0.35, 0.15, 0.01],
            tensor=[0.5, 0.08, 0.005],
            dram=[0.3, 0.6, 0.03],
            pcie_rx_mib_s=[120, 30, 2],
            pcie_tx_mib_s=[10, 20, 1],
            nvlink_mib_s=[6000, 1500, 50],
            infiniband_mib_s=[300, 60, 2],
            cpu=[0.5, 0.3, 0.05],
        ),
        "gpu_memory": (0.85, 0.92),
        "host_memory": 0.3,
        "spread": 0.25,
        "ripple": 0.15,
    },
    "idle": {
        "phases": _phases(seconds=[60], power=[0], sm=[0], cpu=[0.01]),
        "gpu_memory": (0.005, 0.03),
        "host_memory": 0.05,
        "spread": 0,
        "ripple": 0,
    },
}


class Telemetry(Section):
    """The activity that tasks show on what they hold. It sets GPU energy, and no placement."""

    profile: str = DEFAULT_PROFILE
    """llm-training, inference, idle, or one of `profiles`."""
    queues: dict[str, str] = Field(default_factory=dict)
    """The profile of each queue that differs."""
    profiles: dict[str, ProfileOverride] = Field(default_factory=dict)
    """Changes to the built-in profiles, and profiles of your own."""
    inlet_c: Annotated[float, Field(ge=0, le=100)] = 29
    """The mean temperature of an idle GPU."""

    def profile_name(self, queue: str) -> str:
        return self.queues.get(queue, self.profile)

    def resolve(self, name: str) -> Profile:
        override = self.profiles.get(name, ProfileOverride())
        base = override.base or (name if name in BUILT_IN_PROFILES else DEFAULT_PROFILE)
        return _built_in(base)._replace(**_given(override))

    @model_validator(mode="after")
    def _names_exist(self) -> Self:
        known = [*BUILT_IN_PROFILES, *self.profiles]
        for name in (self.profile, *self.queues.values()):
            if name not in known:
                raise ValueError(f"no profile is named {name!r}; {suggest(name, known)}")
        return self


@cache
def _built_in(name: str) -> Profile:
    return Profile(**_given(ProfileOverride.model_validate(BUILT_IN_PROFILES[name])))


def _given(override: ProfileOverride) -> dict[str, Any]:
    return {key: value for key, value in override if key != "base" and value is not None}


def mean_activity(telemetry: Telemetry | None, queue: str) -> float:
    """The mean share of (TDP − idle) that a GPU draws while a task of this queue holds it."""
    telemetry = telemetry or Telemetry()
    phases = telemetry.resolve(telemetry.profile_name(queue)).phases
    return sum(p.seconds * p.power for p in phases) / sum(p.seconds for p in phases)
