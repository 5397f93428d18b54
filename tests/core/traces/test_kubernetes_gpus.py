"""The GPUs of a Kubernetes node list, and the nodes that take no work."""

import json

import pytest
import yaml

from schedlab_core.gpu_names import alike
from tests.support.traces import column, counts, noted, rows

GPU, SHARED, VOLCANO = "nvidia.com/gpu", "nvidia.com/gpu.shared", "volcano.sh/vgpu-number"
SMALL, LARGE = "nvidia.com/mig-1g.5gb", "nvidia.com/mig-3g.20gb"
GKE = "cloud.google.com/gke-"
A100 = {f"{GPU}.product": "A100", f"{GPU}.count": 8}
GKE_A100 = {f"{GKE}accelerator": "nvidia-tesla-a100"}
GKE_SHARING = {f"{GKE}gpu-sharing-strategy": "time-sharing"}
CLIENTS, PARTITION = f"{GKE}max-shared-clients-per-gpu", f"{GKE}gpu-partition-size"
REPLICAS = f"{GPU}.replicas"
MI300 = {"amd.com/gpu.product-name": "MI300X"}


def node(resources=(), labels=(), name="n", annotations=None, **spec):
    def as_text(values):
        return {key: str(value) for key, value in dict(values).items()}

    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": as_text(labels), "annotations": annotations},
        "spec": spec,
        "status": {"allocatable": {"cpu": "8", "memory": "1Gi", "pods": "9"} | as_text(resources)},
    }


def listed(*nodes):
    return json.dumps({"apiVersion": "v1", "kind": "List", "items": nodes})


# Resources, labels; then the GPUs, their model, and words of a note, or None for no note at all.
WHOLE = [
    ({GPU: 8}, A100 | {REPLICAS: 1}, 8, "A100", None),
    ({GPU: 7}, A100, 7, "A100", None),  # one is unhealthy
    ({GPU: 0, "amd.com/gpu": 8}, MI300, 8, "MI300X", None),
    ({"amd.com/spx_nps1": 8}, MI300, 8, "MI300X", None),
    (
        {"alibabacloud.com/gpu-count": 8, "alibabacloud.com/gpu-milli": "8k"},
        {"alibabacloud.com/gpu-card-model": "V100M32"},
        *(8, "V100M32", None),
    ),
    ({"aliyun.com/gpu-count": 8, "aliyun.com/gpu-mem": 128}, {}, 8, "", None),
    ({"aliyun.com/gpu-count": 4, GPU: 4}, {"aliyun.accelerator/nvidia_name": "T4"}, 4, "T4", None),
    ({"volcano.sh/gpu-number": 2, "volcano.sh/gpu-memory": 32000}, {}, 2, "", None),
    ({GPU: 8}, {"karpenter.k8s.aws/instance-gpu-name": "a100"}, 8, "A100", None),
    ({GPU: 4}, {"eks.amazonaws.com/instance-gpu-name": "l4"}, 4, "L4", None),
    ({GPU: 1}, {"karpenter.azure.com/sku-gpu-name": "T4"}, 1, "T4", None),
    ({}, {"karpenter.azure.com/sku-gpu-count": 0}, 0, "", None),
    ({"gpu.intel.com/i915": 4}, {}, 4, "INTEL-I915", "no label rules out replicas"),
    ({"gpu.intel.com/xe": 1, "gpu.intel.com/monitoring": 1}, {}, 1, "INTEL-XE", None),
    ({"habana.ai/gaudi": 8}, {}, 8, "GAUDI", "count as GPUs"),
    ({"aws.amazon.com/neuron": 16, "aws.amazon.com/neuroncore": 32}, {}, 16, "NEURON", "as GPUs"),
    ({"huawei.com/Ascend910": 8}, {}, 8, "ASCEND910", "count as GPUs"),
    ({"google.com/tpu": 4}, {f"{GKE}tpu-accelerator": "tpu-v5p"}, 4, "TPU-V5P", "count as GPUs"),
    ({}, A100, 8, "A100", "counted from labels"),
    ({"gpu.intel.com/i915": 1}, A100, 8, "A100", "not counted: gpu.intel.com/i915"),
    ({"gpu.intel.com/i915": 1, GPU: 8}, A100, 8, "A100", "not counted: gpu.intel.com/i915"),
]
REPLICATED = [
    ({GPU: 80}, A100 | {REPLICAS: 10, f"{GPU}.product": "A100-SHARED"}, 8, "A100", "may share"),
    ({GPU: 70}, A100 | {REPLICAS: 10}, 7, "A100", "may share"),
    ({GPU: 0, SHARED: 32}, {REPLICAS: 4, f"{GPU}.sharing-strategy": "mps"}, 8, "", "may share"),
    ({GPU: 6, SHARED: 8}, A100 | {REPLICAS: 4}, 8, "A100", "may share"),
    ({GPU: 48}, GKE_A100 | GKE_SHARING | {CLIENTS: 48}, 1, "NVIDIA-TESLA-A100", "may share"),
    ({GPU: 4}, {"karpenter.k8s.aws/instance-gpu-count": 1}, 1, "", "than the node states"),
    ({GPU: 80}, A100 | {REPLICAS: 1}, 8, "A100", "than the node states"),
    ({VOLCANO: 80, "volcano.sh/vgpu-memory": 9}, A100, 8, "A100", "than the node states"),
    ({"gpu.intel.com/i915": 20}, {"gpu.intel.com/device.count": 2}, 2, "INTEL-I915", "replicas"),
    (
        {"gpu.intel.com/i915": 9},
        {"gpu.intel.com/device-id.0300-56a0.count": 1},
        1,
        "INTEL-I915",
        "replicas",
    ),
]
UNSETTLED = [
    ({VOLCANO: 80}, {}, 0, "", f"{VOLCANO} offers replicas of an unknown number"),
    ({SHARED: 16}, {}, 0, "", "unknown number"),
    ({GPU: 4}, GKE_SHARING, 0, "", "unknown number"),
    ({GPU: 80}, {}, 0, "", "unknown number"),
    ({GPU: 40}, {}, 40, "", "no label rules out replicas"),
    ({GPU: 8}, A100 | {REPLICAS: 4}, 8, "A100", "does not fit the replicas"),
    ({GPU: 80}, A100 | {REPLICAS: 2}, 8, "A100", "does not fit the replicas"),
    ({GPU: 0}, A100, 0, "", "none is allocatable"),
    ({}, GKE_A100, 0, "", "none is allocatable"),
    ({"example.com/npu": 4, "hugepages-2Mi": "1Gi"}, {}, 0, "", "example.com/npu (1 node)."),
    ({GPU: 8, "rdma/hca": "1k", "example.com/none": 0}, A100, 8, "A100", "d: rdma/hca (1 node)."),
]
SINGLE = {f"{GPU}.product": "A100-MIG-1g.5gb", "nvidia.com/mig.strategy": "single"}
SLICE, GKE_SLICE = "A100-MIG-1G.5GB", "NVIDIA-TESLA-A100-MIG-1G.5GB"
SLICED = [
    ({GPU: 56}, SINGLE, 56, SLICE, "Each slice"),
    ({GPU: 56}, SINGLE | {"karpenter.k8s.aws/instance-gpu-count": 8}, 56, SLICE, "Each slice"),
    ({GPU: 112}, SINGLE | {f"{GPU}.count": 56, REPLICAS: 2}, 56, SLICE, "may share"),
    ({GPU: 112}, SINGLE, 63, SLICE, "past the 63"),
    ({GPU: 7}, {"nvidia.com/mig.config": "all-1g.5gb"}, 7, "MIG-1G.5GB", "Each slice"),
    ({GPU: 8}, A100 | {"nvidia.com/mig.config": "all-1g.5gb"}, 8, "A100", None),  # not applied
    ({GPU: 8}, A100 | {"nvidia.com/mig.strategy": "single"}, 8, "A100", None),
    ({GPU: 7}, GKE_A100 | {PARTITION: "1g.5gb"}, 7, GKE_SLICE, "Each slice"),
    ({GPU: 21}, GKE_A100 | {PARTITION: "1g.5gb", CLIENTS: 3}, 7, GKE_SLICE, "may share"),
    ({GPU: 0, SMALL: 56}, A100, 56, SLICE, "Each slice"),
    ({f"{SMALL}.shared": 28}, A100 | {f"{SMALL}.replicas": 4}, 7, SLICE, "may share"),
    ({GPU: 4, SMALL: 28}, A100, 32, f"A100:4|{SLICE}:28", "Each slice"),
    ({GPU: 8, SMALL: 42}, A100 | {REPLICAS: 4}, 44, f"A100:2|{SLICE}:42", "may share"),
    ({SMALL: 7, LARGE: 4}, A100, 11, f"{SLICE}:7|A100-MIG-3G.20GB:4", "Each slice"),
    ({GPU: 8, SMALL: 56}, A100, 63, f"A100:8|{SLICE}:55", "past the 63"),
    ({GPU: 8, "gpu.intel.com/i915": 1}, A100, 8, "A100", "not counted: gpu.intel.com/i915"),
    ({}, A100 | {f"{SMALL}.count": 56}, 56, SLICE, "counted from labels"),
    ({"amd.com/cpx_nps4": 24}, MI300, 24, "MI300X-CPX_NPS4", "Each slice"),
    (
        {"amd.com/gpu": 64},
        MI300 | {"amd.com/gpu.compute-memory-partition": "cpx_nps4"},
        *(63, "MI300X-CPX_NPS4", "past the 63"),
    ),
]


@pytest.mark.parametrize(
    ("resources", "labels", "gpus", "model", "note"), WHOLE + REPLICATED + UNSETTLED + SLICED
)
def test_a_nodes_gpus(read, resources, labels, gpus, model, note):
    for text in listed(node(resources, labels)), yaml.safe_dump(node(resources, labels)):
        trace = read(text)
        assert rows(trace, "gpus gpu_model") == [(gpus, model)]
        assert noted(trace, note) if note else trace.notes == ()


@pytest.mark.parametrize(
    ("resource", "key", "register"),
    [
        (GPU, "hami.io/node-nvidia-register", "GPU-a,10,16384,100,NVIDIA-Tesla T4,0,true:" * 2),
        (
            GPU,
            "hami.io/node-nvidia-register",
            json.dumps([{"id": "GPU-a", "count": 10, "type": "NVIDIA-Tesla T4"}] * 2),
        ),
        (VOLCANO, "volcano.sh/node-vgpu-register", "GPU-a,10,16384,NVIDIA-Tesla T4,true,m:" * 2),
    ],
)
def test_hami_and_volcano_list_their_devices_in_an_annotation(read, resource, key, register):
    trace = read(listed(node({resource: 20}, annotations={key: register})))
    assert rows(trace, "gpus gpu_model") == [(2, "NVIDIA-TESLA T4")]


@pytest.mark.parametrize("register", ["[", "[1]", "[" * 100_000, "junk"], ids=len)
def test_an_annotation_that_cannot_be_read_leaves_a_note(read, register):
    annotations = {"volcano.sh/node-vgpu-register": register}
    assert noted(read(listed(node({VOLCANO: 20}, annotations=annotations))), "unknown number")


@pytest.mark.parametrize("quantity", ["-1", "1.5", "many"])
def test_a_quantity_that_is_no_count_is_refused(refusal, quantity):
    assert f"column gpu: '{quantity}'" in refusal(listed(node({"habana.ai/gaudi": quantity})))


def taint(key, effect="NoSchedule"):
    return [{"key": key, "effect": effect}]


def test_nodes_that_take_no_work_are_left_out_and_other_taints_are_named(read):
    control_plane = "node-role.kubernetes.io/control-plane"
    trace = read(
        listed(
            node({VOLCANO: 80}, name="cordoned", unschedulable=True),
            node(name="draining", taints=taint("node.kubernetes.io/unschedulable")),
            node(name="control", taints=taint(control_plane)),
            node(name="master", taints=taint("node-role.kubernetes.io/master")),
            node(name="untainted", labels={control_plane: ""}, unschedulable=False),
            node(name="reluctant", taints=taint(control_plane, "PreferNoSchedule")),
            node({GPU: 8}, name="gpu", taints=taint(GPU)),
        )
    )
    assert column(trace, "node") == ["untainted", "reluctant", "gpu"]
    assert counts(trace.skipped) == {"cordoned": 2, "tainted as the control plane": 2}
    assert trace.notes == (f"Nodes with these taints take tasks like any other: {GPU} (1 node).",)


def test_a_cluster_that_is_all_control_plane_stays(read):
    alone = node({GPU: 2}, taints=taint("node-role.kubernetes.io/control-plane"))
    assert column(read(listed(alone)), "gpus") == [2]


def test_a_cluster_that_is_all_cordoned_is_refused(refusal):
    assert "every row was skipped (cordoned: 1)" in refusal(listed(node(unschedulable=True)))


def test_a_note_is_given_once_and_names_a_node(read):
    (note,) = read(listed(*(node({}, A100, name=name) for name in "abc"))).notes
    assert note.endswith("(node a and 2 more).")


MODELS = ["NVIDIA-A100-SXM4-40GB", "A100-SXM4-40GB-MIG-1G.5GB", "A100_3G.20GB"]
MODELS += ["A100-MIG-1G.5GB.ME", "AMD_INSTINCT_MI300X_OAM", "AMD_INSTINCT_MI300X_OAM-CPX_NPS4"]


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("A100", [0]),
        ("NVIDIA-A100-SXM4-40GB-SHARED", [0]),
        ("1G.5GB", [1]),
        ("MIG-1G.5GB", [1]),
        ("NVIDIA_A100_1G.5GB", [1]),
        ("A100-MIG-3G.20GB", [2]),
        ("1G.5GB+ME", [3]),
        ("1G.20GB", []),
        ("H100-MIG-1G.5GB", []),
        ("MI300X", [4]),
    ],
)
def test_a_slice_is_asked_for_by_its_profile_and_never_as_a_whole_gpu(name, meant):
    assert alike(name, MODELS) == [MODELS[index] for index in meant]
