"""Runs tasks through hpcsim's FIFO scheduler, with its default metrics.

Argument: a JSON file of `nodes` (eight GPUs each), `until_s` and `tasks` (submit, duration, GPUs).
"""

import json
import sys
import time
from pathlib import Path

from hpcsim.cluster.cluster import Cluster, ClusterConfig, NodeSpec
from hpcsim.cluster.hardware import GPUType
from hpcsim.scheduler.schedulers import create_scheduler
from hpcsim.simulator.engine import SimulationEngine
from hpcsim.workload.job import TrainingJob

given = json.loads(Path(sys.argv[1]).read_text())
pool = NodeSpec(gpu_type=GPUType.A100, num_nodes=given["nodes"], gpus_per_node=8)
# With no model architecture, it does an iteration a second on each GPU, wherever they are.
jobs = [
    TrainingJob(
        job_id=str(number),
        submit_time=submit_s,
        arch=None,
        num_gpus_requested=gpus,
        num_iterations=duration_s * gpus,
    )
    for number, (submit_s, duration_s, gpus) in enumerate(given["tasks"])
]

began = time.process_time()
cluster = Cluster(ClusterConfig("benchmark", nodes=[pool]))
scheduler = create_scheduler("fifo", cluster)
result = SimulationEngine(cluster, scheduler, jobs, max_sim_time=given["until_s"]).run()
cpu_s = time.process_time() - began

done = result.completed_jobs
outcome = {
    "cpu_s": cpu_s,
    "completed": len(done),
    "gpu_hours": sum((j.end_time - j.start_time) * j.num_gpus_requested for j in done) / 3600,
    "mean_wait_s": result.avg_queue_time(),
}
print(json.dumps(outcome))
