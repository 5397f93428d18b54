"""`schedlab web`."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

import typer

from schedlab._cli.gateway_options import CaFile, Gateway, Tls
from schedlab_core.errors import InputError

_PANEL = "Beyond this machine"


def web(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8080,
    gateway: Gateway = None,
    tls: Tls = False,
    ca_file: CaFile = None,
    host: Annotated[
        str, typer.Option(help="The address to listen on.", rich_help_panel=_PANEL)
    ] = "127.0.0.1",
    urls: Annotated[
        list[str] | None,
        typer.Option(
            "--url",
            metavar="URL",
            help="An address by which users reach the pages. Other host names are refused. "
            "It looks like https://hub.example:8080. Repeatable.",
            rich_help_panel=_PANEL,
        ),
    ] = None,
    tls_cert: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Serve HTTPS with this certificate (PEM).", rich_help_panel=_PANEL
        ),
    ] = None,
    tls_key: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Its private key (PEM).", rich_help_panel=_PANEL),
    ] = None,
    allow_anonymous: Annotated[
        bool,
        typer.Option(
            "--allow-anonymous",
            help="Serve others although the gateway has no tokens.",
            rich_help_panel=_PANEL,
        ),
    ] = False,
    listener_fd: Annotated[int | None, typer.Option(hidden=True)] = None,  # from `up`
) -> None:
    """Serve the platform's pages to a browser, until Ctrl-C."""
    import socket

    from schedlab._cli.serving import address_of, listen_as_asked, serve_until_interrupted
    from schedlab._web.access import Access
    from schedlab._web.app import WebServer
    from schedlab._web.site import Site
    from schedlab_common import scratch
    from schedlab_common.listening import is_loopback, local_host
    from schedlab_common.logs import configure_logs

    # Or a visitor who gives no token would act as whoever started the pages.
    os.environ.pop("SCHEDLAB_TOKEN", None)
    origins, certificate = list(map(_origin, urls or ())), _certificate(tls_cert, tls_key)
    access = Access(gateway, tls, ca_file)
    with access.connect() as checked:
        address = checked.connection.address
    listener = socket.socket(fileno=listener_fd) if listener_fd else listen_as_asked(host, port)
    listener.set_inheritable(False)
    own = address_of(local_host(host), listener)
    shown = origins[0] if origins else f"{'https' if certificate else 'http'}://{own}"
    # A proxy can bring others to a loopback port too.
    is_local = all(map(is_loopback, [host, *(urlsplit(each).hostname or "" for each in origins)]))
    is_exposed = not is_loopback(urlsplit(shown).hostname or "") if origins else not is_local
    if is_exposed and shown.startswith("http:") and not allow_anonymous:
        typer.echo("warning: tokens will cross the network in the clear; give --tls-cert", err=True)
    configure_logs("web", "warning")
    scratch.remove_stale_folders()
    with scratch.new_folder() as folder:
        site = Site(access, Path(folder), serves_anonymous=is_local or allow_anonymous)
        server = WebServer(site, host, origins, **certificate)
        serve_until_interrupted(server, listener, f"{shown} shows the platform at {address}")


def _origin(url: str) -> str:
    """As a browser writes it."""
    with suppress(KeyError, ValueError):
        parts = urlsplit(url.lower())
        usual = {"http": 80, "https": 443}[parts.scheme]
        if parts.hostname and parts.port != 0 and not parts.path.strip("/") and "@" not in url:
            return f"{parts.scheme}://{parts.netloc.removesuffix(f':{usual}')}"
    raise InputError("--url: write a scheme and a host with no path, as https://hub.example:8080")


def _certificate(cert: Path | None, key: Path | None) -> dict[str, str]:
    from schedlab_common.listening import check_certificate

    if not (cert or key):
        return {}
    if not (cert and key):
        raise InputError("--tls-cert and --tls-key go together; give both")
    check_certificate(cert, key)
    return {"ssl_certfile": str(cert), "ssl_keyfile": str(key)}
