"""The FGD paper's trials. Its Go simulator is not run: its figures are stated baselines."""

from benchmarks import fgd, trials
from benchmarks.commands import run_command, write_experiment
from benchmarks.harness import Options, least_wall_time, note, require_same
from schedlab_core.experiment.plan import read_plan
from schedlab_core.warm_up import compile_kernels, needed_by

GO_HALF_TRIAL_CPU_S = 1330
"""hkust-adsl/kubernetes-scheduler-simulator, measured once, on the first half of this trial."""
GO_MATRIX_CPU_HOURS = 10 * 256
"""By its README: ten hours on 256 vCPUs."""


def one_trial(options: Options) -> None:
    seconds, tasks = {}, {}
    for policy in ("fgd", "best-fit", "least-waste"):
        (trial,) = trials.inputs(fgd.experiment("default", policy, 1), options.data_with("openb"))
        seconds[policy], result = trials.timed_trial(trial, repeats=5)
        tasks[policy] = result.summary["tasks"]
        options.show(f"{policy}, {tasks[policy]:,} tasks", seconds[policy], "CPU s")
    require_same("the tasks offered", tasks["fgd"], tasks["best-fit"])
    options.show("fgd ÷ best-fit", seconds["fgd"] / seconds["best-fit"], "×", at_most=3)
    ratio = GO_HALF_TRIAL_CPU_S / seconds["fgd"]
    options.show("the Go simulator's first half (stated) ÷ our whole", ratio, "×", at_least=5000)


def matrix(options: Options) -> None:
    options.data_with("openb")
    experiment = trials.example("fgd-matrix")
    experiment["seeds"] = options.scaled(10)
    compile_kernels(needed_by(read_plan(experiment)))
    path = write_experiment(experiment, options)
    seconds, rows = least_wall_time(lambda: run_command(path), repeats=1)
    require_same("the counts of trials", len(rows), 6 * 17 * experiment["seeds"])
    options.show(f"{len(rows):,} trials, results written, no report", seconds, "s")
    note(f"the Go simulator's README gives {GO_MATRIX_CPU_HOURS:,} vCPU-hours for 1,020 trials")
