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
