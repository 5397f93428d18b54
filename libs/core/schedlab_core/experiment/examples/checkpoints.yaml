name: checkpoints
description: Which checkpoint interval suits a 30-day training job on 1,024 GPUs?
cluster:
  pools:  # 128 nodes for the job, and 4 to spare while others are repaired
    - {name: h100, count: 132, cpu: 96, memory_mib: 2Ti, gpus: 8, gpu_model: H100}
workload:
  arrivals: burst
  tasks: 1
  mix:
    - {name: pretrain, workers: 128, cpu: 96, memory_mib: 1Ti, gpus: 8, duration_s: 30d}
faults:
  preset: rsc-1  # 6.5 faults in 1,000 node-days: this job meets one every 29 hours
  repair_s: 4h
  max_retries: 1000
checkpoints: {cost_s: 2m, restart_s: 10m}
policies: [best-fit]
sweep:
  checkpoints.interval_s: [10m, 20m, 40m, 80m, 160m, 320m, 640m]  # `auto` gives Young's, 83m
seeds: 10
