"""Serving HTTP: the socket, the server, and the app for readiness and Prometheus."""

import asyncio
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp
from uvicorn.protocols.http.h11_impl import H11Protocol

from schedlab_core.errors import SchedlabError

Answer = Callable[[], Awaitable[tuple[int, bytes]]]
"""Gives a status and a text."""
Guard = Callable[[str | None], Awaitable[tuple[int, bytes] | None]]
"""Takes the Authorization header, and gives a status and a text if the request is refused."""

NEEDS_A_TOKEN = 401, b"send a known token, as `Authorization: Bearer TOKEN`\n"
_TEXT = "text/plain; version=0.0.4; charset=utf-8"
_STOP_GRACE_S = 2
_SILENCE_S = 30


def text_app(answers: Mapping[str, Answer], guard: Guard | None = None) -> Starlette:
    """The guard covers every path but /ready, so that no route is open by oversight."""

    async def answer(path: str, authorization: str | None) -> tuple[int, bytes]:
        if guard and path != "/ready" and (refusal := await guard(authorization)):
            return refusal
        if path not in answers:
            return 404, f"try {', '.join(answers)}\n".encode()
        return await answers[path]()

    async def respond(request: Request) -> Response:
        status, text = await answer(request.scope["path"], request.headers.get("authorization"))
        headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
        return Response(text, status, headers, _TEXT)

    compress = Middleware(GZipMiddleware, compresslevel=1)
    return Starlette(routes=[Route("/{path:path}", respond)], middleware=[compress])


def listen(host: str, port: int) -> socket.socket:
    """Port 0 takes a free one."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, dualstack_ipv6=host == "::")
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise SchedlabError(f"cannot listen on {host}:{port}: {cause}") from None


class _Impatient(H11Protocol):
    """Uvicorn would keep a connection that never asks anything for ever."""

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._silence = asyncio.get_running_loop().call_later(_SILENCE_S, transport.close)

    def data_received(self, data: bytes) -> None:
        self._silence.cancel()
        super().data_received(data)


def configured(app: ASGIApp, **more: Any) -> uvicorn.Config:
    """Uvicorn's settings: it logs through the program's own handlers, and no line a request."""
    return uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        lifespan="off",
        http=_Impatient,
        ws="none",
        workers=1,
        timeout_graceful_shutdown=_STOP_GRACE_S,
        **more,
    )


class _InAService(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Leave signals to the service, which answers /ready while it winds up."""
        yield


@asynccontextmanager
async def serve_http(
    host: str, port: int, answers: Mapping[str, Answer], guard: Guard | None = None
) -> AsyncIterator[None]:
    server = _InAService(configured(text_app(answers, guard)))
    serving = asyncio.create_task(server.serve([listen(host, port)]))
    try:
        yield
    finally:
        server.should_exit = True
        await serving
