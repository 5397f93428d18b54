"""The options of every command that talks to a gateway."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from schedlab_core.errors import InputError

if TYPE_CHECKING:
    from schedlab._remote import gateway as calls

_PANEL = "Gateway"

Gateway = Annotated[
    str | None,
    typer.Option(
        metavar="HOST:PORT",
        help="The gateway. By default SCHEDLAB_GATEWAY, or else 127.0.0.1:50051.",
        rich_help_panel=_PANEL,
    ),
]
TokenFile = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE",
        help="Holds your token, in place of SCHEDLAB_TOKEN.",
        rich_help_panel=_PANEL,
    ),
]
Tls = Annotated[
    bool,
    typer.Option("--tls", help="Connect with TLS, as SCHEDLAB_TLS=1 does.", rich_help_panel=_PANEL),
]
CaFile = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE",
        help="The gateway's certificate authority (PEM); by default SCHEDLAB_CA_FILE. "
        "Implies --tls.",
        rich_help_panel=_PANEL,
    ),
]


def connect(
    gateway: str | None, token_file: Path | None, tls: bool, ca_file: Path | None
) -> "calls.Gateway":
    from schedlab._remote import gateway as calls

    token = None
    if token_file:
        try:
            token = token_file.read_text(errors="replace")
        except OSError as error:
            raise InputError(f"--token-file: cannot read {token_file}: {error.strerror}") from None
    return calls.Gateway(gateway, token, tls, ca_file)
