"""`schedlab calibrate`."""

import json
import shlex
from pathlib import Path
from typing import Annotated

import typer

from schedlab._cli.gateway_options import CaFile, Tls, TokenFile
from schedlab._cli.main import FAILED
from schedlab._cli.options import ExperimentArgument, Json, Overrides, Plugins
from schedlab._cli.runner_options import Jobs, OnPlatform, open_runner
from schedlab._cli.start_up import import_lightly


def calibrate(
    experiment: ExperimentArgument,
    out: Annotated[
        Path,
        typer.Option(
            metavar="FILE", help="The experiment to write. One that is there is moved aside."
        ),
    ] = Path("calibrated.yaml"),
    as_json: Json = False,
    overrides: Overrides = None,
    jobs: Jobs = None,
    plugins: Plugins = None,
    gateway: OnPlatform = None,
    token_file: TokenFile = None,
    tls: Tls = False,
    ca_file: CaFile = None,
) -> None:
    """Fit an experiment to the earlier half of its trace's waits, and score it on the later."""
    import_lightly()
    from schedlab._calibrate.calibrate import run_calibration
    from schedlab._calibrate.experiment import calibrated_text
    from schedlab._calibrate.saving import check_out, save
    from schedlab._calibrate.terminal import show_outcome
    from schedlab._calibrate.words import as_data
    from schedlab._run.source import open_experiment
    from schedlab._run.terminal import printable, progress_of_steps

    source = open_experiment(experiment, overrides or ())
    check_out(out, experiment, source)
    with (
        open_runner(jobs, plugins, gateway, token_file, tls, ca_file) as runner,
        progress_of_steps() as steps,
    ):
        outcome = run_calibration(source, runner, steps)
    save(calibrated_text(source, outcome, out.parent), out)
    if as_json:
        typer.echo(json.dumps(as_data(outcome) | {"path": str(out)}, indent=2))
    else:
        show_outcome(outcome)
        ending = f". Run it with: schedlab run {shlex.quote(str(out))}"
        if outcome.cause:
            ending = ", the nearest fit. Its runs will say that the model is off."
        typer.echo(printable(f"Wrote {out}{ending}"))
    if outcome.cause:
        raise typer.Exit(FAILED)
