"""The KTH SP2 log under EASY with users' estimates, beside AccaSim.

AccaSim's EASY gives other waits, which are printed; the same work means the same jobs completed.
The log has 100 one-core nodes. One 100-core node is the same problem, and is timed too.
"""

import gzip

from benchmarks import trials
from benchmarks.commands import call_peer, digests, platform, run_on_platform, write_experiment
from benchmarks.harness import Options, least_time, least_wall_time, note, require_same


def run(options: Options) -> None:
    text = gzip.decompress((options.data_with("swf") / "swf/KTH-SP2.swf.gz").read_bytes()).decode()
    jobs = [line for line in text.splitlines(keepends=True) if line.strip()[:1].isdigit()]
    log = options.scratch / "kth.swf"
    log.write_text("".join(jobs[: options.scaled(len(jobs))]))
    for nodes, cores in ((100, 1), (1, 100)):
        note(f"{nodes} × {cores} cores")
        _compare(options, log.name, nodes, cores)


def _compare(options: Options, log: str, nodes: int, cores: int) -> None:
    experiment = {
        "cluster": {"pools": [{"count": nodes, "cpu": cores}]},
        "workload": {"file": log},
        "scheduling": {"backfill": "easy"},
        "policies": ["lrp"],
    }
    # AccaSim reads the log as it goes, so our time includes reading it.
    next(trials.results(experiment, options.scratch))
    ours, result = least_time(lambda: next(trials.results(experiment, options.scratch)))
    options.show("  ours, from the log to measures and tables", ours, "CPU s")
    path = write_experiment(experiment, options)
    with platform(options) as gateway:
        services, stored = least_wall_time(lambda: run_on_platform(gateway, path), repeats=2)
    require_same("the services' digests", digests(stored), [result.summary["digest"]])
    options.show("  through the services, from submission to summary", services, "s")

    if not options.accasim_python:
        note("  for its ratios, name --accasim-python")
        return
    peer = call_peer(options.accasim_python, "time_accasim", options, log, nodes, cores)
    require_same("the jobs completed", result.summary["completed"], peer["completed"])
    options.show("  AccaSim", peer["cpu_s"], "CPU s")
    note(f"  mean wait: {result.summary['mean_wait_s']:,.0f} s, its {peer['mean_wait_s']:,.0f} s")
    options.show("  AccaSim ÷ ours", peer["cpu_s"] / ours, "×", at_least=100)
    options.show("  AccaSim ÷ our services", peer["wall_s"] / services, "×", at_least=1)
