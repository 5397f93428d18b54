"""The kinds of hardware fault, what each does, and the `faults` and `checkpoints` sections."""

from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from schedlab_core.settings.section import Section
from schedlab_core.units import PositiveSeconds, Seconds

FaultKind = Literal[
    "xid_13",
    "xid_31",
    "xid_43",
    "xid_48",
    "xid_63",
    "xid_64",
    "xid_74",
    "xid_79",
    "xid_94",
    "xid_95",
    "xid_119",
    "node_crash",
    "link_down",
]


class Effect(NamedTuple):
    stops: Literal["nothing", "one_on_gpu", "all_on_gpu", "all_on_node", "spanning"]
    disables: Literal["nothing", "gpu", "node", "link"]


EFFECTS: dict[FaultKind, Effect] = {
    "xid_13": Effect("one_on_gpu", "nothing"),
    "xid_31": Effect("one_on_gpu", "nothing"),
    "xid_43": Effect("one_on_gpu", "nothing"),
    "xid_48": Effect("all_on_gpu", "gpu"),
    "xid_63": Effect("nothing", "nothing"),
    "xid_64": Effect("all_on_gpu", "gpu"),
    "xid_74": Effect("all_on_gpu", "gpu"),
    "xid_79": Effect("all_on_node", "node"),
    "xid_94": Effect("one_on_gpu", "nothing"),
    "xid_95": Effect("all_on_gpu", "gpu"),
    "xid_119": Effect("all_on_gpu", "gpu"),
    "node_crash": Effect("all_on_node", "node"),
    "link_down": Effect("spanning", "link"),
}


def xid_of(kind: str) -> int | None:
    return int(kind.removeprefix("xid_")) if kind.startswith("xid_") else None


# Jobs failed by hardware in Acme (arXiv 2403.07648): NVLink, CUDA, node, ECC, network.
_ACME_MIX: dict[FaultKind, float] = {
    "xid_74": 54,
    "xid_31": 21,
    "node_crash": 16,
    "xid_48": 12,
    "link_down": 12,
}
# Llama 3 (arXiv 2407.21783): GPU, HBM, software, network, and host maintenance with the rest.
# These are its 419 unexpected interruptions in 54 days on 2,048 nodes.
_LLAMA3_MIX: dict[FaultKind, float] = {
    "xid_79": 148,
    "xid_48": 72,
    "xid_13": 54,
    "link_down": 35,
    "node_crash": 32 + 78,
}
# Rate and mix. Meta's rates (arXiv 2410.21680) come with no mix, and Acme's mix with no rate.
PRESETS: dict[str, tuple[float | None, dict[FaultKind, float]]] = {
    "rsc-1": (6.50, _LLAMA3_MIX),
    "rsc-2": (2.34, _LLAMA3_MIX),
    "llama3": (3.8, _LLAMA3_MIX),
    "acme": (None, _ACME_MIX),
}
DEFAULT_REPAIR_S = 3600


class ScriptedFault(Section):
    """One fault at a set time."""

    time_s: Seconds
    kind: FaultKind
    node: str
    gpu: Annotated[int, Field(ge=0)] = 0
    """The device's index on its node, for an XID."""
    repair_s: Seconds | None = None


class Faults(Section):
    """Random and scripted hardware faults."""

    preset: Literal["rsc-1", "rsc-2", "llama3", "acme"] | None = None
    """A published rate and mix. `per_1000_node_days` and `mix` override it."""
    per_1000_node_days: Annotated[float, Field(ge=0, le=1e7)] | None = None
    """The rate of random faults."""
    mix: dict[FaultKind, Annotated[float, Field(ge=0)]] | None = None
    """Weights of the kinds of random fault; by default Llama 3's."""
    repair_s: Seconds | dict[FaultKind, Seconds] = DEFAULT_REPAIR_S
    """Time out of service, for all kinds or by kind (an hour for a kind not named)."""
    max_retries: Annotated[int, Field(ge=0, le=1_000_000)] = 100
    """A task that is interrupted more often fails."""
    events: list[ScriptedFault] = Field(default_factory=list)

    @property
    def rate(self) -> float:
        """Random faults per 1,000 node-days."""
        if self.per_1000_node_days is not None:
            return self.per_1000_node_days
        return (PRESETS[self.preset][0] or 0) if self.preset else 0

    @property
    def weights(self) -> dict[FaultKind, float]:
        """The mix, in a fixed order, so that the order of a file's keys changes no draw."""
        mix = PRESETS[self.preset or "llama3"][1] if self.mix is None else self.mix
        return {kind: mix[kind] for kind in EFFECTS if mix.get(kind)}

    def repair_time_s(self, kind: FaultKind) -> float:
        if isinstance(self.repair_s, dict):
            return self.repair_s.get(kind, DEFAULT_REPAIR_S)
        return self.repair_s

    @model_validator(mode="after")
    def _can_happen(self) -> Self:
        if not self.weights:
            raise ValueError("mix has no weight above 0; give one, or leave mix out")
        if self.per_1000_node_days is None and not self.rate and (self.mix or self.preset):
            raise ValueError("this mix comes with no rate; add per_1000_node_days")
        return self


class Checkpoints(Section):
    """How tasks save their work, against faults and preemption."""

    interval_s: PositiveSeconds | Literal["auto"] = "auto"
    """Work between checkpoints. `auto` is Young's √(2 × cost × the task's time between faults)."""
    cost_s: Seconds = 60
    """The pause that a checkpoint takes."""
    restart_s: Seconds = 0
    """Time that every start after the first takes before work resumes."""
