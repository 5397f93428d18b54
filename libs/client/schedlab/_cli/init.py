"""`schedlab init`."""

import os
import shlex
from pathlib import Path
from typing import Annotated

import typer

from schedlab._cli.start_up import import_lightly
from schedlab_core.errors import InputError, suggest
from schedlab_core.experiment.builtin import DEFAULT_EXAMPLE, example_names, example_text


def init(
    source: Annotated[
        str | None,
        typer.Argument(
            metavar="[DIR | EXAMPLE]",
            help="A folder of your cluster's exports, such as `schedlab collect` writes, "
            f"or a built-in example; by default {DEFAULT_EXAMPLE}.",
        ),
    ] = None,
    nodes: Annotated[Path | None, typer.Option(metavar="FILE", help="Your node list.")] = None,
    tasks: Annotated[Path | None, typer.Option(metavar="FILE", help="Your trace.")] = None,
    out: Annotated[
        Path, typer.Option(metavar="FILE", help="The file to write, or `-` to print it.")
    ] = Path("experiment.yaml"),
    list_examples: Annotated[bool, typer.Option("--list", help="List the examples.")] = False,
) -> None:
    """Write a commented experiment file, from an example or for your own nodes and tasks."""
    if list_examples:
        _list_examples()
        return
    # As for `run`, a folder called `capacity` does not hide that example; `capacity/` names it.
    is_folder = source is not None and source not in example_names() and Path(source).is_dir()
    if source and not is_folder:
        _check_example(source, has_files=bool(nodes or tasks))
    if nodes and not tasks and not is_folder:
        raise InputError("--nodes needs --tasks; add the trace to run on those nodes")
    if str(out) != "-" and os.path.lexists(out):
        raise _exists(out)
    if is_folder or tasks:
        text, told = _own_experiment(Path(source) if source else None, nodes, tasks, out)
    else:
        text, told = example_text(source or DEFAULT_EXAMPLE), []
    if str(out) == "-":
        typer.echo(text, nl=False)
    else:
        try:
            out.parent.mkdir(parents=True, exist_ok=True)
            with out.open("x", encoding="utf-8") as file:
                file.write(text)
        except FileExistsError:
            raise _exists(out) from None
        told.append(f"Wrote {out}. Run it with: schedlab run {shlex.quote(str(out))}")
    for line in told:
        typer.echo(line, err=str(out) == "-")


def _exists(out: Path) -> InputError:
    return InputError(f"{out}: already exists; remove it, or choose another --out")


def _check_example(name: str, has_files: bool) -> None:
    if name not in example_names():
        if Path(name).is_file():
            raise InputError(f"{name}: is a file; give its folder, or name it with --tasks")
        folders = sorted(str(each) for each in Path(name).parent.glob("*/"))[:20]
        mend = suggest(name, [*example_names(), *folders])
        raise InputError(f"{name}: no such folder or built-in example; {mend}")
    if has_files:
        raise InputError("give an example, or --nodes and --tasks, but not both")


def _own_experiment(
    folder: Path | None, nodes: Path | None, tasks: Path | None, out: Path
) -> tuple[str, list[str]]:
    """The text of an experiment for the user's files, and the lines to print."""
    import_lightly()
    from schedlab._run.terminal import printable
    from schedlab._starter.experiment import starter_experiment
    from schedlab._starter.exports import exports_in, named_exports

    if folder:
        exports, name = exports_in(folder, nodes, tasks), folder.resolve().name
        told = list(exports.account())
    else:
        assert tasks
        exports, name, told = named_exports(nodes, tasks), tasks.name.partition(".")[0], []
    text, notes = starter_experiment(exports, name, out.parent)
    return text, [printable(line) for line in (*told, *(f"Note: {note}" for note in notes))]


def _list_examples() -> None:
    from rich.table import Table

    from schedlab._run.terminal import console
    from schedlab_core.experiment.document import parse_document

    table = Table(box=None, show_header=False, pad_edge=False)
    table.add_column(style="bold", no_wrap=True)
    for name in example_names():
        table.add_row(name, parse_document(example_text(name), name).data["description"])
    console().print(table)
