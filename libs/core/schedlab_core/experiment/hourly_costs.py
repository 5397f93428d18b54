"""`cluster.hourly_cost`: the cost of the nodes that state none of their own."""

import pyarrow as pa
import pyarrow.compute as pc

from schedlab_core.errors import suggest
from schedlab_core.experiment.cluster import Cluster
from schedlab_core.experiment.edge import ACCELERATORS
from schedlab_core.experiment.problems import KeyProblem
from schedlab_core.gpu_layouts import model_counts
from schedlab_core.gpu_names import alike
from schedlab_core.plurals import counted
from schedlab_core.tables import canonical_gpu_model

_KEY = "cluster.hourly_cost"
_OTHERS = "DEFAULT"


def with_hourly_costs(nodes: pa.Table, cluster: Cluster, listed: pa.Table | None) -> pa.Table:
    if not (costs := costs_by_model(cluster, listed)):
        return nodes
    kinds = pc.index_in(nodes["gpu_model"], pa.array(list(costs)))
    filled = pc.coalesce(nodes["hourly_cost"], pa.array(list(costs.values()), "f8").take(kinds))
    return nodes.set_column(nodes.column_names.index("hourly_cost"), "hourly_cost", filled)


def costs_by_model(cluster: Cluster, listed: pa.Table | None) -> dict[str, float]:
    """By `gpu_model`, for the nodes without a cost that any seed may draw."""
    if cluster.hourly_cost is None:
        return {}
    kinds = _kinds_without_cost(cluster, listed)
    if not isinstance(cluster.hourly_cost, dict):
        return dict.fromkeys(kinds, cluster.hourly_cost)
    stated = {canonical_gpu_model(name): cost for name, cost in cluster.hourly_cost.items()}
    if len(stated) < len(cluster.hourly_cost):
        raise KeyProblem(_KEY, "names a model twice; keep one")
    others = stated.pop(_OTHERS, None)
    names = {kind: _names_for(kind, stated) for kind in kinds}
    unnamed = [kind for kind in kinds if not names[kind]]
    # Either mistake would make some nodes look cheaper than they are, and say nothing.
    if unnamed and others is None:
        which = f"the GPU model {unnamed[0]}" if unnamed[0] else "no GPU model"
        raise KeyProblem(
            _KEY, f"has no cost for the nodes with {which}; add one, or `default` for all the rest"
        )
    used = {name for each in names.values() for name in each}
    for name in sorted(stated.keys() - used) if any(unnamed) else ():
        mend = suggest(name, filter(None, unnamed))
        raise KeyProblem(_KEY, f"no node without a cost has the GPU model {name}; {mend}")
    # A node with several models goes by the dearest.
    return {kind: max(map(stated.__getitem__, names[kind]), default=others or 0) for kind in kinds}


def left_without_cost(cluster: Cluster, listed: pa.Table | None) -> list[str]:
    """The parts of a cluster that count as free, if others have a cost."""
    unpriced = 0 if listed is None else listed["hourly_cost"].null_count
    lists_a_cost = listed is not None and unpriced < listed.num_rows
    has_a_cost = lists_a_cost or any(pool.hourly_cost for pool in cluster.pools)
    if cluster.hourly_cost is not None or not has_a_cost:
        return []
    pools = zip(cluster.pool_names, cluster.pools, strict=True)
    return [
        *[f"{counted(unpriced, 'node')} of {cluster.file}"] * bool(unpriced),
        *["the edge nodes"] * bool(cluster.edge),
        *(f"the pool {name}" for name, pool in pools if pool.count and pool.hourly_cost is None),
    ]


def _kinds_without_cost(cluster: Cluster, listed: pa.Table | None) -> list[str]:
    pools = (pool for pool in cluster.pools if pool.hourly_cost is None)
    kinds = {canonical_gpu_model(pool.gpu_model) for pool in pools}
    if cluster.edge:
        kinds |= {*ACCELERATORS, ""}
    if listed is not None:
        models = listed["gpu_model"].filter(listed["hourly_cost"].is_null())
        kinds |= set(pc.unique(models).to_pylist())
    return sorted(kinds)


def _names_for(kind: str, stated: dict[str, float]) -> list[str]:
    """Those of the stated names that mean one of a node's models."""
    return [name for model in model_counts(kind, 0) if model for name in alike(model, stated)]
