"""Which of a trial's nodes are in a partition or a reservation."""

from collections.abc import Collection, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schedlab_core.settings.slurm import NodeRuns
from schedlab_core.slurm.entries import Entry
from schedlab_core.slurm.scontrol import NODE_SETS
from schedlab_core.slurm.setup import OWN_NODES, is_every_node
from schedlab_core.tables import split_list
from schedlab_core.traces.raw_table import Mask, as_mask


def as_runs(chosen: Mask) -> NodeRuns:
    edges = np.flatnonzero(np.diff(chosen, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


class NodeSets:
    """A node that some partition names is where the exports put it. Any other, such as a pool's,
    is in the partitions that its labels name, and with no labels in all.
    """

    def __init__(
        self, nodes: pa.Table, partitions: Mapping[str, Entry], exported: Collection[str]
    ) -> None:
        """`exported` are the nodes that the exports' partitions name."""
        self._partitions = partitions
        self._names = nodes["node"]
        # `sample` repeats nodes under such names.
        self._originals = pc.replace_substring_regex(self._names, r"-copy\d+$", "")
        self._is_exported = self.named(exported)
        labels = pc.dictionary_encode(nodes["labels"]).combine_chunks()
        self._labels = [split_list(text) for text in labels.dictionary.to_pylist()]
        self._codes = np.asarray(labels.indices)
        self.every = np.ones(nodes.num_rows, bool)

    def named(self, names: Collection[str] | pa.ChunkedArray) -> Mask:
        wanted = names if isinstance(names, pa.ChunkedArray) else pa.array(list(names), pa.string())
        return as_mask(pc.or_(pc.is_in(self._names, wanted), pc.is_in(self._originals, wanted)))

    def of_partition(self, name: str, added: Mask) -> Mask:
        """`added` are the nodes that are not from the cluster's file."""
        entry = self._partitions[name]
        hosts = entry.get("Nodes")
        labelled: Mask = np.array([name in each for each in self._labels])[self._codes]
        bare: Mask = np.array([not each for each in self._labels])[self._codes]
        if hosts is None:  # only the jobs name it
            return labelled | bare if labelled.any() else self.every
        if is_every_node(hosts):
            return self.every if "PartitionName" not in entry.values else ~added | labelled | bare
        by_label = labelled | (bare & ~self._is_exported)
        if entry.get(OWN_NODES):
            by_label &= added & ~self._is_exported
        elif not entry.get(NODE_SETS):
            by_label &= ~self._is_exported
        return self.named(hosts) | by_label
