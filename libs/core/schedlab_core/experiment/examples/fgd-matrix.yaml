# All 1,020 trials of Weng et al., "Beware of Fragmentation" (USENIX ATC 2023).
# Needs Alibaba's trace: `schedlab fetch openb`.
name: fgd-matrix
description: How do the six GPU-sharing policies compare on each of Alibaba's 17 task lists?
cluster: {file: openb/openb_node_list_gpu_node.csv, shuffle: true}
workload: {arrivals: fill, demand: 1.3}
scheduling: {when_full: reject}
policies: [random, dot-product, gpu-clustering, gpu-packing, best-fit, fgd]
sweep:
  workload.file:
    - openb/openb_pod_list_default.csv
    - openb/openb_pod_list_cpu050.csv
    - openb/openb_pod_list_cpu100.csv
    - openb/openb_pod_list_cpu200.csv
    - openb/openb_pod_list_cpu250.csv
    - openb/openb_pod_list_gpushare40.csv
    - openb/openb_pod_list_gpushare60.csv
    - openb/openb_pod_list_gpushare80.csv
    - openb/openb_pod_list_gpushare100.csv
    - openb/openb_pod_list_gpuspec10.csv
    - openb/openb_pod_list_gpuspec20.csv
    - openb/openb_pod_list_gpuspec25.csv
    - openb/openb_pod_list_gpuspec33.csv
    - openb/openb_pod_list_multigpu20.csv
    - openb/openb_pod_list_multigpu30.csv
    - openb/openb_pod_list_multigpu40.csv
    - openb/openb_pod_list_multigpu50.csv
seeds: 10
