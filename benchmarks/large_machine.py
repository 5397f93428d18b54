"""Logs with a worker for every core, as `schedlab init` writes them: Curie beside KTH.

Curie has 93,312 cores and 54 times the workers of KTH, in about as many jobs.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks import trials
from benchmarks.commands import SCHEDLAB, call, peak_memory
from benchmarks.harness import Options, note
from schedlab_core.experiment.plan import read_plan
from schedlab_core.inputs import TrialInputs
from schedlab_core.protocol.opening import DOWNTIME
from schedlab_core.units import MICROS

_DOWNTIMES = 200


def run(options: Options) -> None:
    seconds = {}
    for log in ("KTH-SP2", "Theta-2022", "Curie-sample"):
        path = _initial_experiment(options, log)
        trial = next(trials.inputs(read_plan(path.read_text()).document, options.scratch))
        trial = replace(trial, tasks=trial.tasks.slice(0, options.scaled(len(trial.tasks))))
        seconds[log], result = trials.timed_trial(trial)
        rows = result.tables["placements"]
        note(f"{log}: {rows['worker_count'].to_numpy().sum():,} workers in {len(rows):,} rows")
        options.show("  a trial, with its measures, digest and tables", seconds[log], "CPU s")
        options.show("  its simulation alone", trials.timed_simulation(trial), "CPU s")
        drained = trials.timed_trial(_with_downtime(trial))[0] / seconds[log]
        options.show(f"  with {_DOWNTIMES} downtimes of an hour ÷ without", drained, "×")
    options.show("Curie ÷ KTH", seconds["Curie-sample"] / seconds["KTH-SP2"], "×", at_most=3)
    flags = "--set", "seeds=1", "--set", f"workload.tasks={len(trial.tasks)}", "--jobs", 1
    with peak_memory() as peaks:
        call(*SCHEDLAB, "run", path, "--out", options.scratch / "results", *flags)
    options.show("Curie's run and report, at their peak", max(peaks.values()), "MB", at_most=500)


def _initial_experiment(options: Options, log: str) -> Path:
    path, tasks = options.scratch / f"{log}.yaml", options.data_with("swf") / f"swf/{log}.swf.gz"
    call(*SCHEDLAB, "init", "--tasks", tasks, "--out", path)
    return path


def _with_downtime(trial: TrialInputs) -> TrialInputs:
    """Evenly spaced, on the one node."""
    submit = trial.tasks["submit_us"].to_numpy()
    downtime = np.zeros(_DOWNTIMES, DOWNTIME)
    downtime["start"] = np.linspace(submit.min(), submit.max(), _DOWNTIMES + 1)[1:]
    downtime["end"] = downtime["start"] + 3600 * MICROS
    return replace(trial, downtime=downtime)
