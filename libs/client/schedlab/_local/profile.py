"""`--profile`: where a trial's time and memory go."""

import cProfile
import time
import tracemalloc
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa

from schedlab_core.experiment.plan import Plan
from schedlab_core.files.csv_text import write_csv
from schedlab_core.inputs import TrialInputs
from schedlab_core.protocol.decisions import Reply
from schedlab_core.records import Records
from schedlab_core.results.folder_writer import with_leading_columns
from schedlab_core.results.schema import TrialResult
from schedlab_core.scheduling.registry import make_scheduler
from schedlab_core.scheduling.scheduler import Scheduler
from schedlab_core.trial import Trial, run_trial, simulate

PROFILE = pa.schema(
    [
        ("cpu_s", pa.float64()),
        ("peak_memory_mib", pa.float64()),
        ("decisions", pa.int64()),
        ("allocated_bytes_per_decision", pa.float64()),
    ]
)


class _Meter:
    """Counts decisions, and what each call of a plugin allocates, whether or not it is freed."""

    peak = allocated = decisions = 0

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        scheduler.calls.invoke = self._invoke

    def decide(self, window: Records) -> Reply:
        reply = self._scheduler.decide(window)
        self.decisions += len(reply.decisions)
        return reply

    def _invoke(self, function: Callable[..., Any], *arguments: Any) -> Any:
        before, peak = tracemalloc.get_traced_memory()
        self.peak = max(self.peak, peak)
        tracemalloc.reset_peak()
        answer = function(*arguments)
        self.allocated += tracemalloc.get_traced_memory()[1] - before
        return answer


def profile_trial(
    inputs: TrialInputs, trial: int, folder: Path
) -> tuple[TrialResult, dict[str, Any]]:
    """Runs the trial twice, since tracing memory distorts time. One at a time in a process."""
    profiler = cProfile.Profile()
    started = time.thread_time()
    result = profiler.runcall(run_trial, inputs, trial)
    cpu_s = time.thread_time() - started
    (folder / "profiles").mkdir(exist_ok=True)
    profiler.dump_stats(folder / "profiles" / f"{trial:06}.prof")

    tracemalloc.start()
    try:
        again = Trial(inputs)
        meter = _Meter(make_scheduler(again.opening))
        simulate(again, meter)
        again.result()
        peak = max(meter.peak, tracemalloc.get_traced_memory()[1])
    finally:
        tracemalloc.stop()
    return result, {
        "cpu_s": cpu_s,
        "peak_memory_mib": peak / 2**20,
        "decisions": meter.decisions,
        "allocated_bytes_per_decision": meter.allocated / max(meter.decisions, 1),
    }


def write_profiles(plan: Plan, by_trial: Mapping[int, dict[str, Any] | None], folder: Path) -> None:
    rows = [(trial, row) for trial in sorted(by_trial) if (row := by_trial[trial])]
    write_csv(with_leading_columns(plan, rows, PROFILE), folder / "profile.csv")
