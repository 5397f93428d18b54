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
    - {name: notebook, weight: 35, gpus: 0.25, cpu: 2, memory_mib: 8Gi, duration_s: {uniform: [5m, 1h]}}
    - {name: serve, weight: 25, gpus: 0.5, cpu: 4, memory_mib: 16Gi, duration_s: {uniform: [5m, 1h]}}
    - {name: tune, weight: 25, gpus: 1, cpu: 8, memory_mib: 48Gi, duration_s: {uniform: [5m, 1h]}}
    - {name: train, weight: 7, gpus: 4, cpu: 32, memory_mib: 192Gi, duration_s: {uniform: [5m, 1h]}}
    - {name: pretrain, weight: 8, gpus: 8, cpu: 64, memory_mib: 512Gi, duration_s: {uniform: [5m, 1h]}}
scheduling: {backfill: easy}  # tasks may pass the first one waiting, if that does not delay it
policies: [lrp, bra, dics, kcss, odcs, rccs]  # `schedlab policies` lists them all
seeds: 5
telemetry: {profile: llm-training}  # a platform replays the last trial to Prometheus
