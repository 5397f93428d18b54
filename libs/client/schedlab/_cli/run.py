"""`schedlab run`."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from schedlab._cli.gateway_options import CaFile, Tls, TokenFile, connect
from schedlab._cli.main import PARTIAL
from schedlab._cli.options import ExperimentArgument, Overrides, Plugins
from schedlab._cli.signals import terminated_as_interrupted
from schedlab._cli.start_up import import_lightly
from schedlab_core.errors import InputError
from schedlab_core.results.destination import Destination

if TYPE_CHECKING:
    from schedlab._remote.gateway import Gateway
    from schedlab._run.source import Source
    from schedlab_core.results.folder import ResultsFolder


def run(
    experiment: ExperimentArgument,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="The results folder, whose earlier results are replaced. By default results/NAME, "
            "whose earlier results are moved aside if they differ.",
        ),
    ] = None,
    overrides: Overrides = None,
    jobs: Annotated[
        int | None,
        typer.Option(
            "--jobs",
            "-j",
            metavar="N",
            min=1,
            help="Trials at a time; one a core, as far as memory allows.",
        ),
    ] = None,
    no_report: Annotated[bool, typer.Option("--no-report", help="Write no report.")] = False,
    plugins: Plugins = None,
    profile: Annotated[
        bool, typer.Option("--profile", help="Record each trial's CPU profile and memory.")
    ] = False,
    gateway: Annotated[
        str | None,
        typer.Option(metavar="HOST:PORT", help="Run on a platform.", rich_help_panel="Gateway"),
    ] = None,
    detach: Annotated[
        bool,
        typer.Option("--detach", help="Print the run's id and return.", rich_help_panel="Gateway"),
    ] = False,
    token_file: TokenFile = None,
    tls: Tls = False,
    ca_file: CaFile = None,
) -> None:
    """Run an experiment, compare its schedulers and policies, and write its results folder."""
    if gateway and plugins:
        raise InputError(
            "--plugin: a platform runs no code that it is sent; "
            "give the file to `schedlab up` or `schedlab-scheduler`"
        )
    if gateway and (profile or jobs):
        raise InputError("--jobs and --profile are for runs on this machine; leave out --gateway")
    if detach and not gateway:
        raise InputError("--detach leaves a run on a platform; add --gateway HOST:PORT")
    if detach and out:
        raise InputError("--detach writes no results; give --out to `schedlab runs export`")

    named = Destination(out) if out else None  # before the imports, in which a run may end
    import_lightly()
    from schedlab._run.source import open_experiment
    from schedlab._run.terminal import show_results

    source = open_experiment(experiment, overrides or ())
    destination = named or Destination(_default_folder(source.plan.name), is_default=True)
    with terminated_as_interrupted():
        if gateway:
            with connect(gateway, token_file, tls, ca_file) as remote:
                if detach:
                    typer.echo(remote.submit(source.plan.text, source.files).id)
                    return
                folder = _run_on(remote, source, destination, not no_report)
        else:
            from schedlab._local.runner import run_locally

            folder = run_locally(
                source,
                destination,
                jobs=jobs,
                plugins=plugins or (),
                report=not no_report,
                profile=profile,
            )
    show_results(folder)
    if profile:
        typer.echo(f"Profile: {folder.path / 'profile.csv'}")
    if folder.missing:
        raise typer.Exit(PARTIAL)
    if folder.manifest["failures"]:
        raise typer.Exit(1)


def _default_folder(name: str) -> Path:
    return Path("results", re.sub(r"[^\w.-]+", "-", name)[:60].strip(".-") or "run")


def _run_on(
    gateway: "Gateway", source: "Source", out: Destination, report: bool
) -> "ResultsFolder":
    from schedlab._remote.remote_results import run_on_gateway
    from schedlab._run.terminal import progress_bar

    with progress_bar(len(source.plan)) as show_done:
        return run_on_gateway(gateway, source, out, report=report, on_progress=show_done)
