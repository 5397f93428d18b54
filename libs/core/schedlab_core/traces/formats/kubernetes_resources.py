"""The names under which device plugins offer GPUs, and what a node states about each offer."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from schedlab_core.traces.formats.kubernetes_node import Node, as_text, whole_number

NVIDIA = "nvidia.com/gpu"
_GKE = "cloud.google.com/gke-"
_KARPENTER = ("karpenter.k8s.aws/instance-", "eks.amazonaws.com/instance-")
_CLOUD_COUNTS = (*(f"{each}gpu-count" for each in _KARPENTER), "karpenter.azure.com/sku-gpu-count")
_CLOUD_MODELS = (
    f"{_GKE}accelerator",
    *(f"{each}gpu-name" for each in _KARPENTER),
    "karpenter.azure.com/sku-gpu-name",
)
_NVIDIA_COUNTS = (f"{NVIDIA}.count", "aliyun.accelerator/nvidia_count", *_CLOUD_COUNTS)
_NVIDIA_MODELS = (
    f"{NVIDIA}.product",
    "alibabacloud.com/gpu-card-model",
    "aliyun.accelerator/nvidia_name",
    *_CLOUD_MODELS,
)
_AMD_MODELS = ("amd.com/gpu.product-name", "beta.amd.com/gpu.product-name", *_CLOUD_MODELS)
# Schedulers that share GPUs offer NVIDIA's under these names too.
_PHYSICAL = ("alibabacloud.com/gpu-count", "aliyun.com/gpu-count", "volcano.sh/gpu-number")
_REPLICAS = (f"{NVIDIA}.shared", "volcano.sh/vgpu-number")
_PROFILE = r"(?:\dc\.)?\dg\.\d+gb[\w.+-]*?"
_MIG = re.compile(rf"(nvidia\.com/mig-({_PROFILE}))(?:\.shared)?")
_AMD = re.compile(r"amd\.com/(gpu|[sdtqc]px_nps\d)")
_INTEL = re.compile(r"gpu\.intel\.com/(i915|xe)")
_INTEL_COUNT = re.compile(r"gpu\.intel\.com/device-id\.[\w-]+\.count")
# Accelerators that are no GPUs, with the labels of their models. The group is the model otherwise.
_ACCELERATORS = {
    re.compile(r"habana\.ai/(gaudi)"): (),
    re.compile(r"aws\.amazon\.com/(neuron)"): tuple(
        f"{each}accelerator-name" for each in _KARPENTER
    ),
    re.compile(r"huawei\.com/(Ascend\d+(?:[A-Z]\d?(?:-\d)?)?)"): (),
    re.compile(r"google\.com/(tpu)"): (f"{_GKE}tpu-accelerator",),
}
PARTS_OF_DEVICES = re.compile(
    r"alibabacloud\.com/gpu-milli|aliyun\.com/gpu-mem|aws\.amazon\.com/neuron(core|device)"
    r"|volcano\.sh/(v?gpu-memory|vgpu-cores)|gpu\.intel\.com/(\w+_)?monitoring"
)
"""Resources that measure a node's devices a second time."""


@dataclass(frozen=True)
class Offer:
    """Devices of one model, as the node advertises them."""

    resources: tuple[str, ...]
    model: str
    units: int
    """What is allocatable: devices, or replicas of them."""
    replicas: int = 0
    """Units for each device; 0 if the node does not say."""
    installed: int = 0
    """Devices, healthy or not; 0 if the node does not say."""
    is_shared: bool = False
    exclusive: int = 0
    """Further devices, which are not shared."""
    profile: str = ""
    """For slices of a GPU."""
    is_gpu: bool = True
    is_spare: bool = False
    """It counts only on a node with no GPUs of another maker."""
    usual_most: int = 8
    """More units than this, with nothing to confirm them, may well be replicas."""


class _Register(NamedTuple):
    """The devices that HAMi or Volcano lists in an annotation."""

    devices: int = 0
    replicas: int = 0
    model: str = ""


def offers(node: Node) -> Iterator[Offer]:
    """NVIDIA's whole GPUs come first, and Intel's, which may be part of the processor, last."""
    units = {key: whole_number(text) or 0 for key, text in node.allocatable.items() if "/" in key}
    units = {key: count for key, count in sorted(units.items()) if count}
    # A plugin that offers 0 has found no healthy GPU, whatever the labels say.
    if all(_INTEL.fullmatch(key) for key in filter(is_gpu_resource, node.allocatable)):
        yield from _in_labels(node)
    yield from _nvidia(node, units)
    yield from _mig(node, units)
    for key, count in units.items():
        if found := _AMD.fullmatch(key):
            yield _amd(node, found, count)
        for pattern, labels in _ACCELERATORS.items():
            if found := pattern.fullmatch(key):
                register = _register(node, f"hami.io/node-register-{found[1]}")
                yield Offer(
                    (key,),
                    node.label(*labels) or found[1],
                    count,
                    register.replicas,
                    register.devices,
                    is_gpu=False,
                    is_spare=True,
                    usual_most=16,
                )
    for key, count in units.items():
        if found := _INTEL.fullmatch(key):
            model = node.label("gpu.intel.com/product") or f"Intel-{found[1]}"
            cards = _intel_cards(node)
            yield Offer((key,), model, count, installed=cards, is_spare=True, usual_most=1)


def is_gpu_resource(name: str) -> bool:
    patterns = (_MIG, _AMD, _INTEL, *_ACCELERATORS)
    return name in (NVIDIA, *_REPLICAS, *_PHYSICAL) or any(p.fullmatch(name) for p in patterns)


def has_gpu_labels(node: Node) -> bool:
    names_a_model = node.label(*_NVIDIA_MODELS, *_AMD_MODELS, "gpu.intel.com/product")
    is_present = node.label(f"{NVIDIA}.present") == "true"
    return bool(names_a_model or is_present or _number(node, *_NVIDIA_COUNTS))


def _in_labels(node: Node) -> list[Offer]:
    """The GPUs of a node that has no device plugin, as under dynamic resource allocation."""
    counts = {
        key.removesuffix(".count"): _number(node, key)
        for key in sorted(node.labels)
        if key.endswith(".count")
    }
    # The count of whole GPUs includes those that are cut into slices.
    if slices := [
        Offer((), _slice_model(node, found[1], found[2]), count, installed=count, profile=found[2])
        for key, count in counts.items()
        if count and (found := _MIG.fullmatch(key))
    ]:
        return slices
    count, (model, profile) = _number(node, *_NVIDIA_COUNTS), _nvidia_model(node, "")
    return [Offer((), model, count, installed=count, profile=profile)] if count else []


def _nvidia(node: Node, units: dict[str, int]) -> Iterator[Offer]:
    names = tuple(name for name in (*_REPLICAS, NVIDIA, *_PHYSICAL) if name in units)
    if not names:
        return
    name = names[0]
    register = _register(node, "hami.io/node-nvidia-register", "volcano.sh/node-vgpu-register")
    model, profile = _nvidia_model(node, register.model)
    stated = (
        register.replicas,
        _number(node, f"{NVIDIA}.replicas"),
        _number(node, f"{_GKE}max-shared-clients-per-gpu"),
    )
    replicas = next((each for each in stated if each > 1), 0)
    physical = next((units[each] for each in _PHYSICAL if each in units), 0)
    installed = physical or register.devices or _number(node, *_NVIDIA_COUNTS)
    if profile:  # only feature discovery counts slices, and then it names them too
        is_named = "-MIG-" in node.label(f"{NVIDIA}.product")
        installed = _number(node, f"{NVIDIA}.count") if is_named else 0
    strategy = node.label(f"{NVIDIA}.sharing-strategy", f"{_GKE}gpu-sharing-strategy")
    yield Offer(
        names,
        model,
        units[name],
        replicas=0 if name in _PHYSICAL else replicas,
        installed=installed,
        is_shared=name in _REPLICAS
        or strategy not in ("", "none")
        or node.label(f"{NVIDIA}.product").endswith("-SHARED"),
        exclusive=units.get(NVIDIA, 0) if name == f"{NVIDIA}.shared" else 0,
        profile=profile,
    )


def _nvidia_model(node: Node, otherwise: str) -> tuple[str, str]:
    """The model of what `nvidia.com/gpu` stands for, and its MIG profile if it has one."""
    model = (node.label(*_NVIDIA_MODELS) or otherwise).removesuffix("-SHARED")
    if "-MIG-" in model:
        return model, model.partition("-MIG-")[2]
    profile = node.label(f"{_GKE}gpu-partition-size")
    # What was asked of the MIG manager counts only where feature discovery does not report.
    asked = re.fullmatch(f"all-({_PROFILE})", node.label("nvidia.com/mig.config"))
    if asked and not node.label(f"{NVIDIA}.product"):
        profile = profile or asked[1]
    return (f"{model}-MIG-{profile}".lstrip("-") if profile else model), profile


def _mig(node: Node, units: dict[str, int]) -> Iterator[Offer]:
    for key, count in units.items():
        if found := _MIG.fullmatch(key):
            name, profile = found.groups()
            yield Offer(
                (key,),
                _slice_model(node, name, profile),
                count,
                _number(node, f"{name}.replicas"),
                _number(node, f"{name}.count"),
                is_shared=key != name,
                profile=profile,
            )


def _slice_model(node: Node, resource: str, profile: str) -> str:
    whole = node.label(f"{resource}.product", *_NVIDIA_MODELS).removesuffix("-SHARED")
    return f"{whole.partition('-MIG-')[0]}-MIG-{profile}".lstrip("-")


def _amd(node: Node, resource: re.Match[str], units: int) -> Offer:
    mode = resource[1]
    if mode == "gpu":
        mode = node.label(
            "amd.com/gpu.compute-memory-partition", "amd.com/compute-memory-partition"
        )
    model = node.label(*_AMD_MODELS)
    if mode and not mode.startswith("spx"):  # which is the whole GPU
        return Offer((resource[0],), f"{model}-{mode}".lstrip("-"), units, profile=mode)
    register = _register(node, "hami.io/node-amd-register")
    installed = register.devices or _number(node, *_CLOUD_COUNTS)
    return Offer((resource[0],), model, units, register.replicas, installed)


def _intel_cards(node: Node) -> int:
    by_device = sum(_number(node, key) for key in node.labels if _INTEL_COUNT.fullmatch(key))
    return _number(node, "gpu.intel.com/device.count") or by_device


def _register(node: Node, *keys: str) -> _Register:
    text = next(filter(None, map(node.annotations.get, keys)), "")
    devices: list[tuple[str, str]] = []
    if text.startswith("["):
        with suppress(ValueError, AttributeError, RecursionError):
            listed = json.loads(text)
            devices = [(str(each.get("count")), as_text(each.get("type"))) for each in listed]
    else:  # `ID,REPLICAS,…,MODEL,…:` for each device, with only numbers between those two
        rows = [each.split(",") for each in text.split(":") if re.match(r"[^,]+,\d+,", each)]
        devices = [(row[1], next((c for c in row[2:] if not c.isdigit()), "")) for row in rows]
    if not devices:
        return _Register()
    replicas, model = devices[0]
    return _Register(len(devices), whole_number(replicas) or 0, model)


def _number(node: Node, *labels: str) -> int:
    return whole_number(node.label(*labels)) or 0
