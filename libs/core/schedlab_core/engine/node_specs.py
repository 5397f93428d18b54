"""Describing a trial's nodes to its scheduler: their capacities, GPU models and power."""

from typing import NamedTuple

import numpy as np

from schedlab_core.errors import InputError
from schedlab_core.inputs import TrialInputs
from schedlab_core.protocol.opening import NODE_SPEC
from schedlab_core.records import NONE, UNLIMITED, Records
from schedlab_core.settings.hardware import gpu_spec
from schedlab_core.tables import DEFAULT_WEIGHT, MAX_GPUS_PER_NODE
from schedlab_core.units import MILLI


class DescribedNodes(NamedTuple):
    specs: Records  # NODE_SPEC, less `label_set` and `zone`
    gpu_models: list[str]
    gpu_layouts: list[tuple[str, ...]]


def describe_nodes(inputs: TrialInputs) -> DescribedNodes:
    specs, model = _capacities(inputs), inputs.settings.model
    encoded = inputs.nodes["gpu_model"].combine_chunks().dictionary_encode()
    texts, text_of_node = encoded.dictionary.to_pylist(), encoded.indices.to_numpy()
    models = sorted(set(texts) - {""})
    places = {name: place for place, name in enumerate(models)}
    specs["gpu_model"] = np.array([places.get(text, NONE) for text in texts])[text_of_node]
    specs["gpu_layout"] = NONE
    figures = [gpu_spec(name, model.gpus) for name in [*models, ""]]
    specs["idle_w"] = specs["cpu"] / MILLI * model.power.idle_w_per_core
    specs["idle_w"] += specs["gpus"] * np.array([gpu.idle_w for gpu in figures])[specs["gpu_model"]]
    specs["core_w"] = model.power.busy_w_per_core
    specs["gpu_w"] = np.array([gpu.tdp_w - gpu.idle_w for gpu in figures])[specs["gpu_model"]]
    return DescribedNodes(specs, models, [])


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
