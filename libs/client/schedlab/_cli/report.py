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
            help="The column of summary.csv to rank by, such as p95_wait_s. "
            "By default the one that suits the experiment.",
        ),
    ] = None,
    at: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY=VALUE",
            help="The point of the sweep to show in detail; repeat for each swept key. "
            "By default its middle.",
        ),
    ] = None,
    width: Annotated[
        str | None,
        typer.Option(
            "--width",
            metavar="WIDTH",
            help="Lay the figures out for a paper: column (3.33in), page (7in), or a length "
            "such as 85mm, 3.5in or 241pt. By default page.",
        ),
    ] = None,
) -> None:
    """Write report.html and figures/ for a results folder."""
    typer.echo(write_report(folder, baseline, measure=measure, at=at or (), width=width))
