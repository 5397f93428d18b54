"""Notes on the jobs that `slurm` did not run as they were recorded, and the work that they hold.

A what-if that kills or refuses the long jobs has short waits, so each variation gets its own.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from schedlab_core.experiment.inputs import InputBuilder
from schedlab_core.experiment.plan import Plan, TrialSpec
from schedlab_core.plurals import counted
from schedlab_core.protocol.reasons import CANCELLED, OVER_TIME_LIMIT

Summaries = Mapping[int, Mapping[str, Any]]
Tables = Callable[[str, int, Sequence[str]], pa.Table | None]
"""Some columns of one of a trial's tables, unless it is lost."""

_MAX_VARIATIONS = 8
_UNSERVED = ("rejected", "failed", "pending")
_RESUMED = ("suspensions", "moves", "resizes")  # one that goes on at once counts as moved
_COLUMNS = ["task", "state", "reason", "reason_code", "measured", "attempts"]
_COLUMNS += ["duration_s", "cpu", "gpus", "workers"]


def slurm_fates(
    plan: Plan, summaries: Summaries, tables: Tables, builder: InputBuilder | None
) -> Iterator[str]:
    """`summaries` are those of the trials under `slurm`."""
    by_variation = defaultdict(list)
    for trial, summary in summaries.items():
        if any(_harm(summary)):
            by_variation[id(plan[trial].point)].append(trial)

    def harm(trial: int) -> tuple[float, ...]:
        return _harm(summaries[trial])

    worst = sorted((max(each, key=harm) for each in by_variation.values()), key=harm, reverse=True)
    for trial in sorted(worst[:_MAX_VARIATIONS]):
        where = _where(plan[trial], len(by_variation[id(plan[trial].point)]))
        if (tasks := tables("tasks", trial, _COLUMNS)) is None:
            if count := sum(summaries[trial][state] for state in _UNSERVED):
                yield f"{where}, {counted(count, 'job')} did not complete."
            continue
        jobs = _Jobs(tasks)
        if lost := list(_lost(jobs)):
            yield f"{where}, {'; '.join(lost)}. Mean waits leave out jobs that did not complete."
        if any(summaries[trial][key] for key in _RESUMED):
            rows = tables("placements", trial, ["task_row", "worker", "segment"])
            if rows is not None and (chained := _chained(jobs, rows, plan[trial], builder)):
                yield f"{where}, {chained}"
    if others := len(worst[_MAX_VARIATIONS:]):
        yield (
            f"Jobs were also lost or chained in {counted(others, 'more variation')}, which lost no "
            "more work than those; summary.csv has the hours offered and completed."
        )


class _Jobs:
    def __init__(self, tasks: pa.Table) -> None:
        self.table, self.measured = tasks, tasks["measured"].to_numpy()
        seconds = np.nan_to_num(tasks["duration_s"].to_numpy(), posinf=0) * self.measured
        worker_hours = seconds * tasks["workers"].to_numpy() / 3600
        self._hours = {
            unit: tasks[column].to_numpy() * worker_hours
            for unit, column in (("GPU", "gpus"), ("core", "cpu"))
        }

    def describe(self, chosen: NDArray[np.bool_]) -> str:
        """Such as `3 jobs with 120 GPU-hours (4.5% of all)`."""
        text = counted(int(chosen.sum()), "job")
        for unit, hours in self._hours.items():
            if own := hours[chosen].sum():
                return (
                    f"{text} with {_rounded(own)} {unit}-hours "
                    f"({_rounded(100 * own / hours.sum())}% of all)"
                )
        return text


def _lost(jobs: _Jobs) -> Iterator[str]:
    tasks = jobs.table
    states, codes = tasks["state"].to_numpy(), tasks["reason_code"].to_numpy()
    given_up = np.isin(states, ("rejected", "failed"))
    killed = given_up & (codes == OVER_TIME_LIMIT) & (tasks["attempts"].to_numpy() > 0)
    cancelled = given_up & (codes == CANCELLED)
    others = ~killed & ~cancelled
    for chosen, fate, needs_reason in (
        (killed, "{} killed at a time limit", False),
        (cancelled, "{} cancelled by preemption or a fault", False),
        (others & (states == "rejected"), "{} refused", True),
        (others & (states == "failed"), "failed", True),
        (states == "pending", "{} left pending", False),
    ):
        if count := np.count_nonzero(chosen := chosen & jobs.measured):
            text = f"{jobs.describe(chosen)} {fate.format('was' if count == 1 else 'were')}"
            text += f"{', such as' if count > 1 else ':'} job {tasks['task'][int(chosen.argmax())]}"
            if needs_reason:
                reasons = Counter(tasks["reason"].filter(chosen).to_pylist()).most_common()
                text += f" ({'; '.join(f'{reason}: {number:,}' for reason, number in reasons)})"
            yield text


def _chained(jobs: _Jobs, rows: pa.Table, spec: TrialSpec, builder: InputBuilder | None) -> str:
    later = (rows["segment"].to_numpy() > 0) & (rows["worker"].to_numpy() == 0)
    links = np.bincount(rows["task_row"].to_numpy()[later], minlength=len(jobs.table))
    if not (links := links * jobs.measured).any():
        return ""
    fate = "outlasted a time limit and went on as a chain"
    if builder is None or _suspends(spec, builder):
        fate = "stopped at a time limit or for preemption, and went on"
    return (
        f"{jobs.describe(links > 0)} {fate}, with {counted(int(links.sum()), 'further start')}. "
        "That loses no work, and the time between the parts counts as waiting."
    )


def _suspends(spec: TrialSpec, builder: InputBuilder) -> bool:
    """Whether preemption may suspend a job, which the tables do not tell from a chain."""
    if (site := builder.build(spec).site) is None or site.preemption.by == "none":
        return False
    modes = [qos.preempt_mode for qos in site.qos] + [p.preempt_mode for p in site.partitions]
    return "suspend" in (site.preemption.mode, *modes)


def _harm(summary: Mapping[str, Any]) -> tuple[float, ...]:
    lost = [
        (summary[f"offered_{unit}_hours"] or 0) - (summary[f"completed_{unit}_hours"] or 0)
        for unit in ("gpu", "core")
    ]
    return *lost, *(sum(summary[key] for key in keys) for keys in (_UNSERVED, _RESUMED))


def _where(spec: TrialSpec, trials: int) -> str:
    names = [spec.point.scenario, *(f"{key} = {value}" for key, value in spec.point.values.items())]
    trial = f"trial {spec.number}" + f", the worst of {trials:,}" * (trials > 1)
    return f"Under {', '.join(filter(None, names))} ({trial})" if any(names) else f"In {trial}"


def _rounded(value: float) -> str:
    return (
        f"{value:,.0f}" if value >= 10 else np.format_float_positional(value, 2, False, False, "-")
    )
