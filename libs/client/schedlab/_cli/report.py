"""`schedlab report`: write a results folder's page and figures again."""

from pathlib import Path
from typing import Annotated

import typer

from schedlab._report import write_report


def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A results folder.")],
    baseline: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="The scheduler, policy, scenario or swept value that differences are taken "
            "from. By default the first.",
        ),
    ] = None,
    measure: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN",
            help="The column of summary.csv to rank by. Unless you name one, such as p95_wait_s, "
            "it is the one that suits the experiment.",
        ),
    ] = None,
    at: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY=VALUE",
            help="The sweep point to show in detail; by default the middle. "
            "Repeat it for each swept key.",
        ),
    ] = None,
    width: Annotated[
        str | None,
        typer.Option(
            "--width",
            metavar="WIDTH",
            help="The figures' width: page (the default), column or a length. A page is 7in and "
            "a column 3.33in; write a length as 85mm, 3.5in or 241pt.",
        ),
    ] = None,
) -> None:
    """Write report.html and figures/ for a results folder."""
    typer.echo(write_report(folder, baseline, measure=measure, at=at or (), width=width))
