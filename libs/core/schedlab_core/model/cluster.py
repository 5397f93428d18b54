"""A cluster's state, and how workers and node changes alter it.

The engine holds the true one. A scheduler builds its own from the same events.

Invariant: a node's `free_gpu`, `empty_gpus`, `widest_share` and utilisations always agree with
its `shares` and its free amounts, since only `hold` and `change_node` alter them.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from schedlab_core.compiled import Struct, array, inline_kernel, integer, nested, real, small_kernel
from schedlab_core.gpu_layouts import layout_text
from schedlab_core.model.rates import Rates
from schedlab_core.protocol.events import (
    GPU_FAILED,
    LINK_FAILED,
    LINK_REPAIRED,
    NODE_FAILED,
    NODE_REPAIRED,
)
from schedlab_core.protocol.opening import QUEUE, REQUEST, Opening
from schedlab_core.records import NONE, UNLIMITED, Floats, Ints, Record, Records, record
from schedlab_core.tables import MAX_GPUS_PER_NODE
from schedlab_core.units import MILLI

FORBID, SLOW, SLOW_ON_MISMATCH = range(3)
_SHORTFALLS = {"forbid": FORBID, "slow": SLOW, "slow_on_mismatch": SLOW_ON_MISMATCH}

# What a scan for fit reads comes first, in one cache line.
NODE = record(
    "free_cpu free_memory free_disk"
    " empty_gpus widest_share"  # devices wholly free; the most that is free on one
    " gpu_model"  # an index into `gpu_model_names`, or NONE
    " label_set up link_up"
    " free_gpu containers cpu memory disk gpus zone index",
    "cpu_util memory_util disk_util gpu_util"  # from 0 to 1
    " bandwidth_mbps price idle_w core_w gpu_w",
)
USAGE = record("cpu memory disk gpu")


class Cluster(Struct):
    nodes: Records = array(NODE)
    shares: Ints = array(ndim=2)  # [node, device]: what is free; 0 on a failed device
    gpu_kinds: Ints = array(ndim=2)  # [node, k]: workers that ask k whole devices; 0: a share
    image_ready: Ints = array(ndim=2)  # [node, image]: when it has it; 0 if never pulled
    usage: Records = array(USAGE)  # what each queue's running tasks requested
    free_cpu: int = integer()  # over all nodes

    requests: Records = array(REQUEST)
    queues: Records = array(QUEUE)
    accepts: NDArray[np.bool_] = array(np.bool_, 2)  # [model set, node's gpu_model + 1]: any GPU
    accepted: Ints = array(ndim=2)  # [model set, layout]: a bit for each device that it accepts
    layouts: int = integer()
    first_layout: int = integer()  # a mixed node's gpu_model is this plus its layout
    models: int = integer()  # of GPUs, as `gpu_models.py` counts them
    model_devices: Ints = array(ndim=2)  # [model, layout]: a bit for each device of that model
    rates: Rates = nested(Rates)
    resized: Records = array(REQUEST)  # scratch, like the next
    is_counted: NDArray[np.bool_] = array(np.bool_)  # by node
    carries: NDArray[np.bool_] = array(np.bool_, 2)  # [task's label set, node's label set]
    latency: Ints = array(ndim=2)  # [zone, zone]
    route_mbps: Floats = array(np.float64, 2)
    shortfall: int = integer()
    needs_model: int = integer()  # whether only an accepted GPU model fits
    slowdown: float = real()
    decision_delay: int = integer()

    def __init__(self, opening: Opening, *, accepted_models_only: bool = False) -> None:
        nodes = _idle_nodes(opening.nodes)
        layouts = opening.nodes["gpu_layout"]
        nodes["gpu_model"][layouts != NONE] = len(opening.gpu_models) + layouts[layouts != NONE]
        accepted = layout_devices(opening, opening.model_sets)
        models, width = cluster_models(opening), max(1, int(nodes["gpus"].max()))
        most_asked = int(opening.requests["gpus"].max(initial=0))
        # Only data travels between zones, and a cluster may have a zone for every node.
        travels = len(opening.routes) or (opening.requests["data_zone"] != NONE).any()
        latency = np.zeros((len(opening.zones) if travels else 0,) * 2, np.int64)
        route_mbps = np.full(latency.shape, np.inf)
        ends = opening.routes["source"], opening.routes["target"]
        latency[ends] = opening.routes["latency"]
        route_mbps[ends] = opening.routes["bandwidth_mbps"]
        super().__init__(
            nodes=nodes,
            shares=np.where(np.arange(width) < nodes["gpus"][:, None], MILLI, 0),
            gpu_kinds=np.zeros((len(nodes), min(most_asked, 2 * MAX_GPUS_PER_NODE) + 1), np.int64),
            image_ready=np.zeros((len(nodes), len(opening.images)), np.int64),
            usage=np.zeros(len(opening.queues), USAGE),
            free_cpu=int(nodes["free_cpu"].sum()),
            requests=np.ascontiguousarray(opening.requests),
            queues=np.ascontiguousarray(opening.queues),
            accepts=np.hstack([accepted_models(opening), accepted != 0]),
            accepted=accepted,
            layouts=len(opening.gpu_layouts),
            first_layout=len(opening.gpu_models),
            models=len(models),
            model_devices=layout_devices(opening, [(model,) for model in models]),
            rates=Rates(opening),
            resized=np.zeros(1, REQUEST),
            is_counted=np.zeros(len(nodes), np.bool_),
            carries=_carried_labels(opening),
            latency=latency,
            route_mbps=route_mbps,
            shortfall=_SHORTFALLS[opening.gpu_shortfall],
            needs_model=int(accepted_models_only or opening.gpu_shortfall == "forbid"),
            slowdown=float(opening.slowdown),
            decision_delay=opening.decision_delay,
        )


def cluster_models(opening: Opening) -> list[str]:
    """The GPU models, and last "" if some GPUs have none."""
    nodes = opening.nodes
    has_unnamed = ((nodes["gpu_model"] == NONE) & (nodes["gpus"] > 0)).any()
    return opening.gpu_models + [""] * bool(has_unnamed)


def model_of_each_device(opening: Opening) -> Ints:
    """[node, device]: an index into `cluster_models`, or NONE if the device is absent."""
    models = device_models(opening) % (len(opening.gpu_models) + 1)
    return np.where(np.arange(models.shape[1]) < opening.nodes["gpus"][:, None], models, NONE)


def accepted_models(opening: Opening) -> NDArray[np.bool_]:
    models: list[Any] = [None, *opening.gpu_models]
    accepts = (not wanted or model in wanted for wanted in opening.model_sets for model in models)
    return np.fromiter(accepts, np.bool_).reshape(-1, len(models))


def device_models(opening: Opening) -> Ints:
    """[node, device]: an index into the opening's `gpu_models`, or NONE."""
    nodes = opening.nodes
    devices = np.arange(max(1, int(nodes["gpus"].max())))
    models = np.where(devices < nodes["gpus"][:, None], nodes["gpu_model"][:, None], NONE)
    mixed = nodes["gpu_layout"] != NONE
    models[mixed] = layout_models(opening)[nodes["gpu_layout"][mixed], : len(devices)]
    return models


def layout_models(opening: Opening) -> Ints:
    """[layout, device]: the place of its model in `opening.gpu_models`, or NONE."""
    places = {model: place for place, model in enumerate(opening.gpu_models)}
    models = np.full((len(opening.gpu_layouts), MAX_GPUS_PER_NODE), NONE)
    for row, layout in zip(models, opening.gpu_layouts, strict=True):
        row[: len(layout)] = [places.get(model, NONE) for model in layout]
    return models


def layout_devices(opening: Opening, model_sets: Sequence[tuple[str, ...]]) -> Ints:
    """[model set, layout]: a bit for each device of a model in the set; all if that is empty."""
    devices = np.zeros((len(model_sets), len(opening.gpu_layouts)), np.int64)
    by_model: dict[str, Ints] = defaultdict(lambda: np.zeros(devices.shape[1], np.int64))
    for place, layout in enumerate(opening.gpu_layouts):
        for device, model in enumerate(layout):
            by_model[model][place] |= 1 << device
    every = np.array([(1 << len(layout)) - 1 for layout in opening.gpu_layouts], np.int64)
    for row, wanted in enumerate(model_sets if by_model else ()):
        devices[row] = sum(by_model.get(model, 0) for model in set(wanted)) if wanted else every
    return devices


def gpu_model_names(opening: Opening) -> list[str]:
    """By a node's `gpu_model`: each model, each layout as node lists spell it, and "" for NONE."""
    layouts = (layout_text((model, 1) for model in layout) for layout in opening.gpu_layouts)
    return [*opening.gpu_models, *layouts, ""]


def _carried_labels(opening: Opening) -> NDArray[np.bool_]:
    offered = [set(labels) for labels in opening.node_label_sets]
    carries = (has.issuperset(wanted) for wanted in opening.task_label_sets for has in offered)
    return np.fromiter(carries, np.bool_).reshape(-1, len(offered))


def _idle_nodes(specs: Records) -> Records:
    nodes = np.zeros(len(specs), NODE)
    for name in set(NODE.names or ()) & set(specs.dtype.names or ()):
        nodes[name] = specs[name]
    for name in ("cpu", "memory", "disk"):
        reserved = specs[f"reserved_{name}"]
        nodes[f"free_{name}"] = specs[name] - reserved
        nodes[f"{name}_util"] = reserved / np.maximum(specs[name], 1)
    nodes["index"] = np.arange(len(specs))
    nodes["containers"] = specs["reserved_containers"]
    nodes["up"] = nodes["link_up"] = 1
    nodes["empty_gpus"] = specs["gpus"]
    nodes["free_gpu"] = specs["gpus"] * MILLI
    nodes["widest_share"] = np.minimum(nodes["free_gpu"], MILLI)
    return nodes


@small_kernel
def used_share(free: int, capacity: int) -> float:
    return (capacity - free) / capacity if 0 < capacity < UNLIMITED else 0.0


@inline_kernel
def hold(cluster: Cluster, index: int, request: Record, devices: int, count: int) -> None:
    """Put so many workers on a node, or take them off if `count` is negative."""
    hold_amounts(cluster, index, request, devices, count, request["cpu"], request["memory"])


@small_kernel
def hold_amounts(
    cluster: Cluster, index: int, request: Record, devices: int, count: int, cpu: int, memory: int
) -> None:
    """Likewise for workers that each hold these amounts. Devices not asked for are whole."""
    node = cluster.nodes[index]
    cluster.free_cpu -= count * cpu
    node["free_cpu"] -= count * cpu
    node["free_memory"] -= count * memory
    node["free_disk"] -= count * request["disk"]
    node["containers"] += count
    node["cpu_util"] = used_share(node["free_cpu"], node["cpu"])
    node["memory_util"] = used_share(node["free_memory"], node["memory"])
    node["disk_util"] = used_share(node["free_disk"], node["disk"])
    if devices:
        cluster.gpu_kinds[index, gpu_kind(cluster, request)] += count
        _take_shares(cluster, index, devices, count * (request["gpu_share"] or MILLI))


@small_kernel
def gpu_kind(cluster: Cluster, request: Record) -> int:
    if request["gpu_share"] < MILLI:
        return 0
    kind: int = min(request["gpus"], cluster.gpu_kinds.shape[1] - 1)
    return kind


@small_kernel
def _take_shares(cluster: Cluster, index: int, devices: int, share: int) -> None:
    node = cluster.nodes[index]
    total = empty = widest = 0
    for device in range(node["gpus"]):
        free = cluster.shares[index, device] - share * (devices >> device & 1)
        cluster.shares[index, device] = free
        total += free
        empty += free == MILLI
        widest = max(widest, free)
    node["free_gpu"], node["empty_gpus"], node["widest_share"] = total, empty, widest
    node["gpu_util"] = used_share(total, node["gpus"] * MILLI)


@small_kernel
def charge(cluster: Cluster, request: Record, sign: int) -> None:
    """Count a whole task toward its queue's usage (sign 1), or no longer (sign -1)."""
    charge_workers(cluster, request, sign * request["workers"])


@inline_kernel
def charge_workers(cluster: Cluster, request: Record, workers: int) -> None:
    usage = cluster.usage[request["queue"]]
    usage["cpu"] += workers * request["cpu"]
    usage["memory"] += workers * request["memory"]
    usage["disk"] += workers * request["disk"]
    usage["gpu"] += workers * request["gpus"] * request["gpu_share"]


@small_kernel
def change_node(cluster: Cluster, event: Record) -> None:
    """Apply a failure or a repair. The tasks that a failure stops have left before it."""
    kind, node = event["kind"], cluster.nodes[event["node"]]
    if kind in (NODE_FAILED, NODE_REPAIRED):
        node["up"] = kind == NODE_REPAIRED
    elif kind in (LINK_FAILED, LINK_REPAIRED):
        node["link_up"] = kind == LINK_REPAIRED
    else:
        share = MILLI if kind == GPU_FAILED else -MILLI
        _take_shares(cluster, event["node"], 1 << event["gpu"], share)
