"""Runs a file of our tasks through Gavel's simulator, with its defaults but with its log off.

Arguments: a checkout, the file, the policy, V100:P100:K80, and the range of the measured tasks.
Its Python needs cvxpy, ECOS and psutil.
"""

import contextlib
import csv
import json
import logging
import sys
import time
from pathlib import Path
from unittest.mock import Mock

checkout, tasks, policy, counts, first, end = sys.argv[1:]
folder = Path(checkout) / "scheduler"
sys.path.insert(0, str(folder))
sys.dont_write_bytecode = True
for unused in ("matrix_completion", "runtime", "runtime.rpc"):  # by a simulation without packing
    sys.modules[unused] = Mock()
logging.disable(logging.CRITICAL)

from job import Job  # noqa: E402
from job_id_pair import JobIdPair  # noqa: E402
from scheduler import Scheduler  # noqa: E402
from utils import get_policy  # noqa: E402

with Path(tasks).open(newline="") as file:
    rows = list(csv.DictReader(file))
jobs = [
    Job(None, row["kind"], "", "", "", float(row["work"]), None, int(row["workers"]))
    for row in rows
]
measured = {JobIdPair(number, None) for number in range(int(first), int(end))}
cluster = {model: int(counts.split(":")[at]) for at, model in enumerate(("v100", "p100", "k80"))}
speeds = str(folder / "simulation_throughputs.json")
simulator = Scheduler(get_policy(policy, solver="ECOS"), simulate=True, throughputs_file=speeds)

with contextlib.redirect_stdout(sys.stderr):
    began = time.process_time()
    arrivals = [float(row["submit_s"]) for row in rows]
    simulator.simulate(cluster, arrivals, jobs, jobs_to_complete=measured)
    outcome = {
        "cpu_s": time.process_time() - began,
        "mean_jct_s": simulator.get_average_jct(measured),
    }
print(json.dumps(outcome))
