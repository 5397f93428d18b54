name: shared-cluster
description: What do backfill and quotas buy three teams that share 256 GPUs?
cluster:
  pools:
    - {name: h100, count: 32, cpu: 96, memory_mib: 2Ti, gpus: 8, gpu_model: H100}
workload:
  arrivals: poisson
  offered_load: 0.8
  tasks: 6000
  mix:
    - name: pretrain  # eight whole nodes, which start together or not at all
      queue: foundation
      weight: 2
      workers: 8
      cpu: 64
      memory_mib: 1Ti
      gpus: 8
      duration_s: {uniform: [2h, 10h]}
      estimate_s: 10h
    - name: tune
      queue: applied
      weight: 28
      cpu: 32
      memory_mib: 512Gi
      gpus: 4
      duration_s: {uniform: [30m, 6h]}
      estimate_s: 6h
    - name: experiment
      queue: research
      weight: 70
      cpu: 8
      memory_mib: 128Gi
      gpus: 1
      duration_s: {uniform: [5m, 2h]}
      estimate_s: 2h
measure: {from_s: 1d}  # leave out the time that the empty cluster takes to fill
policies: [best-fit]
scenarios:  # each is compared with the first
  strict-fifo: {scheduling.backfill: none}
  backfill: {scheduling.backfill: easy}
  backfill+quotas:
    scheduling: {backfill: easy, order: fair}  # the team that holds least goes first
    queues:
      foundation: {max: {gpus: 192}}
      applied: {}
      research: {}
seeds: 10
