# Needs a platform on which standalone.py runs. Both policies get the same digests.
name: standalone
cluster:
  pools:
    - {count: 4, cpu: 32, memory_mib: 128Gi, gpus: 4, gpu_model: A100}
    - {count: 4, cpu: 16, memory_mib: 64Gi, gpus: 2, gpu_model: T4}
workload:
  mix:
    - {weight: 3, cpu: 2, memory_mib: 4Gi, gpus: 0.5, duration_s: {exponential: 60}}
    - {weight: 1, cpu: 8, memory_mib: 16Gi, gpus: 2, duration_s: {exponential: 300}}
  arrivals: poisson
  offered_load: 0.8
  tasks: 500
policies: [lrp, standalone]
