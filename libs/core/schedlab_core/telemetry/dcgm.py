"""The fields of NVIDIA's dcgm-exporter 4.5.3-4.8.2, with its names, types and units."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from schedlab_core.memory import MIB
from schedlab_core.records import Floats
from schedlab_core.telemetry.gpus import GpuReadings

_OFF_THE_BUS = 79
_UNCORRECTABLE = (48, 64, 94, 95)
_ERRORS_TO_REMAP = 2


class Field(NamedTuple):
    name: str
    kind: str
    help: str
    formula: Callable[[GpuReadings], NDArray[Any]]
    needs: str = ""
    """A feature, without which a GPU model lacks the field."""
    decimals: int = 0

    @property
    def short_name(self) -> str:
        return self.name.split("_", 3)[3]

    def read(self, at: GpuReadings) -> Floats:
        """Return the values, with NaN where the exporter has no sample."""
        values: Floats = self.formula(at).astype(np.float64).round(self.decimals)
        silent = at.node_is_down
        if self.short_name == "XID_ERRORS":
            # Its last word stays up, or nothing would tell which device took the node down.
            silent = silent & ~at.awaits_repair(_OFF_THE_BUS)
        if self.needs:
            silent = silent | ~at.gpus.have(self.needs, at.unit)
        values[silent] = np.nan
        return values


def _percent(ratio: Floats) -> Floats:
    # Upward, so that a small share of a busy device does not read as idle.
    return np.ceil(np.round(100 * ratio, 6))


FIELDS = (
    Field(
        "DCGM_FI_DEV_CORRECTABLE_REMAPPED_ROWS",
        "counter",
        "Rows remapped after correctable errors.",
        lambda at: at.count(63),
        needs="row_remapping",
    ),
    Field(
        "DCGM_FI_DEV_DEC_UTIL",
        "gauge",
        "Use of the video decoder, in percent.",
        lambda at: _percent(at.ratio("decoder")),
    ),
    Field(
        "DCGM_FI_DEV_ECC_DBE_AGG_TOTAL",
        "counter",
        "Double-bit memory errors, persistent count.",
        lambda at: at.count(*_UNCORRECTABLE),
    ),
    Field(
        "DCGM_FI_DEV_ECC_DBE_VOL_TOTAL",
        "counter",
        "Double-bit memory errors, volatile count.",
        lambda at: at.count(*_UNCORRECTABLE),
    ),
    Field(
        "DCGM_FI_DEV_ECC_SBE_AGG_TOTAL",
        "counter",
        "Single-bit memory errors, persistent count.",
        lambda at: _ERRORS_TO_REMAP * at.count(63),
    ),
    Field(
        "DCGM_FI_DEV_ECC_SBE_VOL_TOTAL",
        "counter",
        "Single-bit memory errors, volatile count.",
        lambda at: _ERRORS_TO_REMAP * at.count(63),
    ),
    Field(
        "DCGM_FI_DEV_ENC_UTIL",
        "gauge",
        "Use of the video encoder, in percent.",
        lambda at: _percent(at.ratio("encoder")),
    ),
    Field(
        "DCGM_FI_DEV_FB_FREE",
        "gauge",
        "Free GPU memory, in MiB.",
        lambda at: at.gpus.memory_mib[at.unit] - at.memory_used_mib,
    ),
    Field(
        "DCGM_FI_DEV_FB_USED",
        "gauge",
        "Used GPU memory, in MiB.",
        lambda at: at.memory_used_mib,
    ),
    Field(
        "DCGM_FI_DEV_GPU_TEMP",
        "gauge",
        "GPU temperature, in degrees Celsius.",
        lambda at: at.temperature_c,
    ),
    Field(
        "DCGM_FI_DEV_GPU_UTIL",
        "gauge",
        "Time in which any kernel runs, in percent.",
        lambda at: _percent(at.busy),
    ),
    Field(
        "DCGM_FI_DEV_MEMORY_TEMP",
        "gauge",
        "Memory temperature, in degrees Celsius.",
        lambda at: at.memory_temperature_c,
        needs="memory_sensor",
    ),
    Field(
        "DCGM_FI_DEV_MEM_CLOCK",
        "gauge",
        "Memory clock, in MHz.",
        lambda at: at.clock(at.gpus.memory_mhz, at.gpus.idle_memory_mhz),
    ),
    Field(
        "DCGM_FI_DEV_MEM_COPY_UTIL",
        "gauge",
        "Time in which memory is read or written, in percent.",
        lambda at: _percent(at.ratio("dram")),
    ),
    Field(
        "DCGM_FI_DEV_NVLINK_BANDWIDTH_TOTAL",
        "counter",
        "NVLink traffic both ways, in thousands of KiB a second. A rate, whatever its type says.",
        lambda at: at.nvlink_mib_s() * 1.024,
    ),
    Field(
        "DCGM_FI_DEV_PCIE_REPLAY_COUNTER",
        "counter",
        "PCIe packets sent again.",
        lambda at: at.count(_OFF_THE_BUS),
    ),
    Field(
        "DCGM_FI_DEV_POWER_USAGE",
        "gauge",
        "Power draw, in watts.",
        lambda at: at.power_w,
        decimals=6,
    ),
    Field(
        "DCGM_FI_DEV_ROW_REMAP_FAILURE",
        "gauge",
        "1 from a failed row remapping until repair.",
        lambda at: at.awaits_repair(64),
        needs="row_remapping",
    ),
    Field(
        "DCGM_FI_DEV_SM_CLOCK",
        "gauge",
        "SM clock, in MHz.",
        lambda at: at.clock(at.gpus.sm_mhz, at.gpus.idle_sm_mhz),
    ),
    Field(
        "DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION",
        "counter",
        "Energy since the trial began, in millijoules.",
        lambda at: at.energy_mj,
    ),
    Field(
        "DCGM_FI_DEV_UNCORRECTABLE_REMAPPED_ROWS",
        "counter",
        "Rows remapped after uncorrectable errors.",
        lambda at: at.count(48, 94, 95),
        needs="row_remapping",
    ),
    Field(
        "DCGM_FI_DEV_VGPU_LICENSE_STATUS",
        "gauge",
        "1 for a licensed virtual GPU. These are physical ones.",
        lambda at: np.zeros(len(at.points)),
    ),
    Field(
        "DCGM_FI_DEV_XID_ERRORS",
        "gauge",
        "The code of the last XID error, or 0. It stays set after repair.",
        lambda at: at.gpus.xids.last(at.points),
    ),
    Field(
        "DCGM_FI_PROF_DRAM_ACTIVE",
        "gauge",
        "Share of time in which memory is read or written.",
        lambda at: at.ratio("dram"),
        needs="profiling",
        decimals=6,
    ),
    Field(
        "DCGM_FI_PROF_GR_ENGINE_ACTIVE",
        "gauge",
        "Share of time in which the graphics engine is active.",
        lambda at: at.busy,
        needs="profiling",
        decimals=6,
    ),
    Field(
        "DCGM_FI_PROF_PCIE_RX_BYTES",
        "gauge",
        "PCIe traffic into the GPU, in bytes a second.",
        lambda at: MIB * at.rate("pcie_rx_mib_s"),
        needs="profiling",
    ),
    Field(
        "DCGM_FI_PROF_PCIE_TX_BYTES",
        "gauge",
        "PCIe traffic out of the GPU, in bytes a second.",
        lambda at: MIB * at.rate("pcie_tx_mib_s"),
        needs="profiling",
    ),
    Field(
        "DCGM_FI_PROF_PIPE_TENSOR_ACTIVE",
        "gauge",
        "Share of time in which the tensor cores are active.",
        lambda at: np.minimum(at.ratio("tensor"), at.sm_active),
        needs="profiling",
        decimals=6,
    ),
    Field(
        "DCGM_FI_PROF_SM_ACTIVE",
        "gauge",
        "Share of time in which an SM has work.",
        lambda at: at.sm_active,
        needs="profiling",
        decimals=6,
    ),
    Field(
        "DCGM_FI_PROF_SM_OCCUPANCY",
        "gauge",
        "Share of warp slots in use.",
        lambda at: np.minimum(at.ratio("occupancy"), at.sm_active),
        needs="profiling",
        decimals=6,
    ),
)

_BY_SHORT_NAME = {field.short_name: field for field in FIELDS}
SHORT_NAMED = tuple(
    _BY_SHORT_NAME[name]
    for name in (
        *("FB_FREE", "FB_USED", "GPU_TEMP", "GPU_UTIL", "MEMORY_TEMP", "MEM_CLOCK"),
        *("MEM_COPY_UTIL", "POWER_USAGE", "SM_CLOCK", "XID_ERRORS", "DRAM_ACTIVE"),
        *("PIPE_TENSOR_ACTIVE", "SM_ACTIVE", "SM_OCCUPANCY"),
    )
)
"""The fields that the Acme traces know by a short name."""
