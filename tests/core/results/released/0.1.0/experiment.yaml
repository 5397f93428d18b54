name: released
description: Every section of an experiment, as release 0.1.0 reads it.
cluster:
  file: nodes.csv
  pools: [{name: t4, count: 1, cpu: 32, memory_mib: 64Gi, gpus: 1, gpu_model: T4, zone: west, price: 0.1}]
  reserved: {cpu: 0.25, containers: 2}
  links: [{zones: [east, west], latency_s: 20ms, bandwidth_mbps: 500}]
workload: {file: tasks.csv, arrivals: replay, max_duration_s: 1d}
model: {gpu_sharing: true, gpu_shortfall: forbid, decision_delay_s: 1s}
scheduling: {when_full: wait, order: priority, backfill: easy, preemption: priority}
queues:
  research: {min: {gpus: 2}, weight: 2}
  product: {max: {gpus: 1}}
faults:
  repair_s: 5m
  events: [{time_s: 1000, kind: xid_79, node: gpu-0, gpu: 1}]
checkpoints: {interval_s: 10m, cost_s: 10s, restart_s: 30s}
measure: {interval_s: 10m}
telemetry: {profile: inference}
policies: [lrp, {name: rccs, label: first-fit, params: {rank: false, groups: 1}}]
sweep:
  workload.load: [1.5]
scenarios:
  today: {}
seeds: [7]
