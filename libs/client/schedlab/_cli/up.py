"""`schedlab up`."""

from pathlib import Path
from typing import Annotated

import typer

from schedlab._cli.options import Plugins


def up(
    port: Annotated[int, typer.Option(min=1, max=65535, help="The gateway's port.")] = 50051,
    metrics_port: Annotated[
        int, typer.Option(min=1, max=65535, help="The port that Prometheus scrapes.")
    ] = 8231,
    nats_port: Annotated[
        int | None,
        typer.Option(min=1, max=65535, help="By default 4222 if free, or else any."),
    ] = None,
    web_port: Annotated[
        int | None,
        typer.Option(
            min=1, max=65535, help="The pages' port. By default 8080 if free, or else any."
        ),
    ] = None,
    data: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="Holds runs and logs; by default, on Linux, ~/.local/share/schedlab/platform.",
        ),
    ] = None,
    simulators: Annotated[int, typer.Option(min=0, max=256, help="Simulator replicas.")] = 1,
    schedulers: Annotated[
        int, typer.Option(min=0, max=256, help="Replicas that host every scheduler and policy.")
    ] = 1,
    plugin: Plugins = None,
    tokens_file: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Who may use it; by default SCHEDLAB_TOKENS_FILE. Each line is NAME TOKEN or "
            "NAME TOKEN admin. Without a file, anyone on this machine may.",
        ),
    ] = None,
) -> None:
    """Run the platform as local processes, until Ctrl-C."""
    from platformdirs import user_data_path

    from schedlab._up.layout import Layout
    from schedlab._up.local_platform import LocalPlatform

    data = data or user_data_path("schedlab") / "platform"
    ports = (port, metrics_port, nats_port, web_port)
    layout = Layout(data, *ports, simulators, schedulers, plugin or [], tokens_file)
    LocalPlatform(layout, typer.echo).run()
