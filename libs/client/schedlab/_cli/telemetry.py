"""`schedlab telemetry`: a trial's modelled series, as files or as a live exporter."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from schedlab._cli.signals import terminated_as_interrupted
from schedlab_core.errors import InputError

if TYPE_CHECKING:
    import pyarrow as pa

    from schedlab_core.settings.trial import Settings

app = typer.Typer(
    no_args_is_help=True,
    help="Export or replay a trial's modelled telemetry. It has the real exporters' names.",
)

ACME_START = "2023-07-01 08:00:00+08:00"
# Prometheus takes no backfilled block that overlaps the hours which it still holds in memory.
BACKFILL_MARGIN = timedelta(hours=3)


class Format(StrEnum):
    acme = "acme"
    parquet = "parquet"
    openmetrics = "openmetrics"
    fatal = "fatal"


Folder = Annotated[
    Path, typer.Argument(metavar="DIR", help="A results folder.", show_default=False)
]
Trial = Annotated[int, typer.Option(help="The trial's number, from summary.csv.")]
From = Annotated[
    str | None,
    typer.Option("--from", metavar="TIME", help="The simulated time to begin at, as in `90m`."),
]


@app.command()
def export(
    folder: Folder,
    out: Annotated[
        Path,
        typer.Option(
            metavar="PATH", help="A folder for acme, and else a file. `-` prints OpenMetrics."
        ),
    ],
    trial: Trial = 0,
    format: Annotated[
        Format,
        typer.Option(
            help="Acme's wide CSV files, one Parquet table, OpenMetrics for promtool, "
            "or the faults that stopped tasks as CSV."
        ),
    ] = Format.acme,
    step: Annotated[str, typer.Option(metavar="TIME", help="The time between samples.")] = "15s",
    from_: From = None,
    to: Annotated[
        str | None, typer.Option(metavar="TIME", help="The simulated time to end at.")
    ] = None,
    metric: Annotated[
        list[str] | None,
        typer.Option(metavar="PATTERN", help="Only these metrics, as in `'*TEMP'`. Repeatable."),
    ] = None,
    start: Annotated[
        str | None,
        typer.Option(
            metavar="DATE",
            help=f"The date of simulated time 0. By default {ACME_START}. OpenMetrics "
            "samples end three hours ago instead, clear of what Prometheus holds in memory.",
        ),
    ] = None,
    full_names: Annotated[
        bool,
        typer.Option("--full-names", help="DCGM's names, not the short ones, in acme and fatal."),
    ] = False,
) -> None:
    """Write the telemetry to files."""
    from schedlab_core.telemetry import export as writers
    from schedlab_core.telemetry.fatal import fatal_table
    from schedlab_core.telemetry.record import Record
    from schedlab_core.telemetry.sampling import DEFAULT_STEP_S, sample_times

    step_s, from_s, to_s = _seconds("--step", step), _seconds("--from", from_), _seconds("--to", to)
    assert step_s is not None
    to_stdout = str(out) == "-"
    if to_stdout and format is not Format.openmetrics:
        raise InputError(f"--out - prints OpenMetrics alone; give a path for {format}")
    if format is Format.fatal:
        if step_s != DEFAULT_STEP_S or from_ or to or metric or start:
            raise InputError("--format fatal takes no --step, --from, --to, --metric or --start")
        table = fatal_table(*_read_trial(folder, trial))
        writers.write_fatal(table, out, full_names=full_names)
        typer.echo(
            f"Wrote {out}: {len(table):,} faults that stopped a task, with modelled readings."
        )
        return

    record = Record(*_read_trial(folder, trial))
    times = sample_times(record, step_s, from_s, to_s)
    job = writers.Export(record, times, _start(start, format, times[-1]), metric or ())
    if to_stdout:
        sys.stdout.buffer.writelines(writers.openmetrics(job))
        return
    with terminated_as_interrupted(), _progress_bar() as advance:
        job = replace(job, advance=advance)
        if format is Format.acme:
            writers.write_acme(job, out, full_names=full_names)
        elif format is Format.parquet:
            writers.write_parquet(job, out)
        else:
            writers.write_openmetrics(job, out)
    first, last = (job.date(time).isoformat(" ", "seconds") for time in (times[0], times[-1]))
    typer.echo(
        f"Wrote {out}: modelled telemetry of trial {trial}, {len(times):,} samples a series, "
        f"from {first} to {last}."
    )


@app.command()
def serve(
    folder: Folder,
    trial: Trial = 0,
    speed: Annotated[float, typer.Option(help="Simulated seconds a second; 0 stands still.")] = 60,
    from_: From = None,
    loop: Annotated[bool, typer.Option(help="Start over at the end, or stay there.")] = True,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 9400,
    tokens_file: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            envvar="SCHEDLAB_TOKENS_FILE",
            help="Ask scrapers for one of these tokens.",
        ),
    ] = None,
) -> None:
    """Replay the telemetry for Prometheus to scrape, until Ctrl-C."""
    import uvicorn

    from schedlab._cli.exporter import exporter
    from schedlab._cli.serving import address_of, listen_as_asked, serve_until_interrupted
    from schedlab_common.tokens import TokensFile
    from schedlab_common.web import configured
    from schedlab_core.telemetry.replay import Replay

    from_s = _seconds("--from", from_)
    tokens = TokensFile(tokens_file) if tokens_file else None
    replay = Replay(*_read_trial(folder, trial), speed=speed, from_s=from_s, loop=loop)
    listener = listen_as_asked(host, port)
    serve_until_interrupted(
        uvicorn.Server(configured(exporter(replay, tokens))),
        listener,
        f"http://{address_of(host, listener)}/metrics replays modelled telemetry of "
        f"trial {trial}, {replay.start_s:,.0f} s to {replay.end_s:,.0f} s, "
        f"at {speed:g}× speed. Scrape it with honor_labels: true.",
    )


@contextmanager
def _progress_bar() -> Iterator[Callable[[float], None]]:
    from rich.console import Console
    from rich.progress import Progress

    screen = Console(stderr=True)
    with Progress(console=screen, transient=True, disable=not screen.is_terminal) as bar:
        task = bar.add_task("exporting", total=1)
        yield lambda share: bar.advance(task, share)


def _read_trial(path: Path, trial: int) -> tuple[dict[str, "pa.Table"], "Settings", int]:
    from schedlab_core.results.folder import ResultsFolder
    from schedlab_core.results.schema import TABLES

    folder = ResultsFolder(path)
    spec = folder.spec(trial)
    return {name: folder.table(name, trial) for name in TABLES}, spec.experiment, spec.seed


def _seconds(flag: str, text: str | None) -> float | None:
    from schedlab_core.units import MAX_SECONDS, SECONDS_PER, parse_quantity

    try:
        seconds = parse_quantity(text, SECONDS_PER, "90m")
    except ValueError as error:
        raise InputError(f"{flag}: {error}") from None
    if not isinstance(seconds, float):
        return None
    if not 0 <= seconds <= MAX_SECONDS:
        raise InputError(f"{flag}: {text} is out of range; give from 0 to {MAX_SECONDS:g} seconds")
    return seconds


def _start(text: str | None, format: Format, last_s: float) -> datetime:
    if text is None and format is Format.openmetrics:
        start = datetime.now(UTC) - BACKFILL_MARGIN - timedelta(seconds=last_s)
        return start.replace(second=0, microsecond=0)
    try:
        start = datetime.fromisoformat(text or ACME_START)
        start + timedelta(seconds=last_s, days=1)
    except (ValueError, OverflowError):
        raise InputError(
            f"--start: cannot use {text!r}; write a date such as {ACME_START!r}"
        ) from None
    return start if start.tzinfo else start.replace(tzinfo=UTC)
