"""What nodes and GPUs draw, and the figures of known GPU models."""

import re
from collections.abc import Mapping
from typing import Annotated, NamedTuple

from pydantic import Field

from schedlab_core.errors import InputError
from schedlab_core.settings.section import Section
from schedlab_core.tables import canonical_gpu_model

Watts = Annotated[float, Field(ge=0, le=1e6)]


class NodePower(Section):
    """A node's draw without its GPUs: idle power, plus a part linear in allocated cores.

    The defaults are the 5th and 99th percentiles of the CPU servers of Acme's Seren cluster
    (522 W and 732 W), over the 128 cores that its nodes offer.
    """

    idle_w_per_core: Watts = 4.0
    busy_w_per_core: Watts = 1.6
    """What an allocated core draws above idle."""
    price_per_kwh: Annotated[float, Field(ge=0, le=1e12)] = 0
    """The price of energy, for `total_cost`. It covers the GPUs' too."""


class GpuSpec(NamedTuple):
    tdp_w: float
    idle_w: float
    memory_gib: float
    memory_mhz: int
    sm_mhz: int
    idle_sm_mhz: int
    idle_memory_mhz: int | None  # None: the clock never drops
    features: frozenset[str]  # what some DCGM fields need


class GpuOverride(Section):
    """Figures of one GPU model. Those left out stay as built in."""

    tdp_w: Watts | None = None
    """The draw at full activity."""
    idle_w: Watts | None = None
    """The draw with no activity."""
    memory_gib: Annotated[float, Field(gt=0, le=1e6)] | None = None
    memory_mhz: Annotated[int, Field(gt=0, le=1_000_000)] | None = None
    sm_mhz: Annotated[int, Field(gt=0, le=1_000_000)] | None = None


_PASCAL = frozenset({"memory_sensor", "nvlink"})
_VOLTA = _PASCAL | {"profiling"}
_AMPERE = _VOLTA | {"row_remapping"}

# From secondary sources. Most idle figures are assumptions.
GPU_SPECS = {
    "T4": GpuSpec(70, 10, 16, 5001, 1590, 300, 405, frozenset({"profiling"})),
    "A10": GpuSpec(150, 30, 24, 6252, 1695, 210, 405, _AMPERE - {"nvlink"}),
    "P100": GpuSpec(250, 25, 16, 715, 1329, 405, None, _PASCAL),
    "V100M16": GpuSpec(300, 30, 16, 877, 1530, 135, None, _VOLTA),
    "V100M32": GpuSpec(300, 30, 32, 877, 1530, 135, None, _VOLTA),
    "A100": GpuSpec(400, 62, 80, 1593, 1410, 210, None, _AMPERE),
    "H100": GpuSpec(700, 75, 80, 2619, 1980, 345, None, _AMPERE),
}
# With every feature, so that no series goes missing for want of a model's name.
UNKNOWN_GPU = GPU_SPECS["V100M32"]._replace(features=_AMPERE)
_SAME_CHIP = {"A800": "A100", "H800": "H100", "V100": "V100M32", "V100S": "V100M32"}
_MIG_PROFILE = re.compile(r"(?<![A-Z0-9])(?:([1-7])C\.)?([1-7])G[._]([1-9]\d{0,3})GB")
_MIG_PARTS = 7


def gpu_spec(model: str, overrides: Mapping[str, GpuOverride]) -> GpuSpec:
    """The figures of a model, by its short name (`A100`) or a real one (`Tesla-V100-SXM2-16GB`).

    An override of the short name covers the real ones; one of the real name comes on top.
    A MIG slice (`3g.40gb`) draws its sevenths of its GPU, which is an A100 unless it is named.
    """
    model = canonical_gpu_model(model)
    words = re.findall(r"[A-Z0-9]+", model)
    memory_gib = next((int(w[:-2]) for w in words if re.fullmatch(r"[1-9]\d{0,3}GB", w)), None)
    word = next((w for w in words if w in GPU_SPECS or w in _SAME_CHIP), None)
    if (profile := _MIG_PROFILE.search(model)) and not word:
        word = "A100"

    spec = GPU_SPECS[_SAME_CHIP.get(word, word)] if word else UNKNOWN_GPU
    if memory_gib:
        spec = spec._replace(memory_gib=memory_gib)
    by_name = {canonical_gpu_model(name): override for name, override in overrides.items()}

    def overridden(spec: GpuSpec, name: str | None) -> GpuSpec:
        given = by_name[name].model_dump(exclude_none=True) if name in by_name else {}
        return spec._replace(**given)

    spec = overridden(spec, word)
    if profile:
        part = int(profile[1] or profile[2]) / _MIG_PARTS
        spec = spec._replace(
            tdp_w=spec.tdp_w * part, idle_w=spec.idle_w * part, memory_gib=int(profile[3])
        )
    spec = overridden(spec, model)
    if spec.idle_w > spec.tdp_w:
        raise InputError(
            f"model.gpus: {model} would draw more when idle ({spec.idle_w:g} W) than when busy "
            f"({spec.tdp_w:g} W); set both idle_w and tdp_w"
        )
    return spec
