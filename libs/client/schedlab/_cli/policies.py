"""`schedlab policies`."""

import json
from typing import Annotated

import typer

from schedlab._cli.options import Plugins


def policies(
    plugins: Plugins = None,
    schedulers: Annotated[
        bool, typer.Option("--schedulers", help="List the schedulers alone.")
    ] = False,
    as_json: Annotated[
        bool,
        typer.Option("--json", help="Print JSON, for scripts: the policies, or the --schedulers."),
    ] = False,
) -> None:
    """List the policies and the schedulers, with their parameters' defaults."""
    from rich.table import Table

    from schedlab._run.terminal import console, printable
    from schedlab_core.plugins.loading import load_plugins
    from schedlab_core.plugins.policies import describe, policy_names
    from schedlab_core.scheduling.registry import describe_scheduler, scheduler_names

    load_plugins(plugins or ())
    listed = [("Schedulers decide when a task runs:", map(describe_scheduler, scheduler_names()))]
    if not schedulers:
        listed.insert(0, ("Policies decide where a task runs:", map(describe, policy_names())))
    if as_json:
        rows = [
            {"name": each.name, "summary": each.summary, "params": each.params}
            for each in listed[0][1]
        ]
        typer.echo(json.dumps(rows, indent=2, default=repr))
        return
    for number, (heading, known) in enumerate(listed):
        table = Table(box=None, show_header=False, pad_edge=False)
        table.add_column(style="bold", no_wrap=True)
        table.add_column()
        for each in known:
            params = [f"  {name}: {_default(value)}" for name, value in each.params.items()]
            table.add_row(printable(each.name), printable("\n".join([each.summary, *params])))
        console().print("\n" * number + heading, table, sep="\n")


def _default(value: object) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_default, value))}]"
    return f"{value:.4g}" if isinstance(value, float) else json.dumps(value, default=repr)
