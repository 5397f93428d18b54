"""Where servers listen, and with which certificate."""

import ipaddress
import ssl
from pathlib import Path

from schedlab_core.errors import InputError


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def local_host(host: str) -> str:
    """The host at which this machine reaches a server that listens on `host`.

    Our servers take IPv4 on `::` too, and a container may have no `::1`.
    """
    return "127.0.0.1" if host in ("0.0.0.0", "::") else host


def host_and_port(host: str, port: int) -> str:
    """As URLs and gRPC write them."""
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def check_certificate(cert: Path, key: Path) -> None:
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(cert, key, password="")
    except OSError as error:
        raise InputError(
            f"--tls-cert and --tls-key are not a PEM certificate and its unencrypted key: {error}"
        ) from None
