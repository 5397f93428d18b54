"""GPU fragmentation, after Weng et al., "Beware of Fragmentation" (USENIX ATC 2023).

For one class of task, a node's fragment is the free GPU share that the class could not use there.
F(node) is the mean over the classes of the workload profile. Here the classes are summed into
tables beforehand, so that F costs one look-up a device, however many classes there are. On a
node with GPUs of several models it costs one more for each set of models that a class accepts.
"""

import numpy as np

from schedlab_core.compiled import Struct, array, inline_kernel, integer, kernel, small_kernel
from schedlab_core.compiled.bits import bit_count
from schedlab_core.model.cluster import Cluster, accepted_models, layout_devices, layout_models
from schedlab_core.model.fit import is_mixed
from schedlab_core.protocol.opening import Opening
from schedlab_core.records import Ints, Records
from schedlab_core.units import MILLI

COVERED_PERCENT = 95


def common_classes(profile: Records) -> Records:
    """The fewest classes that cover 95% of the rows; of equally common ones, the larger."""
    # The profile tells apart classes that differ in memory alone, and fragmentation does not.
    keys = np.array([profile[name] for name in ("model_set", "gpus", "gpu_share", "cpu")])
    order = np.lexsort(keys)
    firsts = np.flatnonzero(np.diff(keys[:, order], prepend=-1).any(axis=0))
    classes = profile[order[firsts]]
    classes["count"] = np.add.reduceat(profile["count"][order], firsts)
    classes = classes[np.argsort(classes["count"], kind="stable")[::-1]]
    before = np.cumsum(classes["count"]) - classes["count"]
    common: Records = classes[before * 100 < COVERED_PERCENT * classes["count"].sum()]
    return common


class Demand(Struct):
    """How many rows of the profile could use a node's GPUs, by GPU model and free CPU."""

    rows: int = integer()
    cpu_steps: Ints = array()  # a node's CPU level is how many of these it has free
    share_level: Ints = array()  # by free share
    single: Ints = array(ndim=3)  # [model + 1, CPU level, share level]: asking one device
    multiple: Ints = array(ndim=3)  # [model + 1, CPU level, empty devices]: asking several
    # For mixed nodes, where the empty devices that count depend on the class.
    layout_models: Ints = array(ndim=2)  # [layout, device]
    accepted: Ints = array(ndim=2)  # [model set of a class that asks several, layout]: devices
    multiple_by_set: Ints = array(ndim=3)  # [that set, CPU level, empty accepted devices]

    def __init__(self, opening: Opening, classes: Records) -> None:
        rows = int(classes["count"].sum())
        width = int(opening.nodes["gpus"].max())
        classes = classes[(classes["gpus"] > 0) & (classes["gpus"] <= width)]
        cpu_steps, cpu_level = np.unique(classes["cpu"], return_inverse=True)
        shares, share_level = np.unique(classes["gpu_share"], return_inverse=True)
        counts = accepted_models(opening)[classes["model_set"]] * classes["count"][:, None]

        several = classes["gpus"] > 1
        model_sets = np.unique(classes["model_set"][several & bool(opening.gpu_layouts)])
        by_set = (classes["model_set"][:, None] == model_sets) * classes["count"][:, None]

        def table(counts: Ints, chosen: Records, level: Ints, levels: int) -> Ints:
            exact = np.zeros((len(cpu_steps) + 1, levels + 1, counts.shape[1]), np.int64)
            np.add.at(exact, (cpu_level[chosen] + 1, level[chosen]), counts[chosen])
            return np.ascontiguousarray(exact.cumsum(0).cumsum(1).transpose(2, 0, 1))

        super().__init__(
            rows=max(rows, 1),
            cpu_steps=cpu_steps,
            share_level=np.searchsorted(shares, np.arange(MILLI + 1), side="right"),
            single=table(counts, classes["gpus"] == 1, share_level + 1, len(shares)),
            multiple=table(counts, several, classes["gpus"], width),
            layout_models=layout_models(opening),
            accepted=layout_devices(opening, [opening.model_sets[at] for at in model_sets]),
            multiple_by_set=table(by_set, several, classes["gpus"], width),
        )


@inline_kernel
def cpu_level(demand: Demand, free_cpu: int) -> int:
    low, high = 0, len(demand.cpu_steps)
    while low < high:
        middle = (low + high) >> 1
        if demand.cpu_steps[middle] <= free_cpu:
            low = middle + 1
        else:
            high = middle
    return low


@inline_kernel
def usable_on_device(demand: Demand, model: int, level: int, free: int) -> int:
    """A device's free share, times the rows that ask one device and could use it."""
    usable: int = free * demand.single[model + 1, level, demand.share_level[free]]
    return usable


@inline_kernel
def usable_together(demand: Demand, model: int, level: int, empty: int) -> int:
    """The empty devices' share, times the rows that ask several and could have them."""
    usable: int = empty * MILLI * demand.multiple[model + 1, level, empty]
    return usable


@small_kernel
def usable_on_mixed(
    demand: Demand, cluster: Cluster, index: int, level: int, devices: int, share: int
) -> tuple[int, int]:
    """Both of the above for a whole mixed node, once these of its devices give up this share."""
    node = cluster.nodes[index]
    layout = node["gpu_model"] - cluster.first_layout
    on_devices = together = empty = 0
    for device in range(node["gpus"]):
        free = cluster.shares[index, device] - share * (devices >> device & 1)
        on_devices += usable_on_device(demand, demand.layout_models[layout, device], level, free)
        empty |= int(free == MILLI) << device
    for at in range(demand.accepted.shape[0]):
        count = bit_count(empty & demand.accepted[at, layout])
        together += count * MILLI * demand.multiple_by_set[at, level, count]
    return on_devices, together


@inline_kernel
def usable_on_node(demand: Demand, cluster: Cluster, index: int, level: int) -> int:
    node = cluster.nodes[index]
    if is_mixed(cluster, node):
        on_devices, together = usable_on_mixed(demand, cluster, index, level, 0, 0)
        return on_devices + together
    usable = usable_together(demand, node["gpu_model"], level, node["empty_gpus"])
    for device in range(node["gpus"]):
        usable += usable_on_device(demand, node["gpu_model"], level, cluster.shares[index, device])
    return usable


@kernel
def fragment(demand: Demand, cluster: Cluster, index: int) -> int:
    """F(node), times `demand.rows` so that it is exact."""
    node = cluster.nodes[index]
    free: int = node["free_gpu"] * demand.rows
    return free - usable_on_node(demand, cluster, index, cpu_level(demand, node["free_cpu"]))
