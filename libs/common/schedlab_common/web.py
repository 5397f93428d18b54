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
Guard = Callable[[str | None], Coroutine[Any, Any, tuple[int, bytes] | None]]
"""Takes the Authorization header, and gives a status and a text if the request is refused."""


@contextmanager
def serve_http(
    host: str, port: int, routes: Mapping[str, Route], guard: Guard | None = None
) -> Iterator[None]:
    """The guard covers every path but /ready, so that no route is open by oversight."""
    loop = asyncio.get_running_loop()

    async def answer(path: str, authorization: str | None) -> tuple[int, bytes]:
        if guard and path != "/ready" and (refusal := await guard(authorization)):
            return refusal
        if path not in routes:
            return 404, f"try {', '.join(routes)}\n".encode()
        return await routes[path]()

    class Handler(BaseHTTPRequestHandler):
        timeout = 30

        def do_GET(self) -> None:
            status, body = self._answer()
            with suppress(OSError):
                self.send_response(status)
                if status == 401:
                    self.send_header("WWW-Authenticate", "Bearer")
                self.send_header("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

        def _answer(self) -> tuple[int, bytes]:
            path = self.path.partition("?")[0]
            try:
                answering = answer(path, self.headers["Authorization"])
                return asyncio.run_coroutine_threadsafe(answering, loop).result()
            except Exception:
                log.exception("cannot answer %s", path)
                return 500, b"see the service's log\n"

        def version_string(self) -> str:
            return "schedlab"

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
