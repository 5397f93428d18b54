"""Who may read /metrics and /telemetry."""

import asyncio
import logging
from contextlib import suppress
from pathlib import Path

from nats.aio.msg import Msg

from schedlab_common.tokens import OPEN, TokensFile
from schedlab_common.web import NEEDS_A_TOKEN

log = logging.getLogger(__name__)

_FIRST_WORD_S = 4
_MEND = "give schedlab-metrics the gateways' --tokens-file"


class Access:
    """Without a tokens file of its own, it admits readers only if the gateways have none either."""

    def __init__(self, tokens_file: Path | None) -> None:
        self._tokens = TokensFile(tokens_file) if tokens_file else None
        self._gateway_heard = asyncio.Event()
        self._gateway_has_tokens = False

    async def on_gateway(self, message: Msg) -> None:
        # One gateway with tokens is enough, whatever others say later.
        if message.data != OPEN and not self._gateway_has_tokens:
            self._gateway_has_tokens = True
            if not self._tokens:
                log.error("a gateway has tokens, so nobody may read the metrics; %s", _MEND)
        self._gateway_heard.set()

    async def refusal(self, authorization: str | None) -> tuple[int, bytes] | None:
        if self._tokens:
            return None if self._tokens.holder(authorization) else NEEDS_A_TOKEN
        with suppress(TimeoutError):
            await asyncio.wait_for(self._gateway_heard.wait(), _FIRST_WORD_S)
        if not self._gateway_heard.is_set():
            return 503, b"waiting for a gateway to say whether the platform has tokens\n"
        if self._gateway_has_tokens:
            return 403, f"the platform has tokens; {_MEND}\n".encode()
        return None
