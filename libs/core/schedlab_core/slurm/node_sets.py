"""Which of a trial's nodes are in a partition or a reservation."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schedlab_core.records import Flags
from schedlab_core.settings.slurm import NodeRuns
from schedlab_core.slurm.entries import Entry
from schedlab_core.slurm.scontrol import NODE_SETS
from schedlab_core.slurm.setup import OWN_NODES, is_every_node
from schedlab_core.tables import split_list
from schedlab_core.traces.raw_table import as_mask


def as_runs(chosen: Flags) -> NodeRuns:
    edges = np.flatnonzero(np.diff(chosen, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


class Known(NamedTuple):
    """What is the same whichever nodes a seed picks."""

    partitions: Mapping[str, Entry]
    exported: Collection[str]
    """The nodes that the exports' partitions name."""
    listed: Collection[str] | pa.ChunkedArray
    """Those of the cluster's file."""
    labels: Collection[str]
    """Of all the nodes."""
    covers_listed: bool
    """Whether an exported partition has nodes without naming them, as by `Nodes=ALL`."""


class NodeSets:
    """A node that some partition names is where the exports put it. Any other, such as a pool's,
    is in the partitions that its labels name, and with no labels in all.
    """

    def __init__(self, nodes: pa.Table, known: Known) -> None:
        self._known, self._names = known, nodes["node"]
        # `sample` repeats nodes under such names.
        self._originals = pc.replace_substring_regex(self._names, r"-copy\d+$", "")
        self._is_exported, self._is_listed = self.named(known.exported), self.named(known.listed)
        labels = pc.dictionary_encode(nodes["labels"]).combine_chunks()
        self._labels = [split_list(text) for text in labels.dictionary.to_pylist()]
        self._codes = np.asarray(labels.indices)
        self._is_bare: Flags = np.array([not each for each in self._labels])[self._codes]
        self.every = np.ones(nodes.num_rows, bool)
        self.of_partition = {name: self._members(name) for name in known.partitions}

    def named(self, names: Collection[str] | pa.ChunkedArray) -> Flags:
        wanted = names if isinstance(names, pa.ChunkedArray) else pa.array(list(names), pa.string())
        return as_mask(pc.or_(pc.is_in(self._names, wanted), pc.is_in(self._originals, wanted)))

    def _members(self, name: str) -> Flags:
        entry, bare, listed = self._known.partitions[name], self._is_bare, self._is_listed
        hosts = entry.get("Nodes")
        labelled: Flags = np.array([name in each for each in self._labels])[self._codes]
        if hosts is None and name in self._known.labels:
            return labelled | bare
        if hosts is None:  # only jobs name it, and their work must not be lost
            return listed | bare if (listed | bare).any() else self.every
        if is_every_node(hosts):
            return listed | labelled | bare if "PartitionName" in entry.values else self.every
        is_new: Flags = ~self._is_exported & ~(listed & entry.get(OWN_NODES, False))
        by_label = labelled | (bare & ~(listed & self._known.covers_listed))
        by_set: Flags = labelled & (entry.get(NODE_SETS, False) and not entry.get(OWN_NODES))
        return self.named(hosts) | (by_label & is_new) | by_set
