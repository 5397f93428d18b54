# Needs Alibaba's trace: `schedlab fetch openb`.
name: edge-inference
description: Which of the six baselines serves a burst of short inference tasks best?
cluster:
  file: openb/openb_node_list_gpu_node.csv
  sample: 100
  reserved: {cpu: 0.25, memory: 0.25, disk: 0.5, containers: 5}
workload:
  file: openb/openb_pod_list_gpuspec33.csv
  arrivals: burst
  tasks: 16000
model: {gpu_sharing: false, gpu_shortfall: slow_on_mismatch, slowdown: 3.6}
scheduling: {when_full: reject}
policies: [bra, dics, kcss, lrp, odcs, rccs]
sweep:
  workload.tasks: [16000, 20000, 24000, 28000, 32000]
seeds: [1]
