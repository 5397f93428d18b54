"""From `cluster.downtime` to a record for each of a trial's nodes that it names.

A node that only this trial lacks is passed over: one that `first` or `sample` left out, or, where
pools differ in size among the trials, one past the end of its pool.

Copies that `sample` makes have their own names, so the original's name does not cover them.
"""

import re
from collections.abc import Iterator
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schedlab_core.errors import suggest
from schedlab_core.experiment.cluster import Cluster, Downtime
from schedlab_core.experiment.nodes import count_nodes
from schedlab_core.experiment.plan import Point
from schedlab_core.experiment.problems import KeyProblem
from schedlab_core.protocol.opening import DOWNTIME
from schedlab_core.records import Records
from schedlab_core.traces.formats.slurm_values import expand_hosts
from schedlab_core.units import MAX_SECONDS, to_micros

MAX_RECORDS = 2_000_000
_NUMBERED = re.compile(r"(.+)-(0|[1-9][0-9]{0,17})")
_COPY = re.compile(r"(.+)-copy[0-9]+")
_MOST_COMPARED = 2000


def check_downtime(point: Point, listed: pa.Table | None) -> None:
    """`listed` holds the nodes of `cluster.file`. The cluster's own need not be made for this."""
    if point.experiment.cluster.downtime:
        _Names(point, listed).read()


def downtime_of(
    point: Point, listed: pa.Table | None, nodes: pa.Table, tasks: pa.Table, opened_us: int
) -> Records:
    """`opened_us` is the time in the trace at which the trial's clock starts."""
    if not (periods := point.experiment.cluster.downtime):
        return np.zeros(0, DOWNTIME)
    names = _Names(point, listed)
    rows = {name: row for row, name in enumerate(nodes["node"].to_pylist())}
    named = {
        texts: sorted({rows[name] for name in names.nodes_in(hosts, rows) if name in rows})
        for texts, hosts in names.read().items()
    }
    found = [named[tuple(period.nodes)] for period in periods]
    counts = list(map(len, found))
    records = np.zeros(sum(counts), DOWNTIME)
    records["node"] = list(chain.from_iterable(found))
    spans = np.array([(to_micros(period.from_s), to_micros(period.to_s)) for period in periods])
    recorded = np.array([period.recorded for period in periods])
    spans[recorded] -= opened_us
    if (load := point.experiment.workload.load) != 1:
        first = pc.min(tasks["submit_us"]).as_py()  # which a load leaves where it is
        spans[recorded] = np.minimum(
            first + (spans[recorded] - first) / load, to_micros(MAX_SECONDS)
        )
    records["start"], records["end"] = np.repeat(spans.clip(0), counts, axis=0).T
    return records[records["start"] < records["end"]]


class _Names:
    """A name is first a node's, then a pool's, and then the word `all`."""

    def __init__(self, point: Point, listed: pa.Table | None) -> None:
        self._cluster = cluster = point.experiment.cluster
        self._listed = dict.fromkeys([] if listed is None else listed["node"].to_pylist())
        self._pools = {name: count for name, count in _pools(cluster) if name not in self._listed}
        self._ends = dict(_pools(cluster))
        self._count = count_nodes(cluster, listed)
        self._sizes_vary = bool(point.scenario) or any(
            key == "cluster" or key.startswith(("cluster.pools", "cluster.edge"))
            for key in point.values
        )

    def read(self) -> dict[tuple[str, ...], list[str]]:
        """The names, with no ranges, by the `nodes` of a period. Most periods repeat those."""
        names: dict[tuple[str, ...], list[str]] = {}
        sizes: dict[tuple[str, ...], int] = {}
        room = MAX_RECORDS
        for number, period in enumerate(self._cluster.downtime):
            try:
                if (texts := tuple(period.nodes)) not in names:
                    names[texts], sizes[texts] = [], 0
                    for host in self._hosts(period):
                        names[texts].append(host)
                        sizes[texts] += self._size(host)
                        if sizes[texts] > room:
                            break
                if (room := room - sizes[texts]) < 0:
                    raise ValueError(f"takes the list past its limit of {MAX_RECORDS:,} nodes")
            except ValueError as error:
                raise KeyProblem(f"cluster.downtime.{number}.nodes", str(error)) from None
        return names

    def nodes_in(self, hosts: list[str], every: dict[str, int]) -> Iterator[str]:
        for host in hosts:
            if host in self._pools:
                yield from (f"{host}-{number}" for number in range(self._pools[host]))
            elif host.lower() == "all" and host not in self._listed:
                yield from every
            else:
                yield host

    def _hosts(self, period: Downtime) -> Iterator[str]:
        for text in period.nodes:
            try:
                is_name = text in self._listed or text in self._pools
                hosts = [text] if is_name else expand_hosts(text)
            except ValueError as error:
                raise ValueError(f"{text!r:.60} {error}") from None
            if not hosts:
                raise ValueError(f"{text!r:.60} names no node")
            yield from hosts

    def _size(self, host: str) -> int:
        """The nodes that it stands for, and at least 1. Raises ValueError if it is unknown."""
        if host in self._listed or host in self._pools:
            return self._pools.get(host) or 1
        if host.lower() == "all":
            return self._count
        if (copy := _COPY.fullmatch(host)) and self._cluster.sample and copy[1] in self._listed:
            return 1
        if not (numbered := _NUMBERED.fullmatch(host)) or numbered[1] not in self._ends:
            raise ValueError(f"there is no node or pool {host!r:.60}; {self._mend(host[:100])}")
        pool, count = numbered[1], self._ends[numbered[1]]
        if int(numbered[2]) >= count and not self._sizes_vary:
            has = f"ends at {pool}-{count - 1}" if count else "is empty"
            raise ValueError(f"there is no node {host!r:.60}; the pool {pool!r:.60} {has}")
        return 1

    def _mend(self, host: str) -> str:
        # To compare with every name of a large cluster would take minutes.
        listed = sorted({*self._listed, host})
        first = max(listed.index(host) - _MOST_COMPARED // 2, 0)
        near = [name for name in listed[first : first + _MOST_COMPARED] if name != host]
        digits = re.search(r"[0-9]{1,18}$", host)
        for pool, count in list(self._ends.items())[:_MOST_COMPARED]:
            near += [pool, f"{pool}-{min(int(digits[0]) if digits else 0, max(count - 1, 0))}"]
        loose = _loosely(host)
        mend = suggest(next((name for name in near if _loosely(name) == loose), host), near)
        return mend if mend.startswith("did you") else f"write a name such as {near[0]!r}, or all"


def _pools(cluster: Cluster) -> Iterator[tuple[str, int]]:
    if cluster.edge:
        yield "edge", cluster.edge
    yield from zip(cluster.pool_names, (pool.count for pool in cluster.pools), strict=True)


def _loosely(name: str) -> str:
    """Without case, punctuation and leading zeros."""
    return re.sub(r"[\W_]", "", re.sub(r"(?<![0-9])0+(?=[0-9])", "", name.lower()))
