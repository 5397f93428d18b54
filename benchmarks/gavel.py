"""`gavel` beside Gavel's own simulator, on the cases of the test data: mean JCT and CPU time.

Ours runs every task to its end, and its time includes measures and tables. The peer stops when the
measured tasks have finished, and is timed without its imports, its input and its log. Without the
peer, the baseline is the CPU time that was recorded with its results, on another machine.
"""

import numpy as np

from benchmarks import trials
from benchmarks.commands import call_peer
from benchmarks.harness import Options, note, require_same
from benchmarks.training_cases import Case, gavel_runs
from schedlab_core.results.schema import TrialResult

FOLDER = "training/gavel"


def error_of(case: Case, result: TrialResult) -> float:
    """Of our mean JCT, as a share of the peer's."""
    tasks = result.tables["tasks"][case.measured]
    jct_s = tasks["finish_s"].to_numpy() - tasks["submit_s"].to_numpy()
    return float(np.mean(jct_s) / case.published["gavel"] - 1)


def run(options: Options) -> None:
    runs = gavel_runs(options.data_with(FOLDER) / FOLDER)
    for case, heterogeneity, recorded_cpu_s in runs[: options.scaled(len(runs))]:
        counts = ":".join(str(pool["gpus"]) for pool in case.pools)
        note(f"{case.tasks.name} on {counts}, heterogeneity: {str(heterogeneity).lower()}")
        trial = case.inputs("gavel", heterogeneity=heterogeneity)
        ours, result = trials.timed_trial(trial)
        require_same("the tasks completed", result.summary["completed"], len(trial.tasks))
        error = error_of(case, result)
        what = f"  our mean JCT is {'over' if error > 0 else 'under'} its by"
        options.show(what, 100 * abs(error), "%", at_most=4 if heterogeneity else 8)
        options.show("  ours, from a trial's inputs to measures and tables", ours, "CPU s")
        if options.gavel and options.gavel_python:
            policy = "max_min_fairness_perf" if heterogeneity else "max_min_fairness"
            first, end, _ = case.measured.indices(len(trial.tasks))
            arguments = options.gavel, case.tasks, policy, counts, first, end
            peer = call_peer(options.gavel_python, "time_gavel", options, *arguments)
            require_same("its mean JCTs", round(peer["mean_jct_s"]), round(case.published["gavel"]))
            theirs, source = peer["cpu_s"], "here"
        else:
            theirs, source = recorded_cpu_s, "as recorded elsewhere; or name --gavel"
        options.show(f"  Gavel's simulator, {source}", theirs, "CPU s")
        options.show("  it ÷ ours", theirs / ours, "×", at_least=5)
