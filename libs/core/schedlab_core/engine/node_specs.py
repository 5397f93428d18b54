"""Describing a trial's nodes to its scheduler: their capacities, GPU models and power."""

from collections import Counter
from collections.abc import Callable
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from schedlab_core.errors import InputError
from schedlab_core.gpu_layouts import model_counts, models_in
from schedlab_core.inputs import TrialInputs
from schedlab_core.protocol.opening import NODE_SPEC
from schedlab_core.records import NONE, UNLIMITED, Records
from schedlab_core.settings.hardware import GpuSpec, gpu_spec
from schedlab_core.tables import DEFAULT_WEIGHT, MAX_GPUS_PER_NODE
from schedlab_core.units import MILLI


class DescribedNodes(NamedTuple):
    specs: Records  # NODE_SPEC, less `label_set` and `zone`
    gpu_models: list[str]
    gpu_layouts: list[tuple[str, ...]]


def describe_nodes(inputs: TrialInputs) -> DescribedNodes:
    specs, model = _capacities(inputs), inputs.settings.model
    models = models_in(inputs.nodes["gpu_model"])
    places = {name: place for place, name in enumerate(models)}
    figures = {name: gpu_spec(name, model.gpus) for name in [*models, ""]}
    encoded = inputs.nodes["gpu_model"].combine_chunks().dictionary_encode()
    kinds = [Counter(model_counts(text, 1)) for text in encoded.dictionary.to_pylist()]

    def by_node(value: Callable[[Counter[str]], float]) -> NDArray[Any]:
        values: NDArray[Any] = np.array([value(kind) for kind in kinds])[encoded.indices.to_numpy()]
        return values

    def mean(watts: Callable[[GpuSpec], float]) -> NDArray[Any]:
        return by_node(lambda kind: fmean(watts(figures[name]) for name in kind.elements()))

    if (wrong := (by_node(len) > 1) & (by_node(Counter.total) != specs["gpus"])).any():
        name = inputs.nodes["node"][int(wrong.argmax())].as_py()
        raise InputError(f"node {name!r}: the counts in its gpu_model do not add up to its gpus")
    layouts = sorted({tuple(kind.elements()) for kind in kinds if len(kind) > 1})
    layout_places = {layout: place for place, layout in enumerate(layouts)}
    specs["gpu_model"] = by_node(lambda kind: places.get(kind.most_common(1)[0][0], NONE))
    specs["gpu_layout"] = by_node(lambda kind: layout_places.get(tuple(kind.elements()), NONE))
    specs["idle_w"] = specs["cpu"] / MILLI * model.power.idle_w_per_core
    specs["idle_w"] += specs["gpus"] * mean(lambda gpu: gpu.idle_w)
    specs["core_w"] = model.power.busy_w_per_core
    specs["gpu_w"] = mean(lambda gpu: gpu.tdp_w - gpu.idle_w)
    return DescribedNodes(specs, models, layouts)


def _capacities(inputs: TrialInputs) -> Records:
    nodes = inputs.nodes
    specs = np.zeros(len(nodes), NODE_SPEC)
    for name, column in (("cpu", "cpu_milli"), ("memory", "memory_mib"), ("disk", "disk_mib")):
        specs[name] = nodes[column].fill_null(UNLIMITED).to_numpy()
        reserved = np.round(specs[name] * getattr(inputs.reserved, name))
        specs[f"reserved_{name}"] = np.where(specs[name] < UNLIMITED, reserved, 0)
    specs["reserved_containers"] = inputs.reserved.containers
    for name in ("gpus", "bandwidth_mbps", "price"):
        specs[name] = nodes[name].fill_null(0).to_numpy()
    specs["weight"] = nodes["weight"].fill_null(DEFAULT_WEIGHT).to_numpy()
    if specs["gpus"].max() > MAX_GPUS_PER_NODE:
        name = nodes["node"][int(specs["gpus"].argmax())].as_py()
        raise InputError(f"node {name!r} has more than {MAX_GPUS_PER_NODE} GPUs; split it")
    return specs
