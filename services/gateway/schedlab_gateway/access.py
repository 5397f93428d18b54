"""Who is calling, and what they may do."""

import hashlib
import re
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path

from grpc import StatusCode

from schedlab_core.errors import InputError
from schedlab_gateway.refusal import Refusal

_TOKEN = re.compile(r"[!-~]{16,}")


@dataclass(frozen=True)
class Caller:
    name: str | None
    """None where the gateway has no tokens."""
    admin: bool

    def check_may_change(self, owner: str) -> None:
        if not self.admin and self.name != owner:
            raise Refusal(
                StatusCode.PERMISSION_DENIED,
                f"the run belongs to {owner!r}; only its owner or an admin may change it",
            )


caller: ContextVar[Caller] = ContextVar("caller")


class Tokens:
    def __init__(self, path: Path | None) -> None:
        # By hash, so that the time of a look-up says nothing about a token.
        self._callers = _read_tokens(path) if path else None

    def identify(self, authorization: str | bytes | None) -> Caller:
        if self._callers is None:
            return Caller(None, admin=True)
        scheme, _, token = str(authorization or "").partition(" ")
        if scheme.lower() == "bearer" and (known := self._callers.get(_hash(token.strip()))):
            return known
        cause = "does not know this token" if authorization else "needs a token"
        raise Refusal(
            StatusCode.UNAUTHENTICATED,
            f"the gateway {cause}; set SCHEDLAB_TOKEN, or send `authorization: Bearer TOKEN`",
        )


def _hash(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="replace")).digest()


def _read_tokens(path: Path) -> dict[bytes, Caller]:
    """Messages give a line's number, and never its text."""
    try:
        lines = path.read_text("utf-8-sig", errors="replace").splitlines()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    callers: dict[bytes, Caller] = {}
    for number, line in enumerate(lines, start=1):
        words = line.split()
        if not words or words[0].startswith("#"):
            continue
        place = f"{path}, line {number}"
        if len(words) < 2 or words[2:] not in ([], ["admin"]):
            raise InputError(f"{place}: write `NAME TOKEN` or `NAME TOKEN admin`")
        if not _TOKEN.fullmatch(words[1]):
            raise InputError(
                f"{place}: a token is 16 or more ASCII characters; try `openssl rand -hex 24`"
            )
        if _hash(words[1]) in callers:
            raise InputError(f"{place}: an earlier line has the same token; give each its own")
        callers[_hash(words[1])] = Caller(words[0], admin=len(words) == 3)
    if not callers:
        raise InputError(f"{path}: holds no token; add a line `NAME TOKEN`")
    return callers
