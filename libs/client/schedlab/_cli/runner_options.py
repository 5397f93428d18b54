"""The options that say where trials run, and the runner that they make."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from schedlab._cli.gateway_options import connect
from schedlab._cli.signals import terminated_as_interrupted
from schedlab_core.errors import InputError

if TYPE_CHECKING:
    from schedlab._run.runner import Runner

Jobs = Annotated[
    int | None,
    typer.Option(
        "--jobs",
        "-j",
        metavar="N",
        min=1,
        help="Trials at a time; one a core, as far as memory allows.",
    ),
]
OnPlatform = Annotated[
    str | None,
    typer.Option(metavar="HOST:PORT", help="Run on a platform.", rich_help_panel="Gateway"),
]


def check_place(gateway: str | None, jobs: int | None, plugins: Sequence[Path] | None) -> None:
    if gateway and plugins:
        raise InputError(
            "--plugin: a platform runs no code that it is sent; "
            "give the file to `schedlab up` or `schedlab-scheduler`"
        )
    if gateway and jobs:
        raise InputError("--jobs is for runs on this machine; leave out --gateway")


@contextmanager
def open_runner(
    jobs: int | None,
    plugins: Sequence[Path] | None,
    gateway: str | None,
    token_file: Path | None,
    tls: bool,
    ca_file: Path | None,
    *,
    profile: bool = False,
) -> Iterator["Runner"]:
    """While it is open, SIGTERM and SIGHUP stop the work as Ctrl-C does."""
    check_place(gateway, jobs, plugins)
    with terminated_as_interrupted(), ExitStack() as stack:
        runner: Runner
        if gateway:
            from schedlab._remote.runner import GatewayRunner
            from schedlab._run.terminal import progress_bar

            remote = stack.enter_context(connect(gateway, token_file, tls, ca_file))
            runner = GatewayRunner(remote, progress_bar)
        else:
            from schedlab._local.runner import LocalRunner

            runner = LocalRunner(jobs=jobs, plugins=plugins or (), profile=profile)
        yield stack.enter_context(runner)
