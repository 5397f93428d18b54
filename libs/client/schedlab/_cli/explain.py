"""`schedlab explain`."""

from pathlib import Path
from typing import Annotated

import typer

from schedlab._cli.options import Plugins


def explain(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A results folder.")],
    task: Annotated[str, typer.Option(metavar="NAME", help="The task's name.")],
    trial: Annotated[int, typer.Option(help="The trial's number, from summary.csv.")] = 0,
    top: Annotated[int, typer.Option(min=1, help="How many of the best scores to show.")] = 5,
    plugins: Plugins = None,
) -> None:
    """Say why a task waited, or went where it did, by replaying its trial."""
    from schedlab._cli.explanation import explanation
    from schedlab._run.terminal import printable
    from schedlab_core.plugins.loading import load_plugins
    from schedlab_core.results.folder import ResultsFolder

    results = ResultsFolder(folder)
    load_plugins(plugins or ())
    typer.echo("\n\n".join(printable(part) for part in explanation(results, trial, task, top)))
