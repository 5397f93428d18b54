"""`schedlab validate`."""

import typer

from schedlab._cli.options import ExperimentArgument, Overrides, Plugins
from schedlab._cli.start_up import import_lightly
from schedlab_core.plurals import counted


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

    plan, files = open_experiment(experiment, overrides or ())
    builder = InputBuilder(files, local_limit())
    size = check_run(plan, builder, plugins or ())
    for note in (*input_notes(builder.reports(plan)), *idle_settings(plan, builder)):
        typer.echo(f"Note: {printable(note)}")
    trials = counted(len(plan), "trial")
    typer.echo(
        f"{printable(plan.name)} is valid: {trials} of up to {size.nodes:,} nodes "
        f"and {size.tasks:,} tasks."
    )
