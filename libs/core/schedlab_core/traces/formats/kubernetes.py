"""The output of `kubectl get nodes -o json` or `-o yaml`."""

import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import yaml

from schedlab_core.errors import InputError
from schedlab_core.model.tables import node_table
from schedlab_core.plurals import counted
from schedlab_core.traces import limits
from schedlab_core.traces.formats.base import MAX_CORES, names, node_gpus
from schedlab_core.traces.numbers import amount, integers, matches, number
from schedlab_core.traces.options import ReadOptions
from schedlab_core.traces.sheet import Sheet
from schedlab_core.units import MILLI

_COMMAND = "kubectl get nodes -o json"
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)  # every scalar stays text
_HEADERS = ("name", "cpu", "memory", "ephemeral-storage", "gpu")
_GPU_RESOURCES = ("nvidia.com/gpu", "nvidia.com/gpu.shared", "amd.com/gpu")
_MODEL_LABELS = (
    "nvidia.com/gpu.product",
    "amd.com/gpu.product-name",
    "cloud.google.com/gke-accelerator",
)
_SUFFIXES = {
    "": 1,
    "m": 1e-3,
    **{prefix: 1000**power for power, prefix in enumerate("kMGTPE", start=1)},
    **{f"{prefix}i": 1024**power for power, prefix in enumerate("KMGTPE", start=1)},
}


def looks_like(head: str) -> bool:
    is_json = head.lstrip().startswith(("{", "[")) and '"metadata"' in head
    return is_json or bool(re.search(r"^[ \t-]*[\"']?apiVersion[\"']? *:", head, re.M))


def read(text: bytes, name: str, options: ReadOptions) -> tuple[Sheet, pa.Table]:
    nodes = list(_nodes(_parse(text, name), name))
    records = [(f"item {index}", _cells(node)) for index, node in enumerate(nodes, start=1)]
    sheet = Sheet.from_records(records, _HEADERS, name, options)
    labels = [_part(node, "metadata", "labels") for node in nodes]
    _note_what_is_not_modelled(sheet, nodes)
    for key in ("cpu", "memory", "ephemeral_storage", "gpu"):
        unreadable = ~matches(sheet.text(key), r"^(-?[\d.]+(e[-+]?\d+)?)?$")
        sheet.refuse(unreadable, key, "is not a quantity such as 1900m or 16Gi")
    disk = amount(sheet, "ephemeral_storage", blank=np.nan, most=1e18)
    return sheet, node_table(
        node=names(sheet, "name"),
        cpu_milli=integers(amount(sheet, "cpu", most=MAX_CORES), MILLI),
        memory_mib=integers(np.floor(amount(sheet, "memory", most=1e18) / 2**20)),
        disk_mib=integers(np.floor(disk / 2**20)),
        gpus=node_gpus(sheet, "gpu", number(sheet, "gpu")),
        gpu_model=[_first(each, _MODEL_LABELS) for each in labels],
        zone=[_first(each, ("topology.kubernetes.io/zone",)) for each in labels],
        labels=["|".join(f"{key}={_first(each, (key,))}" for key in each) for each in labels],
    )


def _parse(text: bytes, name: str) -> list[Any]:
    if len(text) > limits.MAX_DOCUMENT_BYTES:
        raise InputError(
            f"{name}: larger than the limit of {limits.MAX_DOCUMENT_BYTES >> 20} MiB "
            "for JSON and YAML; export fewer nodes"
        )
    too_deep = f"{name}: nested deeper than the limit of {limits.MAX_DEPTH}; use `{_COMMAND}`"
    try:
        if text.lstrip().startswith((b"{", b"[")):
            return [json.loads(text, parse_int=str, parse_float=str, parse_constant=str)]
        depth = 0
        for event in yaml.parse(text, _LOADER):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > limits.MAX_DEPTH:
                raise InputError(too_deep)
            if isinstance(event, yaml.AliasEvent):
                raise InputError(
                    f"{name}: has the YAML alias *{event.anchor}, and a node list may have none; "
                    f"use `{_COMMAND}`"
                )
        return list(yaml.load_all(text, _LOADER))
    except RecursionError:
        raise InputError(too_deep) from None
    except json.JSONDecodeError as error:
        cause = f", line {error.lineno}: not valid JSON ({error.msg})"
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or str(error).splitlines()[0]
        cause = f"{f', line {mark.line + 1}' if mark else ''}: not valid YAML ({problem})"
    raise InputError(f"{name}{cause}; export it again with `{_COMMAND}`")


def _nodes(documents: list[Any], name: str) -> Iterator[dict[str, Any]]:
    for document in filter(None, documents):
        items = document.get("items", [document]) if isinstance(document, dict) else document
        for index, item in enumerate(items if isinstance(items, list) else [items], start=1):
            kind = _first(_part(item), ("kind",)) or "Node"
            if kind != "Node" or not _part(item, "status", "allocatable"):
                cause = "has no status.allocatable" if kind == "Node" else f"is a {kind[:40]!r}"
                raise InputError(f"{name}, item {index}: {cause}; list nodes with `{_COMMAND}`")
            yield item


def _part(value: Any, *path: str) -> dict[str, Any]:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def _first(values: dict[str, Any], keys: tuple[str, ...]) -> str:
    value = next((values[key] for key in keys if values.get(key) is not None), "")
    if not isinstance(value, str):
        return str(value).lower() if isinstance(value, bool) else f"<{type(value).__name__}>"
    return value.encode(errors="replace").decode()  # JSON can spell half a surrogate pair


def _cells(node: dict[str, Any]) -> dict[str, str]:
    allocatable = _part(node, "status", "allocatable")
    # A node that shares its GPUs under another name still lists `nvidia.com/gpu`, as 0.
    offered = tuple(key for key in _GPU_RESOURCES if allocatable.get(key) != "0")
    return {
        "name": _first(_part(node, "metadata"), ("name",)),
        "gpu": _plain(_first(allocatable, offered)),
        **{key: _plain(_first(allocatable, (key,))) for key in _HEADERS[1:4]},
    }


def _plain(quantity: str) -> str:
    """Without its suffix, whose case matters: `m` is a thousandth and `M` a million."""
    match = re.fullmatch(r"([0-9]{1,30}(?:\.[0-9]*)?)([A-Za-z]*)", quantity.strip())
    if not match or not match[2] or match[2] not in _SUFFIXES:
        return quantity
    return repr(float(match[1]) * _SUFFIXES[match[2]])


def _note_what_is_not_modelled(sheet: Sheet, nodes: list[dict[str, Any]]) -> None:
    closed = sliced = mig = 0
    for node in nodes:
        spec = _part(node, "spec")
        taints = spec["taints"] if isinstance(spec.get("taints"), list) else []
        closed += _first(spec, ("unschedulable",)) == "true" or any(
            _first(_part(taint), ("effect",)) in ("NoSchedule", "NoExecute") for taint in taints
        )
        replicas = _first(_part(node, "metadata", "labels"), ("nvidia.com/gpu.replicas",))
        sliced += replicas not in ("", "0", "1")
        mig += any("nvidia.com/mig-" in key for key in _part(node, "status", "allocatable"))
    for count, what in (
        (closed, "A cordoned or tainted node takes tasks like any other"),
        (sliced, "Each replica of a time-sliced GPU counts as a GPU"),
        (mig, "MIG devices are not counted"),
    ):
        if count:
            sheet.notes.append(f"{what} ({counted(count, 'node')}).")
