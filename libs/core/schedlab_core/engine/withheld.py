"""The nodes as a scheduler sees them when only a share of their capacity is usable.

Of each kind of node the last ones are left with nothing, and the one before them with a part.
"""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from schedlab_core.protocol.node_rows import members_of
from schedlab_core.protocol.opening import Opening
from schedlab_core.records import NONE, UNLIMITED, Floats, Ints, Records
from schedlab_core.units import MILLI

_BEARS_ON_FIT = ("cpu", "memory", "disk", "gpus", "gpu_model", "gpu_layout", "label_set")
_RESERVED = ("cpu", "memory", "disk")


def kinds_of(opening: Opening, nodes: pa.Table) -> Ints:
    """A number for each node. Those that share one can take the same tasks."""
    columns = [opening.nodes[name] for name in _BEARS_ON_FIT]
    if site := opening.site:
        columns.append(nodes["features"].combine_chunks().dictionary_encode().indices.to_numpy())
        owned = {tuple(each.nodes) for each in site.partitions}
        owned |= {tuple(each.nodes) for each in site.reservations}
        columns += [members_of(runs, len(nodes)) for runs in owned]
    kinds = np.zeros(len(nodes), np.int64)
    for column in columns:
        if (column != column[0]).any():
            values, places = np.unique(column, return_inverse=True)
            kinds = np.unique(kinds * len(values) + places, return_inverse=True)[1]
    return kinds


def withhold(opening: Opening, kinds: Ints, share: float) -> Opening:
    """The first node of a kind keeps a core and a GPU of each model, so its tasks have a place."""
    whole, nodes = opening.nodes, opening.nodes.copy()
    counts, order = np.bincount(kinds), np.argsort(kinds, kind="stable")
    place = np.empty(len(kinds), np.int64)
    place[order] = np.arange(len(kinds)) - (counts.cumsum() - counts)[kinds[order]]
    kept = np.round(share * counts[kinds] - place, 9).clip(0, 1)
    is_first = place == 0

    cores = _less(whole["cpu"], kept, MILLI)
    nodes["cpu"] = np.maximum(cores, np.minimum(whole["cpu"], MILLI) * is_first)
    nodes["gpus"] = np.maximum(_less(whole["gpus"], kept), _fewest_gpus(opening) * is_first)
    for name in ("memory", "disk"):
        limited = whole[name] < UNLIMITED
        nodes[name][limited] = _less(whole[name][limited], kept[limited])
    for name in _RESERVED:
        reserved = f"reserved_{name}"
        nodes[reserved] = np.round(whole[reserved] * (nodes[name] / np.maximum(whole[name], 1)))
    return replace(opening, nodes=nodes, gpu_layouts=_shorten_layouts(opening, nodes))


def with_whole_nodes(usable: Opening, whole: Opening) -> Opening:
    """For the results, in which what was withheld is capacity that stood idle."""
    if usable.nodes is whole.nodes:
        return usable
    nodes = whole.nodes.copy()
    for name in _RESERVED:
        nodes[f"reserved_{name}"] = usable.nodes[f"reserved_{name}"]
    return replace(usable, nodes=nodes, gpu_layouts=whole.gpu_layouts)


def _less(amounts: Ints, kept: Floats, unit: int = 1) -> Ints:
    lost = np.round(amounts * (1 - kept) / unit).astype(np.int64) * unit
    left: Ints = (amounts - lost).clip(0) * (kept > 0)
    return left


def _fewest_gpus(opening: Opening) -> Ints:
    """A node loses its last devices, so that the others keep their numbers."""
    by_layout = np.array([*(layout.index(layout[-1]) + 1 for layout in opening.gpu_layouts), 1])
    fewest: Ints = np.minimum(by_layout[opening.nodes["gpu_layout"]], opening.nodes["gpus"])
    return fewest


def _shorten_layouts(opening: Opening, nodes: Records) -> list[tuple[str, ...]]:
    """Make the mixed nodes name the devices that they have left, and return those layouts."""
    layouts: dict[tuple[str, ...], int] = {}
    for row in np.flatnonzero(nodes["gpu_layout"] != NONE):
        node = nodes[row]
        left = opening.gpu_layouts[node["gpu_layout"]][: node["gpus"]]
        if left:
            node["gpu_model"] = opening.gpu_models.index(max(left, key=left.count))
        node["gpu_layout"] = layouts.setdefault(left, len(layouts)) if len({*left}) > 1 else NONE
    return list(layouts)
