"""`schedlab init`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from schedlab_core.errors import InputError
from schedlab_core.experiment.builtin import DEFAULT_EXAMPLE, example_names, example_text


def init(
    example: Annotated[
        str | None,
        typer.Argument(
            metavar="[EXAMPLE]", help=f"A built-in example; by default {DEFAULT_EXAMPLE}."
        ),
    ] = None,
    nodes: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Your node list, in any format we read.")
    ] = None,
    tasks: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Your trace, in any format we read.")
    ] = None,
    out: Annotated[
        Path, typer.Option(metavar="FILE", help="The file to write, or `-` to print it.")
    ] = Path("experiment.yaml"),
    list_examples: Annotated[bool, typer.Option("--list", help="List the examples.")] = False,
) -> None:
    """Write a commented experiment file, from an example or for your own nodes and tasks."""
    if list_examples:
        _list_examples()
        return
    if example and (nodes or tasks):
        raise InputError("give an example, or --nodes and --tasks, but not both")
    if nodes and not tasks:
        raise InputError("--nodes needs --tasks; add the trace to run on those nodes")
    if tasks:
        from schedlab._cli.starter import starter_experiment

        text = starter_experiment(nodes, tasks, out.parent)
    else:
        text = example_text(example or DEFAULT_EXAMPLE)
    if str(out) == "-":
        typer.echo(text, nl=False)
        return
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with out.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise InputError(f"{out}: already exists; remove it, or choose another --out") from None
    typer.echo(f"Wrote {out}. Run it with: schedlab run {shlex.quote(str(out))}")


def _list_examples() -> None:
    from rich.table import Table

    from schedlab._run.terminal import console
    from schedlab_core.experiment.document import parse_document

    table = Table(box=None, show_header=False, pad_edge=False)
    table.add_column(style="bold", no_wrap=True)
    for name in example_names():
        table.add_row(name, parse_document(example_text(name), name).data["description"])
    console().print(table)
