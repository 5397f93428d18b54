"""The readings of a trial's nodes: CPU, memory and one InfiniBand port each."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from schedlab_core.memory import MIB
from schedlab_core.records import Flags, Floats
from schedlab_core.telemetry.lookup import Events, Points, Spans
from schedlab_core.telemetry.record import Record, column
from schedlab_core.telemetry.work import Meter, Moments, Work

_RATE_SPAN_S = 15
# node_exporter's codes.
_STATE_DOWN, _STATE_ACTIVE = 1, 4
_PHYSICAL_POLLING, _PHYSICAL_LINK_UP = 2, 5


class Nodes:
    def __init__(self, record: Record) -> None:
        self.record = record
        placements, node = record.placements, record.node_row
        self.work = Work(record, np.arange(len(node)), node)

        cores = np.maximum(column(record.nodes, "cpu"), 1e-3)
        self.reserved_cpu: Floats = column(record.nodes, "reserved_cpu", 0) / cores
        # No task uses more than it asked for, so that idle time never runs backwards.
        peak = np.maximum(self.work.phases.peak("cpu"), 1e-9)[self.work.activity]
        intensity = np.minimum(self.work.intensity, 1 / peak)
        self.cpu_share: Floats = column(placements, "cpu") / cores[node] * intensity
        self.cpu_micros = Meter(self.work, "cpu", 1e6 * self.cpu_share)

        self.memory_mib: Floats = column(record.nodes, "memory_mib").astype(np.float64)
        self.reserved_mib: Floats = column(record.nodes, "reserved_memory_mib", 0)
        used = np.minimum(self.work.setting("host_memory") * self.work.intensity, 1)
        self.used_mib: Floats = column(placements, "memory_mib") * used

        segment = record.segment_number
        first_worker = np.unique(segment, return_index=True)[1]
        spans_nodes = np.bincount(segment, node != node[first_worker][segment])[segment] > 0
        gpus = record.gpu_counts * column(placements, "gpu_share")
        senders = np.where(gpus > 0, gpus, record.worker_counts) * spans_nodes
        self.sent_kib = Meter(self.work, "infiniband_mib_s", 1024 * senders * self.work.intensity)

        self.outages = Spans(*_out_of_service(record, "node"))
        downed_node, downed_s, repaired_s = _out_of_service(record, "link")
        self.link_outages = Spans(downed_node, downed_s, repaired_s)
        self.link_downs = Events(downed_node, downed_s)

    def __len__(self) -> int:
        return len(self.record.node_names)


def _out_of_service(record: Record, what: str) -> tuple[NDArray[Any], Floats, Floats]:
    faults = record.faults_that_disable(what)
    return column(faults, "node_row"), column(faults, "time_s"), column(faults, "repaired_s")


class NodeReadings:
    """The state of nodes at some points. Each part is worked out when first asked for."""

    def __init__(self, nodes: Nodes, points: Points) -> None:
        self.nodes, self.unit = nodes, points.unit
        self.points = Points(points.unit, np.minimum(points.time, nodes.record.end_s))
        self._moments = Moments(nodes.work, self.points)

    @cached_property
    def is_down(self) -> Flags:
        return self.nodes.outages.cover(self.points)

    @cached_property
    def link_is_down(self) -> Flags:
        return self.nodes.link_outages.cover(self.points)

    @cached_property
    def cpu_util(self) -> Floats:
        busy = self.nodes.cpu_share[self._moments.row] * self._moments.steady("cpu")
        return np.minimum(self.nodes.reserved_cpu[self.unit] + self._moments.total(busy), 1)

    @cached_property
    def busy_s(self) -> Floats:
        """Seconds of work, as the mean over the node's cores."""
        background = self.nodes.reserved_cpu[self.unit] * self._elapsed_s
        return background + self.nodes.cpu_micros.read(self._moments) / 1e6

    @cached_property
    def idle_s(self) -> Floats:
        return np.maximum(self._elapsed_s - self.busy_s, 0)

    @cached_property
    def memory_bytes(self) -> Floats:
        """The node's memory, or NaN where it is unlimited."""
        return MIB * self.nodes.memory_mib[self.unit]

    @cached_property
    def memory_used_bytes(self) -> Floats:
        by_tasks = self._moments.total(self.nodes.used_mib[self._moments.row])
        return MIB * (self.nodes.reserved_mib[self.unit] + by_tasks)

    @cached_property
    def sent_bytes(self) -> Floats:
        return 1024 * self.nodes.sent_kib.read(self._moments)

    @cached_property
    def sent_mib_s(self) -> Floats:
        before = NodeReadings(self.nodes, self.points.earlier(_RATE_SPAN_S))
        return (self.sent_bytes - before.sent_bytes) / (MIB * _RATE_SPAN_S)

    @cached_property
    def _elapsed_s(self) -> Floats:
        return self.nodes.record.elapsed(self.points.time)


class NodeField(NamedTuple):
    name: str
    kind: str
    help: str
    formula: Callable[[NodeReadings], NDArray[Any]]
    labels: str = ""
    """Further labels, as exposition text."""
    decimals: int = 0

    @property
    def column(self) -> str:
        """The field's name in a table, where no label can tell two modes apart."""
        _, is_mode, mode = self.labels.partition("mode=")
        return f"{self.name}_{mode[1:-1]}" if is_mode else self.name

    def read(self, at: NodeReadings) -> Floats:
        """Return the values, with NaN where the exporter has no sample."""
        values: Floats = self.formula(at).astype(np.float64).round(self.decimals)
        if self.name.lower().startswith("node_"):  # the node itself reports these
            values[at.is_down] = np.nan
        return values


_PORT = 'device="mlx5_0",port="1"'
_CPU_HELP = "Seconds in each mode, as the mean over the node's cores."
_READY = 'condition="Ready",status="true"'

NODE_FIELDS = (
    NodeField(
        "kube_node_status_condition",
        "gauge",
        "1 while the node is up.",
        lambda at: ~at.is_down,
        _READY,
    ),
    NodeField(
        "node_cpu_seconds_total",
        "counter",
        _CPU_HELP,
        lambda at: at.idle_s,
        'cpu="all",mode="idle"',
        2,
    ),
    NodeField(
        "node_cpu_seconds_total",
        "counter",
        _CPU_HELP,
        lambda at: at.busy_s,
        'cpu="all",mode="user"',
        2,
    ),
    NodeField(
        "node_memory_MemTotal_bytes", "gauge", "The node's memory.", lambda at: at.memory_bytes
    ),
    NodeField(
        "node_memory_MemAvailable_bytes",
        "gauge",
        "Memory not in use.",
        lambda at: at.memory_bytes - at.memory_used_bytes,
    ),
    NodeField(
        "node_infiniband_state_id",
        "gauge",
        "The port's state: 1 down, 4 active.",
        lambda at: np.where(at.link_is_down, _STATE_DOWN, _STATE_ACTIVE),
        _PORT,
    ),
    NodeField(
        "node_infiniband_physical_state_id",
        "gauge",
        "The port's physical state: 2 polling, 5 link up.",
        lambda at: np.where(at.link_is_down, _PHYSICAL_POLLING, _PHYSICAL_LINK_UP),
        _PORT,
    ),
    NodeField(
        "node_infiniband_port_data_transmitted_bytes_total",
        "counter",
        "Bytes sent.",
        lambda at: at.sent_bytes,
        _PORT,
    ),
    NodeField(
        "node_infiniband_port_data_received_bytes_total",
        "counter",
        "Bytes received.",
        lambda at: at.sent_bytes,
        _PORT,
    ),
    NodeField(
        "node_infiniband_link_downed_total",
        "counter",
        "Times that the link went down.",
        lambda at: at.nodes.link_downs.total(at.points),
        _PORT,
    ),
)


def _acme(name: str, formula: Callable[[NodeReadings], Floats]) -> NodeField:
    return NodeField(name, "gauge", "", formula, decimals=2)


ACME_NODE_FIELDS = (
    _acme("NODE_CPU_UTILIZATION", lambda at: 100 * at.cpu_util),
    _acme(
        "NODE_MEMORY_UTILIZATION",
        lambda at: 100 * at.memory_used_bytes / np.maximum(at.memory_bytes, 1),
    ),
    _acme("NODE_IB_SEND", lambda at: at.sent_mib_s),
    _acme("NODE_IB_RECEIVE", lambda at: at.sent_mib_s),
)
"""As the Acme traces name them: percent, and MiB a second."""
