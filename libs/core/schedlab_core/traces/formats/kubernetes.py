"""The output of `kubectl get nodes -o json` or `-o yaml`."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa
import yaml

from schedlab_core.errors import InputError
from schedlab_core.files import limits
from schedlab_core.plurals import counted
from schedlab_core.tables import node_table
from schedlab_core.task_columns import MAX_CORES
from schedlab_core.traces.formats import bounds
from schedlab_core.traces.formats.base import names, node_gpus
from schedlab_core.traces.formats.kubernetes_gpus import Gpus, gpus_of
from schedlab_core.traces.formats.kubernetes_node import Node
from schedlab_core.traces.numbers import amount, integers, matches, number
from schedlab_core.traces.options import ReadOptions
from schedlab_core.traces.raw_table import RawTable
from schedlab_core.units import MILLI

_JSON_GROWTH, _YAML_GROWTH = 16, 60
"""The bytes of Python objects that a byte of each becomes."""
_COMMAND = "kubectl get nodes -o json"
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)  # every scalar stays text
_HEADERS = ("name", "cpu", "memory", "ephemeral-storage", "gpu")
_CORDONED = "node.kubernetes.io/unschedulable"
_CONTROL_PLANE = {f"node-role.kubernetes.io/{role}" for role in ("control-plane", "master")}
_MOST_NAMES = 20


def looks_like(head: str) -> bool:
    is_json = head.lstrip().startswith(("{", "[")) and '"metadata"' in head
    return is_json or bool(re.search(r"^[ \t-]*[\"']?apiVersion[\"']? *:", head, re.M))


def read(text: bytes, name: str, options: ReadOptions) -> tuple[RawTable, pa.Table]:
    nodes = list(_nodes(_parse(text, name), name))
    gpus = [gpus_of(node) for node in nodes]
    records = [
        (f"item {index}", node.allocatable | {"name": node.name, "gpu": found.quantity})
        for index, (node, found) in enumerate(zip(nodes, gpus, strict=True), start=1)
    ]
    raw = RawTable.from_records(records, _HEADERS, name, options)
    _skip_nodes_that_take_no_work(raw, nodes)
    for key in ("cpu", "memory", "ephemeral_storage", "gpu"):
        unreadable = ~matches(raw.text(key), r"^(-?[\d.]+(e[-+]?\d+)?)?$")
        raw.refuse(unreadable, key, "is not a quantity such as 1900m or 16Gi")
    disk = amount(raw, "ephemeral_storage", blank=np.nan, most=1e18)
    table = node_table(
        node=names(raw, "name"),
        cpu_milli=integers(amount(raw, "cpu", most=MAX_CORES), MILLI),
        memory_mib=integers(np.floor(amount(raw, "memory", most=1e18) / 2**20)),
        disk_mib=integers(np.floor(disk / 2**20)),
        gpus=node_gpus(raw, "gpu", number(raw, "gpu")),
        gpu_model=[found.model for found in gpus],
        zone=[node.label("topology.kubernetes.io/zone") for node in nodes],
        labels=["|".join(map("=".join, node.labels.items())) for node in nodes],
    )
    raw.notes += _notes(list(compress(nodes, raw.keep)), list(compress(gpus, raw.keep)))
    return raw, table


def _parse(text: bytes, name: str) -> list[Any]:
    if len(text) > bounds.MAX_DOCUMENT_BYTES:
        raise InputError(
            f"{name}: larger than the limit of {bounds.MAX_DOCUMENT_BYTES >> 20} MiB "
            "for JSON and YAML; export fewer nodes"
        )
    too_deep = f"{name}: nested deeper than the limit of {bounds.MAX_DEPTH}; use `{_COMMAND}`"
    is_json = text.lstrip().startswith((b"{", b"["))
    limits.expect(name, len(text) * (_JSON_GROWTH if is_json else _YAML_GROWTH))
    try:
        if is_json:
            return [json.loads(text, parse_int=str, parse_float=str, parse_constant=str)]
        depth = 0
        for event in yaml.parse(text, _LOADER):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > bounds.MAX_DEPTH:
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


def _nodes(documents: list[Any], name: str) -> Iterator[Node]:
    for document in filter(None, documents):
        items = document.get("items", [document]) if isinstance(document, dict) else document
        for index, item in enumerate(items if isinstance(items, list) else [items], start=1):
            node = Node.of(item)
            kind = node.kind
            if kind != "Node" or not node.allocatable:
                cause = "has no status.allocatable" if kind == "Node" else f"is a {kind[:40]!r}"
                raise InputError(f"{name}, item {index}: {cause}; list nodes with `{_COMMAND}`")
            yield node


def _skip_nodes_that_take_no_work(raw: RawTable, nodes: list[Node]) -> None:
    cordoned = [node.unschedulable or _CORDONED in node.taints for node in nodes]
    raw.skip(np.array(cordoned, bool), "cordoned")
    control_plane = np.array([bool(node.taints & _CONTROL_PLANE) for node in nodes], bool)
    if not control_plane.all():  # or else its work must tolerate the taint
        raw.skip(control_plane, "tainted as the control plane")


def _notes(nodes: list[Node], gpus: list[Gpus]) -> Iterator[str]:
    nodes_by_note = defaultdict(list)
    for node, found in zip(nodes, gpus, strict=True):
        for note in found.notes:
            nodes_by_note[note].append(node.name)
    for note, (first, *others) in nodes_by_note.items():
        more = f" and {len(others):,} more" if others else ""
        yield f"{note} (node {_shown(first)}{more})."
    if uncounted := Counter(name for found in gpus for name in found.uncounted):
        yield f"These resources are not counted: {_listed(uncounted)}."
    if taints := Counter(key for node in nodes for key in node.taints):
        yield f"Nodes with these taints take tasks like any other: {_listed(taints)}."


def _listed(nodes_by_name: Counter[str]) -> str:
    ordered = sorted(nodes_by_name.items(), key=lambda pair: (-pair[1], pair[0]))
    shown = [f"{_shown(name)} ({counted(count, 'node')})" for name, count in ordered[:_MOST_NAMES]]
    more = len(ordered) - len(shown)
    return ", ".join(shown) + (f" and {more:,} more" if more else "")


def _shown(name: str) -> str:
    return name[:100] if name and name.isprintable() else repr(name[:100])
