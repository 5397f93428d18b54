import numpy as np

import schedlab


@schedlab.scheduler
def least_attained(cluster, round_s=300):
    """The tasks that have had the least GPU time run first."""
    tasks = cluster.tasks
    cluster.run_in_order(np.argsort(tasks.attained_gpu_s, kind="stable"))
    cluster.wake_in(round_s)
