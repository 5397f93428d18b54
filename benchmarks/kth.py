"""The KTH SP2 log under EASY with users' estimates, beside AccaSim and a plain loop.

AccaSim's EASY gives other waits, which are printed; the same work means the same jobs completed.
The log has 100 one-core nodes. One 100-core node is the same problem, and is timed too.
"""

from benchmarks import trials
from benchmarks.commands import call_peer, digests, platform, run_on_platform, write_experiment
from benchmarks.harness import Options, least_time, least_wall_time, note, require_same
from benchmarks.kth_log import write_kth_log
from benchmarks.plain_easy import start_times
from schedlab_core.inputs import TrialInputs
from schedlab_core.results.schema import TrialResult
from schedlab_core.units import MICROS


def run(options: Options) -> None:
    log = write_kth_log(options)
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
    if nodes == 1:
        loop = _timed_loop(next(trials.inputs(experiment, options.scratch)), cores, result)
        options.show("  a plain compiled loop that only counts cores", 1000 * loop, "CPU ms")
        options.show("  ours ÷ that loop", ours / loop, "×", at_most=8)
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


def _timed_loop(trial: TrialInputs, cores: int, ours: TrialResult) -> float:
    """CPU seconds from the log's columns to the start times."""
    submit, duration, estimate, workers = (
        trial.tasks[name].to_numpy()
        for name in ("submit_us", "duration_us", "estimate_us", "workers")
    )
    # The first call compiles.
    seconds, starts = least_time(lambda: start_times(submit, duration, estimate, workers, cores), 4)
    require_same("the starts", ours.tables["tasks"]["start_s"].to_pylist(), list(starts / MICROS))
    return seconds
