"""Who is calling, and what they may do."""

import asyncio
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path

from grpc import StatusCode
from nats.aio.client import Client

from schedlab_common.streams import announce
from schedlab_common.tokens import ACCESS, GUARDED, OPEN, TokensFile
from schedlab_gateway.refusal import Refusal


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
        self._file = TokensFile(path) if path else None

    def identify(self, authorization: str | bytes | None) -> Caller:
        if self._file is None:
            return Caller(None, admin=True)
        if holder := self._file.holder(authorization):
            return Caller(holder.name, holder.admin)
        cause = "does not know this token" if authorization else "needs a token"
        raise Refusal(
            StatusCode.UNAUTHENTICATED,
            f"the gateway {cause}; set SCHEDLAB_TOKEN, or send `authorization: Bearer TOKEN`",
        )

    async def announce(self, nc: Client) -> None:
        """Keeps telling the metrics services whether the platform has tokens."""
        while True:
            await announce(nc, ACCESS, GUARDED if self._file else OPEN)
            await asyncio.sleep(1)
