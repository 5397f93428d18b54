"""`schedlab policies`."""

import json
from typing import Annotated

import typer

from schedlab._cli.options import Plugins


def policies(
    plugins: Plugins = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")] = False,
) -> None:
    """List the policies, with their parameters' defaults."""
    from rich.table import Table

    from schedlab._run.terminal import console
    from schedlab_core.plugins.loading import load_plugins
    from schedlab_core.plugins.policies import describe, policy_names

    load_plugins(plugins or ())
    known = [describe(name) for name in policy_names()]
    if as_json:
        rows = [
            {"name": each.name, "summary": each.summary, "params": each.params} for each in known
        ]
        typer.echo(json.dumps(rows, indent=2, default=repr))
        return
    table = Table(box=None, show_header=False, pad_edge=False)
    table.add_column(style="bold", no_wrap=True)
    table.add_column()
    for each in known:
        params = [f"  {name}: {_default(value)}" for name, value in each.params.items()]
        table.add_row(each.name, "\n".join([each.summary, *params]))
    console().print(table)


def _default(value: object) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_default, value))}]"
    return f"{value:.4g}" if isinstance(value, float) else json.dumps(value, default=repr)
