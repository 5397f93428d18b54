"""How many GPUs a Kubernetes node has, and of which models."""

from collections.abc import Iterator
from typing import NamedTuple

from schedlab_core.gpu_layouts import layout_text
from schedlab_core.tables import MAX_GPUS_PER_NODE
from schedlab_core.traces.formats.kubernetes_node import Node, whole_number
from schedlab_core.traces.formats.kubernetes_resources import (
    PARTS_OF_DEVICES,
    Offer,
    has_gpu_labels,
    is_gpu_resource,
    offers,
)

_MEND = "state the number in the label nvidia.com/gpu.count"


class Gpus(NamedTuple):
    quantity: str
    """A cell for the table, which refuses a quantity that is no count."""
    model: str
    notes: list[str]
    uncounted: list[str]
    """The node's other extended resources."""


class _Devices(NamedTuple):
    offer: Offer
    number: int
    note: str = ""


def gpus_of(node: Node) -> Gpus:
    resources = {key: text for key, text in node.allocatable.items() if "/" in key}
    for key, text in resources.items():
        if text and whole_number(text) is None and is_gpu_resource(key):
            return Gpus(text, "", [], [])
    found = [_count(offer, node) for offer in offers(node)]
    left = [key for key, text in resources.items() if text and whole_number(text) != 0]
    if not any(devices.number for devices in found):
        notes = [devices.note for devices in found]
        if not found and has_gpu_labels(node):
            notes.append("Labels name a GPU, but none is allocatable, so none is counted")
        return Gpus("0", "", notes, left)
    chosen = _chosen([devices for devices in found if devices.number])
    counts, room = [], MAX_GPUS_PER_NODE
    for devices in chosen:
        counts.append((devices.offer.model, min(devices.number, room)))
        room -= counts[-1][1]
    notes = [devices.note for devices in found if devices in chosen or not devices.number]
    counted = {key for devices in chosen for key in devices.offer.resources}
    return Gpus(
        str(MAX_GPUS_PER_NODE - room),
        layout_text(counts),
        list(dict.fromkeys(filter(None, [*notes, *_notes(chosen)]))),
        [key for key in left if key not in counted and not PARTS_OF_DEVICES.fullmatch(key)],
    )


def _chosen(found: list[_Devices]) -> list[_Devices]:
    """Whole GPUs and slices, or else the first kind of the other devices."""
    return [devices for devices in found if not devices.offer.is_spare] or found[:1]


def _count(offer: Offer, node: Node) -> _Devices:
    """The physical devices behind an offer's units, and what the user must know of that count."""
    units, replicas, installed = offer.units, offer.replicas, offer.installed
    if not offer.resources:
        return _Devices(offer, units, "No resource offers GPUs, so they are counted from labels")
    name = offer.resources[0]
    shared = f"{name} offers replicas, so the devices behind them are counted; tasks may share one"
    if replicas > 1:
        number = -(-units // replicas) + offer.exclusive
        # One unit a device means that sharing is not in force, unless some devices are elsewhere.
        is_sliced = any(key.startswith("nvidia.com/mig-") for key in node.allocatable)
        is_stale = units == installed and not (is_sliced or offer.exclusive)
        if not (units % replicas or is_stale or number > (installed or number)):
            return _Devices(offer, number, shared)
        number = min(installed, units + offer.exclusive) or number
        doubt = f"{name} does not fit the replicas that are stated, so check the count of GPUs"
        return _Devices(offer, number, doubt)
    if installed:
        if units + offer.exclusive <= installed and not offer.is_shared:
            return _Devices(offer, units)
        note = f"{name} may offer replicas, so no more devices are counted than the node states"
        return _Devices(offer, min(installed, units + offer.exclusive), note)
    if offer.is_shared or (units > MAX_GPUS_PER_NODE and not offer.profile):
        note = f"{name} offers replicas of an unknown number of GPUs, which are not counted"
        return _Devices(offer, offer.exclusive, f"{note}; {_MEND}" if _is_nvidia(name) else note)
    if units > offer.usual_most and not offer.profile:
        note = f"Each unit of {name} counts as a GPU, though no label rules out replicas"
        return _Devices(offer, units, note)
    return _Devices(offer, units)


def _is_nvidia(resource: str) -> bool:
    return resource.startswith(("nvidia.com/gpu", "volcano.sh/"))


def _notes(chosen: list[_Devices]) -> Iterator[str]:
    for offer, _, _ in chosen:
        if offer.profile:
            yield (
                "Each slice of a GPU counts as a GPU, with its profile in its model; "
                "a task that names no model may take one"
            )
        if not offer.is_gpu:
            yield f"The devices of {offer.resources[0]} count as GPUs"
    if sum(devices.number for devices in chosen) > MAX_GPUS_PER_NODE:
        yield f"Devices past the {MAX_GPUS_PER_NODE} that a node may have are not counted"
