"""What a step costs, in all processes, beside the simulation and measures of its trials alone.

The bare trials start from inputs that are already drawn. They take turns with the steps, so that
both meet the same load on the machine. The first step reads the files, and is shown apart.
"""

import json
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import psutil

from benchmarks.commands import call
from benchmarks.harness import Options, require_same
from schedlab._local.runner import LocalRunner
from schedlab._run.source import Source, open_experiment
from schedlab._run.step import Columns, Measured
from schedlab_core.experiment.inputs import InputBuilder
from schedlab_core.trial import run_trial

STEPS = 10
OUTAGES = 300
DAY_S = 86_400


def run(options: Options) -> None:
    for case, what in CASES.items():
        log = options.data_with("swf") / "swf/KTH-SP2.swf.gz" if "KTH" in what else ""
        for jobs in (1, 2):
            # Each in an interpreter of its own: one that has started gRPC would not fork.
            command = (sys.executable, "-m", "benchmarks.steps", case, jobs, options.scale, log)
            first, *steps = json.loads(call(*command))
            cost, bare, trials = map(sum, zip(*steps, strict=True))
            if jobs == 1:
                options.show(f"{what}: a bare trial", bare / trials * 1000, "CPU ms")
                options.show("  what the first step adds, once", first[0] - first[1], "CPU s")
            label = f"  {len(steps)} more steps ÷ their {trials} bare trials, --jobs {jobs}"
            options.show(label, cost / bare, "×", at_most=1.3)


def _cpu_s() -> float:
    """Of this process, and of its children, whether they have ended or not."""
    own = psutil.Process()
    living = sum(sum(each.cpu_times()[:2]) for each in own.children(recursive=True))
    return time.process_time() + float(sum(own.cpu_times()[2:4]) + living)


@dataclass(frozen=True, kw_only=True)
class _TimedRunner(LocalRunner):
    """Charges each step with all that happened since the last, such as making its plan."""

    steps: list[tuple[float, float, int]] = field(default_factory=list)
    """The cost of each, that of its bare trials, and their number."""
    clock: list[float] = field(default_factory=lambda: [_cpu_s()])
    bare_inputs: InputBuilder = field(default_factory=lambda: InputBuilder({}))

    def _step(
        self, source: Source, tables: Columns, on_trial: Callable[[], None]
    ) -> list[Measured]:
        measured = super()._step(source, tables, on_trial)
        cost, bare = _cpu_s() - self.clock[0], 0.0
        self.bare_inputs.files = source.files
        for each in measured:
            inputs = self.bare_inputs.build(each.spec)
            began = time.process_time()
            result = run_trial(inputs, tables=tables)
            bare += time.process_time() - began
            require_same("digests", each.summary["digest"], result.summary["digest"])
        self.steps.append((cost, bare, len(measured)))
        self.clock[0] = _cpu_s()
        return measured


def _kth(scale: float, log: str) -> dict[str, Any]:
    return {
        "cluster": {"pools": [{"count": 1, "cpu": 100}]},
        "workload": {"file": log, "tasks": max(round(28_500 * scale), 500)},
        "scheduling": {"backfill": "easy"},
    }


def _queue(scale: float) -> dict[str, Any]:
    """M/M/c, with 16 servers' worth of work."""
    return {
        "cluster": {"pools": [{"count": 20, "cpu": 1, "hourly_cost": 1}]},
        "workload": {
            "arrivals": "poisson",
            "rate_per_s": 0.16,
            "tasks": max(round(20_000 * scale), 500),
            "mix": [{"cpu": 1, "duration_s": {"exponential": 100}}],
        },
    }


def _fitting_steps(runner: LocalRunner, scale: float, log: str) -> None:
    experiment = _kth(scale, log)
    experiment["cluster"]["downtime"] = [
        {"from_s": day * DAY_S, "to_s": day * DAY_S + 3600} for day in range(1, OUTAGES + 1)
    ]
    source = open_experiment(experiment)
    for step in range(STEPS + 1):
        shares = [round(1 - 0.02 * each - 0.001 * step, 3) for each in range(4)]
        varied = source.varied({"sweep": {"cluster.usable": shares}})
        runner.step(varied, {"tasks": ["submit_s", "start_s", "recorded_wait_s"]})


def _sizing_steps(runner: LocalRunner, scale: float, _: str) -> None:
    source = open_experiment(_queue(scale))
    for step in range(STEPS + 1):
        counts = {"cluster.pools.0.count": [17 + step, 18 + step]}
        runner.step(source.varied({"sweep": counts, "seeds": [1, 2, 3 + step]}), {})


CASES = {
    "fitting": f"KTH with {OUTAGES} outages",
    "sizing": "M/M/c, 20,000 tasks",
}
_WORK = {"fitting": _fitting_steps, "sizing": _sizing_steps}

if __name__ == "__main__":
    case, jobs, scale, log = sys.argv[1:]
    with _TimedRunner(jobs=int(jobs)) as timed:
        _WORK[case](timed, float(scale), log)
        print(json.dumps(timed.steps))
