"""`schedlab validate`."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import typer

from schedlab._cli.options import ExperimentArgument, Overrides, Plugins
from schedlab._cli.start_up import import_lightly
from schedlab_core.plurals import counted

if TYPE_CHECKING:
    from schedlab_core.experiment.plan import Plan

_MOST_NAMED = 6


def validate(
    experiment: ExperimentArgument, overrides: Overrides = None, plugins: Plugins = None
) -> None:
    """Check an experiment and its input files without running it."""
    import_lightly()
    from schedlab._local.check import check_run
    from schedlab._run.source import open_experiment
    from schedlab._run.terminal import printable
    from schedlab_core.experiment.idle_settings import idle_settings
    from schedlab_core.experiment.inputs import InputBuilder
    from schedlab_core.experiment.notes import input_notes
    from schedlab_core.memory import local_limit

    source = open_experiment(experiment, overrides or ())
    plan, files = source.plan, source.files
    builder = InputBuilder(files, local_limit())
    size = check_run(plan, builder, plugins or ())
    for note in (*input_notes(builder.reports(plan)), *idle_settings(plan, builder)):
        typer.echo(f"Note: {printable(note)}")
    if compared := list(_compared(plan)):
        typer.echo(f"It compares {printable(' × '.join(compared))}.")
    if plan.models:
        models = printable(_named(plan.models, "calibrated model"))
        typer.echo(f"Results are a range over {models}.")
    trials = counted(len(plan), "trial")
    typer.echo(
        f"{printable(plan.name)} is valid: {trials} of up to {size.nodes:,} nodes "
        f"and {size.tasks:,} tasks."
    )


def _compared(plan: "Plan") -> Iterator[str]:
    experiments = [point.experiment for point in plan.points]
    for noun, labels in {
        "scheduler": [each.label for one in experiments for each in one.schedulers],
        "policy": [each.label for one in experiments for each in one.policies],
        "scenario": [point.scenario for point in plan.points],
    }.items():
        if len(names := list(dict.fromkeys(labels))) > 1:
            yield _named(names, noun)
    sweep = plan.experiment.sweep
    if (points := math.prod(map(len, sweep.values()))) > 1:
        yield f"{counted(points, 'sweep point')} ({', '.join(plan.swept[: len(sweep)])})"


def _named(names: list[str], noun: str) -> str:
    more = ", …" * (len(names) > _MOST_NAMED)
    return f"{counted(len(names), noun)} ({', '.join(names[:_MOST_NAMED])}{more})"
