"""The web server of `schedlab telemetry serve`."""

import gzip
import socket
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from schedlab_common.tokens import TokensFile
from schedlab_core.errors import InputError
from schedlab_core.telemetry.replay import CONTENT_TYPE, Replay


def exporter(
    replay: Replay, host: str, port: int, tokens: TokensFile | None
) -> ThreadingHTTPServer:
    """Bound, and not yet serving."""

    class Handler(BaseHTTPRequestHandler):
        timeout = 60

        def do_GET(self) -> None:
            if tokens and not tokens.holder(self.headers["Authorization"]):
                self.send_response(HTTPStatus.UNAUTHORIZED)
                self.send_header("WWW-Authenticate", "Bearer")
                self.end_headers()
                return
            if self.path.partition("?")[0] not in ("/", "/metrics", "/telemetry"):
                self.send_error(HTTPStatus.NOT_FOUND, "The series are at /metrics")
                return
            body = replay.render()
            self.send_response(HTTPStatus.OK)
            self.send_header("Content-Type", CONTENT_TYPE)
            if "gzip" in self.headers.get("Accept-Encoding", ""):
                body = gzip.compress(body, compresslevel=1)
                self.send_header("Content-Encoding", "gzip")
            self.send_header("Content-Length", str(len(body)))
            with suppress(ConnectionError):  # the scraper gave up
                self.end_headers()
                self.wfile.write(body)

        def log_message(self, format: str, *args: object) -> None:
            """A line a scrape would bury the address."""

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET

    try:
        return Server((host, port), Handler)
    except OSError as error:
        raise InputError(
            f"cannot listen on {host}:{port}: {error.strerror}; choose another --host or --port"
        ) from None
