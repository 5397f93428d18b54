name: quickstart
description: Which policy keeps waits shortest on a busy cluster of 128 GPUs?
cluster:
  pools:
    - {name: a100, count: 12, cpu: 96, memory_mib: 1Ti, gpus: 8, gpu_model: A100}
    - {name: t4, count: 8, cpu: 48, memory_mib: 256Gi, gpus: 4, gpu_model: T4}
workload:
  arrivals: poisson
  tasks: 4000
  offered_load: 0.8  # of the busiest resource, here the GPUs
  mix:
    - {name: notebook, weight: 40, cpu: 2, memory_mib: 8Gi, gpus: 0.25, duration_s: {exponential: 30m}}
    - {name: serve, weight: 25, cpu: 4, memory_mib: 16Gi, gpus: 0.5, duration_s: {exponential: 30m}}
    - {name: tune, weight: 25, cpu: 8, memory_mib: 48Gi, gpus: 1, duration_s: {exponential: 30m}}
    - {name: train, weight: 6, cpu: 32, memory_mib: 192Gi, gpus: 4, duration_s: {exponential: 1h}}
    - {name: pretrain, weight: 4, cpu: 64, memory_mib: 512Gi, gpus: 8, duration_s: {exponential: 1h}}
policies: [lrp, bra, dics, kcss, odcs, rccs]  # `schedlab policies` lists them all
seeds: 5
telemetry: {profile: llm-training}  # a platform replays the last trial to Prometheus
