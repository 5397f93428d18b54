"""The tokens file, which names who may call the gateway and read the metrics."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

from schedlab_core.errors import InputError

ACCESS = "schedlab.platform.v1.access"
"""The NATS subject on which each gateway says GUARDED or OPEN, once a second."""
GUARDED, OPEN = b"tokens", b"open"

_TOKEN = re.compile(r"[!-~]{16,}")


@dataclass(frozen=True)
class Holder:
    name: str
    admin: bool


class TokensFile:
    def __init__(self, path: Path) -> None:
        # By hash, so that the time of a look-up says nothing about a token.
        self._holders = _read(path)

    def holder(self, authorization: str | bytes | None) -> Holder | None:
        """Returns the holder of the bearer token in an Authorization header, if it is known."""
        token = bearer_token(authorization)
        return None if token is None else self._holders.get(_hash(token))


def bearer_token(authorization: str | bytes | None) -> str | None:
    """None if the Authorization header is of another scheme."""
    scheme, _, token = str(authorization or "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else None


def _hash(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="replace")).digest()


def _read(path: Path) -> dict[bytes, Holder]:
    """Messages give a line's number, and never its text."""
    try:
        lines = path.read_text("utf-8-sig", errors="replace").splitlines()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    holders: dict[bytes, Holder] = {}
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
        if _hash(words[1]) in holders:
            raise InputError(f"{place}: an earlier line has the same token; give each its own")
        holders[_hash(words[1])] = Holder(words[0], admin=len(words) == 3)
    if not holders:
        raise InputError(f"{path}: holds no token; add a line `NAME TOKEN`")
    return holders
