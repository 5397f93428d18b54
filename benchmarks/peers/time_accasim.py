"""Runs an SWF log through AccaSim's EASY backfilling with first fit, and its default outputs.

Arguments: the log, and the counts of nodes and of cores on each. Run it in an empty folder.
"""

import json
import sys
import time
from pathlib import Path

from accasim.base.allocator_class import FirstFit
from accasim.base.scheduler_class import EASYBackfilling
from accasim.base.simulator_class import Simulator

log, nodes, cores = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
system = Path("system.json")
system.write_text(json.dumps({"groups": {"g": {"core": cores}}, "resources": {"g": nodes}}))
dispatcher = EASYBackfilling(FirstFit())
simulator = Simulator(log, str(system), dispatcher, RESULTS_FOLDER_PATH="accasim-results")

began, began_cpu = time.perf_counter(), time.process_time()
simulator.start_simulation()
waits = simulator.mapper.wtimes
outcome = {
    "wall_s": time.perf_counter() - began,
    "cpu_s": time.process_time() - began_cpu,
    "completed": len(waits),
    "mean_wait_s": sum(waits) / len(waits),
}
print(json.dumps(outcome))
