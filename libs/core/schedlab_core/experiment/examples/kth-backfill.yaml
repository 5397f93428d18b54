# The baseline of Gaussier et al., "Improving backfilling by using machine learning to predict
# running times" (SC 2015).
# Needs the KTH SP2 log of the Parallel Workloads Archive: save it as KTH-SP2.swf.gz, or name it
# with `--set workload.file=FILE`.
name: kth-backfill
description: What does EASY backfill buy on the KTH SP2 log, and what do users' estimates cost?
cluster:
  pools: [{name: sp2, count: 1, cpu: 100}]  # 100 nodes of one core give the same times
workload: {file: KTH-SP2.swf.gz}
scheduling: {order: fifo, backfill: easy}
policies: [lrp]  # with one node, the policy has nothing to choose
scenarios:
  no-backfill: {scheduling.backfill: none}
  easy: {}
  easy-exact-estimates: {workload.estimates: exact}
