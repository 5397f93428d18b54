"""`schedlab runs`: what a gateway holds."""

from pathlib import Path
from typing import Annotated

import typer

from schedlab._cli.gateway_options import CaFile, Gateway, Tls, TokenFile, connect
from schedlab._cli.main import PARTIAL
from schedlab._cli.options import Json
from schedlab_core.results.destination import Destination

app = typer.Typer(no_args_is_help=True, help="List, follow and fetch the platform's runs.")

RunId = Annotated[str, typer.Argument(metavar="RUN", help="A run's id.", show_default=False)]
RunIdOrLatest = Annotated[
    str | None, typer.Argument(metavar="[RUN]", help="A run's id; by default anyone's latest.")
]


@app.command("list")
def list_runs(
    user: Annotated[str | None, typer.Option(help="Only this user's.")] = None,
    state: Annotated[
        str | None, typer.Option(help="Only queued, running, succeeded, failed or cancelled ones.")
    ] = None,
    limit: Annotated[int, typer.Option(min=0, help="At most this many; 0 for all.")] = 0,
    as_json: Json = False,
    gateway: Gateway = None,
    token_file: TokenFile = None,
    tls: Tls = False,
    ca_file: CaFile = None,
) -> None:
    """List runs, newest first."""
    from schedlab._remote import display

    with connect(gateway, token_file, tls, ca_file) as remote:
        display.show_runs(remote.runs(user, state, limit or None), as_json)


@app.command()
def show(
    run: RunIdOrLatest = None,
    as_json: Json = False,
    gateway: Gateway = None,
    token_file: TokenFile = None,
    tls: Tls = False,
    ca_file: CaFile = None,
) -> None:
    """Show a run's state, its failures and the comparison so far."""
    from schedlab._remote import display

    with connect(gateway, token_file, tls, ca_file) as remote:
        display.show_run(remote, run or remote.latest(), as_json)


@app.command()
def watch(
    run: RunIdOrLatest = None,
    as_json: Json = False,
    gateway: Gateway = None,
    token_file: TokenFile = None,
    tls: Tls = False,
    ca_file: CaFile = None,
) -> None:
    """Follow a run, and exit with 1 unless it succeeds. Ctrl-C leaves it running."""
    from schedlab._remote import display

    with connect(gateway, token_file, tls, ca_file) as remote:
        ended = display.watch_run(remote, run or remote.latest(), as_json)
    if ended.state != "succeeded":
        raise typer.Exit(1)


@app.command()
def cancel(
    run: RunId,
    as_json: Json = False,
    gateway: Gateway = None,
    token_file: TokenFile = None,
    tls: Tls = False,
    ca_file: CaFile = None,
) -> None:
    """Stop a run's unfinished trials. Finished ones keep their results."""
    from schedlab._remote import display

    with connect(gateway, token_file, tls, ca_file) as remote:
        display.show_status(remote.cancel(run), as_json)


@app.command()
def retry(
    run: RunId,
    inputs: Annotated[
        list[Path] | None,
        typer.Option(
            "--input",
            metavar="PATH",
            help="Where to find lost input files. Give such a file, a folder of them, a results "
            "folder or an experiment file. Matched by content; repeatable.",
        ),
    ] = None,
    as_json: Json = False,
    gateway: Gateway = None,
    token_file: TokenFile = None,
    tls: Tls = False,
    ca_file: CaFile = None,
) -> None:
    """Run a run's failed and cancelled trials again, and those whose tables are lost."""
    from schedlab._remote import display, lost_inputs

    with connect(gateway, token_file, tls, ca_file) as remote:
        now, retried, uploaded = lost_inputs.retry(remote, run, inputs or ())
    if not as_json:
        display.show_uploads(uploaded)
        typer.echo(f"Trials to run again: {retried}")
    display.show_status(now, as_json, retried=retried, uploaded=uploaded)


@app.command()
def export(
    run: RunIdOrLatest = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="By default results/RUN.")] = None,
    no_report: Annotated[bool, typer.Option("--no-report", help="Write no report.")] = False,
    as_json: Json = False,
    gateway: Gateway = None,
    token_file: TokenFile = None,
    tls: Tls = False,
    ca_file: CaFile = None,
) -> None:
    """Write an ended run's results folder.

    If the platform has lost some of its files, writes the rest and exits with 3.
    """
    named = Destination(out) if out else None
    from schedlab._remote import display, remote_results

    with connect(gateway, token_file, tls, ca_file) as remote:
        found = remote.get(run or remote.latest())
        destination = named or Destination(Path("results", Path(found.id).name), is_default=True)
        folder = remote_results.export(remote, found.id, destination, report=not no_report)
        if folder.missing:
            found = remote.get(found.id)  # reading may have brought a loss to light
    if as_json:
        display.show_status(found, as_json, path=str(folder.path), missing=sorted(folder.missing))
    else:
        from schedlab._run.terminal import show_results

        show_results(folder)
    if folder.missing:
        raise typer.Exit(PARTIAL)


@app.command()
def delete(
    run: RunId,
    as_json: Json = False,
    gateway: Gateway = None,
    token_file: TokenFile = None,
    tls: Tls = False,
    ca_file: CaFile = None,
) -> None:
    """Stop a run and remove it, with its tables and the inputs that no other run uses."""
    from schedlab._remote import display

    with connect(gateway, token_file, tls, ca_file) as remote:
        remote.delete(run)
    if as_json:
        display.print_json({"id": run, "deleted": True})
    else:
        typer.echo(f"Deleted run {run}")
