"""`--profile`: where a trial's time and memory go."""

import cProfile
import time
import tracemalloc
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa

from schedlab_core.experiment.plan import Plan
from schedlab_core.model.inputs import TrialInputs
from schedlab_core.model.protocol import Records, Reply
from schedlab_core.policies.plugin import Plugin
from schedlab_core.policies.plugin_calls import PluginCalls
from schedlab_core.results.csv_text import write_csv
from schedlab_core.results.folder_writer import with_leading_columns
from schedlab_core.results.schema import TrialResult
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


class _WatchedCalls(PluginCalls):
    """Adds up what each call of a plugin allocates, whether or not it is freed again."""

    peak = allocated = 0

    def _call(self, plugin: Plugin, function: Callable[..., Any], *arguments: Any) -> Any:
        before, peak = tracemalloc.get_traced_memory()
        self.peak = max(self.peak, peak)
        tracemalloc.reset_peak()
        answer = super()._call(plugin, function, *arguments)
        self.allocated += tracemalloc.get_traced_memory()[1] - before
        return answer


class _Watched(Scheduler):
    decisions = 0

    @cached_property
    def _calls(self) -> _WatchedCalls:
        return _WatchedCalls(self._opening, self._choice, self._errors)

    def decide(self, window: Records) -> Reply:
        reply = super().decide(window)
        self.decisions += len(reply.decisions)
        return reply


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
        scheduler = _Watched(again.opening)
        simulate(again, scheduler)
        again.result()
        peak = max(scheduler._calls.peak, tracemalloc.get_traced_memory()[1])
    finally:
        tracemalloc.stop()
    return result, {
        "cpu_s": cpu_s,
        "peak_memory_mib": peak / 2**20,
        "decisions": scheduler.decisions,
        "allocated_bytes_per_decision": scheduler._calls.allocated / max(scheduler.decisions, 1),
    }


def write_profiles(plan: Plan, by_trial: Mapping[int, dict[str, Any] | None], folder: Path) -> None:
    rows = [(trial, row) for trial in sorted(by_trial) if (row := by_trial[trial])]
    write_csv(with_leading_columns(plan, rows, PROFILE), folder / "profile.csv")
