"""Arguments and options that several commands take."""

import re
from pathlib import Path
from typing import Annotated

import typer

ExperimentArgument = Annotated[
    str,
    typer.Argument(
        metavar="EXPERIMENT",
        help="An experiment file, a built-in example, or a results folder.",
        show_default=False,
    ),
]
Overrides = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        help="Replace a value of the experiment, as in `workload.tasks=5000`. Repeatable.",
    ),
]
Plugins = Annotated[
    list[Path] | None,
    typer.Option("--plugin", metavar="FILE", help="Policies or schedulers in Python. Repeatable."),
]
NoReport = Annotated[bool, typer.Option("--no-report", help="Write no report.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]


def default_folder(name: str, suffix: str = "") -> Path:
    return Path("results", (re.sub(r"[^\w.-]+", "-", name)[:60].strip(".-") or "run") + suffix)
