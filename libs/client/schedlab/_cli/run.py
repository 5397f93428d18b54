"""`schedlab run`."""

from pathlib import Path
from typing import Annotated

import typer

from schedlab._cli.gateway_options import CaFile, Tls, TokenFile, connect
from schedlab._cli.main import PARTIAL
from schedlab._cli.options import ExperimentArgument, NoReport, Overrides, Plugins, default_folder
from schedlab._cli.runner_options import Jobs, OnPlatform, check_place, open_runner
from schedlab._cli.signals import terminated_as_interrupted
from schedlab._cli.start_up import import_lightly
from schedlab_core.errors import InputError
from schedlab_core.results.destination import Destination


def run(
    experiment: ExperimentArgument,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="The results folder; by default results/NAME. Earlier results there are moved "
            "aside if they differ, and those in a folder that you name are replaced.",
        ),
    ] = None,
    overrides: Overrides = None,
    jobs: Jobs = None,
    no_report: NoReport = False,
    plugins: Plugins = None,
    profile: Annotated[
        bool, typer.Option("--profile", help="Record each trial's CPU profile and memory.")
    ] = False,
    gateway: OnPlatform = None,
    detach: Annotated[
        bool,
        typer.Option("--detach", help="Print the run's id and return.", rich_help_panel="Gateway"),
    ] = False,
    token_file: TokenFile = None,
    tls: Tls = False,
    ca_file: CaFile = None,
) -> None:
    """Run an experiment, compare its schedulers and policies, and write its results folder."""
    if gateway and (profile or jobs):
        raise InputError("--jobs and --profile are for runs on this machine; leave out --gateway")
    check_place(gateway, jobs, plugins)
    if detach and not gateway:
        raise InputError("--detach leaves a run on a platform; add --gateway HOST:PORT")
    if detach and out:
        raise InputError("--detach writes no results; give --out to `schedlab runs export`")

    named = Destination(out) if out else None  # before the imports, in which a run may end
    import_lightly()
    from schedlab._remote.places import as_the_user_wrote
    from schedlab._run.source import open_experiment
    from schedlab._run.terminal import show_results

    source = open_experiment(experiment, overrides or ())
    destination = named or Destination(default_folder(source.plan.name), is_default=True)
    if gateway and detach:
        with (
            terminated_as_interrupted(),
            connect(gateway, token_file, tls, ca_file) as remote,
            as_the_user_wrote(source.draft, source.plan.text),
        ):
            typer.echo(remote.submit(source.plan.text, source.files).id)
        return
    with open_runner(jobs, plugins, gateway, token_file, tls, ca_file, profile=profile) as runner:
        folder = runner.run(source, destination, report=not no_report)
    show_results(folder)
    if profile:
        typer.echo(f"Profile: {folder.path / 'profile.csv'}")
    if folder.missing:
        raise typer.Exit(PARTIAL)
    if folder.manifest["failures"]:
        raise typer.Exit(1)
