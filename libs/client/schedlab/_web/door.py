"""Which requests reach the pages, and what a browser may do with the answers."""

from collections.abc import Collection
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src data:; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # under no-referrer, our own forms would have no Origin
    "Cache-Control": "no-store",
}
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class Door:
    """Any site that a user opens can send requests here, or point a name of its own at us."""

    def __init__(self, app: ASGIApp, host: str, origins: Collection[str]) -> None:
        self._app, self._origins = app, origins
        self._hosts = {*_LOOPBACK, host.lower(), *(urlsplit(each).hostname for each in origins)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        await (self._refusal(scope) or self._app)(scope, receive, send_guarded)

    def _refusal(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        is_health_check = scope["path"] == "/ready" and "host" not in headers
        if not (is_health_check or self._is_ours(headers.get("host", ""), scope["server"][0])):
            text = "This is not the pages' host. If it should be, give it to `schedlab web --url`."
            return PlainTextResponse(f"{text}\n", 400)
        if not self._is_from_our_pages(scope["method"], headers):
            return PlainTextResponse("This request is not from schedlab's own pages.\n", 403)
        return None

    def _is_ours(self, host: str, reached_at: str) -> bool:
        """On any port, since a tunnel or a container may change it."""
        with suppress(ValueError):
            parts = urlsplit(f"//{host}")
            is_plain = parts.netloc == host and "@" not in host and parts.port != 0
            return is_plain and parts.hostname in {*self._hosts, reached_at.removeprefix("::ffff:")}
        return False

    def _is_from_our_pages(self, method: str, headers: Headers) -> bool:
        is_foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if (origin := headers.get("origin")) is not None:
            is_own = origin in self._origins or origin.partition("://")[2] == headers.get("host")
            return is_own and not is_foreign
        if method not in ("GET", "HEAD"):  # a browser gives every form its origin
            return False
        return not is_foreign or headers.get("sec-fetch-dest") == "document"  # which is a link
