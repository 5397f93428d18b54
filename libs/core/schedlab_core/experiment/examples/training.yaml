name: training
description: Which scheduler finishes training jobs soonest on two GPU models? The speeds are illustrative, not measured.
cluster:
  pools:
    - {name: a100, count: 4, cpu: 48, gpus: 4, gpu_model: A100}
    - {name: v100, count: 8, cpu: 48, gpus: 4, gpu_model: V100}
workload:
  arrivals: poisson
  tasks: 200
  offered_load: 0.6  # if every GPU were an A100
  mix:  # a worker is one GPU, and a unit of work is a second on one V100
    - {name: ranking, kind: ranking, weight: 40, gpus: 1, workers: 1, max_workers: 4,
       work: {lognormal: {median: 3000, sigma: 1}}}
    - {name: vision, kind: vision, weight: 45, gpus: 1, workers: 4, min_workers: 1, max_workers: 16,
       work: {lognormal: {median: 10000, sigma: 1}}}
    - {name: language, kind: language, weight: 15, gpus: 1, workers: 8, min_workers: 4, max_workers: 16,
       work: {lognormal: {median: 80000, sigma: 1}}}
  speeds:  # ILLUSTRATIVE: made up, not measured. Put in your own before you quote a result.
    # ranking gains little from a quicker GPU, or from more of them
    - {kind: ranking, gpu_model: V100, gpus: 1, rate: 1}
    - {kind: ranking, gpu_model: V100, gpus: 4, rate: 2}
    - {kind: ranking, gpu_model: A100, gpus: 1, rate: 1.2}
    - {kind: ranking, gpu_model: A100, gpus: 4, rate: 2.4}
    # vision scales well, on any number of nodes
    - {kind: vision, gpu_model: V100, gpus: 1, rate: 1}
    - {kind: vision, gpu_model: V100, gpus: 4, rate: 3.7}
    - {kind: vision, gpu_model: V100, gpus: 16, rate: 12}
    - {kind: vision, gpu_model: A100, gpus: 1, rate: 1.8}
    - {kind: vision, gpu_model: A100, gpus: 4, rate: 6.5}
    - {kind: vision, gpu_model: A100, gpus: 16, rate: 20}
    # language gains most from an A100, and loses by each further node
    - {kind: language, gpu_model: V100, gpus: 4, nodes: 1, rate: 3.8}
    - {kind: language, gpu_model: V100, gpus: 4, nodes: 4, rate: 2.6}
    - {kind: language, gpu_model: V100, gpus: 8, nodes: 2, rate: 6.5}
    - {kind: language, gpu_model: V100, gpus: 8, nodes: 4, rate: 5.8}
    - {kind: language, gpu_model: V100, gpus: 16, nodes: 4, rate: 10}
    - {kind: language, gpu_model: A100, gpus: 4, nodes: 1, rate: 11}
    - {kind: language, gpu_model: A100, gpus: 4, nodes: 4, rate: 7}
    - {kind: language, gpu_model: A100, gpus: 8, nodes: 2, rate: 18}
    - {kind: language, gpu_model: A100, gpus: 8, nodes: 4, rate: 16}
    - {kind: language, gpu_model: A100, gpus: 16, nodes: 4, rate: 27}
model: {resume_s: 30}  # for each start, resumption, move and resize
schedulers: [srtf, tiresias, gavel, optimus, soonest]
policies: [compact]  # a task's workers go on the fewest nodes
seeds: 5
