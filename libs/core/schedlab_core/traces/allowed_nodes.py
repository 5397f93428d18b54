"""The nodes that each of Slurm's jobs may take, by its constraint and its lists of nodes."""

from collections import Counter, defaultdict
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schedlab_core.plurals import counted
from schedlab_core.protocol.node_rows import rows_text
from schedlab_core.records import Flags, Ints
from schedlab_core.tables import split_list
from schedlab_core.traces.constraints import nodes_that_meet, read_constraint
from schedlab_core.traces.formats.slurm_values import expand_hosts
from schedlab_core.traces.slurm_columns import texts, values

_STATING = ("slurm_constraint", "slurm_nodelist", "slurm_exclude", "slurm_ran_on")


class Choices(NamedTuple):
    lists: list[str]
    """As the protocol's `slurm_nodes` has them."""
    of_task: Ints


def allowed_nodes(nodes: pa.Table, tasks: pa.Table, notes: list[str]) -> Choices:
    """A feature or a node that the cluster lacks altogether binds no job, and is noted."""
    if not set(_STATING) & set(tasks.column_names):
        return Choices([""], np.zeros(tasks.num_rows, np.int64))
    stated = {name: texts(tasks, name) for name in _STATING}
    stated["slurm_ran_on"] = pc.if_else(values(tasks, "slurm_running"), stated["slurm_ran_on"], "")
    needs = np.where(pc.equal(stated["slurm_nodelist"], ""), 0, tasks["workers"])
    keys = pc.binary_join_element_wise(*stated.values(), pa.array(needs).cast(pa.string()), "\0")
    encoded = pc.dictionary_encode(keys).combine_chunks()
    codes, cluster = np.asarray(encoded.indices, np.int64), _Cluster(nodes)
    lists, lacking = [], Counter[str]()
    for key, count in zip(encoded.dictionary.to_pylist(), np.bincount(codes), strict=True):
        cluster.lacks.clear()
        *lines, workers = key.rsplit("\0", len(_STATING))
        lists.append(rows_text(cluster.allowed(*lines, workers=int(workers))))
        lacking.update(dict.fromkeys(sorted(cluster.lacks), int(count)))
    if lacking:
        listed = [f"{what} ({counted(count, 'job')})" for what, count in lacking.most_common(8)]
        notes.append(
            f"Under slurm, jobs go without what the cluster cannot give: {', '.join(listed)}"
            f"{', and more' * (len(lacking) > len(listed))}."
        )
    return Choices(lists, codes)


class _Cluster:
    def __init__(self, nodes: pa.Table) -> None:
        self.lacks: set[str] = set()
        self._rows = {name: row for row, name in enumerate(nodes["node"].to_pylist())}
        self._count = nodes.num_rows
        self._features = defaultdict(list)
        split = cache(split_list)
        for row, features in enumerate(nodes["features"].to_pylist()):
            for feature in split(features):
                self._features[feature].append(row)

    def allowed(
        self, constraint: str, listed: str, excluded: str, ran_on: str, *, workers: int
    ) -> Flags:
        if (hosts := _hosts(ran_on)) and all(host in self._rows for host in hosts):
            return self._named(hosts)
        allowed = ~self._named(_hosts(excluded))
        try:
            met = nodes_that_meet(read_constraint(constraint), self._having)
            allowed &= True if met is None else met
        except ValueError:
            self.lacks.add("a constraint that cannot be read")
        if listed:
            named = self._named(_hosts(listed))
            if named.sum() >= workers:
                allowed &= named
            else:
                self.lacks.add("a --nodelist with too few of its nodes")
        return allowed

    def _having(self, feature: str) -> Flags | None:
        if feature not in self._features:
            self.lacks.add(f"the feature {feature[:40]}")
            return None
        return self._mask(self._features[feature])

    def _named(self, hosts: list[str]) -> Flags:
        return self._mask([self._rows[host] for host in hosts if host in self._rows])

    def _mask(self, rows: list[int]) -> Flags:
        mask = np.zeros(self._count, bool)
        mask[rows] = True
        return mask


def _hosts(text: str) -> list[str]:
    try:
        return expand_hosts(text)
    except ValueError:
        return []
