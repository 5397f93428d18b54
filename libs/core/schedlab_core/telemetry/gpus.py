"""The readings of a trial's GPUs, from their tasks and their faults."""

from collections import Counter
from functools import cached_property
from itertools import chain

import numpy as np

from schedlab_core.gpu_layouts import model_counts
from schedlab_core.records import Flags, Floats, Ints
from schedlab_core.settings.hardware import gpu_spec
from schedlab_core.telemetry.lookup import Events, Points, Spans, ranges
from schedlab_core.telemetry.noise import mix, signed, uuid_text
from schedlab_core.telemetry.record import Record, column
from schedlab_core.telemetry.work import Meter, Moments, Work

# Temperature follows the mean power over these past seconds, with these weights.
THERMAL_LAG = ((20, 0.4), (120, 0.6))
# How far a device is from the mean when idle, and how far it warms from idle to TDP, in °C.
_INLET_SPREAD = 4
_RISE, _RISE_SPREAD = 29, 12
# Its memory is warmer when idle, and warms less.
_MEMORY_ABOVE_INLET, _MEMORY_RISE = 14, 0.65

_INLET, _COOLING, _UUID = range(3)


class Gpus:
    """Every device of the cluster, numbered through the nodes in order."""

    def __init__(self, record: Record) -> None:
        self.record = record
        counts = column(record.nodes, "gpus")
        self.first_of_node: Ints = np.cumsum(counts) - counts
        self.node, self.index = ranges(np.zeros_like(counts), counts)
        texts, of_node = np.unique(column(record.nodes, "gpu_model"), return_inverse=True)
        layouts = [list(Counter(model_counts(text, 1)).elements()) for text in texts]
        models, places = np.unique(np.array([*chain(*layouts)], object), return_inverse=True)
        sizes = np.array([len(layout) for layout in layouts])
        first, last = (sizes.cumsum() - less for less in (sizes, 1))
        kind = of_node[self.node]
        self.models: list[str] = models.tolist()
        self.model: Ints = places[np.minimum(first[kind] + self.index, last[kind])]
        self._specs = [gpu_spec(model, record.settings.model.gpus) for model in self.models]

        self.idle_w = self.figure("idle_w")
        self.range_w = self.figure("tdp_w") - self.idle_w
        self.memory_mib: Floats = np.rint(self.figure("memory_gib") * 1024)
        self.sm_mhz, self.memory_mhz = self.figure("sm_mhz"), self.figure("memory_mhz")
        # A clock that never drops has no idle figure, which `fmin` passes over.
        self.idle_sm_mhz = np.fmin(self.figure("idle_sm_mhz"), self.sm_mhz)
        self.idle_memory_mhz = np.fmin(self.figure("idle_memory_mhz"), self.memory_mhz)
        self._hashes = mix(record.gpu_salt, np.arange(len(self)))
        self.inlet_c = record.telemetry.inlet_c + _INLET_SPREAD * signed(self._hashes, _INLET)
        self.rise_c = _RISE + _RISE_SPREAD * signed(self._hashes, _COOLING)

        placement = np.repeat(np.arange(len(record.gpu_counts)), record.gpu_counts)
        device = self.first_of_node[record.node_row[placement]] + record.gpu_indexes
        self.work = Work(record, placement, device)
        self.share: Floats = column(record.placements, "gpu_share")[placement]
        milliwatts = 1000 * self.share * self.range_w[device]
        self.energy = Meter(self.work, "power", milliwatts, ripple=True)

        on_gpu = column(record.faults, "gpu", -1) >= 0
        faults = record.faults.filter(on_gpu)
        self._xid: Ints = column(faults, "xid", 0)
        self._xid_s: Floats = column(faults, "time_s")
        self._xid_until_s: Floats = column(faults, "repaired_s")
        self._xid_device: Ints = self.first_of_node[column(faults, "node_row")]
        self._xid_device += column(faults, "gpu", 0)
        self.xids = Events(self._xid_device, self._xid_s, self._xid)

    def __len__(self) -> int:
        return len(self.node)

    def figure(self, name: str) -> Floats:
        return np.array([getattr(spec, name) for spec in self._specs], np.float64)[self.model]

    def have(self, feature: str, devices: Ints) -> Flags:
        return np.array([feature in spec.features for spec in self._specs])[self.model[devices]]

    def uuids(self) -> list[str]:
        return [f"GPU-{text}" for text in uuid_text(mix(self._hashes, _UUID))]

    def occurrences(self, *xids: int) -> Events:
        rows = np.isin(self._xid, xids)
        return Events(self._xid_device[rows], self._xid_s[rows])

    def awaiting_repair(self, xid: int) -> Spans:
        rows = self._xid == xid
        return Spans(self._xid_device[rows], self._xid_s[rows], self._xid_until_s[rows])

    @cached_property
    def outages(self) -> Spans:
        """When each device's node was down."""
        faults = self.record.faults_that_disable("node")
        node = column(faults, "node_row")
        first = self.first_of_node[node]
        fault, device = ranges(first, first + column(self.record.nodes, "gpus")[node])
        return Spans(device, column(faults, "time_s")[fault], column(faults, "repaired_s")[fault])

    @cached_property
    def nvlink_share(self) -> Floats:
        """Each row's share, if its task has another GPU on the node to talk to; or else 0."""
        work, record = self.work, self.record
        together = record.segment_number[work.placement] * len(record.node_names)
        _, group = np.unique(together + self.node[work.unit], return_inverse=True)
        has_peer = np.bincount(group)[group] > 1
        return self.share * (has_peer & self.have("nvlink", work.unit))


class GpuReadings:
    """The state of devices at some points. Each part is worked out when first asked for."""

    def __init__(self, gpus: Gpus, points: Points) -> None:
        self.gpus, self.unit = gpus, points.unit
        self.points = Points(points.unit, np.minimum(points.time, gpus.record.end_s))
        self._moments = Moments(gpus.work, self.points)

    @cached_property
    def placement(self) -> Ints:
        """The placement that has held the device longest, or −1."""
        return self._moments.oldest()

    @cached_property
    def node_is_down(self) -> Flags:
        return self.gpus.outages.cover(self.points)

    @cached_property
    def power_w(self) -> Floats:
        activity = self._moments.total(self._share * self._moments.rippling("power"))
        return self.gpus.idle_w[self.unit] + self.gpus.range_w[self.unit] * activity

    @cached_property
    def energy_mj(self) -> Floats:
        idle_s = self.gpus.record.elapsed(self.points.time)
        return np.rint(1000 * self.gpus.idle_w[self.unit] * idle_s) + self._work_mj

    @cached_property
    def temperature_c(self) -> Floats:
        return np.rint(self.gpus.inlet_c[self.unit] + self._warming_c)

    @cached_property
    def memory_temperature_c(self) -> Floats:
        above_inlet = _MEMORY_ABOVE_INLET + _MEMORY_RISE * self._warming_c
        return np.rint(self.gpus.inlet_c[self.unit] + above_inlet)

    @cached_property
    def memory_used_mib(self) -> Floats:
        filled: Floats = self._moments.total(
            self._share * self.gpus.work.gpu_memory[self._moments.row]
        )
        return np.rint(np.minimum(filled, 1) * self.gpus.memory_mib[self.unit])

    @cached_property
    def busy(self) -> Floats:
        """The share of time that any kernel runs."""
        return np.minimum(self._moments.total(self._share * self._moments.steady("util")), 1)

    @cached_property
    def sm_active(self) -> Floats:
        return np.minimum(self.ratio("sm"), self.busy)

    def ratio(self, level: str) -> Floats:
        return self._moments.total(self._share * np.minimum(self._varied(level), 1)).clip(max=1)

    def rate(self, level: str) -> Floats:
        return self._moments.total(self._share * self._varied(level))

    def nvlink_mib_s(self) -> Floats:
        share = self.gpus.nvlink_share[self._moments.row]
        return self._moments.total(share * self._varied("nvlink_mib_s"))

    def clock(self, busy_mhz: Floats, idle_mhz: Floats) -> Floats:
        return np.where(self.busy > 0, busy_mhz[self.unit], idle_mhz[self.unit])

    def count(self, *xids: int) -> Ints:
        return self.gpus.occurrences(*xids).total(self.points)

    def awaits_repair(self, xid: int) -> Flags:
        return self.gpus.awaiting_repair(xid).cover(self.points)

    def _varied(self, level: str) -> Floats:
        return self._moments.rippling(level) * self.gpus.work.intensity[self._moments.row]

    @cached_property
    def _share(self) -> Floats:
        return self.gpus.share[self._moments.row]

    @cached_property
    def _work_mj(self) -> Floats:
        return self.gpus.energy.read(self._moments)

    @cached_property
    def _warming_c(self) -> Floats:
        gpus = self.gpus
        recent_w = np.zeros(len(self.points))
        for seconds, weight in THERMAL_LAG:
            before_mj = gpus.energy.read(Moments(gpus.work, self.points.earlier(seconds)))
            recent_w += weight * (self._work_mj - before_mj) / (1000 * seconds)
        return gpus.rise_c[self.unit] * recent_w / np.maximum(gpus.range_w[self.unit], 1)
