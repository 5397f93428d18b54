"""The fields of one Kubernetes Node object, as text."""

import re
from dataclasses import dataclass
from typing import Any, Self

_SUFFIXES = {
    "": 1,
    "m": 1e-3,
    **{prefix: 1000**power for power, prefix in enumerate("kMGTPE", start=1)},
    **{f"{prefix}i": 1024**power for power, prefix in enumerate("KMGTPE", start=1)},
}


@dataclass(frozen=True)
class Node:
    kind: str
    name: str
    labels: dict[str, str]
    annotations: dict[str, str]
    allocatable: dict[str, str]
    """Quantities, with their suffixes multiplied out."""
    unschedulable: bool
    taints: set[str]
    """The keys of those that keep pods off."""

    @classmethod
    def of(cls, item: Any) -> Self:
        """A field that is missing, or of the wrong shape, is empty."""
        spec = _part(item, "spec")
        taints = map(_texts, spec["taints"] if isinstance(spec.get("taints"), list) else [])
        allocatable = _texts(item, "status", "allocatable")
        return cls(
            kind=_texts(item).get("kind") or "Node",
            name=_texts(item, "metadata").get("name", ""),
            labels=_texts(item, "metadata", "labels"),
            annotations=_texts(item, "metadata", "annotations"),
            allocatable={key: _plain(quantity) for key, quantity in allocatable.items()},
            unschedulable=_texts(spec).get("unschedulable", "").lower() == "true",
            taints={
                taint.get("key", "")
                for taint in taints
                if taint.get("effect") in ("NoSchedule", "NoExecute")
            },
        )

    def label(self, *keys: str) -> str:
        """The first of these labels that has a value."""
        return next(filter(None, map(self.labels.get, keys)), "")


def whole_number(text: str) -> int | None:
    match = re.fullmatch(r"([0-9]{1,18})(\.0*)?", text)
    return int(match[1]) if match else None


def _part(value: Any, *path: str) -> dict[str, Any]:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def _texts(value: Any, *path: str) -> dict[str, str]:
    return {as_text(key): as_text(each) for key, each in _part(value, *path).items()}


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return value.encode(errors="replace").decode().strip()  # JSON can spell half a surrogate
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else f"<{type(value).__name__}>"


def _plain(quantity: str) -> str:
    """Without its suffix, whose case matters: `m` is a thousandth and `M` a million."""
    match = re.fullmatch(r"([0-9]{1,30}(?:\.[0-9]*)?)([A-Za-z]*)", quantity)
    if not match or not match[2] or match[2] not in _SUFFIXES:
        return quantity
    return repr(float(match[1]) * _SUFFIXES[match[2]])
