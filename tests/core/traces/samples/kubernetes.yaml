apiVersion: v1
items:
- kind: Node
  metadata:
    labels:
      nvidia.com/gpu.product: NVIDIA-A100-SXM4-80GB
      topology.kubernetes.io/zone: north
    name: gpu-1
  status:
    allocatable:
      cpu: 95500m
      memory: 1048576000Ki
      nvidia.com/gpu: "8"
- kind: Node
  metadata:
    name: cpu-1
  status:
    allocatable:
      cpu: 1900m
      ephemeral-storage: 100G
      memory: 16367668Ki
kind: List
