"""What a step costs, in all processes, beside the simulation and measures of its trials alone.

The bare trials start from inputs that are already drawn. They take turns with the steps, so that
both meet the same load on the machine. The first step reads the files, and is shown apart.
"""

import json
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil

from benchmarks.commands import SCHEDLAB, call
from benchmarks.harness import Options, require_same
from benchmarks.kth_log import write_kth_log
from schedlab._calibrate.calibrate import run_calibration
from schedlab._local.runner import LocalRunner
from schedlab._run.source import Source, open_experiment
from schedlab._run.step import Columns, Measured
from schedlab._run.terminal import Steps
from schedlab._search.request import read_request
from schedlab._search.search import run_search
from schedlab_core.experiment.inputs import InputBuilder
from schedlab_core.results.destination import Destination
from schedlab_core.trial import run_trial


def run(options: Options) -> None:
    kth = _as_init_writes_it(options)
    for case in CASES:
        for jobs in (1, 2):
            # Each in an interpreter of its own: one that has started gRPC would not fork.
            command = (sys.executable, "-m", "benchmarks.steps", case, jobs, options.scale, kth)
            first, *steps = json.loads(call(*command))
            cost, bare, trials = map(sum, zip(*steps, strict=True))
            if jobs == 1:
                options.show(f"{case}: a bare trial", bare / trials * 1000, "CPU ms")
                options.show("  what the first step adds, once", first[0] - first[1], "CPU s")
            label = f"  {len(steps)} more steps ÷ their {trials} bare trials, --jobs {jobs}"
            options.show(label, cost / bare, "×", at_most=1.3)


def _as_init_writes_it(options: Options) -> Path:
    log, experiment = write_kth_log(options), options.scratch / "kth.yaml"
    call(*SCHEDLAB, "init", "--tasks", log, "--out", experiment)
    return experiment


class _Clock:
    """CPU time of this process and its children, less what it takes to look those up."""

    def __init__(self) -> None:
        self.restart()

    def restart(self) -> None:
        self._began = self._of_children() + time.process_time()

    def read(self) -> float:
        return time.process_time() + self._of_children() - self._began

    def _of_children(self) -> float:
        own = psutil.Process()
        living = sum(sum(each.cpu_times()[:2]) for each in own.children(recursive=True))
        return float(sum(own.cpu_times()[2:4]) + living)


@dataclass(frozen=True, kw_only=True)
class _TimedRunner(LocalRunner):
    """Charges each step with all that happened since the last, such as making its plan."""

    steps: list[tuple[float, float, int]] = field(default_factory=list)
    """The cost of each, that of its bare trials, and their number."""
    clock: _Clock = field(default_factory=_Clock)
    bare_inputs: InputBuilder = field(default_factory=lambda: InputBuilder({}))

    def _step(
        self, source: Source, tables: Columns, on_trial: Callable[[], None]
    ) -> list[Measured]:
        measured = super()._step(source, tables, on_trial)
        cost, bare = self.clock.read(), 0.0
        self.bare_inputs.files = source.files
        for each in measured:
            inputs = self.bare_inputs.build(each.spec)
            began = time.process_time()
            result = run_trial(inputs, tables=tables)
            bare += time.process_time() - began
            require_same("digests", each.summary["digest"], result.summary["digest"])
        self.steps.append((cost, bare, len(measured)))
        self.clock.restart()
        return measured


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


def _calibration(runner: LocalRunner, _: float, experiment: str) -> None:
    run_calibration(open_experiment(experiment), runner, Steps(has_lines=False))


def _search(runner: LocalRunner, source: Source, vary: str, target: str) -> None:
    request, steps = read_request([vary], [target]), Steps(has_lines=False)
    with tempfile.TemporaryDirectory() as scratch:
        run_search(request, source, runner, Destination(Path(scratch, "out")), steps, report=False)


def _log_search(runner: LocalRunner, _: float, experiment: str) -> None:
    vary = "cluster.pools.0.cpu=100..200"
    _search(runner, open_experiment(experiment), vary, "p95_wait_s<=1h")


def _queue_search(runner: LocalRunner, scale: float, _: str) -> None:
    source = open_experiment(_queue(scale))
    _search(runner, source, "cluster.pools.0.count=10..60", "mean_wait_s<=5s")


CASES = {
    "calibrate on KTH": _calibration,
    "search on KTH": _log_search,
    "search on M/M/c": _queue_search,
}

if __name__ == "__main__":
    case, jobs, scale, written = sys.argv[1:]
    with _TimedRunner(jobs=int(jobs)) as timed:
        CASES[case](timed, float(scale), written)
        print(json.dumps(timed.steps))
