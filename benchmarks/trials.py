"""An experiment's trials, built and run in this process."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchmarks.harness import least_time
from schedlab_core.experiment.builtin import example_text
from schedlab_core.experiment.inputs import InputBuilder
from schedlab_core.experiment.plan import read_plan
from schedlab_core.inputs import TrialInputs
from schedlab_core.results.schema import TrialResult
from schedlab_core.scheduling.registry import make_scheduler
from schedlab_core.trial import Trial, run_trial, simulate

Document = Mapping[str, Any]


def inputs(experiment: Document, data: Path = Path()) -> Iterator[TrialInputs]:
    """The experiment's files are named relative to `data`."""
    plan = read_plan(experiment)
    builder = InputBuilder({name: data / name for name in plan.files})
    return (builder.build(spec) for spec in plan)


def results(experiment: Document, data: Path = Path()) -> Iterator[TrialResult]:
    return (run_trial(trial) for trial in inputs(experiment, data))


def example(name: str) -> dict[str, Any]:
    return dict(read_plan(example_text(name)).document)


def timed_simulation(trial: TrialInputs, repeats: int = 3) -> float:
    """CPU seconds from a trial's inputs to its last event."""

    def to_the_end() -> None:
        running = Trial(trial)
        simulate(running, make_scheduler(running.opening))

    return least_time(to_the_end, repeats)[0]


def timed_trial(trial: TrialInputs, repeats: int = 3) -> tuple[float, TrialResult]:
    """CPU seconds from a trial's inputs to its measures and tables, with the kernels loaded."""
    run_trial(replace(trial, tasks=trial.tasks.slice(0, 10)))
    return least_time(lambda: run_trial(trial), repeats)
