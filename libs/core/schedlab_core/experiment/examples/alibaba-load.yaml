# Needs Alibaba's trace: `schedlab fetch openb`.
name: alibaba-load
description: How long do Alibaba's tasks wait, with their real durations, at 90% offered load?
cluster:
  file: openb/openb_node_list_gpu_node.csv
  sample: 60
workload:
  # Replayed as it is, the trace holds 65 of 6,212 GPUs at its peak, and nothing waits.
  file: openb/openb_pod_list_default.csv
  arrivals: poisson
  offered_load: 0.9
  tasks: 80000
  max_duration_s: 1d  # 1% of its tasks hold 92% of the GPU time
measure: {from_s: 2d}  # leave out the time that the empty cluster takes to fill
policies: [lrp, best-fit, gpu-packing, fgd, least-waste]
seeds: 5
