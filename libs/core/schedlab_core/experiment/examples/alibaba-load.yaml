# Needs Alibaba's trace: `schedlab fetch openb`.
# A plain replay shows no waiting: it keeps at most 65 of the 6,212 GPUs busy, and 92% of its GPU
# time goes to one task in a hundred.
name: alibaba-load
description: How long do Alibaba's tasks wait, with their real durations, at 90% offered load?
cluster:
  file: openb/openb_node_list_gpu_node.csv
  sample: 50
workload:
  # Replayed as it is, the trace holds 65 of 6,212 GPUs at its peak, and nothing waits.
  file: openb/openb_pod_list_default.csv
  arrivals: poisson
  offered_load: 0.9
  tasks: 50000  # about nine days
  max_duration_s: 1d  # 1% of its tasks hold 92% of the GPU time
measure: {from_s: 2d, to_s: 7d}  # leave out the cluster's filling up, and its draining
# Read the mean wait: the few 8-GPU tasks do most of the waiting, beyond the 95th percentile.
policies: [lrp, best-fit, fgd, least-waste]
seeds: 5
