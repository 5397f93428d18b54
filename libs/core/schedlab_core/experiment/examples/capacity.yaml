name: capacity
description: How many GPUs keep the 95th-percentile wait under an hour?
cluster:
  pools:
    - {name: a100, count: 16, cpu: 96, memory_mib: 1Ti, gpus: 8, gpu_model: A100}
workload:
  arrivals: poisson
  rate_per_s: 0.005  # 18 tasks an hour. A set rate: offered_load would grow with the cluster
  tasks: 12000  # four weeks
  max_duration_s: 2d
  mix:
    - {name: debug, weight: 50, cpu: 8, memory_mib: 64Gi, gpus: 1, duration_s: {exponential: 30m}}
    - name: tune
      weight: 35
      cpu: 16
      memory_mib: 128Gi
      gpus: 2
      duration_s: {lognormal: {median: 90m, sigma: 1}}
    - name: train
      weight: 15
      cpu: 64
      memory_mib: 512Gi
      gpus: 8
      duration_s: {lognormal: {median: 2h, sigma: 1}}
scheduling: {backfill: easy}
measure: {from_s: 1d}  # leave out the time that the empty cluster takes to fill
policies: [best-fit]
scenarios:
  112 GPUs: {cluster.pools.a100.count: 14}
  120 GPUs: {cluster.pools.a100.count: 15}
  128 GPUs: {cluster.pools.a100.count: 16}
  136 GPUs: {cluster.pools.a100.count: 17}
  144 GPUs: {cluster.pools.a100.count: 18}
  160 GPUs: {cluster.pools.a100.count: 20}
seeds: 10  # waits near saturation vary a lot, so five would leave the answer in doubt
