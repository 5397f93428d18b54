"""Runs ScheduleSimPy's own main(), with a clock around its simulations.

Arguments: its checkout, and its TASK_NUM (4,000 by its default). Run it in an empty folder.
"""

import json
import sys
import time
from pathlib import Path

checkout, task_unit = Path(sys.argv[1]), int(sys.argv[2])
sys.path.insert(0, str(checkout))
sys.dont_write_bytecode = True

import main as peer  # noqa: E402
import util  # noqa: E402

util.TASK_NUM = task_unit
Path("Dataset").symlink_to(checkout / "Dataset")
Path(f"Log/log_node{util.NODE_NUM}").mkdir(parents=True)

run_with_config, cpu_seconds = peer.run_with_config, []
baseline_lrp, lrp_seconds = peer.baseline_lrp, []
sizes = {}


def timed(nodes, tasks):
    began = time.process_time()
    run_with_config(nodes, tasks)
    cpu_seconds.append(time.process_time() - began)
    sizes[len(tasks) // task_unit] = {"nodes": len(nodes), "tasks": len(tasks)}


def timed_lrp(tasks, nodes):
    began = time.process_time()
    baseline_lrp(tasks, nodes)
    lrp_seconds.append(time.process_time() - began)


peer.run_with_config, peer.baseline_lrp = timed, timed_lrp
peer.main()

trials = []
for log in Path("Log").glob("*/*_avg_event.json"):
    policy, _, multiple, *_ = log.name.split("_")
    completed = json.loads(log.read_text())[0]["total_finish_task_num"]
    trials.append({"policy": policy, "completed": completed, **sizes[int(multiple)]})
print(json.dumps({"cpu_s": sum(cpu_seconds), "lrp_cpu_s": sum(lrp_seconds), "trials": trials}))
