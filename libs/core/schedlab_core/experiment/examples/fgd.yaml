# Weng et al., "Beware of Fragmentation" (USENIX ATC 2023), with least-waste beside its policies.
# Needs Alibaba's trace: `schedlab fetch openb`.
name: fgd
description: Which policy allocates the most of 6,212 GPUs when tasks share them?
cluster:
  file: openb/openb_node_list_gpu_node.csv
  shuffle: true  # the order of nodes settles ties
workload:
  file: openb/openb_pod_list_default.csv
  arrivals: fill  # tasks that never end, one a second,
  demand: 1.3  # until they ask for 130% of the GPUs
scheduling: {when_full: reject}
policies: [random, dot-product, gpu-clustering, gpu-packing, best-fit, fgd, least-waste]
seeds: 10
