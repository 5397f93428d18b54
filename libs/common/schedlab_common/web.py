"""A small HTTP server for readiness and metrics, whose routes are coroutines."""

import asyncio
import logging
import socket
import socketserver
import threading
from collections.abc import Callable, Coroutine, Iterator, Mapping
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from typing import Any

from schedlab_core.errors import SchedlabError

log = logging.getLogger(__name__)

Route = Callable[[], Coroutine[Any, Any, tuple[int, bytes]]]
"""Gives a status and a text."""


@contextmanager
def serve_http(host: str, port: int, routes: Mapping[str, Route]) -> Iterator[None]:
    loop = asyncio.get_running_loop()

    class Handler(BaseHTTPRequestHandler):
        timeout = 30

        def do_GET(self) -> None:
            status, body = self._answer()
            with suppress(OSError):
                self.send_response(status)
                self.send_header("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

        def _answer(self) -> tuple[int, bytes]:
            route = routes.get(self.path.partition("?")[0])
            if route is None:
                return 404, f"try {', '.join(routes)}\n".encode()
            try:
                return asyncio.run_coroutine_threadsafe(route(), loop).result()
            except Exception:
                log.exception("cannot answer %s", self.path)
                return 500, b"see the service's log\n"

        def log_message(self, format: str, *args: object) -> None:
            log.debug(format, *args)

    class Server(socketserver.ThreadingTCPServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        allow_reuse_address = True
        daemon_threads = True

    try:
        server = Server((host, port), Handler)
    except OSError as error:
        raise SchedlabError(f"cannot listen on {host}:{port}: {error.strerror}") from None
    threading.Thread(target=server.serve_forever, args=(0.2,), daemon=True).start()
    try:
        yield
    finally:
        server.shutdown()
        server.server_close()
