"""A month of a large site under `slurm`, beside `basic` with `easy` on the same jobs."""

import json

from benchmarks import trials
from benchmarks.commands import peak_memory, run_command
from benchmarks.harness import Options, require_same
from benchmarks.slurm_month import SITES, write_exports

NODES, JOBS = 1000, 100_000
_FILES = {"cluster": {"file": "slurm.conf"}, "workload": {"file": "jobs.txt"}}
_EASY = _FILES | {"scheduling": {"backfill": "easy"}}
_SLURM = _FILES | {
    "schedulers": ["slurm"],
    "policies": ["slurm"],
    "slurm": {"config": "slurm.conf", "qos": "qos.txt"},
}


def run(options: Options) -> None:
    nodes, jobs = options.scaled(NODES, least=8), options.scaled(JOBS, least=800)
    for number, (name, site) in enumerate(SITES.items()):
        folder = options.scratch / f"site-{number}"
        write_exports(site, folder, nodes, jobs)
        (easy,), (slurm,) = trials.inputs(_EASY, folder), trials.inputs(_SLURM, folder)
        easy_seconds, under_easy = trials.timed_trial(easy, repeats=1)
        seconds, result = trials.timed_trial(slurm, repeats=1)
        completed = under_easy.summary["completed"], result.summary["completed"]
        require_same("the jobs completed and submitted", completed, (jobs, jobs))
        options.show(f"{name}: the mean wait", result.summary["mean_wait_s"] / 60, "min")
        options.show("  a trial", seconds, "CPU s")
        options.show("  ÷ basic with easy", seconds / easy_seconds, "×", at_most=30)
        (folder / "experiment.json").write_text(json.dumps(_SLURM))
        with peak_memory() as peaks:
            (row,) = run_command(folder / "experiment.json")
        require_same("the command's digests", row["digest"], result.summary["digest"])
        options.show("  the whole command's processes", sum(peaks.values()), "MB", at_most=1000)
