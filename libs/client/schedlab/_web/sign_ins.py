"""Who has signed in. A browser holds a random key, and never the token.

A cookie goes to every port of its host. A key that strays there opens these pages alone, and only
until its user signs out.
"""

import secrets
import threading
import time

from starlette.requests import Request
from starlette.responses import Response

from schedlab_common.tokens import bearer_token

_LIFE_S = 7 * 86400
_MOST_A_TOKEN = 100


class SignIns:
    def __init__(self) -> None:
        self._by_key: dict[str, tuple[str, float]] = {}
        self._lock = threading.Lock()

    def token_of(self, request: Request) -> str | None:
        if (bearer := bearer_token(request.headers.get("authorization"))) is not None:
            return bearer
        token, until = self._by_key.get(_key_of(request), (None, 0))
        return token if time.time() < until else None

    def add(self, token: str, request: Request, response: Response) -> None:
        """Sign a browser in, with a token that the gateway has already accepted."""
        key = secrets.token_urlsafe(32)
        with self._lock:
            self._by_key.pop(_key_of(request), None)
            own = [each for each, (held, _) in self._by_key.items() if held == token]
            if len(own) >= _MOST_A_TOKEN:
                del self._by_key[own[0]]
            self._by_key[key] = token, time.time() + _LIFE_S
        is_secure = request.headers["origin"].startswith("https")  # also behind a proxy
        response.set_cookie(_cookie(request), key, _LIFE_S, secure=is_secure, httponly=True)

    def remove(self, request: Request, response: Response) -> None:
        with self._lock:
            self._by_key.pop(_key_of(request), None)
        response.delete_cookie(_cookie(request))


def _key_of(request: Request) -> str:
    return request.cookies.get(_cookie(request), "")


def _cookie(request: Request) -> str:
    """A browser would mix up the cookies of two platforms on one host."""
    return f"schedlab-{request.url.port or 0}"
