"""GPUs and nodes as Prometheus series."""

from collections.abc import Iterator
from functools import partial
from itertools import groupby

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schedlab_core.records import Floats
from schedlab_core.telemetry.dcgm import FIELDS, Field
from schedlab_core.telemetry.exposition import Family, Samples, join, label_text
from schedlab_core.telemetry.gpus import GpuReadings, Gpus
from schedlab_core.telemetry.lookup import Points
from schedlab_core.telemetry.nodes import NODE_FIELDS, NodeField, NodeReadings, Nodes
from schedlab_core.telemetry.sampling import blocks

_FIRST_BUS, _BUS_GAP = 0x07, 3


class GpuSeries:
    def __init__(self, gpus: Gpus) -> None:
        self._gpus, record = gpus, gpus.record
        indexes = gpus.index.tolist()
        hosts = pa.array(record.node_names, pa.string()).take(gpus.node)
        self._device_labels = label_text(
            gpu=[str(index) for index in indexes],
            UUID=gpus.uuids(),
            pci_bus_id=[f"00000000:{_FIRST_BUS + _BUS_GAP * i:02X}:00.0" for i in indexes],
            device=[f"nvidia{index}" for index in indexes],
            modelName=pa.array(gpus.models, pa.string()).take(gpus.model),
            Hostname=hosts,
            instance=hosts,
        )
        # Attempts of one pod share its series. The last entry is for a device with no pod.
        names = record.pods(np.arange(len(record.placements)), record.first_workers)
        text = label_text(container="main", namespace=record.namespaces, pod=names)
        pods = pc.dictionary_encode(pa.concat_arrays([join(",", text), pa.array([""])]))
        self._pod_labels, self._pod = pods.dictionary, np.asarray(pods.indices, np.int64)

    def families(self) -> list[Family]:
        return [Family(f.name, f.kind, f.help, partial(self._samples, f)) for f in FIELDS]

    def _samples(self, field: Field, times: Floats) -> Iterator[Samples]:
        depth, pods = self._gpus.work.spans.depth, len(self._pod_labels)
        for devices in blocks(len(self._gpus), len(times) * depth):
            values, keys = [], []
            for points in _in_order(devices, times, depth):
                at = GpuReadings(self._gpus, points)
                values.append(field.read(at))
                keys.append(at.unit * pods + self._pod[at.placement])
            value, key = np.concatenate(values), np.concatenate(keys)
            rows = np.flatnonzero(~np.isnan(value))
            rows = rows[np.argsort(key[rows], kind="stable")]
            is_first = np.diff(key[rows], prepend=-1) > 0
            device, pod = np.divmod(key[rows][is_first], pods)
            labels = join(self._device_labels.take(device), self._pod_labels.take(pod))
            series = np.cumsum(is_first) - 1
            yield Samples(labels, series, rows % len(times), value[rows], field.decimals)


class NodeSeries:
    def __init__(self, nodes: Nodes) -> None:
        self._nodes = nodes
        names = nodes.record.node_names
        self._labels = label_text(instance=names)
        self._kube_labels = label_text(instance=names, node=names)

    def families(self) -> list[Family]:
        by_name = groupby(NODE_FIELDS, lambda field: (field.name, field.kind, field.help))
        return [Family(*head, partial(self._samples, list(fields))) for head, fields in by_name]

    def _samples(self, fields: list[NodeField], times: Floats) -> Iterator[Samples]:
        depth = self._nodes.work.spans.depth
        for field in fields:
            labels = self._kube_labels if field.name.startswith("kube_") else self._labels
            labels = join(labels, ",", field.labels) if field.labels else labels
            for nodes in blocks(len(self._nodes), len(times) * depth):
                parts = _in_order(nodes, times, depth)
                value = np.concatenate([field.read(NodeReadings(self._nodes, p)) for p in parts])
                rows = np.flatnonzero(~np.isnan(value))
                node, step = np.divmod(rows, len(times))
                yield Samples(
                    labels[nodes.start : nodes.stop], node, step, value[rows], field.decimals
                )


def _in_order(units: range, times: Floats, depth: int) -> Iterator[Points]:
    """A block's points. Only a block of one unit can be too large, and is split by time."""
    for steps in blocks(len(times), depth):
        yield Points.grid(units, times[steps.start : steps.stop])
