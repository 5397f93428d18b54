"""How many GPUs a Kubernetes node has, and of which model."""

from collections.abc import Iterator
from typing import NamedTuple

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
    chosen = max(found, key=_preference)
    return Gpus(
        str(min(chosen.number, MAX_GPUS_PER_NODE)),
        chosen.offer.model,
        list(_notes(chosen, has_others=len(found) > 1)),
        [
            key
            for key in left
            if key not in chosen.offer.resources and not PARTS_OF_DEVICES.fullmatch(key)
        ],
    )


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


def _preference(devices: _Devices) -> tuple[bool, int]:
    """A node has one model: its first whole GPUs, or else the slices that compute most."""
    profile = devices.offer.profile
    if not profile:
        return devices.number > 0, 0
    return False, devices.number * (whole_number(profile[0]) or 1)


def _notes(chosen: _Devices, has_others: bool) -> Iterator[str]:
    offer = chosen.offer
    if chosen.note:
        yield chosen.note
    if offer.profile:
        yield (
            "Each slice of a GPU counts as a GPU, with its profile in its model; "
            "a task that names no model may take one"
        )
    if not offer.is_gpu:
        yield f"The devices of {offer.resources[0]} count as GPUs"
    if chosen.number > MAX_GPUS_PER_NODE:
        yield f"Devices past the {MAX_GPUS_PER_NODE} that a node may have are not counted"
    if has_others:
        kept = "the slices of one profile" if offer.profile else "whole GPUs of one kind"
        yield f"A node has one GPU model, so {kept} are counted, and its other devices are not"
