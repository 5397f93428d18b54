import pytest

from schedlab_core.errors import InputError
from schedlab_core.settings.hardware import GpuOverride, gpu_spec


@pytest.mark.parametrize(
    ("name", "tdp_w", "memory_gib"),
    [
        ("T4", 70, 16),
        ("a10", 150, 24),
        ("A100", 400, 80),
        ("NVIDIA-A100-SXM4-40GB", 400, 40),
        ("A800-SXM4-80GB", 400, 80),
        ("V100M16", 300, 16),
        ("Tesla-V100-SXM2-16GB", 300, 16),
        ("NVIDIA H100 80GB HBM3", 700, 80),
        ("nvidia_a100_40gb", 400, 40),
        ("G2", 300, 32),
        ("A1000", 300, 32),
        ("", 300, 32),
    ],
)
def test_models_are_known_by_short_and_real_names(name, tdp_w, memory_gib):
    spec = gpu_spec(name, {})
    assert (spec.tdp_w, spec.memory_gib) == (tdp_w, memory_gib)


def test_an_override_of_the_real_name_comes_on_top_of_the_short_one():
    overrides = {"a100": GpuOverride(tdp_w=250, idle_w=40), "A100-PCIe": GpuOverride(tdp_w=300)}
    assert gpu_spec("A100", overrides)[:3] == (250, 40, 80)
    assert gpu_spec("A100-PCIE", overrides)[:3] == (300, 40, 80)
    assert gpu_spec("T4", overrides) == gpu_spec("T4", {})


def test_idle_power_above_tdp_is_refused():
    with pytest.raises(InputError, match=r"model\.gpus: A100 would draw more when idle"):
        gpu_spec("A100", {"A100": GpuOverride(tdp_w=50)})
