"""What `schedlab up` was asked to start, and on which ports."""

import socket
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from schedlab_core.errors import InputError

_USUAL_NATS_PORT, _USUAL_WEB_PORT = 4222, 8080


@dataclass(frozen=True)
class Layout:
    data: Path
    port: int
    metrics_port: int
    nats_port: int | None
    web_port: int | None
    simulators: int
    schedulers: int
    plugins: Sequence[Path]
    tokens_file: Path | None

    def check_ports(self) -> None:
        taken = []
        for flag, port in self._ports().items():
            if port and (port in taken or not free_port(port)):
                raise InputError(f"port {port} is in use or barred; choose another with {flag}")
            taken.append(port)

    def choose_nats_port(self) -> int:
        """The usual one if we can, since a scheduler then joins with no flag."""
        is_spare = _USUAL_NATS_PORT not in self._ports().values()
        return self.nats_port or (is_spare and free_port(_USUAL_NATS_PORT)) or free_port(0)

    def listen_for_pages(self) -> socket.socket:
        """Held from now on, so that no other platform that is starting takes the usual port too."""
        if self.web_port:
            return socket.create_server(("127.0.0.1", self.web_port))
        if _USUAL_WEB_PORT not in self._ports().values():
            with suppress(OSError):
                return socket.create_server(("127.0.0.1", _USUAL_WEB_PORT))
        return socket.create_server(("127.0.0.1", 0))

    def _ports(self) -> dict[str, int | None]:
        return {
            "--port": self.port,
            "--metrics-port": self.metrics_port,
            "--nats-port": self.nats_port,
            "--web-port": self.web_port,
        }


def free_port(port: int) -> int:
    """The port if it is free, any free one for 0, and else 0."""
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", port))
        except OSError:
            return 0
        return int(probe.getsockname()[1])
