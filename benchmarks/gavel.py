"""`gavel` beside Gavel's own simulator, on the cases of the test data: mean JCT and CPU time.

Ours runs every task to its end, and its time includes measures and tables. The peer stops when the
measured tasks have finished, and is timed without its imports, its input and its log. Without the
peer, the baseline is the CPU time that was recorded with its results, on another machine.
"""

import csv
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks import trials
from benchmarks.commands import call_peer
from benchmarks.harness import Options, note, require_same
from schedlab_core.inputs import TrialInputs
from schedlab_core.results.schema import TrialResult

FOLDER = "training/gavel"
MODELS = ("v100", "p100", "k80")


class Case(NamedTuple):
    tasks: Path
    gpus: dict[str, int]
    heterogeneity: bool
    measured: slice
    mean_jct_s: float
    peer_cpu_s: float

    @property
    def tolerance(self) -> float:
        return 0.04 if self.heterogeneity else 0.08

    def inputs(self) -> TrialInputs:
        pools = [
            {"name": model, "count": 1, "cpu": 64, "gpus": count, "gpu_model": model.upper()}
            for model, count in self.gpus.items()
        ]
        experiment = {
            "cluster": {"pools": pools},
            "workload": {"file": self.tasks.name, "speeds": "speeds.csv"},
            "schedulers": [{"name": "gavel", "params": {"heterogeneity": self.heterogeneity}}],
        }
        return next(trials.inputs(experiment, self.tasks.parent))

    def error(self, result: TrialResult) -> float:
        """Of our mean JCT, as a share of the peer's."""
        tasks = result.tables["tasks"][self.measured]
        jct_s = tasks["finish_s"].to_numpy() - tasks["submit_s"].to_numpy()
        return float(np.mean(jct_s) / self.mean_jct_s - 1)


def read_cases(data: Path) -> list[Case]:
    with (data / FOLDER / "expected.csv").open(newline="") as file:
        return [
            Case(
                data / FOLDER / f"{row['case']}.tasks.csv",
                {model: int(row[model]) for model in MODELS},
                row["heterogeneity"] == "true",
                slice(int(row["from_task"] or 0), int(row["to_task"]) if row["to_task"] else None),
                float(row["mean_jct_s"]),
                float(row["peer_cpu_s"]),
            )
            for row in csv.DictReader(file)
        ]


def run(options: Options) -> None:
    cases = read_cases(options.data_with(FOLDER))
    for case in cases[: options.scaled(len(cases))]:
        counts = ":".join(map(str, case.gpus.values()))
        note(f"{case.tasks.name} on {counts}, heterogeneity: {str(case.heterogeneity).lower()}")
        trial = case.inputs()
        ours, result = trials.timed_trial(trial)
        require_same("the tasks completed", result.summary["completed"], len(trial.tasks))
        error = case.error(result)
        what = f"  our mean JCT is {'over' if error > 0 else 'under'} its by"
        options.show(what, 100 * abs(error), "%", at_most=100 * case.tolerance)
        options.show("  ours, from a trial's inputs to measures and tables", ours, "CPU s")
        if options.gavel and options.gavel_python:
            policy = "max_min_fairness_perf" if case.heterogeneity else "max_min_fairness"
            first, end, _ = case.measured.indices(len(trial.tasks))
            arguments = options.gavel, case.tasks, policy, counts, first, end
            peer = call_peer(options.gavel_python, "time_gavel", options, *arguments)
            require_same("its mean JCTs", round(peer["mean_jct_s"]), round(case.mean_jct_s))
            theirs, source = peer["cpu_s"], "here"
        else:
            theirs, source = case.peer_cpu_s, "as recorded elsewhere; or name --gavel"
        options.show(f"  Gavel's simulator, {source}", theirs, "CPU s")
        options.show("  it ÷ ours", theirs / ours, "×", at_least=5)
