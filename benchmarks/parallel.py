"""What a second process, and a second scheduler replica, buy on a long sweep."""

from functools import partial
from pathlib import Path

from benchmarks import trials
from benchmarks.commands import digests, platform, run_command, run_on_platform, write_experiment
from benchmarks.harness import Options, least_wall_time, require_same
from schedlab_core.experiment.plan import read_plan
from schedlab_core.warm_up import compile_kernels, needed_by

PLUGIN = Path(__file__).with_name("slow_plugin.py")


def run(options: Options) -> None:
    options.data_with("openb")
    _processes(options)
    _replicas(options)


def _processes(options: Options) -> None:
    sweep = trials.example("edge-inference")
    sweep["seeds"] = options.scaled(15)
    compile_kernels(needed_by(read_plan(sweep)))
    path = write_experiment(sweep, options)
    (one, rows), (two, again) = (
        least_wall_time(partial(run_command, path, "--jobs", jobs), repeats=1) for jobs in (1, 2)
    )
    require_same("digests", digests(rows), digests(again))
    options.show(f"{len(rows)} trials with --jobs 1", one, "s")
    options.show("  ÷ the same with --jobs 2", one / two, "×", at_least=1.7)


def _replicas(options: Options) -> None:
    sweep = trials.example("edge-inference")
    sweep |= {"policies": ["slow"], "sweep": {}}
    sweep["workload"]["tasks"] = options.scaled(2000)
    found = []
    for replicas in (1, 2):
        with platform(options, "--schedulers", replicas, "--plugin", PLUGIN) as gateway:
            run_on_platform(gateway, write_experiment(sweep | {"seeds": 2}, options))
            path = write_experiment(sweep | {"seeds": 16}, options)
            found.append(least_wall_time(partial(run_on_platform, gateway, path), repeats=1))
    (one, rows), (two, again) = found
    require_same("the counts of trials", len(rows), 16)
    require_same("digests", digests(rows), digests(again))
    options.show(f"{len(rows)} trials of a slow plugin on one replica", one, "s")
    options.show("  ÷ the same on two", one / two, "×", at_least=1.7)
