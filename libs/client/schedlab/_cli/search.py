"""`schedlab search`."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from schedlab._cli.gateway_options import CaFile, Tls, TokenFile
from schedlab._cli.options import (
    ExperimentArgument,
    Json,
    NoReport,
    Overrides,
    Plugins,
    default_folder,
)
from schedlab._cli.runner_options import Jobs, OnPlatform, open_runner
from schedlab._cli.start_up import import_lightly
from schedlab_core.results.destination import Destination

if TYPE_CHECKING:
    from schedlab._run.source import Source


def search(
    experiment: ExperimentArgument,
    vary: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY=LEAST..MOST",
            help="A key and its range, as in `cluster.pools.a100.count=8..32`. "
            "Add `:STEP` for another step. Repeatable.",
        ),
    ] = None,
    target: Annotated[
        list[str] | None,
        typer.Option(
            metavar="MEASURE<=VALUE",
            help="A limit on a column of summary.csv. Quote it, as in `'p95_wait_s<=1h'` or "
            "`'gpu_util>=70%'`. `MEASURE@QUEUE` is one queue's. Repeatable.",
        ),
    ] = None,
    minimize: Annotated[
        str | None,
        typer.Option(
            metavar="MEASURE",
            help="A measure or a varied key to make least. By default the hourly cost, or else "
            "the one key, or else the number of GPUs, cores or nodes.",
        ),
    ] = None,
    maximize: Annotated[
        str | None,
        typer.Option(metavar="MEASURE", help="One to make most instead, such as `workload.load`."),
    ] = None,
    scenario: Annotated[
        str | None, typer.Option(metavar="NAME", help="The scenario to vary; by default the first.")
    ] = None,
    max_seeds: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="The most seeds for a setting near the boundary. By default 40, or 20 for "
            "several keys with under 200 settings, and at least twice the experiment's own.",
        ),
    ] = None,
    max_trials: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="Stop searching after so many; by default 5,000."),
    ] = None,
    exhaustive: Annotated[
        bool,
        typer.Option("--exhaustive", help="Try every setting that could be the answer."),
    ] = False,
    as_json: Json = False,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="The results folder; by default results/NAME-search. Earlier results there are "
            "moved aside if they differ, and those in a folder that you name are replaced.",
        ),
    ] = None,
    overrides: Overrides = None,
    jobs: Jobs = None,
    no_report: NoReport = False,
    plugins: Plugins = None,
    gateway: OnPlatform = None,
    token_file: TokenFile = None,
    tls: Tls = False,
    ca_file: CaFile = None,
) -> None:
    """Find the least or cheapest setting that meets targets, such as a number of nodes."""
    named = Destination(out) if out else None  # before the imports, in which a run may end
    import_lightly()
    from schedlab._run.source import open_experiment
    from schedlab._run.terminal import progress_of_steps
    from schedlab._search.request import read_request
    from schedlab._search.search import run_search
    from schedlab._search.terminal import show_answer, summed_up

    request = read_request(
        vary or (),
        target or (),
        minimize=minimize,
        maximize=maximize,
        scenario=scenario,
        max_seeds=max_seeds,
        max_trials=max_trials,
        exhaustive=exhaustive,
    )

    def opener(more: Mapping[str, Any]) -> "Source":
        given = [*(overrides or ()), *(f"{key}={value}" for key, value in more.items())]
        return open_experiment(experiment, given)

    source = request.open(opener)
    destination = named or Destination(default_folder(source.plan.name, "-search"), is_default=True)
    with (
        open_runner(jobs, plugins, gateway, token_file, tls, ca_file) as runner,
        progress_of_steps() as steps,
    ):
        folder = run_search(
            request, source, runner, destination, steps, report=not no_report, plugins=plugins or ()
        )
    if as_json:
        typer.echo(json.dumps(summed_up(folder), indent=2))
    else:
        show_answer(folder)
