"""A trial's nodes, from its `cluster` section."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schedlab_core.experiment.cluster import Cluster, Pool
from schedlab_core.experiment.edge import edge_nodes
from schedlab_core.experiment.hourly_costs import costs_by_model, with_hourly_costs
from schedlab_core.experiment.names import joined, numbered
from schedlab_core.experiment.problems import KeyProblem
from schedlab_core.records import Ints
from schedlab_core.tables import DEFAULT_WEIGHT, canonical_gpu_model, node_table
from schedlab_core.units import MILLI


def count_nodes(cluster: Cluster, listed: pa.Table | None) -> int:
    rows = 0 if listed is None else listed.num_rows
    if cluster.first and cluster.first > rows:
        raise KeyProblem(
            "cluster.first",
            f"{cluster.file} has only {rows:,} nodes; lower it, or use sample to repeat nodes",
        )
    costs_by_model(cluster, listed)  # for its errors, which are to come before any trial
    return (cluster.sample or cluster.first or rows) + cluster.generated


def count_gpus(cluster: Cluster, listed: pa.Table | None, random: np.random.Generator) -> int:
    """Of the nodes that `draw_nodes` would give. Their names, which may be long, are not made."""
    gpus = sum(pool.count * pool.gpus for pool in cluster.pools)
    if listed is not None:
        listed = listed.slice(0, cluster.first)
        each = np.asarray(listed["gpus"])
        gpus += (each[_picks(len(each), cluster.sample, random)] if cluster.sample else each).sum()
    if cluster.edge:
        gpus += pc.sum(edge_nodes(cluster.edge, random)["gpus"]).as_py()
    return int(gpus)


def draw_nodes(cluster: Cluster, listed: pa.Table | None, random: np.random.Generator) -> pa.Table:
    """`listed` holds the nodes of `cluster.file`."""
    count = count_nodes(cluster, listed)
    parts, whole = [], listed
    if listed is not None:
        listed = listed.slice(0, cluster.first)
        parts.append(_sample(listed, cluster.sample, random) if cluster.sample else listed)
    if cluster.edge:
        parts.append(edge_nodes(cluster.edge, random))
    weight = _commonest_weight(listed)
    named = zip(cluster.pools, cluster.pool_names, strict=True)
    parts += (_pool_nodes(pool, name, weight) for pool, name in named)
    nodes = with_hourly_costs(pa.concat_tables(parts), cluster, whole).combine_chunks()
    if len(parts) > 1 and len(pc.unique(nodes["node"])) < count:
        name = Counter(nodes["node"].to_pylist()).most_common(1)[0][0]
        raise KeyProblem("cluster.pools", f"two nodes are called {name!r}; rename the pool")
    return nodes.take(random.permutation(count)) if cluster.shuffle else nodes


def _picks(rows: int, count: int, random: np.random.Generator) -> Ints:
    if count <= rows:
        return np.sort(random.choice(rows, count, replace=False))
    return np.concatenate([np.arange(rows), random.integers(rows, size=count - rows)])


def _sample(listed: pa.Table, count: int, random: np.random.Generator) -> pa.Table:
    rows = listed.num_rows
    picks = _picks(rows, count, random)
    if count <= rows:
        return listed.take(picks)
    copies = listed.take(picks[rows:])
    names = numbered(copies["node"], copies.num_rows, separator="-copy")
    return pa.concat_tables([listed, copies.set_column(0, "node", names)])


def _commonest_weight(listed: pa.Table | None) -> int | None:
    """Of equally common ones, the lowest. Added nodes then come neither first nor last."""
    if listed is None or listed["weight"].null_count == listed.num_rows:
        return None
    weight: int = pc.mode(listed["weight"].fill_null(DEFAULT_WEIGHT))[0]["mode"].as_py()
    return weight


def _pool_nodes(pool: Pool, name: str, usual_weight: int | None) -> pa.Table:
    one = node_table(
        node=[name],
        cpu_milli=[round(pool.cpu * MILLI)],
        memory_mib=[None if pool.memory_mib is None else round(pool.memory_mib)],
        gpus=[pool.gpus],
        gpu_model=[canonical_gpu_model(pool.gpu_model)],
        disk_mib=[None if pool.disk_mib is None else round(pool.disk_mib)],
        bandwidth_mbps=[pool.bandwidth_mbps],
        zone=[pool.zone],
        labels=[joined(pool.labels)],
        price=[pool.price],
        hourly_cost=[pool.hourly_cost],
        gres_shard=[pool.gres_shard],
        gres_mps=[pool.gres_mps],
        weight=[usual_weight if pool.weight is None else pool.weight],
        features=[joined(name.replace(",", "|") for name in pool.features)],
    )
    nodes = one.take(np.zeros(pool.count, np.int64))
    return nodes.set_column(0, "node", numbered(name, pool.count))
