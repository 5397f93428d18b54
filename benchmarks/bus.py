"""What the bus costs on real traces: a whole command through the services, and in process.

The KTH log has long gaps between few events. So has a recording of Slurm, whose scheduler also
keeps timers and preempts. The last case gives that scheduler a long log too.
"""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.commands import SCHEDLAB, call, digests, platform, run_command, write_experiment
from benchmarks.harness import Options, least_wall_time, note, require_same
from benchmarks.kth_log import write_kth_log
from benchmarks.slurm_recordings import unpack

_REPEATS = 5


def run(options: Options) -> None:
    with platform(options) as gateway:
        for name, experiment in _cases(options):
            note(name)
            _compare(options, experiment, gateway)


def _cases(options: Options) -> Iterator[tuple[str, Path]]:
    kth = {"workload": {"file": write_kth_log(options).name}, "policies": ["lrp"]}
    for nodes, cores in ((1, 100), (100, 1)):
        kth["cluster"] = {"pools": [{"count": nodes, "cpu": cores}]}
        easy = kth | {"scheduling": {"backfill": "easy"}}
        yield f"KTH under easy, {nodes} × {cores} cores", write_experiment(easy, options)
    recordings = unpack(options.scratch / "recordings")
    for name in ("site", "site-preempt"):
        (folder := options.scratch / name).mkdir()
        call(*SCHEDLAB, "init", recordings / name, cwd=folder)
        yield f"the recording {name}, as `init` replays it", folder / "experiment.yaml"
    slurm = kth | {"schedulers": ["slurm"], "policies": ["slurm"]}
    yield "KTH under slurm, 100 × 1 cores", write_experiment(slurm, options)


def _compare(options: Options, experiment: Path, gateway: str) -> None:
    here, written = least_wall_time(lambda: run_command(experiment), _REPEATS)
    there, stored = least_wall_time(lambda: run_command(experiment, "--gateway", gateway), _REPEATS)
    require_same("the services' digests", digests(stored), digests(written))
    options.show("  the command in process", here, "s")
    options.show("  through the services", there, "s")
    options.show("  services ÷ in process", there / here, "×", at_most=3)
