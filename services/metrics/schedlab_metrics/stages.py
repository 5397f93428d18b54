"""PaddleFlow's stage-timing families, from the time points in the database.

Written as text: prometheus-client takes over a second for the 100,000 series of 10,000 trials.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache

from schedlab_common.store.schema import AnyRow

_RUN_STAGES = (
    ("parse", "received_us", "parsed_us"),
    ("validate", "parsed_us", "validated_us"),
    ("execution", "started_us", "ended_us"),
    ("aftertreatment", "last_trial_us", "ended_us"),
)
# Places among a trial's points: T1 to T8, then the storing of its outcome.
_JOB_STAGES = (("job schedule", 1, 2), ("job create", 2, 6), ("job aftertreatment", 7, 8))
_STATUSES = (
    "1-DBInserting",
    "2-Enqueue",
    "3-Dequeue",
    "4-Submitting",
    "5-Pending",
    "6-Creating",
    "7-Running",
)


@lru_cache(maxsize=1024)
def _escape(text: str) -> str:
    return text.replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n")


def _header(name: str, meaning: str) -> str:
    return f"# HELP {name} {meaning}\n# TYPE {name} gauge\n"


def render_stages(runs: Sequence[AnyRow], trials: Sequence[AnyRow]) -> bytes:
    """A stage that was not finished has no series. One that spans two machines' clocks could come
    out negative, and is then 0."""
    return b"".join(
        text.encode()
        for family in (_run_durations(runs), _job_durations(trials), _job_times(trials))
        for text in family
    )


def _run_durations(runs: Sequence[AnyRow]) -> Iterator[str]:
    name = "pf_metric_run_duration_millisecond"
    yield _header(name, "Milliseconds that a run spent in a stage.")
    for run in runs:
        labels = (
            f'runID="{run.run_id}",requestID="{_escape(run.request_id or "")}",'
            f'finishedStatus="{run.state}",userName="{_escape(run.user_name)}"'
        )
        for stage, first, last in _RUN_STAGES:
            if (start := getattr(run, first)) and (end := getattr(run, last)):
                yield f'{name}{{{labels},runStage="{stage}"}} {max(end - start, 0) / 1000}\n'


def _job_durations(trials: Sequence[AnyRow]) -> Iterator[str]:
    name = "pf_metric_runJob_duration_millisecond"
    yield _header(name, "Milliseconds that a trial spent in a stage.")
    for run_id, trial, scheduler, policy, state, user, *points in trials:
        series = (
            f'{name}{{runJobID="{run_id}-{trial}",runStepName="{_escape(policy)}",'
            f'scheduler="{_escape(scheduler)}",finishedStatus="{state}",userName="{_escape(user)}"'
        )
        yield "".join(
            f'{series},runJobStage="{stage}"}} {max(points[last] - points[first], 0) / 1000}\n'
            for stage, first, last in _JOB_STAGES
            if points[first] and points[last]
        )


def _job_times(trials: Sequence[AnyRow]) -> Iterator[str]:
    name = "pf_metric_job_time"
    yield _header(name, "Microseconds between two of a trial's eight time points.")
    for run_id, trial, scheduler, policy, state, user, *points in trials:
        queue = _escape(policy)
        series = (
            f'{name}{{jobID="{run_id}-{trial}",queueID="{queue}",queueName="{queue}",'
            f'scheduler="{_escape(scheduler)}",finishedStatus="{state}",userName="{_escape(user)}"'
        )
        yield "".join(
            f'{series},status="{status}"}} {max(end - start, 0)}\n'
            for status, start, end in zip(_STATUSES, points, points[1:], strict=False)
            if start and end
        )
