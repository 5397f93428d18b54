"""What nodes and GPUs draw, and the figures of known GPU models."""

from collections.abc import Mapping
from typing import Annotated, NamedTuple

from pydantic import Field

from schedlab_core.model.section import Section
from schedlab_core.model.tables import canonical_gpu_model

Watts = Annotated[float, Field(ge=0, le=1e6)]


class NodePower(Section):
    """A node's draw without its GPUs: idle power, plus a part linear in allocated cores.

    The defaults are the 5th and 99th percentiles of the CPU servers of Acme's Seren cluster
    (522 W and 732 W), over the 128 cores that its nodes offer.
    """

    idle_w_per_core: Watts = 4.0
    busy_w_per_core: Watts = 1.6
    """What an allocated core draws above idle."""


class GpuSpec(NamedTuple):
    tdp_w: float
    idle_w: float
    memory_gib: float
    memory_mhz: int
    sm_mhz: int


class GpuOverride(Section):
    """Figures of one GPU model. Those left out stay as built in."""

    tdp_w: Watts | None = None
    idle_w: Watts | None = None
    memory_gib: Annotated[float, Field(gt=0)] | None = None
    memory_mhz: Annotated[int, Field(gt=0)] | None = None
    sm_mhz: Annotated[int, Field(gt=0)] | None = None


GPU_SPECS = {
    "T4": GpuSpec(70, 10, 16, 5001, 1590),
    "A10": GpuSpec(150, 30, 24, 6252, 1695),
    "P100": GpuSpec(250, 25, 16, 715, 1329),
    "V100M16": GpuSpec(300, 30, 16, 877, 1530),
    "V100M32": GpuSpec(300, 30, 32, 877, 1530),
    "A100": GpuSpec(400, 62, 80, 1593, 1410),
    "H100": GpuSpec(700, 75, 80, 2619, 1980),
}
UNKNOWN_GPU = GPU_SPECS["V100M32"]


def gpu_spec(model: str, overrides: Mapping[str, GpuOverride]) -> GpuSpec:
    spec = GPU_SPECS.get(model, UNKNOWN_GPU)
    for name, override in overrides.items():
        if canonical_gpu_model(name) == model:
            spec = spec._replace(**override.model_dump(exclude_none=True))
    return spec
